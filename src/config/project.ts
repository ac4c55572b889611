import { createHash } from 'node:crypto';
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import envPaths, { type Paths } from 'env-paths';
import { readIfPresent, tryJson } from '../runtime/files.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';

export const CONFIG_FILE = 'federate.config.json';

/** Where a project's files are. */
export interface Project {
  root: string;
  config: string;
  watermark: string;
  pid: string;
  log: string;
  /** The database, the locks and the daemon's status. Outside the work tree, where git cannot remove them. */
  state: string;
  /** Thrown away after one run, so it keeps no database on disk and shares nothing with the user's projects. */
  scratch: boolean;
}

/** What a state folder says of its project. */
interface ProjectRecord {
  root: string;
  /** The name and main channel, by which a project is known again after a move. */
  presence: string;
}

const RECORD_FILE = 'project.json';

function filesOf(root: string): Omit<Project, 'state' | 'scratch'> {
  const squad = join(root, '.squad');
  return {
    root,
    config: join(root, CONFIG_FILE),
    watermark: join(squad, 'teams-watermark.json'),
    pid: join(squad, 'presence.pid'),
    log: join(squad, 'presence.log'),
  };
}

export function projectAt(root: string): Project {
  return { ...filesOf(root), state: stateOf(root), scratch: false };
}

export function scratchProject(folder: string): Project {
  return { ...filesOf(folder), state: join(folder, '.squad', 'state'), scratch: true };
}

export const statusIn = (state: string): string => join(state, 'status.json');

/** Format 1 kept a project's state here. */
export const formerStateOf = (root: string): string => join(root, '.squad', 'presence');

/** Makes the state folder, and notes in it where its project is now. */
export function registerProject({ root, state }: Project): void {
  const file = join(state, RECORD_FILE);
  const text = JSON.stringify(recordOf(root));
  if (readIfPresent(file) === text) return;
  mkdirSync(state, { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.${process.pid}`, text);
  renameSync(`${file}.${process.pid}`, file);
}

function recordOf(root: string): ProjectRecord {
  const config = Object(tryJson(readIfPresent(join(root, CONFIG_FILE))));
  return { root: realpathSync.native(root), presence: `${config.federationName} ${config.teamsConfig?.channelId}` };
}

const projectsFolder = (): string => join(userFolders().data, 'projects');

export function registered(): (ProjectRecord & { state: string })[] {
  return (existsSync(projectsFolder()) ? readdirSync(projectsFolder()) : []).flatMap((name) => {
    const state = join(projectsFolder(), name);
    const file = join(state, RECORD_FILE);
    const record = existsSync(file) && (tryJson(readIfPresent(file)) as ProjectRecord | undefined);
    return record ? { ...record, state } : [];
  });
}

function stateOf(folder: string): string {
  const known = registered();
  const root = realpathSync.native(folder);
  // An editor or a shell may have made the old folder again, but not the project in it.
  const moved = (one: ProjectRecord): boolean =>
    !['.git', CONFIG_FILE].some((mark) => existsSync(join(one.root, mark))) && one.presence === recordOf(root).presence;
  // A second checkout that was deleted looks moved too. The project is the one whose daemon ran last.
  const ranAt = ({ state }: { state: string }): number =>
    statSync(statusIn(state), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const found = known.find((one) => one.root === root) ?? known.filter(moved).sort((a, b) => ranAt(b) - ranAt(a))[0];
  if (found) return found.state;
  // A project that has moved away from here keeps the name that it was first given.
  let state = join(projectsFolder(), slugOf(root));
  while (known.some((one) => one.state === state)) state += '+';
  return state;
}

/** A name for a project that is unique to its place, and safe in a file name. */
export function slugOf(root: string): string {
  const digest = createHash('sha256').update(root).digest('hex').slice(0, 8);
  return `${basename(root).replace(/\W+/g, '-').slice(0, 40)}-${digest}`;
}

function nearest(isIt: (folder: string) => boolean, folder = process.cwd()): string | null {
  if (isIt(folder)) return folder;
  return dirname(folder) === folder ? null : nearest(isIt, dirname(folder));
}

const hasConfig = (folder: string): boolean => existsSync(join(folder, CONFIG_FILE));

/** The nearest folder, from here up, that holds the config file. */
export function findProject(): Project | null {
  const root = nearest(hasConfig);
  return root === null ? null : projectAt(root);
}

/** The project or repository that holds the working directory, or else that directory. */
export function findRoot(): string {
  return nearest((folder) => hasConfig(folder) || existsSync(join(folder, '.git'))) ?? process.cwd();
}

/** Where a command that needs no project looks for secret files. A whole home folder or disk would take minutes. */
export function secretsRoot(): string | null {
  const widestFirst = [nearest(hasConfig), findRoot(), process.cwd()];
  return widestFirst.find((root) => root && root !== homedir() && root !== dirname(root)) ?? null;
}

/** For the commands that look after a daemon. They work also while git has taken the config file away. */
export function requireKnownProject(): Project {
  const hasState = (folder: string): boolean =>
    existsSync(formerStateOf(folder)) || registered().some(({ root }) => root === realpathSync.native(folder));
  const root = nearest((folder) => hasConfig(folder) || hasState(folder));
  return root === null ? requireProject() : projectAt(root);
}

export function requireProject(): Project {
  const project = findProject();
  if (!project) throw new Problem(`There is no ${CONFIG_FILE} in this folder or above it.`, gettingStarted());
  return project;
}

export function gettingStarted(): string {
  return `Run ${ourCommand('setup')} to connect a channel, or ${ourCommand('demo')} to try it without Teams.`;
}

/** The user's own folders for us, outside any project. */
export const userFolders = (): Paths => envPaths('teams-presence', { suffix: '' });

/** Keeps our files out of git in a folder that also holds other people's. A `.gitignore` that we create hides itself. */
export function ignoreInGit(folder: string, patterns: string[]): void {
  const file = join(folder, '.gitignore');
  const present = readIfPresent(file);
  const lines = new Set(present?.split(/\r?\n/));
  const missing = [...(present === null ? ['/.gitignore'] : []), ...patterns].filter((line) => !lines.has(line));
  if (missing.length) appendFileSync(file, `${present && !present.endsWith('\n') ? '\n' : ''}${missing.join('\n')}\n`);
}
