import { spawnSync } from 'node:child_process';
import { onTestFinished } from 'vitest';
import { listProcesses } from '../../src/runtime/processes.ts';
import { readIfThere, until } from './world.ts';

export const hasProgram = (name) => !spawnSync(name, ['--version']).error;

export const isAlive = async (pid) => (await listProcesses()).some((one) => one.pid === pid);

/** The PID that a process of the test's wrote to a file. It is ended with the test. */
export async function pidIn(path) {
  const pid = await until(() => Number(readIfThere(path)));
  onTestFinished(async () => {
    if (await isAlive(pid)) process.kill(pid, 'SIGKILL');
  });
  return pid;
}
