import { execFileSync } from 'node:child_process';
import { expect, onTestFinished, test } from 'vitest';
import { botOnline } from '../bot/setup.ts';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';
import { online, setUp } from '../support/setup.ts';
import { script, until } from '../support/world.ts';

const HOUR = 3_600_000;
const held = (world, ...after) => script({ waitFor: world.path('go') }, ...after, { say: 'Released.' });
const decided = (world) =>
  world
    .journal('permission')
    .filter(({ allowed }) => allowed)
    .map(({ command }) => command);
const acknowledges = (world, message, pattern) =>
  until(
    () => pattern.test(world.postsIn(message)[0]?.text),
    () => world.postsIn(message)[0]?.text,
  );
const history = async (world) => JSON.parse((await world.run(['history', '--json'])).stdout);

/** A job whose request has kept another waiting, so that it is parked. */
async function parked(world, ...steps) {
  const message = world.sim.say(script({ ask: 'make deploy' }, ...steps, { say: 'Deployed.' }), {
    from: world.people.colleague,
  });
  const request = await world.request(message);
  const other = world.sim.say('@artemis something else');
  await world.post(other, 'You said');
  await acknowledges(world, message, /Parked until Dana Whitfield answers/);
  return { message, other, ...request };
}

test('"stop!" ends the running work at once', async () => {
  const world = await online();
  const message = world.sim.say(held(world), { from: world.people.colleague });
  await until(() => world.prompts().length);
  world.sim.say('@artemis wait, not yet', { thread: message });
  world.sim.say('@artemis stop!', { thread: message });
  await world.post(message, 'Cancelled by Dana');
  await acknowledges(world, message, /🛑 Cancelled after/);
  await world.settle();
  expect(world.postsIn(message).some(({ text }) => text.includes('Released.\n'))).toBe(false);
});

test('a reply steers the work once its running step has ended, and retry brings it along', async () => {
  const world = await online();
  const message = world.sim.say(script({ tool: 'Migrating', ms: 2500 }, { waitFor: world.path('never') }));
  await until(() => world.prompts().length);
  world.sim.say('no, use the other API', { thread: message });
  await world.post(message, '👂 Heard');
  expect(world.prompts()).toHaveLength(1);
  await world.post(message, 'You said: no, use the other API');
  const [first, second] = world.prompts();
  expect([second.sessionId, second.text]).toEqual([
    first.sessionId,
    expect.stringContaining('While you worked on that'),
  ]);
  expect(await history(world)).toMatchObject([{ state: 'done' }]);

  const failing = world.sim.say(script({ ask: 'make' }));
  world.sim.say(`reject ${(await world.request(failing)).code} ${script({ error: 'use undici' }).slice(9)}`, {
    thread: failing,
  });
  await world.post(failing, '❌');
  world.sim.say('retry', { thread: failing });
  await until(() => world.prompts().length === 5);
  expect(world.prompts()[4].text).toMatch(/"ask":"make".*Dana Whitfield then added:\nI reject this: make.*use undici/s);
});

test('retry has the corrections as they now stand, and what was said since', async () => {
  const world = await online();
  const { sim } = world;
  await world.daemon.stop();
  const thread = sim.say('@artemis delete the merged branches');
  const [reworded, deleted] = ['except release/1', 'and drop the table'].map((html) => sim.say(html, { thread }));
  world.leap(3 * 86_400_000);
  await world.start();
  await world.post(thread, '📝', 2);
  sim.edit(reworded, 'except release/2');
  sim.remove(deleted);
  await world.post(thread, '📝', 3);
  sim.say('retry', { thread });
  await until(() => world.prompts().length);
  expect(world.prompts()[0].text.match(/release\/\d|drop the table/g)).toEqual(['release/2']);

  const failing = sim.say(script({ error: 'No such database' }));
  await world.post(failing, '❌');
  sim.say('use the staging database', { thread: failing });
  sim.say('retry', { thread: failing });
  await until(() => world.prompts().length === 3);
  expect(world.prompts()[2].text).toContain('use the staging database');
});

