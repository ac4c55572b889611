import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Outbox } from '../../src/outbox/outbox.ts';
import { Queue } from '../../src/presence/jobs/queue.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { Store } from '../../src/store/store.ts';
import { botOnline } from '../bot/setup.ts';
import { gatewayWorld, settled } from '../gateway/setup.ts';
import { hasProgram } from '../support/processes.ts';
import { online, setUp } from '../support/setup.ts';
import { script, until } from '../support/world.ts';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const held = (world) => script({ waitFor: join(world.scratch, 'go') }, { say: 'Released.' });
const release = (world) => world.write('../go', '');
const ran = (world, words) => world.prompts().filter(({ instruction }) => instruction.includes(words)).length;
const git = (world, ...args) =>
  execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], { cwd: world.root });
const refused = (words) => ({ code: 1, stderr: expect.stringMatching(words) });

test('git clean and git stash take nothing from a running daemon', async () => {
  const world = await online();
  git(world, 'init', '-q');
  git(world, 'commit', '-q', '--allow-empty', '-m', 'first');
  git(world, 'clean', '-qfdx', '-e', 'federate.config.json');
  expect(await world.run([])).toMatchObject(refused('already running'));
  await world.settle();
  await until(() => existsSync(world.path('.squad/presence.pid')));

  git(world, 'stash', '-qu');
  expect(existsSync(world.path('federate.config.json'))).toBe(false);
  expect(await world.status()).toMatchObject({ running: true, pid: world.daemon.child.pid });
  expect((await world.run(['history'])).stdout).toContain('settle');
  expect((await world.run(['--stop'])).stdout).toBe('Stopped.\n');
});

test('a project that is moved keeps its records, and a new one in its place gets none of them', async () => {
  const world = await online();
  world.sim.say(held(world));
  const waiting = world.sim.say('@artemis second');
  await world.post(waiting, 'queued');
  // A checkout that was refused, and then deleted, looks moved too.
  const other = join(world.scratch, 'another');
  cpSync(world.root, other, { recursive: true });
  await world.run([], { cwd: other });
  rmSync(other, { recursive: true });
  const cwd = join(world.scratch, 'moved');
  renameSync(world.root, cwd);
  expect(await world.daemon.ended).toMatchObject(refused('no longer at'));
  await world.run(['--once'], { cwd });
  expect([ran(world, 'waitFor'), ran(world, 'second')]).toEqual([1, 1]);

  world.configure({}, { federationName: 'apollo' });
  expect((await world.run(['history'])).stdout).toBe('No instructions yet.\n');
});

test('a copy of a running project starts under another name', async () => {
  const world = await online();
  const cwd = join(world.scratch, 'copy');
  cpSync(world.root, cwd, { recursive: true });
  const config = join(cwd, 'federate.config.json');
  writeFileSync(config, readFileSync(config, 'utf8').replace('artemis', 'apollo'));
  expect(await world.run(['--once'], { cwd })).toMatchObject({ code: 0, stderr: '' });
});

test('a second checkout with the same name and channel refuses to start, and another machine is reported', async () => {
  const world = await online();
  const cwd = join(world.scratch, 'second');
  mkdirSync(cwd);
  cpSync(world.path('federate.config.json'), join(cwd, 'federate.config.json'));
  expect(await world.run([], { cwd })).toMatchObject(refused(`already listens .* from ${world.root}`));
  await world.settle();
  expect((await world.status()).lastError).toBeNull();

  const elsewhere = join(world.scratch, 'another machine');
  const env = { HOME: elsewhere, XDG_DATA_HOME: elsewhere, LOCALAPPDATA: elsewhere };
  await world.start(undefined, { cwd, env });
  await world.settle();
  const warning = async (how) => JSON.parse((await world.run(['--status', '--json'], how)).stdout).lastError?.message;
  await until(async () => /Another machine/.test([await warning(), await warning({ cwd, env })].join()));
});

