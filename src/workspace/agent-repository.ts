import { existsSync } from 'node:fs';
import { cp, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { MINUTE } from '../runtime/time.ts';
import { asLines, git, nulSeparated } from './git.ts';
import { HostRepository, type ProjectFolders } from './host-repository.ts';

/** While it is there, the repository is not yet filled, and no agent has worked in the worktree. */
const BORROWING = 'objects/info/alternates';

/** For the agent's own commands. It has none of the owner's config, remotes, hooks, branches or history. */
export async function createAgentRepository(owners: HostRepository, home: string, base: string): Promise<void> {
  const [folder, gitDir] = [join(home, 'work'), join(home, 'git')];
  const format = base.length === 64 ? 'sha256' : 'sha1';
  await git(folder, ['init', '--template=', `--object-format=${format}`, `--separate-git-dir=${gitDir}`]);
  await writeFile(join(gitDir, BORROWING), `${join(owners.commonDir, 'objects')}\n`);
  for (const name of ['HEAD', 'shallow']) await writeFile(join(gitDir, name), `${base}\n`);
  await cp(join(home, 'index'), join(gitDir, 'index'), { preserveTimestamps: true });
  const excludes = join(owners.commonDir, 'info/exclude');
  if (existsSync(excludes)) await cp(excludes, join(gitDir, 'info/exclude'), { dereference: true });
}

/**
 * Gives it what `git status` and `git diff` need: the base commit, less its secret files. The owner's own objects hold
 * those, and their stashes, staged files and every secret that was ever committed, so a sandbox is never granted them.
 * `secretFiles` names them from the worktree's top.
 */
export async function fillAgentRepository(
  project: ProjectFolders,
  { folder, base }: { folder: string; base: string },
  secretFiles: () => Promise<string[]>,
): Promise<void> {
  const gitDir = join(dirname(folder), 'git');
  if (!existsSync(join(gitDir, BORROWING))) return;
  const owners = await HostRepository.open(project);
  const [names, listing, top] = await Promise.all([
    secretFiles(),
    owners.git(['ls-tree', '-r', '-t', '-z', base]),
    owners.git(['rev-parse', `${base}^{tree}`]),
  ]);
  // A file system may spell a name otherwise than git does.
  const plain = (path: string): string => path.normalize().toLowerCase();
  const secret = new Set(names.map(plain));
  const ids = [base, top];
  const closed: string[] = [];
  for (const [, type, id = '', path = ''] of listing.matchAll(/\d+ (\w+) (\w+)\t([^\0]+)\0/g)) {
    if (type === 'blob' && secret.has(plain(path))) closed.push(path);
    else if (type !== 'commit') ids.push(id);
  }

  const own = (args: string[], input: string): Promise<string> => git(folder, args, { input, deadlineMs: 5 * MINUTE });
  // What is packed already is copied as it is, and no time is spent on packing the rest.
  await own(['pack-objects', '-q', '--window=0', '--compression=0', join(gitDir, 'objects/pack/pack')], asLines(ids));
  await rm(join(gitDir, 'index.lock'), { force: true });
  // In the sandbox they look changed, and a diff would fail for want of their content.
  if (closed.length) await own(['update-index', '--skip-worktree', '-z', '--stdin'], nulSeparated(closed));
  await rm(join(gitDir, BORROWING));
}
