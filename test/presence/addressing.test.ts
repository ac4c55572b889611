import { expect, test } from 'vitest';
import { online, setUp } from '../support/setup.ts';
import { script, until } from '../support/world.ts';

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;
const instructions = (world) => world.prompts().map(({ instruction }) => instruction);

test('a name of two words, split over two mention tags, runs', async () => {
  const world = await online({ config: { federationName: 'Team Artemis' } });
  const message = world.sim.say(`${world.sim.pick('Team Artemis')} go`);
  expect((await world.post(message, '👋')).text).toContain('Working on: go…');
  await world.post(message, 'You said: @Team Artemis go');
});

test('posts of presences, bots and the system, forwards and deleted messages are left alone', async () => {
  const world = await online();
  const { sim, people } = world;
  const forwarded = JSON.stringify({ originalMessageContent: '<p>@artemis run</p>' });
  for (const html of [
    '👋 artemis is online. Mention @artemis followed by an instruction.',
    '<p>@artemis run</p><p>🤖 apollo · AI agent · a.abcd1234.abcd1234</p>',
  ]) {
    sim.say(html, { from: people.colleague });
  }
  sim.say('<attachment id="1"></attachment>', {
    attachments: [{ id: '1', contentType: 'forwardedMessageReference', content: forwarded }],
  });
  sim.say('@artemis run', { from: { user: null, application: { id: 'b', applicationIdentityType: 'bot' } } });
  sim.say('<systemEventMessage/>', { from: null, messageType: 'unknownFutureValue' });
  sim.remove(sim.say('@artemis run'));
  await world.settle();
  // The answer to that holds the handle, under the owner's name.
  await world.settle();
  expect(instructions(world)).toEqual(['@artemis settle', '@artemis settle']);
  expect(sim.posts).toHaveLength(4);
});

test('a message that ends in a pasted answer of ours is still the person’s', async () => {
  const world = await online();
  const answer = await world.post(world.sim.say(script({ say: 'Forty-two.' })), /^Forty/);
  await world.polls();
  await world.post(world.sim.say(`<p>@artemis explain this</p>${answer.html}`), 'You said: @artemis explain this');
});

test.each(['activity', 'creation'])(
  'a reply in a thread weeks old runs there, with threads in %s order',
  async (order) => {
    const world = await setUp({ speed: 20, sim: { order } });
    const { sim } = world;
    const old = sim.say('An old discussion', { at: world.now() - 21 * DAY });
    for (let n = 0; n < 160; n++) sim.say(`Chatter ${n}`, { at: world.now() - 20 * DAY + n * MINUTE });
    const daemon = await world.start();
    sim.say('@artemis while you are up', { thread: old });
    await world.post(old, 'You said: @artemis while you are up');
    await daemon.stop();

    sim.say('@artemis while you were down', { thread: old });
    world.leap(60 * MINUTE);
    await world.run(['--once']);
    expect(instructions(world)).toEqual(['@artemis while you are up', '@artemis while you were down']);
  },
);

test('a message edited to add the mention runs once, and later edits and reactions do nothing', async () => {
  const world = await online();
  const message = world.sim.say('run tests');
  await world.polls();
  world.sim.edit(message, '@artemis run tests');
  await world.post(message, 'You said');
  world.sim.edit(message, '@artemis run all tests');
  world.sim.react(message, '👍');
  await world.settle();
  expect(instructions(world)).toEqual(['@artemis run tests', '@artemis settle']);
});

test('a message that ends in a pasted first part of a long answer is still the person’s', async () => {
  const world = await online();
  const long = world.sim.say(script({ big: 40_000 }));
  await until(() => world.postsIn(long).length > 2);
  const signature = world.postsIn(long)[1].text.split('\n').at(-1);
  await world.post(world.sim.say(`<p>@artemis explain this</p><p>${signature}</p>`), 'You said: @artemis explain this');
});

test('our own post is not obeyed where Teams drops its signature', async () => {
  const world = await setUp({ sim: { drops: ['small-print'] } });
  // Each run reads once and then posts, so that no read can come between a post and its receipt.
  await world.run(['--once']);
  const message = world.sim.say('@artemis hello');
  for (const _ of [1, 2]) await world.run(['--once']);
  expect(world.postsIn(message).map(({ text }) => /AI agent/.test(text))).toEqual([false, false]);
  expect(instructions(world)).toHaveLength(1);
});