test('a daemon and two gateways that post at once keep within the limit that they share', async () => {
  const world = await gatewayWorld({ config: {}, speed: 5 });
  await world.start();
  const servers = [await world.connect(), await world.connect()];
  const to = { target_type: 'channel', target_id: world.link };
  const asked = [1, 2, 3].map((n) => world.sim.say(`@artemis task ${n}`));
  const notes = await Promise.all(servers.flatMap((server) => [1, 2, 3].map(() => server.notify(to))));
  for (const message of asked) await world.post(message, 'You said');
  await until(() => world.sim.posts.length === 12);
  expect(notes.filter(({ status }) => status === 'error')).toEqual([]);
  // A process that the machine holds up can bunch two calls.
  expect(world.sim.requests.filter(({ status }) => status === 429).length).toBeLessThan(3);
});

test.each([
  ['the post', { method: 'POST', path: /replies$/, times: 4 }],
  ['every call, as with another tenant’s token', { path: /\/teams\//, times: 14 }],
])('a passing 404 on %s loses no answer', async (_, fault) => {
  const world = await online({ speed: 30 });
  const message = world.sim.say(held(world));
  await world.post(message, '👋');
  world.sim.fault({ ...fault, status: 404 });
  release(world);
  await world.post(message, /^Released/);
  expect(world.sim.posts).toHaveLength(2);
});

test.each(['tombstone', 'absent'])(
  'when a thread is deleted (%s), a colleague’s endings open new ones',
  async (deletion) => {
    const world = await online({ sim: { deletion } });
    const { sim, people } = world;
    const root = sim.say('@artemis the first post');
    await world.post(root, 'You said');
    for (const html of [held(world), '@artemis count the walruses'])
      sim.say(html, { thread: root, from: people.colleague });
    await world.post(root, 'queued');
    sim.remove(root);
    release(world);
    const endings = () => sim.posts.filter(({ id, threadId }) => id === threadId);
    await until(() => endings().length === 2, world.log);
    expect(endings()[1].text).toMatch(
      /thread of this instruction was deleted: count the walruses\n.*(You said|Withdrawn)/s,
    );
    expect(endings().map(({ mentions }) => mentions[0].mentioned.user.id)).toEqual(Array(2).fill(people.colleague.id));
  },
);

test.each([
  ['its author is no longer allowed', () => ({ allow: [] }), 'You may no longer instruct me'],
  [
    'its channel is no longer in the config',
    (world) => world.sim.addChannel(),
    'no longer take instructions in this channel',
  ],
])('a waiting instruction is refused if %s', async (_, change, words) => {
  const world = await online();
  world.sim.say(held(world));
  const waiting = world.sim.say('@artemis second', { from: world.people.colleague });
  await world.post(waiting, 'queued');
  await world.daemon.stop();
  world.configure(change(world));
  await world.start();
  await world.post(waiting, words);
  expect(ran(world, 'second')).toBe(0);
});

test('an older copy of the database runs and posts nothing that its threads show', async () => {
  const world = await online();
  world.sim.say(held(world));
  await until(() => world.prompts().length);
  const mend = world.sim.fault({ method: 'POST', status: 403, times: Infinity });
  const waiting = world.sim.say('@artemis second');
  await until(async () => (await world.status()).queue.waiting);
  await world.daemon.kill();
  const folder = existsSync(world.state('presence.db')) ? world.state() : world.path('.squad/presence');
  cpSync(folder, join(world.scratch, 'copy'), { recursive: true });
  mend();
  await world.run(['--once']);
  await world.post(waiting, 'You said');
  const posts = world.sim.posts.length;

  rmSync(folder, { recursive: true });
  renameSync(join(world.scratch, 'copy'), folder);
  expect((await world.run(['--once'])).code).toBe(0);
  expect([ran(world, 'second'), world.sim.posts.length]).toEqual([1, posts]);
});

test('a bot does not run a finished instruction that is edited a month later', async () => {
  const world = await botOnline({ graph: false });
  const message = world.bot.mention('hello');
  await world.post(message, 'You said');
  await world.daemon.stop();
  world.leap(31 * DAY);
  await world.start();
  await world.settle();
  world.sim.edit(message, '@artemis hello again');
  await world.settle();
  expect(ran(world, 'hello')).toBe(1);
});

test('a bot does not run a finished instruction that is edited after its records were lost', async () => {
  const world = await botOnline();
  const message = world.bot.mention('helo');
  await world.post(message, 'You said');
  await world.settle();
  await world.daemon.stop();
  rmSync(world.state(), { recursive: true });
  await world.start();
  await world.settle();
  world.sim.edit(message, '@artemis hello');
  await world.settle();
  expect([ran(world, 'helo'), ran(world, 'hello')]).toEqual([1, 0]);
});

test.skipIf(process.platform === 'win32').each([2 * HOUR, -2 * HOUR, 42 * DAY])(
  'a bot goes on when its clock is set by %i ms, and after a restart too',
  async (stepMs) => {
    const world = await botOnline({ graph: false, env: { TEST_CLOCK_STEP: String(stepMs) } });
    await world.settle();
    world.daemon.child.kill('SIGUSR2');
    const from = world.now();
    await until(() => world.now() - from > 12_000);
    await world.settle();
    await world.daemon.stop();
    await world.start();
    await world.settle();
  },
);

/** A limit on the size of files fails writes as a full disk does, without needing a small file system. */
async function onlineWithLimit() {
  const world = await online({
    env: { NODE_OPTIONS: '--import=data:text/javascript,process.on(%22SIGXFSZ%22,()=>{})' },
  });
  const limit = (bytes) => execFileSync('prlimit', [`--pid=${world.daemon.child.pid}`, `--fsize=${bytes}:unlimited`]);
  return { world, limit };
}

test.skipIf(!hasProgram('prlimit'))('an answer that finds the disk full is posted once there is room', async () => {
  const { world, limit } = await onlineWithLimit();
  const message = world.sim.say(held(world));
  await until(() => world.prompts().length);
  await world.post(message, '👋');
  limit(10_000);
  release(world);
  const meanwhile = world.sim.say('@artemis meanwhile');
  const { message: cause, cure } = await until(async () => (await world.status()).lastError);
  expect(`${cause} ${cure}`).toMatch(/cannot be written.*Free some disk space/);
  limit('unlimited');
  await world.post(message, /^Released/);
  await world.post(meanwhile, 'You said');
  expect(world.prompts()).toHaveLength(2);
  await until(async () => (await world.status()).lastError === null);
});

test.skipIf(!hasProgram('prlimit'))('a correction that finds the disk full reaches the agent once', async () => {
  const { world, limit } = await onlineWithLimit();
  const message = world.sim.say(script({ tool: 'Migrating', ms: 2500 }, { waitFor: world.path('never') }));
  await until(() => world.prompts().length);
  world.sim.say('no, use the other API', { thread: message });
  await world.post(message, '👂 Heard');
  limit(10_000);
  await until(() => world.journal('cancel').length);
  await until(async () => (await world.status()).lastError);
  limit('unlimited');
  await world.post(message, 'You said: no, use the other API');
  expect(world.prompts()).toHaveLength(2);
});

const canMount = !spawnSync('unshare', ['-m', 'true']).status && hasProgram('unshare');

test.skipIf(!canMount)('a read-only disk is named as the cause', async () => {
  const world = await setUp();
  const { command, args } = world.commandLine(['--once']);
  const readOnly = 'mount --bind -o ro "$PWD" "$PWD" && cd "$PWD" && exec "$@"';
  const how = { command: 'unshare', args: ['-m', 'sh', '-c', readOnly, 'sh', command, ...args] };
  expect(await world.run([], how)).toMatchObject(refused('That disk is read-only'));
});

test('a mention above a pasted post of another presence is told why it did not run', async () => {
  const world = await online();
  const pasted = '<p>The tests pass.</p><p>🤖 apollo · AI agent · a.abcd1234.abcd1234</p>';
  const message = world.sim.say(`<p>@artemis is this right?</p>${pasted}`, { from: world.people.colleague });
  await world.post(message, 'Send it again without that line');
  expect(world.prompts()).toEqual([]);
});

test('an edit that is forbidden in a chat stops no edit in a channel', async () => {
  const world = await gatewayWorld({ config: {} });
  world.sim.az.scopes = [...world.sim.az.scopes, 'ChannelMessage.ReadWrite'];
  world.sim.fault({ method: 'PATCH', path: /\/chats\//, status: 403, times: Infinity });
  await world.start();
  const server = await world.connect();
  const asked = await server.ask('Colour?');
  await server.close();
  world.reply('blue');
  await until(() => world.sim.requests.some(({ status }) => status === 403));
  const message = world.sim.say(script({ ask: 'a' }, { say: 'Ran.' }));
  world.sim.react((await world.request(message)).post, '👍');
  await world.post(message, 'Approved by');
  const later = await world.connect();
  expect(await settled(() => later.reply(asked))).toMatchObject({ reply: 'blue' });
});

test.each([
  ['reactions', (sim, { post }) => ['👍', '👎'].map((emoji) => sim.react(post, emoji))],
  [
    'replies',
    (sim, { post, code }) => ['approve', 'reject'].map((word) => sim.say(`${word} ${code}`, { thread: post })),
  ],
])('a yes and then a no, as %s that are read together, reject', async (_, answer) => {
  const world = await online();
  const message = world.sim.say(script({ ask: 'a' }, { say: 'Ran.' }));
  answer(world.sim, await world.request(message));
  await world.post(message, 'rejected the request');
});

test('cancel drops the parts of an answer that have not gone out', async () => {
  const world = await online({ sim: { maxBytes: 6000 } });
  const message = world.sim.say(script({ big: 140_000 }));
  await world.post(message, 'Section 1');
  world.sim.say('cancel', { thread: message });
  await world.post(message, 'I will not post the rest');
  await world.settle();
  expect(world.postsIn(message).at(-1).text).toContain('I will not post the rest');
  expect(world.postsIn(message).length).toBeLessThan(25);
});

test('the handle alone, under someone’s question, makes the thread the instruction', async () => {
  const world = await online();
  const root = world.sim.say('Where is the retry limit set?', { from: world.people.colleague });
  world.sim.say(world.sim.pick('artemis'), { thread: root });
  await world.post(root, 'You said');
  expect(world.prompts()[0].text).toMatch(/> Where is the retry limit set\?.*the thread is the instruction/s);
});

test('a job with no message behind it opens its own thread, and ends there', async () => {
  const world = await setUp();
  await world.run(['--once']);
  const store = new Store(world.state());
  const outbox = new Outbox(store, new Secrets(null, {}), 'artemis');
  const config = { name: 'artemis', maxAgeHours: 24, sessions: 'shared' };
  const queue = new Queue({ config, store, outbox, now: world.now, log() {} });
  const text = script({ ask: 'make' }, { say: 'Made.' });
  queue.submit({
    origin: { type: 'command-line' },
    asker: { id: world.people.owner.id, name: 'Dana' },
    address: { kind: 'channel', ...world.sim.channel },
    input: { text, summary: 'the nightly build', subject: null, images: [], quotes: [], unreadable: [] },
    askedAt: world.now(),
  });
  outbox.claim.release();
  store.close();

  await world.start();
  const root = await until(() => world.sim.posts[0]);
  const { post } = await world.request(root);
  await world.polls();
  world.sim.react(post, '👍');
  await world.post(root, /^Made/);
  expect([root.threadId, root.text]).toEqual([root.id, expect.stringContaining('the nightly build')]);
  expect(world.sim.posts).toHaveLength(3);
  expect(JSON.parse((await world.run(['history', '--json'])).stdout)).toMatchObject([
    { origin: 'command-line', state: 'done' },
  ]);
});
