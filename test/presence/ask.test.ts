import { expect, test } from 'vitest';
import { online, setUp } from '../support/setup.ts';
import { until } from '../support/world.ts';
import { change, inGit } from './task-world.ts';

const steps = (...all) => `script:${JSON.stringify(all)}`;
const threadOf = (world, nth = 1) => until(() => world.sim.posts.filter(({ text }) => text.startsWith('💻'))[nth - 1]);

test('ask opens a thread for the owner, and with --wait prints the answer', async () => {
  const world = await online({ teamsConfig: { dailyTurns: 1, approvers: ['ravi@contoso.example'] } });
  expect(await world.run(['ask', 'what', 'is', 'new?'])).toEqual({ code: 0, stdout: 'Queued as job 1.\n', stderr: '' });
  const first = await threadOf(world);
  expect(first.text).toContain('From the command line, for Dana Whitfield: what is new?');
  await world.post(first, 'You said');

  const answered = await world.run(['ask', '-', '--wait'], { input: steps({ say: 'All **green** <b>' }) });
  expect(answered).toEqual({ code: 0, stdout: 'All **green** <b>\n', stderr: '' });
  const { stdout } = await world.run(['ask', '--wait', '--json', steps({ say: 'Yes' })]);
  const link = expect.stringContaining((await threadOf(world, 3)).id);
  expect(JSON.parse(stdout)).toEqual({ id: 3, state: 'done', answer: 'Yes', link });
  // None of these has used up her one instruction.
  await world.settle();
});

test('the exit code of ask --wait tells a failure from a rejection', async () => {
  const world = await online();
  const failed = await world.run(['ask', '--wait', steps({ error: 'The model is away' })]);
  expect(failed).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining('The model is away') });
  const asking = world.run(['ask', '--wait', steps({ ask: 'rm -rf dist' })]);
  const thread = await threadOf(world, 2);
  world.sim.react((await world.request(thread)).post, '👎');
  expect(await asking).toMatchObject({ code: 4, stderr: expect.stringContaining('rejected') });
});

test('each ask for a task gets its own, and --wait prints its review', async () => {
  const world = await inGit();
  await world.start();
  const results = await Promise.all([
    world.run(['ask', '--wait', `task: ${steps(...change('a.txt', 'eins\n'))}`]),
    world.run([
      'ask',
      '--wait',
      steps({ call: 'start_task', args: { instruction: steps(...change('b.txt', 'zwei\n')) } }, { say: 'On it.' }),
    ]),
  ]);
  expect(results.map(({ code, stdout }) => [code, stdout.match(/^🔍 Change (\S+).*1 file changed/s)?.[1]])).toEqual([
    [0, 'a.txt'],
    [0, 'b.txt'],
  ]);
  for (const nth of [1, 2]) await world.review(await threadOf(world, nth));
});

test('an ask that cannot be handed over says why, and does not run later', async () => {
  const world = await setUp();
  const results = await Promise.all(
    [['hello'], [' '], ['x'.repeat(20_001)]].map((words) => world.run(['ask', ...words])),
  );
  expect(results.map(({ code, stderr }) => [code, stderr])).toEqual([
    [3, expect.stringContaining('is not running')],
    [1, expect.stringContaining('is empty')],
    [1, expect.stringContaining('20,000 characters')],
  ]);
  await world.start();
  await world.settle();
  expect(world.prompts()).toHaveLength(1);
});
