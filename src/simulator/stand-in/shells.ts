import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { renameSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';

/** Nothing that a script starts outlives this, even if nobody ends it. */
export const LONGEST_SLEEP_MS = 110_000;

const SLEEP = ['-e', `setTimeout(() => {}, ${LONGEST_SLEEP_MS})`];
const OWN_GROUP = { detached: true, stdio: 'ignore', windowsHide: true } as const;

/** A direct child in a process group of its own, as Copilot's shells are. */
export async function runShell(pidFile: string, signal: AbortSignal): Promise<void> {
  const child = spawn(process.execPath, SLEEP, { ...OWN_GROUP, signal });
  const exited = once(child, 'exit');
  writePid(pidFile, String(child.pid));
  await exited;
}

/** A process whose parent is gone at once, as a launched team's is. */
export async function launchDetached(pidFile: string): Promise<void> {
  const launch = `
    const child = require('node:child_process').spawn(process.execPath, ...${JSON.stringify([SLEEP, OWN_GROUP])});
    child.unref();
    process.stdout.write(String(child.pid));`;
  const { stdout } = await promisify(execFile)(process.execPath, ['-e', launch], { windowsHide: true });
  writePid(pidFile, stdout);
}

/** Whoever waits for the file must never find it empty. */
function writePid(pidFile: string, pid: string): void {
  writeFileSync(`${pidFile}.new`, pid);
  renameSync(`${pidFile}.new`, pidFile);
}
