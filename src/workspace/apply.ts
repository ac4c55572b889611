import {
  chmodSync,
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  type Stats,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join, posix } from 'node:path';
import { Problem } from '../runtime/problem.ts';
import { printable } from '../runtime/words.ts';
import { type Change, refuseIfBlocked } from './change.ts';
import { foldersOf, nulSeparated } from './git.ts';
import {
  type Difference,
  type GitEntry,
  HostRepository,
  LINK_MODE,
  type ProjectFolders,
  taskFolder,
} from './host-repository.ts';
import type { Worktree } from './worktree.ts';

/** Puts the change into the owner's working tree, in the place of `earlier` if that revision of it is applied. */
export async function applyChange(
  project: ProjectFolders,
  worktree: Worktree,
  change: Change,
  earlier?: Change,
): Promise<void> {
  refuseIfBlocked(change);
  const repository = await HostRepository.open(project);
  // The ref keeps the commit for `undoChange` after the worktree has gone.
  await repository.updateRef(`${repository.refs}/${worktree.name}/applied/${change.commit}`, change.commit);
  await moveCheckout(repository, taskFolder(project, worktree.name), worktree.base, change.commit, earlier?.commit);
}

export async function undoChange(project: ProjectFolders, worktree: Worktree, change: Change): Promise<void> {
  const repository = await HostRepository.open(project);
  await moveCheckout(repository, taskFolder(project, worktree.name), change.commit, worktree.base);
}

const same = (a: GitEntry | null, b: GitEntry | null): boolean => a?.id === b?.id && a?.mode === b?.mode;

function conflict(paths: string[]): Problem {
  const names = printable(paths.slice(0, 10).join(', ')) + (paths.length > 10 ? ` and ${paths.length - 10} more` : '');
  return new Problem(`This conflicts with other changes to ${names}, so I changed nothing.`);
}

/**
 * Makes the step between two commits in the owner's working tree, and keeps their own edits. Unlike with `git apply`,
 * each file is at all times either old or new, so a call that was killed can be repeated. A file that still carries
 * the `earlier` step from the same commit goes on from there. The owner may have restored others since.
 */