test('a correction that Teams shows only after the work has ended is still acted on', async () => {
  const world = await online();
  const message = world.sim.say(held(world));
  await until(() => world.prompts().length);
  world.sim.say('no, use the other API', { thread: message, lateMs: 40_000 });
  await world.polls();
  world.write('go', '');
  await world.post(message, /^Released/);
  await world.post(message, 'You said: no, use the other API');
});

test('an approver’s "stop" counts when it is read together with the instruction', async () => {
  const world = await online();
  await world.polls();
  await world.daemon.stop();
  const message = world.sim.say('@artemis drop the table', { from: world.people.colleague });
  world.sim.say('stop', { thread: message });
  await world.start();
  expect((await world.post(message, /Cancelled by|You said/)).text).toContain('Cancelled by Dana');
  expect(world.prompts()).toEqual([]);
});

test('a rejection with a reason carries on with it', async () => {
  const world = await online();
  const message = world.sim.say(script({ ask: 'npm i axios' }), { from: world.people.colleague });
  const { post, code } = await world.request(message);
  world.sim.say(`reject ${code} use undici instead`, { thread: message });
  await world.post(message, /You said:.*use undici instead/s);
  await until(() => post.text.startsWith('🔐 npm i axios · 🛑 Rejected by Dana Whitfield.\n🤖'));
  expect(await history(world)).toMatchObject([{ state: 'done', approvals: [{ allowed: false }] }]);
});

test('a correction voids the open request, and ends an "approve all"', async () => {
  const world = await online();
  const { sim, people } = world;
  const message = sim.say(script({ ask: 'make a' }, { tool: 'Long', ms: 2000 }, { ask: 'make b' }), {
    from: people.colleague,
  });
  sim.say(`approve ${(await world.request(message)).code} all`, { thread: message });
  await until(() => decided(world).length);
  sim.say(script({ ask: 'rm -rf build' }).slice(9), { thread: message, from: people.colleague });
  const { post } = await world.request(message, 2);
  sim.say('actually, leave it', { thread: message, from: people.colleague });
  await world.post(message, 'You said: actually, leave it');
  await until(() => post.text.includes('Void'));
  expect(decided(world)).toEqual(['make a']);
});

test('a request that keeps others waiting is parked, and a yes an hour and a restart later covers just that call', async () => {
  const world = await online({ speed: 20 });
  const { message, other, post, code } = await parked(world, { ask: 'make deploy' });
  expect(world.postsIn(other)[1].createdAt - other.createdAt).toBeGreaterThan(30_000);
  await world.post(world.sim.say('@artemis status'), new RegExp(`Parked for .* from Dana Whitfield \\(${code}\\)`));
  expect((await world.status()).queue).toMatchObject({ running: 0, waiting: 0, parked: 1 });
  await world.daemon.kill();
  world.leap(HOUR);
  await world.start();

  world.sim.react(post, '✅');
  const again = await world.request(message, 2);
  expect(decided(world)).toEqual(['make deploy']);
  expect(world.prompts().at(-1).text).toMatch(/Your request was approved.*> make deploy/s);
  await until(() => world.now() - again.post.createdAt > 3000);
  world.sim.say('lgtm', { thread: message });
  await world.post(message, /^Deployed/);
  expect(new Set(world.prompts().map(({ sessionId }) => sessionId)).size).toBe(1);
});

test('a correction that follows a late yes takes it back, and the next late yes carries the correction along', async () => {
  const world = await online({ speed: 20 });
  const { message, code } = await parked(world);
  await world.daemon.stop();
  world.sim.say(`approve ${code}`, { thread: message });
  world.sim.say(`wait, not on Friday ${script({ ask: 'make deploy' }, { say: 'Deployed.' })}`, { thread: message });
  const daemon = await world.start();
  const again = await world.request(message, 2);
  expect(decided(world)).toEqual([]);
  await daemon.stop();
  world.sim.say(`approve ${again.code}`, { thread: message });
  const before = world.prompts().length;
  await world.start();
  await until(() => world.prompts().length > before);
  expect(world.prompts().at(-1).instruction).toContain('not on Friday');
});

