import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Project } from '../config/project.ts';
import { readIfPresent } from '../runtime/files.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { SECOND, sleep } from '../runtime/time.ts';
import { isLocked, tryLock } from '../store/lock.ts';
import { readHealth } from './status.ts';

const lockOf = (project: Project): string => join(project.state, 'daemon.lock');
const stopFileOf = (project: Project): string => join(project.state, 'stop');

export function isRunning(project: Project): boolean {
  return existsSync(lockOf(project)) && isLocked(lockOf(project));
}

/**
 * Makes this process the project's one daemon, and returns what gives that up.
 * A stop is asked for through a file, because on Windows a signal kills at once.
 */
export async function becomeDaemon(project: Project, onStop: () => void): Promise<() => void> {
  mkdirSync(project.state, { recursive: true, mode: 0o700 });
  const release = tryLock(lockOf(project), 250);
  if (!release) {
    throw new Problem('Teams Presence is already running in this project.', `Stop it with ${ourCommand('--stop')}.`);
  }
  await refuseEarlierProgram(project);
  rmSync(stopFileOf(project), { force: true });
  writeFileSync(project.pid, String(process.pid));
  const watch = setInterval(() => existsSync(stopFileOf(project)) && onStop(), 250);
  return () => {
    clearInterval(watch);
    rmSync(project.pid, { force: true });
    rmSync(stopFileOf(project), { force: true });
    release();
  };
}

/** Resolves to false if no daemon was running. */
export async function stopDaemon(project: Project): Promise<boolean> {
  if (!isRunning(project)) return false;
  for (let waited = 0; isRunning(project); waited += 50) {
    // Written anew each time, as a daemon that is just starting clears it.
    writeFileSync(stopFileOf(project), '');
    if (waited > 10 * SECOND) {
      throw new Problem(`The daemon (PID ${readIfPresent(project.pid)}) does not react.`, 'End it: nothing is lost.');
    }
    await sleep(50);
  }
  rmSync(stopFileOf(project), { force: true });
  return true;
}

/** The earlier program takes no lock, so only its PID file and its command line show it. */
async function refuseEarlierProgram(project: Project): Promise<void> {
  const pid = Number(readIfPresent(project.pid));
  if (!pid || [process.pid, process.ppid, readHealth(project)?.pid].includes(pid)) return;
  const { listProcesses } = await import('../runtime/processes.ts');
  const holder = (await listProcesses()).find((one) => one.pid === pid);
  if (!holder || !/teams-presence\.[jt]s\b/.test(holder.command)) return;
  throw new Problem(
    `The earlier Teams Presence (PID ${pid}) is still running in this project, and would run every instruction too.`,
    `End it with \`${process.platform === 'win32' ? 'taskkill /F /PID' : 'kill'} ${pid}\`, then start again.`,
  );
}
