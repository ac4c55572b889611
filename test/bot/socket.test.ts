import { expect, onTestFinished, test } from 'vitest';
import { messageActivity } from '../../src/simulator/bot/activities.ts';
import { reconnectMs } from '../../src/teams/bot/regions.ts';
import { startProxy } from '../support/proxy.ts';
import { script, until } from '../support/world.ts';
import { setUpBot } from './setup.ts';

async function socketWorld(options = {}, service = {}) {
  const world = await setUpBot({ connection: 'socket', ...options });
  const sockets = Object.assign(world.bot.sockets, service);
  onTestFinished(() => expect(sockets.violations).toEqual([]));
  const regions = async () => (await world.status()).bot.regions;
  const reaches = (region, state) => until(async () => (await regions())[region]?.state === state, world.log);
  const doctor = async () => JSON.parse((await world.run(['doctor', '--json'])).stdout).checks;
  return Object.assign(world, {
    sockets,
    regions,
    reaches,
    check: async (name) => (await doctor()).find((one) => one.name === name),
  });
}

test.each([
  [1, undefined, 0, 1000],
  [2, undefined, 0, 2000],
  [4, undefined, 1, 10_000],
  [5, undefined, 0, 15_000],
  [2000, undefined, 0, 15_000],
  [1, 30_000, 0, 30_000],
])('after %i failures, Retry-After %s and a draw of %i, it waits %i ms', (failures, retryAfterMs, random, ms) => {
  expect(reconnectMs(failures, retryAfterMs, random)).toBe(ms);
});

test.each(['amer', 'apac'])('it hears a tenant in %s, and serves no port', async (home) => {
  const world = await socketWorld({ graph: false }, { home, redirects: home === 'apac' });
  // Taken, so that a daemon which tried to listen would fail.
  world.env.SERVER_PORT = new URL(world.bot.url).port;
  await world.start();
  await world.post(world.bot.mention('hello'), 'You said');
});

test('a click is answered over the socket, and a check mark approves as a thumb does', async () => {
  const world = await socketWorld();
  await world.start();
  const asked = world.sim.say(script({ ask: 'make a' }, { ask: 'make b' }, { say: 'Both.' }));
  const { post } = await world.request(asked);
  expect(await world.bot.click(post, 'Approve', world.people.colleague)).toContain('Only Dana');
  expect(await world.bot.click(post, 'Approve', world.people.owner)).toContain('Thanks');
  const second = (await world.request(asked, 2)).post;
  await until(() => second.createdAt + 3000 < world.now());
  world.sim.react(second, '✅');
  await world.post(asked, /^Both/);
});

test('sockets are replaced before they expire, and kept by pings, so that nothing is lost', async () => {
  const world = await socketWorld({ graph: false }, { expiresIn: 110 });
  await world.start();
  const asked = [];
  while (world.sockets.all.length < 9 || world.sockets.ready().length > 3) {
    const message = world.bot.mention('status');
    asked.push(message);
    await until(() => world.now() > message.createdAt + 2000);
  }
  for (const message of asked) await world.post(message, 'I am idle');
  expect(world.sockets.all.slice(0, 6).map(({ replacedAt }) => replacedAt > 0)).toEqual(Array(6).fill(true));
  expect([world.sockets.lost, world.log().includes('socket emea')]).toEqual([[], false]);
});

test.each(['TokenReused', undefined])('after a close with the notice %s it reconnects', async (code) => {
  const world = await socketWorld({ graph: false });
  await world.start();
  world.bot.authority.revokeTokens();
  world.bot.faults.add({ path: /emea.*connect$/, status: 503, times: 2 });
  world.sockets.end(code);
  await until(() => world.sockets.all.length >= 6 && world.sockets.ready().length === 3);
  await world.post(world.bot.mention('hello'), 'You said');
});

test.each([
  ['SocketModeDisabled', 'Socket mode is off'],
  ['Replaced', 'Another program'],
])('after the notice %s it stays away, says why, and still reads the channel', async (code, words) => {
  const world = await socketWorld({ speed: 40 });
  await world.start();
  world.sockets.end(code);
  await world.reaches('apac', 'stopped');
  const opened = world.sockets.all.length;
  await world.post(world.bot.mention('hello'), 'You said');
  expect(world.sockets.all).toHaveLength(opened);
  expect((await world.run(['--status'])).stdout).toContain(words);
});

