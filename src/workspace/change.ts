import { existsSync, readdirSync } from 'node:fs';
import { cp, mkdtemp, rm } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { pathWithin, tryJson } from '../runtime/files.ts';
import { Problem } from '../runtime/problem.ts';
import { printable, shorten } from '../runtime/words.ts';
import type { Secrets } from '../secrets/secrets.ts';
import { addsSecret, type Contents, contentsOf } from './change-contents.ts';
import { entriesOf, escapeGlob, foldersOf, nulSeparated } from './git.ts';
import { HostRepository, LINK_MODE, type ProjectFolders, taskFolder } from './host-repository.ts';
import { dependenciesOf, type Worktree } from './worktree.ts';

/** How a worktree differed from its base at one moment. Paths start at the repository's top. */
export interface Change {
  commit: string;
  tree: string;
  files: { path: string; added: number; removed: number; binary: boolean }[];
  warnings: string[];
  /** Why it cannot be published or applied. */
  blockers: string[];
}

const HOOKS = /(^|\/)(\.husky|\.githooks|\.github\/hooks|\.pre-commit-config\.ya?ml|\.?lefthook[\w.-]*)(\/|$)/i;
const WORKFLOWS =
  /(^|\/)(\.github\/(workflows|actions)|\.circleci|\.?pipelines|\.azuredevops|\.gitlab-ci\.yml|azure-pipelines[^/]*|Jenkinsfile)(\/|$)/i;
const IGNORE_RULES = /(^|\/)\.(git)?ignore$/i;
const GIT_SETTINGS = /(^|\/)(\.git|git~\d|\.gitattributes|\.gitmodules|\.gitconfig|\.lfsconfig)(\/|$)/i;
const AGENT_FOLDERS =
  /(^|\/)(\.(copilot|claude|agents|codex|gemini|cursor|vscode)|\.github\/(copilot|agents|skills|instructions|prompts|extensions|plugins?))(\/|$)/i;
const AGENT_FILES =
  /(^|\/)((AGENTS|CLAUDE|GEMINI)(\.\w+)?\.md|copilot-instructions\.md|\.?(mcp|lsp)(-config)?\.json|federate\.config\.json)$/i;

const WATCHED: [string, RegExp[]][] = [
  ['hooks, which run by themselves', [HOOKS]],
  ['workflows', [WORKFLOWS]],
  ['ignore rules', [IGNORE_RULES]],
  ["git's settings", [GIT_SETTINGS]],
  ['files that configure the agent', [AGENT_FOLDERS, AGENT_FILES]],
];

/** With a fixed author and time, the same content gives the same commit. */
const SNAPSHOT_AUTHOR = Object.fromEntries(
  ['AUTHOR', 'COMMITTER'].flatMap((role) => [
    [`GIT_${role}_NAME`, 'Teams Presence'],
    [`GIT_${role}_EMAIL`, 'presence@localhost'],
    [`GIT_${role}_DATE`, '2000-01-01T00:00:00Z'],
  ]),
);

export function configuresAgentOrGit(relativePath: string): boolean {
  // Windows ignores a name's last dots and spaces, and takes what follows a colon for a stream of the same file.
  const path = posix.normalize(relativePath.replaceAll('\\', '/')).replace(/(:[^/]*|[. ]+)(?=\/|$)/g, '');
  return [HOOKS, IGNORE_RULES, GIT_SETTINGS, AGENT_FOLDERS, AGENT_FILES].some((pattern) => pattern.test(path));
}

/** Null if nothing differs from the base. */
export async function snapshot(project: ProjectFolders, worktree: Worktree, secrets: Secrets): Promise<Change | null> {
  const repository = await HostRepository.open(project);
  const { tree, nested, ignored, filtered } = await readFolder(repository, project, worktree);
  const differences = await repository.differences(worktree.base, tree);
  if (differences.length === 0 && nested.length === 0) return null;
  const record = ['commit-tree', '--no-gpg-sign', '-p', worktree.base, '-m', 'Snapshot of a task', tree];
  const commit = await repository.git(record, '', SNAPSHOT_AUTHOR);
  await repository.updateRef(`${repository.refs}/${worktree.name}/changes/${commit}`, commit);

  await secrets.refresh();
  const leaking = new Set<string>();
  const [large, scripts]: [string[], string[]] = [[], []];
  for await (const contents of contentsOf(repository, differences)) {
    if (contents.after === null) large.push(contents.path);
    if (await addsSecret(contents, secrets)) leaking.add(contents.path);
    if (changesScripts(contents)) scripts.push(contents.path);
  }
  if (leaking.size > 0) {
    // A file that is moved only takes along what the base has already.
    const moved = await repository.differences(worktree.base, tree, { renames: true });
    for await (const contents of contentsOf(
      repository,
      moved.filter(({ path }) => leaking.has(path)),
    )) {
      if (!(await addsSecret(contents, secrets))) leaking.delete(contents.path);
    }
  }
  const say = (start: string, paths: string[]): string[] => {
    const names = paths.slice(0, 5).map((path) => shorten(printable(secrets.mask(path)), 120));
    const more = paths.length > 5 ? ` and ${paths.length - 5} more` : '';
    return paths.length > 0 ? [`${start}: ${names.join(', ')}${more}.`] : [];
  };
  const paths = differences.map(({ path }) => path);
  const matching = (patterns: RegExp[]): string[] => paths.filter((path) => patterns.some((one) => one.test(path)));
  const links = differences.filter(({ after }) => after?.mode === LINK_MODE).map(({ path }) => path);
  const outside = paths.filter((path) => pathWithin(worktree.cwd, join(worktree.folder, path)) === null);
  // Run in the owner's checkout, so that the agent's `.gitattributes` cannot pass text off as binary.
  const counts = await repository.git(['diff-tree', '-r', '-z', '--no-renames', '--numstat', worktree.base, tree]);
  return {
    commit,
    tree,
    files: Array.from(counts.matchAll(/(\S+)\t(\S+)\t([^\0]+)\0/g), ([, added, removed, path = '']) => ({
      path,
      added: Number(added) || 0,
      removed: Number(removed) || 0,
      binary: added === '-',
    })),
    warnings: [
      ...WATCHED.flatMap(([kind, patterns]) => say(`It changes ${kind}`, matching(patterns))),
      ...say('It changes package scripts', scripts),
      ...say('It adds or changes symbolic links', links),
      ...say("It changes files outside the project's folder", outside),
      ...say('These are left out, as git ignores them', ignored),
    ],
    blockers: [
      ...say('It adds a secret', [...leaking]),
      ...say('It has files in a nested repository or a submodule', nested),
      ...say('It has files too large to check for secrets', large),
      ...say('It changes files that need a git filter, such as LFS, which tasks do not run', filtered),
    ],
  };
}

