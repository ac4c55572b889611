import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Config } from '../config/config.ts';
import {
  formerStateOf,
  ignoreInGit,
  type Project,
  registered,
  registerProject,
  statusIn,
  userFolders,
} from '../config/project.ts';
import { readIfPresent, tryJson } from '../runtime/files.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { codeOf, Problem } from '../runtime/problem.ts';
import { SECOND, sleep } from '../runtime/time.ts';
import { isLocked, tryLock } from '../store/lock.ts';
import type { Health, Launch } from './health.ts';

/** In `.squad/`, which is the federation's and is often committed. */
const OUR_FILES = ['/teams-watermark.json*', '/presence.pid', '/presence.log*'];

const lockIn = (folder: string): string => join(folder, 'daemon.lock');
const stopFileIn = (folder: string): string => join(folder, 'stop');
const restartLockOf = ({ state }: Project): string => join(state, 'restart.lock');

/** The exit code that says so. */
export const NOT_RUNNING = 3;

/** The folder whose lock the project's daemon holds. One that was started before an upgrade holds the former one. */
function daemonFolder({ root, state }: Project): string | undefined {
  return [state, formerStateOf(root)].find((folder) => isLocked(lockIn(folder)));
}

export const isRunning = (project: Project): boolean => daemonFolder(project) !== undefined;

const healthIn = (folder: string): Health | undefined => tryJson(readIfPresent(statusIn(folder))) as Health | undefined;

export const readHealth = (project: Project): Health | undefined => healthIn(daemonFolder(project) ?? project.state);

export const notRunning = (): Problem =>
  new Problem('Teams Presence is not running in this project.', `Start it with ${ourCommand('--detach')}.`);

/** For a command that needs the running daemon to play its part. */
export function requireDaemon(project: Project): { pid: number; launch: Launch } {
  if (!isRunning(project)) throw notRunning();
  const { pid, launch } = readHealth(project) ?? {};
  if (pid && launch) return { pid, launch };
  throw new Problem(
    'The running daemon is too old for this.',
    `Run ${ourCommand('--stop')}, and then ${ourCommand('--detach')}.`,
  );
}

/**
 * Makes this process the project's one daemon, and returns what gives that up.
 * A stop is asked for through a file, because on Windows a signal kills at once.
 */
export async function becomeDaemon(project: Project, config: Config, stop: AbortController): Promise<() => void> {
  registerProject(project);
  const lock = !isLocked(lockIn(formerStateOf(project.root))) && tryLock(lockIn(project.state), 250);
  if (!lock) {
    throw new Problem('Teams Presence is already running in this project.', `Stop it with ${ourCommand('--stop')}.`);
  }
  const locks = [lock, ...(project.scratch ? [] : claimChannels(project, config))];
  await refuseEarlierProgram(project);
  const stopFile = stopFileIn(project.state);
  rmSync(stopFile, { force: true });
  writePid(project);

  const watch = setInterval(() => {
    if (existsSync(stopFile)) stop.abort();
    else if (existsSync(project.pid)) return;
    else if (existsSync(project.root)) restorePid(project);
    else stop.abort(new Problem(`The project is no longer at ${project.root}.`, 'Start it again where it is now.'));
  }, 250);
  return () => {
    clearInterval(watch);
    rmSync(project.pid, { force: true });
    rmSync(stopFile, { force: true });
    for (const release of locks) release();
  };
}

function writePid({ pid }: Project): void {
  mkdirSync(dirname(pid), { recursive: true });
  ignoreInGit(dirname(pid), OUR_FILES);
  writeFileSync(pid, String(process.pid));
}

/** After `git clean`. While git is still at work, or the disk is full, the next look tries again. */
function restorePid(project: Project): void {
  try {
    writePid(project);
  } catch (error) {
    if (!codeOf(error)) throw error;
  }
}

/** Two checkouts that answer to one name in one channel would each run every instruction. */
function claimChannels({ root }: Project, { name, channels, chats }: Config): (() => void)[] {
  const folder = join(userFolders().data, 'channels');
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return [...channels.map((one) => one.channelId), ...chats].map((conversation) => {
    const file = join(folder, createHash('sha256').update(`${name} ${conversation}`.toLowerCase()).digest('hex'));
    const release = tryLock(`${file}.lock`, 250);
    if (!release) {
      throw new Problem(
        `@${name} already listens in ${conversation} from ${readIfPresent(file)}, so each instruction would run twice.`,
        `Run ${ourCommand('--stop')} there, or give this project another name or channel.`,
      );
    }
    writeFileSync(file, root);
    return release;
  });
}

/** Resolves to false if no daemon was running. */
export async function stopDaemon(project: Project): Promise<boolean> {
  const folder = daemonFolder(project);
  if (!folder) return false;
  for (let waited = 0; isRunning(project); waited += 50) {
    // Written anew each time, as a daemon that is just starting clears it.
    writeFileSync(stopFileIn(folder), '');
    if (waited > 10 * SECOND) {
      throw new Problem(`The daemon (PID ${readHealth(project)?.pid}) does not react.`, 'End it: nothing is lost.');
    }
    await sleep(50);
  }
  rmSync(stopFileIn(folder), { force: true });
  return true;
}

export const isRestartWanted = (project: Project): boolean => isLocked(restartLockOf(project));

/**
 * The daemon chooses the moment, so that no job starts in between. The wish is a lock, and so ends with this process.
 * `onWait` is called every two seconds until then, and may throw.
 */
export async function stopWhenIdle(project: Project, onWait: (isFirst: boolean) => void): Promise<void> {
  const release = tryLock(restartLockOf(project), 250);
  if (!release) throw new Problem('Another restart is already waiting.');
  try {
    for (let looks = 1; isRunning(project); looks++) {
      if (looks % 40 === 0 && !readHealth(project)?.restarting) onWait(looks === 40);
      await sleep(50);
    }
  } finally {
    release();
  }
  if (readHealth(project)?.restarting) return;
  throw new Problem('The daemon was stopped meanwhile, and stays so.', `Start it with ${ourCommand('--detach')}.`);
}

/** The earlier program takes no lock, so only its PID file and its command line show it. */
async function refuseEarlierProgram(project: Project): Promise<void> {
  const pid = Number(readIfPresent(project.pid));
  if (!pid || [process.pid, process.ppid].includes(pid)) return;
  // One of our own daemons: this project's last, or that of the project which this one is a copy of.
  if (registered().some(({ state }) => healthIn(state)?.pid === pid)) return;
  const { listProcesses } = await import('../runtime/processes.ts');
  const holder = (await listProcesses()).find((one) => one.pid === pid);
  if (!holder || !/teams-presence\.[jt]s\b/.test(holder.command)) return;
  throw new Problem(
    `The earlier Teams Presence (PID ${pid}) is still running in this project, and would run every instruction too.`,
    `End it with \`${process.platform === 'win32' ? 'taskkill /F /PID' : 'kill'} ${pid}\`, then start again.`,
  );
}