test.skipIf(process.platform === 'win32')('an activity that is answered too late still runs once', async () => {
  const world = await socketWorld({ graph: false });
  const { child } = await world.start();
  child.kill('SIGSTOP');
  const asked = world.bot.mention('hello');
  await until(() => world.now() > asked.createdAt + 26_000);
  child.kill('SIGCONT');
  await world.post(asked, 'You said');
  expect([world.sockets.lost.length, world.postsIn(asked).length]).toEqual([1, 2]);
});

test('with socket mode off it does not start, and doctor says the same', async () => {
  const world = await socketWorld({ speed: 1 }, { enabled: false });
  const { code, stdout, stderr } = await world.run();
  expect([code, stderr]).toEqual([1, expect.stringMatching(/Socket mode is off.*--messaging-mode socket/s)]);
  expect(stdout).not.toContain('is listening');
  expect(await world.check('sockets')).toMatchObject({
    status: 'failed',
    cure: expect.stringContaining('--messaging-mode'),
  });
});

test('it waits as long as a full region asks, and gives up a socket that never gets ready', async () => {
  const world = await socketWorld({ speed: 20 });
  world.bot.faults.add({ path: /amer.*connect$/, retryAfter: 40 });
  world.sockets.stalled.add('apac');
  world.spawn();
  await until(() => world.log().includes('never said that the socket is ready'));
  world.sockets.stalled.clear();
  await until(() => world.sockets.ready().length === 3);
  const [refused, next] = world.bot.requests.filter(({ path }) => /amer.*connect$/.test(path));
  expect([refused.status, (next.realAt - refused.realAt) * 20 >= 40_000]).toEqual([429, true]);
});

test('status and doctor show each region, and doctor opens no socket beside the daemon', async () => {
  const world = await socketWorld({ speed: 2 });
  expect(await world.check('sockets')).toMatchObject({ status: 'ok', detail: 'A socket opens in amer, emea, apac.' });
  world.sockets.blocked.add('apac');
  const blocked = {
    status: 'failed',
    detail: expect.stringContaining('apac'),
    cure: expect.stringContaining('WebSockets'),
  };
  expect(await world.check('sockets')).toMatchObject(blocked);
  const daemon = world.spawn();
  await until(() => daemon.output.stdout.includes('is listening'));
  await world.reaches('apac', 'reconnecting');
  expect((await world.run(['--status'])).stdout).toMatch(
    /amer +connected.*\n.*emea +connected.*\n.*apac +reconnecting.*no WebSocket/,
  );
  expect(await world.check('sockets')).toMatchObject(blocked);
  world.sockets.blocked.clear();
  await world.reaches('apac', 'connected');
  const opened = world.sockets.all.length;
  expect([(await world.check('sockets')).status, (await world.status()).lastError]).toEqual(['ok', null]);
  expect(world.sockets.all).toHaveLength(opened);
  await daemon.kill();
  expect(await world.regions()).toEqual({});
});

test('the sockets go through the proxy', async () => {
  const proxy = await startProxy();
  const world = await socketWorld({ graph: false, speed: 2, env: { HTTP_PROXY: `http://${proxy.host}` } });
  await world.start();
  await world.post(world.bot.mention('hello'), 'You said');
  await proxy.close();
  await until(() => world.sockets.ready().length === 0, undefined, 10_000);
});

test('an activity from another tenant, or with another service URL, runs nothing', async () => {
  const world = await socketWorld({ graph: false });
  await world.start();
  const { bot, sim, people } = world;
  const good = messageActivity(
    bot.sender,
    bot.withoutPushing(() => sim.say('@artemis forged')),
    people.owner,
  );
  const changes = [
    { serviceUrl: `${sim.url}/amer/` },
    { channelData: { tenant: { id: people.stranger.tenantId } } },
    { channelId: 'webchat' },
    { conversation: null },
  ];
  for (const change of changes) expect((await bot.deliver({ ...good, ...change })).status).toBe(403);
  await world.settle();
  expect([world.prompts().length, sim.requests.filter(({ path }) => path.includes('amer'))]).toEqual([1, []]);
});