test.each([
  ['a no ends it', ({ sim }, { post }) => sim.react(post, '👎'), 'Dana Whitfield rejected the request'],
  [
    'a reason carries it on',
    ({ sim }, { post, code }) => sim.say(`reject ${code} use staging`, { thread: post }),
    /You said.*use staging/s,
  ],
  [
    'a reply carries it on',
    ({ sim, people }, { post }) => sim.say('use staging', { thread: post, from: people.colleague }),
    'You said: use staging',
  ],
  ['a day of silence ends it', (world) => world.leap(25 * HOUR), 'Nobody answered the request'],
])('once a job is parked, %s', async (_, act, ending) => {
  const world = await online({ speed: 30 });
  const job = await parked(world);
  act(world, job);
  await world.post(job.message, ending);
  expect(decided(world)).toEqual([]);
});

test.each(['stop', 'kill'])('a request stays open through a %s of the daemon', async (how) => {
  const world = await online();
  const message = world.sim.say(script({ ask: 'make' }, { say: 'Made.' }));
  const { post } = await world.request(message);
  await world.polls();
  await world.daemon[how]();
  world.sim.react(post, '👍');
  expect((await world.run(['--once'])).code).toBe(0);
  expect(world.postsIn(message).map(({ text }) => text.slice(0, 2))).toEqual(['👋', '🔐', 'Ma']);
});

test('a bystander’s 👍 and an approver’s "yes" each get one line, and approve nothing', async () => {
  const world = await online();
  const message = world.sim.say(script({ ask: 'make' }), { from: world.people.colleague });
  const { post, code } = await world.request(message);
  world.sim.react(post, '👍', world.people.colleague);
  await world.post(message, `Only Dana Whitfield can answer ${code}.`);
  world.sim.say('yes', { thread: message });
  await world.post(message, `Reply with "approve ${code}"`);
  await world.polls();
  expect([world.postsIn(message).length, world.prompts().length, decided(world)]).toEqual([4, 1, []]);
});

test('an approver answers the agent’s question, although it ends in a list', async () => {
  const world = await online();
  const say = 'The team has old state. What should I do?\n\n- fresh start\n- reset\n- resume';
  const message = world.sim.say(script({ say }), { from: world.people.colleague });
  await world.post(message, /^The team/);
  await world.polls();
  world.sim.say('resume', { thread: message });
  await world.post(message, 'You said: resume');
});

test('a question in a detached command’s report is answered with no mention', async () => {
  const world = await online();
  const asked = world.sim.say(
    script({ report: 'It failed. Roll back?', until: world.path('go') }, { say: 'Started.' }),
  );
  await world.post(asked, /^Started/);
  world.write('go', '');
  await world.post(asked, /^It failed/);
  world.sim.say('yes', { thread: asked });
  await world.post(asked, 'You said: yes');
});

test('what the agent reports of a detached command is posted in the thread that started it, and nowhere else', async () => {
  const world = await online();
  const launch = (name, from) =>
    world.sim.say(script({ report: `The ${name} failed.`, until: world.path(name) }, { say: 'Started.' }), { from });
  const reports = () =>
    world.sim.posts.filter(({ text }) => /^The \w+ failed/.test(text)).map(({ threadId, text }) => [threadId, text]);
  const [deploy, backup] = [launch('deploy', world.people.colleague), launch('backup', world.people.owner)];
  for (const message of [deploy, backup]) await world.post(message, /^Started/);

  world.write('deploy', '');
  await world.post(deploy, /^The deploy failed/);
  const busy = world.sim.say(held(world));
  await until(() => world.prompts().length === 3);
  world.write('backup', '');
  world.write('go', '');
  await world.post(backup, /^The backup failed/);
  await world.settle();

  expect(reports()).toEqual([
    [deploy.id, expect.stringMatching(/^The deploy failed\.\s+Ravi Menon\n🤖/)],
    [backup.id, expect.stringMatching(/^The backup failed\.\s+Dana Whitfield\n🤖/)],
  ]);
  expect(world.postsIn(busy).map(({ text }) => text)).toEqual([
    expect.stringMatching(/^👋/),
    expect.not.stringContaining('failed'),
  ]);
});

