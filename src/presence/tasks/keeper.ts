import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { explain } from '../../runtime/problem.ts';
import { HOUR, SECOND } from '../../runtime/time.ts';
import { sweepFiles } from '../files/incoming.ts';
import type { TurnParts } from '../jobs/turn.ts';

/** Another process, such as a gateway, may be the one that hears an answer. */
const LOOK_MS = 10 * SECOND;

/**
 * Looks after tasks between their turns: one step at a time, so that no two write the owner's repository at once.
 * `inUse` gives the tasks whose agent has not yet stopped.
 */
export async function keepTasks(parts: TurnParts, inUse: () => number[], signal: AbortSignal): Promise<void> {
  const { outbox, queue, project, log } = parts;
  // Loaded late, as a daemon with no task needs none of it.
  const steps = (): Promise<typeof import('./steps.ts')> => import('./steps.ts');
  let swept = { closings: 0, at: -Infinity };
  while (!signal.aborted) {
    const changed = outbox.changed.wait(LOOK_MS, signal);
    const step = queue.tasks.dueStep();
    if (step) {
      await (await steps()).takeStep(parts, step);
      continue;
    }
    const { closings } = queue.tasks;
    if (closings !== swept.closings || performance.now() - swept.at > HOUR) {
      swept = { closings, at: performance.now() };
      await sweepFiles(project.state).catch((error) => log(`Old attachments stay for now: ${explain(error)}`));
      if (existsSync(join(project.state, 'worktrees'))) {
        await (await steps())
          .sweep(parts, inUse)
          .catch((error) => log(`Old worktrees stay for now: ${explain(error)}`));
      }
    }
    await changed;
  }
}
