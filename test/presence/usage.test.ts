import { expect, test } from 'vitest';
import { online } from '../support/setup.ts';

const DAY = 86_400_000;

test('usage and history show what each person has used', async () => {
  const world = await online();
  const { sim, people } = world;
  for (const from of [people.colleague, people.owner, people.colleague])
    await world.post(sim.say('@artemis hello', { from }), 'You said');
  const jobs = JSON.parse((await world.run(['history', '--json'])).stdout);
  const sum = (key) => jobs[0].usage[key] + jobs[2].usage[key];
  expect(sum('outputTokens')).toBeGreaterThan(0);
  const ravis = `Ravi Menon: 2 instructions, ${sum('inputTokens').toLocaleString('en')} tokens in, ${sum('outputTokens')} out`;

  const { text } = await world.post(sim.say('@artemis usage?'), '📊');
  expect(text).toContain(ravis);
  expect(text).toContain('Dana Whitfield: 1 instruction,');
  expect((await world.run(['history'])).stdout).toContain(ravis);
});

test('dailyTurns caps each person but the approvers, for 24 hours', async () => {
  const world = await online({ teamsConfig: { dailyTurns: 2, sessions: 'thread', maxAgeHours: 48 } });
  const { sim, people } = world;
  const ask = (from) => [1, 2, 3].map(() => sim.say('@artemis hello', { from }));
  const [ravis, danas] = [ask(people.colleague), ask(people.owner)];
  const endings = await Promise.all([...ravis, ...danas].map((one) => world.post(one, /You said|reached the limit/)));
  const refused = endings.filter(({ text }) => !text.includes('You said'));
  expect(refused.map(({ text }) => text)).toEqual([
    expect.stringMatching(/limit of 2 instructions.*again in 2[34] h.*Ravi/s),
  ]);
  await world.daemon.stop();
  world.leap(DAY);
  await world.start();
  sim.say('retry', { thread: refused[0].threadId, from: people.colleague });
  await world.post(refused[0], 'You said');
});

test('an approver switches the model, which holds through a restart', async () => {
  const world = await online();
  const { sim, people } = world;
  await world.settle();
  const { text } = await world.post(sim.say('@artemis model'), '🧠');
  const [, usual, other] = text.match(/usual model, (\S+)\. I can use: \S+, ([\w.-]+\w)/);
  await world.post(sim.say(`@artemis model ${other}`, { from: people.colleague }), 'Only an approver');
  await world.post(sim.say('@artemis model gpt-0'), 'I have no model gpt-0');
  await world.post(sim.say(`@artemis Model: ${other.toUpperCase()}.`), `I use ${other}`);
  await world.daemon.stop();
  await world.start();
  await world.settle();
  await world.post(sim.say('@artemis model default'), 'I use my usual model');
  await world.settle();
  expect(world.prompts().map(({ model }) => model)).toEqual([usual, other, usual]);
});
