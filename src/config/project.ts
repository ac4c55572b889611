import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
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
  /** Our own folder: the database, the locks and the daemon's status. */
  state: string;
}

export function projectAt(root: string): Project {
  const squad = join(root, '.squad');
  return {
    root,
    config: join(root, CONFIG_FILE),
    watermark: join(squad, 'teams-watermark.json'),
    pid: join(squad, 'presence.pid'),
    log: join(squad, 'presence.log'),
    state: join(squad, 'presence'),
  };
}

/** The nearest folder, from here up, that holds the config file. */
export function findProject(folder = process.cwd()): Project | null {
  if (existsSync(join(folder, CONFIG_FILE))) return projectAt(folder);
  return dirname(folder) === folder ? null : findProject(dirname(folder));
}

/** The project or repository that holds the working directory, or else that directory. */
export function findRoot(folder = process.cwd()): string {
  if ([CONFIG_FILE, '.git'].some((mark) => existsSync(join(folder, mark)))) return folder;
  return dirname(folder) === folder ? process.cwd() : findRoot(dirname(folder));
}

/** Where a command that needs no project looks for secret files. A whole home folder or disk would take minutes. */
export function secretsRoot(): string | null {
  const widestFirst = [findProject()?.root, findRoot(), process.cwd()];
  return widestFirst.find((root) => root && root !== homedir() && root !== dirname(root)) ?? null;
}

export function requireProject(): Project {
  const project = findProject();
  if (!project) throw new Problem(`There is no ${CONFIG_FILE} in this folder or above it.`, gettingStarted());
  return project;
}

export function gettingStarted(): string {
  return `Run ${ourCommand('setup')} to connect a channel, or ${ourCommand('demo')} to try it without Teams.`;
}
