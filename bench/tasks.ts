import { join } from 'node:path';
import { copilotEnv, copilotPath, startModel } from '../test/support/model.ts';
import { medianOf, percentile, type Row, seconds, timed } from './figures.ts';
import { fill, inWorld, putInGit } from './worlds.ts';

const RUNS = 3;

export async function measureTasks(): Promise<Row[]> {
  const heard = { prompt: 0, end: 0 };
  const model = await startModel(({ toolResults }) => {
    heard[toolResults.length ? 'end' : 'prompt'] = performance.now();
    if (toolResults.length) return { text: 'Add a line to one file' };
    return { tool: 'bash', args: { command: 'echo >> packages/p0/m0/2.ts', description: 'An edit' } };
  });
  return inWorld({ config: { copilotCommand: [copilotPath] } }, async (world) => {
    Object.assign(world.env, copilotEnv(model, world.scratch));
    fill(world, 30_000);
    const git = putInGit(world);
    let made = 0;
    const plain = await medianOf(RUNS, () =>
      timed(() => git('worktree', 'add', '-q', '--detach', join(world.scratch, `plain${made++}`))),
    );

    await world.start();
    // Its answer waits for the daemon's first search of the project.
    await world.post(world.sim.say('@artemis status'), 'idle');
    const [toPrompt, toReview]: number[][] = [[], []];
    for (let run = 0; run < RUNS; run++) {
      const asked = world.sim.say('@artemis task: add a line');
      const from = world.sim.requests.length;
      await world.post(asked, /^🔍/);
      toReview.push(performance.now() - heard.end);
      const read = world.sim.requests
        .slice(from)
        .find(({ method, path }) => method === 'GET' && path.includes('/messages'));
      toPrompt.push(heard.prompt - read.realAt);
      if (world.postsIn(asked).length > 2) throw new Error('This needs a sandbox: see `teams-presence doctor`.');
    }
    return [
      { measure: '`git worktree add` on 30,000 files, median', value: seconds(plain) },
      {
        measure: 'From reading a task to its first prompt in the sandbox, beyond that',
        value: seconds(percentile(toPrompt, 0.5) - plain),
        target: '2 s',
      },
      { measure: 'From the end of its turn to its review', value: seconds(percentile(toReview, 0.5)) },
    ];
  }).finally(model.close);
}
