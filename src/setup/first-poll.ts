import type { Project } from '../config/project.ts';
import { isRunning } from '../daemon/lifetime.ts';
import { readHealth } from '../daemon/status.ts';
import { Problem } from '../runtime/problem.ts';
import { MINUTE, SECOND, sleep } from '../runtime/time.ts';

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
      throw new Problem(`The daemon has not read the channel. ${cause}`.trim(), hint);
    }
  }
}
