import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { online } from '../support/setup.ts';
import { script, until } from '../support/world.ts';
import { botOnline } from './setup.ts';

const TRANSPORTS = [
  { name: 'polling', start: online, fail: (world, fault) => world.sim.fault({ path: /replies$/, ...fault }) },
  ...['https', 'socket'].map((connection) => ({
    name: `a bot over ${connection}`,
    start: (options) => botOnline({ connection, ...options }),
    fail: (world, fault) => world.bot.faults.add({ path: /activities$/, ...fault }),
  })),
];

const texts = (world, message) => world.postsIn(message).map(({ text }) => text);
const ran = (world, words) => world.prompts().filter((prompt) => JSON.stringify(prompt).includes(words)).length;
const held = (world) => script({ waitFor: world.path('go') }, { say: 'Released.' });

test('a bot reads a thread back to its first reply, however old', async () => {
  const world = await botOnline();
  const weekAgo = world.now() - 7 * 24 * 3_600_000;
  const root = world.sim.say('Plans', { at: weekAgo });
  for (let n = 1; n <= 60; n++) world.sim.say(`Point ${n}.`, { thread: root, at: weekAgo + n * 1000 });
  await world.post(world.bot.mention('sum up', { thread: root }), 'You said');
  expect(world.prompts()[0].text).toMatch(/> Point 1\..*> Point 60\./s);
});