async function moveCheckout(
  owners: HostRepository,
  home: string,
  from: string,
  to: string,
  earlier = from,
): Promise<void> {
  // In the checkout, since a file can be replaced in one step only from the same disk.
  const scratch = join(owners.top, `.presence-${basename(home)}`);
  rmSync(scratch, { recursive: true, force: true });
  mkdirSync(join(scratch, 'objects/info'), { recursive: true });
  try {
    writeFileSync(join(scratch, '.gitignore'), '*\n');
    // The owner's uncommitted files are stored apart, so that no copy of them stays in the repository.
    writeFileSync(join(scratch, 'objects/info/alternates'), `${join(owners.commonDir, 'objects')}\n`);
    const repository = owners.withIndex(join(scratch, 'index'), owners.top, {
      GIT_OBJECT_DIRECTORY: join(scratch, 'objects'),
    });
    const applied = await repository.differences(from, earlier);
    const takenBack = applied.map((one) => ({ ...one, after: one.before }));
    const wanted = [...takenBack, ...(await repository.differences(from, to))];
    const differences = [...new Map(wanted.map((one) => [one.path, one])).values()];
    const earlierFiles = new Map(applied.map(({ path, after }) => [path, after]));
    const present = differences.map(({ path }) => path).filter((path) => isFileAt(repository.top, path));
    await repository.git(['read-tree', from]);
    await repository.git(['update-index', '--add', '--replace', '-z', '--stdin'], nulSeparated(present));
    const edited = await repository.differences(from, await repository.git(['write-tree']));
    const edits = new Map(edited.map(({ path, after }) => [path, after]));
    const exists = new Set(present);

    const steps: Difference[] = [];
    const conflicts: string[] = [];
    for (const { path, before, after } of differences) {
      const current = exists.has(path) ? (edits.get(path) ?? before) : null;
      const step = (start: GitEntry | null, end: GitEntry | null): Promise<GitEntry | null | undefined> =>
        merge(repository, scratch, home, [current, start, end]);
      const earlierFile = earlierFiles.get(path);
      // The earlier step changes nothing in a file that carries it, and conflicts where the owner has edited its lines.
      const again = earlierFile === undefined ? undefined : await step(before, earlierFile);
      const isCarried = earlierFile !== undefined && (again === undefined || same(again, current));
      const result = await step(isCarried ? earlierFile : before, after);
      if (result === undefined) conflicts.push(path);
      else if (!same(current, result)) steps.push({ path, before: current, after: result });
    }
    if (conflicts.length > 0) throw conflict(conflicts);

    const written = steps.flatMap(({ path, after }) => (after ? { path, ...after } : []));
    const entries = written.map(({ mode, id, path }) => `${mode} ${id}\t${path}`);
    await repository.git(['update-index', '--replace', '-z', '--index-info'], nulSeparated(entries));
    const checkOut = ['checkout-index', `--prefix=${basename(scratch)}/new/`, '-z', '--stdin'];
    await repository.git(checkOut, nulSeparated(written.map(({ path }) => path)));
    replaceFiles(repository.top, scratch, steps);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** What the step from `before` to `after` makes of a file. Null is no file, and undefined a conflict. */
async function merge(
  repository: HostRepository,
  scratch: string,
  home: string,
  [current, before, after]: [GitEntry | null, GitEntry | null, GitEntry | null],
): Promise<GitEntry | null | undefined> {
  if (same(current, after) || same(before, after)) return current;
  if (same(current, before)) return after;
  if (!current || !before || !after || [current, before, after].some(({ mode }) => mode === LINK_MODE)) return;
  // Among lines that repeat, merging the same change twice could add it twice.
  const noteOf = (id: string): string =>
    join(home, 'merged', [before.id, after.id, id].map((one) => one.slice(0, 16)).join('-'));
  const mode = before.mode === after.mode ? current.mode : after.mode;
  if (existsSync(noteOf(current.id))) return { mode, id: current.id };
  for (const [name, { id }] of Object.entries({ current, before, after })) {
    writeFileSync(join(scratch, name), await repository.bytes(['cat-file', 'blob', id]));
  }
  const files = ['current', 'before', 'after'].map((name) => join(scratch, name));
  if ((await repository.ask(['merge-file', ...files])) === null) return;
  const id = await repository.git(['hash-object', '-w', '--no-filters', join(scratch, 'current')]);
  mkdirSync(join(home, 'merged'), { recursive: true });
  writeFileSync(noteOf(id), '');
  return { mode, id };
}

const statsAt = (top: string, path: string): Stats | undefined => lstatSync(join(top, path), { throwIfNoEntry: false });

/** Whether a file or a link stands where the path needs a folder. */
const isCutOff = (top: string, path: string): boolean =>
  foldersOf(path).some((folder) => statsAt(top, folder)?.isDirectory() === false);

const holdsNoFile = (folder: string): boolean =>
  readdirSync(folder, { withFileTypes: true }).every(
    (entry) => entry.isDirectory() && holdsNoFile(join(folder, entry.name)),
  );

function isFileAt(top: string, path: string): boolean {
  if (isCutOff(top, path) || statsAt(top, path)?.isDirectory() !== false) return false;
  // Where case is ignored, a file that is renamed from `a` to `A` would seem to be there already.
  return readdirSync(dirname(join(top, path))).some((name) => name.normalize() === posix.basename(path).normalize());
}

/** Moves the files in `scratch/new` into place. If one fails, it puts the others back. */
function replaceFiles(top: string, scratch: string, steps: Difference[]): void {
  const put = (kind: 'old' | 'new', path: string): void => {
    mkdirSync(dirname(join(top, path)), { recursive: true });
    renameSync(join(scratch, kind, path), join(top, path));
  };
  const remove = (path: string): void => {
    rmSync(join(top, path));
    for (const folder of foldersOf(path).reverse()) {
      if (readdirSync(join(top, folder)).length > 0) break;
      rmdirSync(join(top, folder));
    }
  };
  const done: Difference[] = [];
  try {
    for (const step of [...steps.filter(({ after }) => !after), ...steps.filter(({ after }) => after)]) {
      const { path, before, after } = step;
      const stats = isCutOff(top, path) ? null : statsAt(top, path);
      if (before) cpSync(join(top, path), join(scratch, 'old', path), { verbatimSymlinks: true });
      else if (stats?.isDirectory() && holdsNoFile(join(top, path))) rmSync(join(top, path), { recursive: true });
      else if (stats !== undefined) throw conflict([path]);
      if (stats?.isFile() && before?.mode === after?.mode) chmodSync(join(scratch, 'new', path), stats.mode);
      if (after) put('new', path);
      else remove(path);
      done.unshift(step);
    }
  } catch (error) {
    for (const { path, before } of done) {
      if (before) put('old', path);
      else remove(path);
    }
    throw error;
  }
}
