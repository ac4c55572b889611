import { spawn } from 'node:child_process';
import { type Project, requireProject } from '../config/project.ts';
import { readHealth } from '../daemon/status.ts';
import { ourCommand, selfArgv } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';

/** Starts the daemon in the background, and resolves to its first words once it listens. */
export function startInBackground(project: Project, args: string[] = []): Promise<string> {
  const [node, ...argv] = selfArgv();
  // In our own working directory, so that its hints are spelled as ours are.
  const child = spawn(node, [...argv, ...args], {
    detached: true,
    windowsHide: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    env: { ...process.env, TEAMS_PRESENCE_DETACHED: '1' },
  });
  return new Promise<string>((resolve, reject) => {
    child.on('message', (message: { listening?: string; failed?: string }) => {
      const trouble = readHealth(project)?.lastError;
      const warning = trouble ? `\nIt keeps trying despite this: ${trouble.message} ${trouble.cure ?? ''}` : '';
      if (message.listening) resolve(`${message.listening} It runs in the background, PID ${child.pid}.${warning}`);
      if (message.failed) reject(new Problem(message.failed));
    });
    child.on('error', reject);
    child.on('disconnect', () => reject(new Problem('The daemon ended as it started.', `See ${project.log}.`)));
  }).finally(() => {
    if (child.connected) child.disconnect();
    child.unref();
  });
}

export async function detach(interval: number): Promise<void> {
  console.log(await startInBackground(requireProject(), ['--interval', String(interval)]));
  console.log(`See ${ourCommand('--status')}, and stop it with ${ourCommand('--stop')}.`);
}
