import { spawn } from 'node:child_process';
import { type Project, requireKnownProject, requireProject } from '../config/project.ts';
import { isRunning, readHealth, stopDaemon } from '../daemon/lifetime.ts';
import { DEFAULT_INTERVAL, ourCommand, selfArgv } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { MINUTE, SECOND, sleep } from '../runtime/time.ts';

/** Starts the daemon in the background, and resolves to its first words once it listens. */
export function startInBackground(project: Project, interval = DEFAULT_INTERVAL): Promise<string> {
  const [node, ...argv] = selfArgv();
  // In our own working directory, so that its hints are spelled as ours are.
  const child = spawn(node, [...argv, '--interval', String(interval)], {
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
  console.log(await startInBackground(requireProject(), interval));
  console.log(`See ${ourCommand('--status')}, and stop it with ${ourCommand('--stop')}.`);
}

export async function stop(): Promise<void> {
  const wasRunning = await stopDaemon(requireKnownProject());
  console.log(wasRunning ? 'Stopped.' : 'Teams Presence is not running in this project.');
}

/**
 * Waits until the daemon has heard from Teams, since only what is written after that counts as new.
 * `earlierPid` is a daemon whose report is out of date.
 */
export async function firstPoll(project: Project, hint: string, earlierPid?: number): Promise<void> {
  for (const began = performance.now(); ; await sleep(SECOND / 4)) {
    const health = readHealth(project);
    const { lastError, lastGoodPoll } = (health?.pid !== earlierPid && health) || {};
    const running = isRunning(project);
    if (lastGoodPoll && running) return;
    if ((lastError && !running) || performance.now() - began > 2 * MINUTE) {
      const cause = [lastError?.message, lastError?.cure].filter(Boolean).join(' ');
      const state = running
        ? 'is running and keeps trying, but has not read the channel yet'
        : 'has not read the channel';
      throw new Problem(`The daemon ${state}. ${cause}`.trim(), hint);
    }
  }
}