test('with Copilot, the end of a detached deploy is reported to whoever asked for it', async () => {
  const command = 'for i in $(seq 600); do [ -e go ] && break; sleep 0.1; done; echo "disk full"; exit 1';
  const model = await startModel(({ lastUser, toolResults }) => {
    if (toolResults.at(-1)?.includes('disk full')) return { text: 'The deploy failed: disk full.' };
    if (toolResults.length) return { text: 'Started.' };
    if (!lastUser.includes('tell me when')) return { text: 'Four.' };
    return { tool: 'bash', args: { command, description: 'Deploy', mode: 'async', detach: true } };
  });
  onTestFinished(() => model.close());
  const world = await setUp({
    speed: 3,
    teamsConfig: { permissions: 'allow' },
    config: { copilotCommand: [copilotPath] },
  });
  Object.assign(world.env, copilotEnv(model, world.scratch));
  await world.start();
  const message = world.sim.say('@artemis tell me when the deploy ends', { from: world.people.colleague });
  await world.post(message, /^Started/);
  await world.post(world.sim.say('@artemis two and two'), /^Four/);

  world.write('go', '');
  const report = await world.post(message, /^The deploy failed: disk full\.\s+Ravi Menon/);
  await world.post(world.sim.say('@artemis two and two'), /^Four/);
  expect(world.sim.posts.filter(({ text }) => text.includes('disk full'))).toEqual([report]);
});

test('an acknowledgment counts down its place, names whom it waits for, and ends as done', async () => {
  const world = await online();
  const first = world.sim.say(held(world));
  const second = world.sim.say(script({ ask: 'make' }, { say: 'Made.' }));
  const third = world.sim.say('@artemis third');
  await acknowledges(
    world,
    third,
    /^👋 Got it, Dana\. You asked: third\n⏳ It is queued behind 2 other instructions\.\n/,
  );
  world.write('go', '');
  await acknowledges(world, first, /You asked.*\n✅ Done after/);
  await acknowledges(world, second, /Waiting for Dana Whitfield to approve/);
  await acknowledges(world, third, /queued behind 1 other instruction, and the first waits for an approval/);
  world.sim.react((await world.request(second)).post, '👍');
  await acknowledges(world, third, /^👋 Got it, Dana\. You asked: third\n✅ Done after \d+ s\.\n🤖/);
});

test('a request for an edit shows a relative path, the branch and a tidy diff, and shrinks once decided', async () => {
  const world = await setUp();
  execFileSync('git', ['init', '-qb', 'trunk'], { cwd: world.root });
  await world.start();
  const path = world.path('src/big.ts');
  const lines = Array.from({ length: 400 }, (_, n) => `+const n${n} = 0;`);
  const diff = [
    `diff --git a${path} b${path}`,
    'index 0000000..0000000',
    '--- a/dev/null',
    `+++ b${path}`,
    '@@ -0,0 +1,400 @@',
    ...lines,
  ].join('\n');
  const message = world.sim.say(script({ askEdit: { fileName: path, diff } }, { say: 'Written.' }));
  const { post } = await world.request(message);
  expect(post.text).toMatch(/^🔐 May I change src\/big\.ts\? The checkout is on trunk, with 1 uncommitted file\.\n@@/);
  expect(post.text).toMatch(/n118.*of 401 are not shown/s);
  expect(post.text).not.toMatch(/index 0|n120|\/project\/src/);
  world.sim.react(post, '👍');
  await until(
    () => /^🔐 Change src\/big\.ts · ✅ Approved by Dana Whitfield\.\n🤖[^\n]*$/.test(post.text),
    () => post.text,
  );
});

test('in a bot’s chat, cancel is no answer to an open question', async () => {
  const world = await botOnline({ env: { MSTEAMS_NOTIFICATION_DRY_RUN: 'false' } });
  const { owner } = world.people;
  const { connectTo } = await import('../gateway/client.ts');
  const server = await connectTo(world, { MSTEAMS_ALLOWED_USER_IDS: owner.id });
  const asked = await server.call('ask_user', { target_user_id: owner.id, question: 'Colour?' });
  await until(() => world.now() - world.sim.posts[0].createdAt > 1000);
  world.bot.tell('@artemis cancel', owner);
  await until(() => world.sim.posts.some(({ text }) => text.includes('nothing to cancel')));
  expect(await server.call('get_user_reply', { request_id: asked.request_id, target_user_id: owner.id })).toMatchObject(
    { state: 'pending' },
  );
  await server.close();
});
