import { existsSync, lstatSync, readdirSync, realpathSync } from 'node:fs';
import { chmod, mkdir, readdir, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { readIfPresent } from '../runtime/files.ts';
import { codeOf, Problem } from '../runtime/problem.ts';
import { shorten } from '../runtime/words.ts';
import { createAgentRepository } from './agent-repository.ts';
import { installedDependencies, linkDependencies } from './dependencies.ts';
import { HostRepository, type ProjectFolders, taskFolder } from './host-repository.ts';

/**
 * A task's folder holds `work` (the files), `git` (a repository for the agent's own commands), `index` (the base as it
 * was checked out) and `ready.json`. It is no linked worktree, as that needs the owner's git config to be readable.
 */
export interface Worktree {
  name: string;
  /** The worktree's top. */
  folder: string;
  /** Where the project is in it. */
  cwd: string;
  /** The commit that it started from. */
  base: string;
  /** What a pull request targets. */
  baseBranch: string | null;
}

interface Ready {
  worktree: Worktree;
  /** The folders of links to the owner's packages, from the worktree's top. */
  dependencies: string[];
}

type Start = Pick<Worktree, 'base' | 'baseBranch'>;

/** Gives the worktree of that name if it is complete. Otherwise makes it anew, from a branch or from where it began. */
export async function createWorktree(project: ProjectFolders, name: string, from?: string | Start): Promise<Worktree> {
  const ready = readReady(project, name);
  if (ready && existsSync(ready.worktree.folder)) return ready.worktree;
  const repository = await HostRepository.open(project);
  const start = typeof from === 'object' ? from : await startingPoint(repository, from);
  await removeFolder(taskFolder(project, name));
  await mkdir(join(taskFolder(project, name), 'work'), { recursive: true });
  const home = await realpath(taskFolder(project, name));
  const folder = join(home, 'work');
  const cwd = join(folder, relative(repository.top, await realpath(project.root)));

  await repository.updateRef(`${repository.refs}/${name}/base`, start.base);
  const checkOut = ['read-tree', '--reset', '-u', '--no-recurse-submodules', start.base];
  const [installed] = await Promise.all([
    installedDependencies(repository),
    repository.withIndex(join(home, 'index'), folder).git(checkOut),
  ]);
  if (!existsSync(cwd) || realpathSync.native(cwd) !== cwd) {
    throw new Problem(`The project's folder is not in ${start.baseBranch ?? 'HEAD'}.`, 'Name a branch that has it.');
  }
  await createAgentRepository(repository, home, start.base);
  const made: Ready = {
    worktree: { ...start, name, folder, cwd },
    dependencies: linkDependencies(installed, repository.top, folder),
  };
  await writeFile(join(home, 'ready.tmp'), JSON.stringify(made));
  await rename(join(home, 'ready.tmp'), join(home, 'ready.json'));
  return made.worktree;
}

/** A name is only ever looked up in the list of branches, so git never reads it as an option or a revision. */
async function startingPoint(repository: HostRepository, named?: string): Promise<Start> {
  const remote = await repository.remote();
  const [local, fetched] = ['refs/heads/', `refs/remotes/${remote}/`];
  const list = ['for-each-ref', '--format=%(refname) %(objectname) %(symref)', local, fetched];
  const refs = (await repository.lines(list)).map((line) => line.split(' '));
  const find = (prefix: string, branch: string): Start | undefined => {
    const [ref, base, target] = refs.find(([name]) => name === prefix + branch) ?? [];
    return ref && base ? { base, baseBranch: (target || ref).slice(prefix.length) } : undefined;
  };
  if (named !== undefined) {
    const bare = named.startsWith(`${remote}/`) ? named.slice(`${remote}/`.length) : named;
    const found = find(fetched, bare) ?? find(local, named);
    if (found) return found;
    throw new Problem(`There is no branch "${shorten(named, 80)}".`, 'If it is new, fetch it first.');
  }
  const current = await repository.git(['branch', '--show-current']);
  // Only a clone records which branch is the remote's default.
  const usual = ['HEAD', 'main', 'master', current].map((branch) => find(fetched, branch)).find(Boolean);
  return usual ?? { base: await repository.git(['rev-parse', 'HEAD']), baseBranch: current || null };
}

function readReady(project: ProjectFolders, name: string): Ready | null {
  return JSON.parse(readIfPresent(join(taskFolder(project, name), 'ready.json')) ?? 'null');
}

export const dependenciesOf = (project: ProjectFolders, { name }: Worktree): string[] =>
  readReady(project, name)?.dependencies ?? [];

/** What a sandboxed command must be able to read, and must not change. */
export async function grantsFor(project: ProjectFolders, worktree: Worktree): Promise<{ readonlyPaths: string[] }> {
  const repository = await HostRepository.open(project);
  const borrowed = dependenciesOf(project, worktree).map((path) => join(repository.top, path));
  // A link in the place of one of these would turn the grant to wherever it leads.
  const own = [join(worktree.folder, '../git'), join(worktree.folder, '.git')].filter(
    (path) => existsSync(path) && !lstatSync(path).isSymbolicLink(),
  );
  return { readonlyPaths: [...own, ...borrowed.filter(existsSync).map((path) => realpathSync.native(path))] };
}

/** A published branch stays. So does what `undoChange` needs, until `removeOthers` no longer keeps the name. */
export async function removeWorktree(project: ProjectFolders, { name }: Worktree): Promise<void> {
  await removeFolder(taskFolder(project, name));
  await removeRefs(project, (task, kind) => task === name && kind !== 'applied');
}

export async function removeOthers(project: ProjectFolders, keepNames: string[]): Promise<void> {
  const all = join(project.state, 'worktrees');
  // Both are listed before the slow part, during which a task may begin that `keepNames` lacks.
  const names = existsSync(all) ? readdirSync(all) : [];
  await removeRefs(project, (task) => !keepNames.includes(task));
  for (const name of names) if (!keepNames.includes(name)) await removeFolder(join(all, name));
}

async function removeRefs(project: ProjectFolders, unwanted: (task: string, kind?: string) => boolean): Promise<void> {
  const repository = await HostRepository.open(project);
  for (const ref of await repository.lines(['for-each-ref', '--format=%(refname)', repository.refs])) {
    const [task = '', kind] = ref.slice(repository.refs.length + 1).split('/');
    if (unwanted(task, kind)) await repository.updateRef(ref, '-d');
  }
}

async function removeFolder(home: string): Promise<void> {
  if (lstatSync(home, { throwIfNoEntry: false })?.isDirectory()) {
    // First, so that what is half removed never counts as complete.
    await rm(join(home, 'ready.json'), { force: true });
  }
  const remove = (): Promise<void> => rm(home, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(async (error) => {
    if (codeOf(error) !== 'EACCES') throw error;
    await makeWritable(home);
    await remove();
  });
}

/** Some tools, such as Go, leave folders that are read-only. */
async function makeWritable(folder: string): Promise<void> {
  await chmod(folder, 0o700);
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) await makeWritable(join(folder, entry.name));
  }
}