describe.each(TRANSPORTS)('through $name', ({ start, fail }) => {
  test('an instruction is acknowledged and answered in its thread, and other talk is left alone', async () => {
    const world = await start();
    const talk = world.sim.say('<p>Lunch? Or type <code>@artemis lunch</code></p>');
    const asked = world.sim.say('<p>@artemis count <b>a &lt; b</b></p>', { from: world.people.colleague });
    await world.post(asked, 'You said');
    expect(texts(world, asked)).toEqual([
      expect.stringMatching(/^👋 Got it, Ravi\. (Working on|You asked): count a < b/),
      expect.stringContaining('count a < b'),
    ]);
    expect(texts(world, talk)).toEqual([]);
    expect(world.prompts()).toHaveLength(1);
  });

  test('guests and strangers cannot instruct', async () => {
    const world = await start();
    for (const from of [world.people.guest, world.people.stranger]) {
      await world.post(world.sim.say('@artemis hello', { from }), 'not set up to take instructions from you');
    }
    expect(world.prompts()).toEqual([]);
  });

  test('a list of addresses lets in those on it and nobody else', async () => {
    const world = await start({ teamsConfig: { allow: ['Greta@fabrikam.example'] } });
    await world.post(world.sim.say('@artemis hello', { from: world.people.guest }), 'You said');
    await world.post(world.sim.say('@artemis hello', { from: world.people.colleague }), 'not set up');
    expect(world.prompts()).toHaveLength(1);
  });

  test("only an approver's reply allows a command, and the request then shows who did", async () => {
    const world = await start();
    const asked = world.sim.say(script({ ask: 'rm -rf *_build_*' }, { say: 'Removed.' }));
    const { post, code } = await world.request(asked);
    expect(post.text).toContain('rm -rf *_build_*');
    expect(post.mentions.map(({ mentioned }) => mentioned.user.id)).toEqual([world.people.owner.id]);
    world.sim.say(`approve ${code}`, { thread: asked, from: world.people.colleague });
    await world.post(asked, 'Only Dana Whitfield can answer');
    expect(texts(world, asked).join()).not.toContain('Removed.\n');
    world.sim.say(`approve ${code}`, { thread: asked });
    await world.post(asked, /^Removed\./);
    await until(() => post.text.includes('Approved by Dana Whitfield'));
  });

  test('a thumb down rejects', async () => {
    const world = await start();
    const asked = world.sim.say(script({ ask: 'make deploy' }));
    const { post } = await world.request(asked);
    await until(() => post.createdAt + 3000 < world.now());
    world.sim.react(post, '👎');
    await world.post(asked, 'Dana Whitfield rejected the request');
  });

  test('silence rejects', async () => {
    const world = await start({ speed: 100, teamsConfig: { maxAgeHours: 0.05 } });
    const asked = world.sim.say(script({ ask: 'make deploy' }));
    const { post } = await world.request(asked);
    const ending = await world.post(asked, 'Nobody answered the request');
    expect(ending.createdAt - post.createdAt).toBeGreaterThanOrEqual(170_000);
  });

  test('progress is shown by editing the acknowledgment, and cancel stops the turn', async () => {
    const world = await start();
    const asked = world.sim.say(script({ plan: ['Weigh the anchor'] }, { waitFor: world.path('never') }));
    const acknowledgment = await world.post(asked, /Weigh the anchor\n⏳/);
    expect(world.postsIn(asked)).toEqual([acknowledgment]);
    world.sim.say('cancel', { thread: asked });
    await world.post(asked, 'Cancelled by Dana Whitfield');
  });

  test('a waiting instruction can be edited or deleted', async () => {
    const world = await start();
    await world.post(world.sim.say(held(world)), 'Got it');
    const edited = world.sim.say('@artemis paint it red');
    const deleted = world.sim.say('@artemis sell it', { thread: world.sim.say('The boat') });
    await world.post(deleted, 'queued behind');
    world.sim.edit(edited, '@artemis paint it blue');
    world.sim.remove(deleted);
    await world.post(edited, /^👋.*paint it blue/);
    await world.post(deleted, 'Withdrawn');
    world.write('go', '');
    await world.post(edited, /You said.*blue/);
    await world.settle();
    expect([ran(world, 'paint it red'), ran(world, 'sell it')]).toEqual([0, 0]);
  });

  test('an instruction in a thread comes with what was said there', async () => {
    const world = await start();
    const root = world.sim.say('The build is on fire', { from: world.people.colleague });
    await world.post(world.sim.say('@artemis look into this', { thread: root }), 'You said');
    expect(ran(world, 'The build is on fire')).toBe(1);
  });

  test('a name picked under a workflow’s card brings the card, a whole quote and a snippet', async () => {
    const world = await start();
    const { sim, people } = world;
    const root = sim.postCard({ type: 'AdaptiveCard', body: [{ type: 'TextBlock', text: 'Build 7 failed' }] });
    const long = sim.say(`It began ${'and went on '.repeat(700)}until Monday`, {
      thread: root,
      from: people.colleague,
    });
    const content = JSON.stringify({ messageId: long.id, messagePreview: 'It began…' });
    const attachments = [{ id: long.id, contentType: 'messageReference', content }, sim.snippet('exit(3)', 'Python')];
    sim.say(`${sim.pick('artemis')}tell ${sim.pick(people.colleague)} why`, { thread: root, attachments });
    await world.post(root, 'You said: @artemis tell @Ravi Menon why');
    expect(world.prompts()[0].text).toMatch(/> Build 7 failed.*until Monday.*\(Python\):\n> exit\(3\)/s);
    expect(texts(world, root).join()).not.toContain('⚠️');
  });

  test('a reply that is edited after a turn reaches the next one', async () => {
    const world = await start();
    const root = world.sim.say('Release day');
    const reply = world.sim.say('Use port 80', { thread: root, from: world.people.colleague });
    await world.post(world.sim.say('@artemis note that', { thread: root }), 'You said');
    world.sim.edit(reply, 'Use port 8443');
    await world.post(world.sim.say('@artemis which port', { thread: root }), 'You said', 2);
    expect(world.prompts()[1].text).toContain('> Use port 8443');
  });

  test('a snippet is fetched only from a message', async () => {
    const world = await start();
    const content = JSON.stringify({ codeSnippetUrl: `${world.sim.url}/v1.0/me?x=/hostedContents/a/$value` });
    const attachments = [{ id: '1', contentType: 'application/vnd.microsoft.card.codesnippet', content }];
    await world.post(world.sim.say('@artemis read this', { attachments }), 'a code snippet (It was not pasted)');
  });

  test('a long answer arrives whole and in order', async () => {
    const world = await start();
    const asked = world.sim.say(script({ big: 120_000 }));
    await world.post(asked, /The end|\bThe?\n🤖/);
    const sections = [
      ...texts(world, asked)
        .join('\n')
        .matchAll(/^Section (\d+)$/gm),
    ].map(([, n]) => Number(n));
    expect(sections.length).toBeGreaterThan(400);
    expect(sections).toEqual(sections.map((_, index) => index + 1));
  });

  test.each([
    ['throttled', { retryAfter: 3, times: 2 }],
    ['lost', { status: 502 }],
    ['stored but reported as failed', { status: 504, stored: true }],
  ])('a post that is %s appears once', async (_how, fault) => {
    const world = await start();
    fail(world, { method: 'POST', ...fault });
    const asked = world.sim.say('@artemis hello');
    await world.post(asked, 'You said');
    expect(texts(world, asked)).toEqual([expect.stringContaining('Got it'), expect.stringContaining('You said')]);
  });

  test('after kill -9 nothing runs twice, and what came meanwhile is settled before anything starts', async () => {
    const world = await start();
    const running = world.sim.say(held(world));
    await until(() => world.prompts().length);
    const [waiting, regretted] = [world.sim.say('@artemis wait here'), world.sim.say('@artemis sell it')];
    await world.post(regretted, 'queued behind');
    await world.daemon.kill();
    world.sim.remove(regretted);
    const missed = world.sim.say('@artemis were you away');
    await world.start();
    await world.post(running, 'I have not started it again');
    await world.post(waiting, 'You said');
    await world.post(missed, 'You said');
    expect(['waitFor', 'wait here', 'sell it', 'were you away'].map((words) => ran(world, words))).toEqual([
      1, 1, 0, 1,
    ]);
  });

  test('with its database lost, it knows its own posts and repeats nothing', async () => {
    const world = await start();
    const first = world.sim.say('@artemis first');
    await world.post(first, 'You said');
    await world.daemon.stop();
    rmSync(world.state(), { recursive: true });
    const lastSeenTimestamp = new Date(first.createdAt - 1000).toISOString();
    world.write('.squad/teams-watermark.json', JSON.stringify({ lastSeenTimestamp, lastSeenMessageId: '1' }));
    const missed = world.sim.say('@artemis second');
    await world.start();
    await world.post(missed, 'You said');
    expect([ran(world, 'first'), world.postsIn(first).length]).toEqual([1, 2]);
  });
});