/** Stores the worktree's files as a tree. It avoids `git add`, which runs git inside nested repositories. */
async function readFolder(
  owners: HostRepository,
  project: ProjectFolders,
  worktree: Worktree,
): Promise<{ tree: string; nested: string[]; ignored: string[]; filtered: string[] }> {
  const home = taskFolder(project, worktree.name);
  const scratch = await mkdtemp(join(home, 'snapshot-'));
  try {
    // Git tells by the index's own time which files it must read again.
    await cp(join(home, 'index'), join(scratch, 'index'), { preserveTimestamps: true });
    const repository = owners.withIndex(join(scratch, 'index'), worktree.folder);
    const list = async (args: string[], input?: string): Promise<string[]> =>
      entriesOf(await repository.git(args, input));
    const update = (flags: string[], paths: string[]): Promise<string> =>
      repository.git(['update-index', ...flags, '-z', '--stdin'], nulSeparated(paths));

    const touched = ['diff-files', '-z', '--name-only', '--ignore-submodules=all'];
    await update(['--force-remove'], await list([...touched, '--diff-filter=D']));
    await update(['--remove'], await list(touched));
    const dependencies = dependenciesOf(project, worktree);
    const excluded = dependencies.map((path) => `--exclude=/${escapeGlob(path)}`);
    const others = ['ls-files', '-z', '--others', '--exclude-standard', ...excluded];
    if ((await repository.ask(['config', '--type=bool', 'core.ignoreCase'])) === 'true') {
      const spelledAnew = await list(['-c', 'core.ignoreCase=false', ...others]);
      const renames = renamesOfCase(await list(['ls-files', '-z']), spelledAnew);
      await update(['--force-remove'], [...renames.keys()]);
      await update(['--add'], [...renames.values()]);
    }
    const added = await list(others);
    const isRepository = (path: string): boolean => path.endsWith('/');
    const files = added.filter((path) => !isRepository(path));
    await update(['--add', '--replace'], files);
    const tree = await repository.git(['write-tree']);

    const submodules = (await list(['ls-files', '-z', '--stage']))
      .flatMap((entry) => /^160000 [^\t]+\t(.+)/s.exec(entry)?.[1] ?? [])
      .filter((path) => existsSync(join(worktree.folder, path)) && readdirSync(join(worktree.folder, path)).length > 0);
    const ignored = await list([...others, '--ignored', '--directory', '--no-empty-directory']);
    const written = await list(['diff-tree', '-r', '-z', '--name-only', '--diff-filter=d', worktree.base, tree]);
    const filters = await list(['check-attr', '-z', '--stdin', 'filter'], nulSeparated(written));
    return {
      tree,
      nested: [...added.filter(isRepository), ...submodules],
      ignored: ignored.filter((path) => !dependencies.some((folder) => path.startsWith(`${folder}/`))),
      filtered: written.filter((_, index) => repository.filters.includes(filters[3 * index + 2] ?? '')),
    };
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Where git ignores case, as on Windows and macOS, it overlooks a rename of `a.ts` to `A.ts`. Gives the new names by the old. */
function renamesOfCase(tracked: string[], found: string[]): Map<string, string> {
  const byLowerCase = new Map(tracked.map((path) => [path.toLowerCase(), path]));
  const folders = new Set(tracked.flatMap(foldersOf));
  const renames = new Map<string, string>();
  for (const path of found) {
    const old = byLowerCase.get(path.toLowerCase());
    // A repository may spell one folder in two ways, of which the disk holds only one.
    const isOtherSpelling = foldersOf(path).some((folder) => folders.has(folder) && !old?.startsWith(`${folder}/`));
    if (old && !isOtherSpelling) renames.set(old, path);
  }
  return renames;
}

function changesScripts({ path, before, after }: Contents): boolean {
  const scriptsIn = (text: string | null): string =>
    JSON.stringify((tryJson(text?.trim()) as { scripts?: unknown } | undefined)?.scripts ?? {});
  return posix.basename(path) === 'package.json' && scriptsIn(before) !== scriptsIn(after);
}

export function refuseIfBlocked(change: Change): void {
  if (change.blockers.length > 0) throw new Problem(change.blockers.join(' '));
}
