import { expect, test } from 'vitest';
import { until } from '../support/world.ts';
import { gatewayWorld, settled } from './setup.ts';

const holding = (words) => expect.stringContaining(words);
const POSTS = { method: 'POST', path: /messages$/ };
const count = ({ sim }, words) => sim.posts.filter(({ text }) => text.includes(words)).length;

test("with az's scopes, channels and one's own notes are notified, and the rest names its cure", async () => {
  const world = await gatewayWorld({ az: true });
  const { owner } = world.people;
  const { channelId } = world.sim.addChannel({ teamId: 'second-team' });
  const server = await world.connect({ MSTEAMS_ALLOWED_CHANNEL_IDS: `${channelId} 19:nowhere@thread.tacv2` });
  const refused = (scope) => ({
    status: 'error',
    delivered: false,
    reason: expect.stringMatching(`lacks ${scope}.*login`),
  });
  expect(await server.notify()).toMatchObject(refused('Chat.Create'));
  expect(await server.request('Deploy')).toMatchObject(refused('Chat.Create'));
  expect(await server.ask('Well?', { target_user_id: owner.id })).toMatchObject(refused('Chat.Read'));
  expect(await server.notify({ target_type: 'channel', target_id: '19:nowhere@thread.tacv2' })).toMatchObject({
    status: 'error',
    reason: holding('put the link to the channel'),
  });
  expect(world.sim.posts).toEqual([]);

  expect(await server.notify({ target_type: 'channel', target_id: channelId })).toMatchObject({ delivered: true });
  expect(await server.notify({ target_id: owner.id })).toMatchObject({ delivered: true });
  expect(await server.call('health_check')).toMatchObject({
    status: 'degraded',
    missing_scopes: ['Chat.Create', 'Chat.Read'],
    checks: { scopes: holding('login') },
  });
});

test('a request goes to the fallback channel when the owner names one, if its thread can be read', async () => {
  const world = await gatewayWorld({ az: true });
  const server = await world.connect({ MSTEAMS_FALLBACK_CHANNEL_ID: world.sim.channel.channelId });
  const asked = await server.ask('Colour?');
  expect(asked).toMatchObject({ delivered: true, reason: holding('fallback channel') });
  const [thread] = world.sim.messages();
  expect(thread.mentions).toMatchObject([{ mentioned: { user: { id: world.ravi.id } } }]);
  world.sim.say('red', { thread, from: world.people.guest });
  world.sim.say('blue', { thread, from: world.ravi });
  expect(await settled(() => server.reply(asked, 50))).toMatchObject({ reply: 'blue' });

  world.sim.options.azReadsChannels = false;
  expect(await server.ask('Size?')).toMatchObject({ status: 'error', reason: holding('ChannelMessage.Read.All') });
  expect(count(world, 'Size?')).toBe(0);
});

test("a channel's team comes from the project's config", async () => {
  const world = await gatewayWorld({ config: {} });
  const { channelId } = world.sim.channel;
  const server = await world.connect({ MSTEAMS_ALLOWED_CHANNEL_IDS: channelId });
  expect(await server.notify({ target_type: 'channel', target_id: channelId })).toMatchObject({ delivered: true });
});

test('a signed-out az is named in the result and in the health check', async () => {
  const world = await gatewayWorld();
  world.sim.az.signedIn = false;
  const server = await world.connect();
  expect(await server.ask('Well?')).toMatchObject({ status: 'error', reason: holding('az login') });
  expect(await server.call('health_check')).toMatchObject({
    status: 'degraded',
    checks: { sign_in: holding('az login') },
  });
});

test('a notification that is held up claims neither result, and arrives once', async () => {
  const world = await gatewayWorld();
  const server = await world.connect();
  const mend = world.sim.fault({ ...POSTS, retryAfter: 5, times: Infinity });
  expect(await server.notify()).toMatchObject({ status: 'pending', delivered: null, reason: holding('under way') });
  mend();
  await server.notify({ message: 'Later.' });
  await world.posted('Later.');
  expect(count(world, 'It is green.')).toBe(1);
});

test('a notification in doubt that cannot be read back claims neither result', async () => {
  const world = await gatewayWorld({ az: true, speed: 2 });
  const server = await world.connect();
  world.sim.fault({ ...POSTS, status: 502, stored: true });
  expect(await server.notify({ target_id: world.people.owner.id })).toMatchObject({
    status: 'error',
    delivered: null,
    reason: holding('may or may not'),
  });
});

test('a question that Teams refuses is failed, and takes no later answer', async () => {
  const world = await gatewayWorld();
  const server = await world.connect();
  world.sim.fault({ ...POSTS, status: 403 });
  const refused = await server.ask('Colour?');
  expect(refused).toMatchObject({ status: 'error', state: 'failed', delivered: false, reason: holding('403') });
  const asked = await server.ask('Size?');
  world.reply('large');
  expect(await settled(() => server.reply(asked, 50))).toMatchObject({ reply: 'large' });
  expect(await server.reply(refused)).toMatchObject({ state: 'failed', reason: holding('403') });
});

test('a request whose chat cannot be read says why, and an answer given in time still counts', async () => {
  const world = await gatewayWorld();
  const server = await world.connect();
  const asked = await server.ask('Well?', { expires_in_seconds: 600 });
  const mend = world.sim.fault({ method: 'GET', path: /messages$/, status: 403, times: Infinity });
  world.reply('yes');
  world.leap(700_000);
  await until(async () => (await server.reply(asked, 5)).reason);
  expect(await server.reply(asked, 10)).toMatchObject({
    state: 'pending',
    reason: holding('refused to read the chat'),
  });
  mend();
  expect(await settled(() => server.reply(asked, 50))).toMatchObject({ reply: 'yes' });
});

test('a request whose post was deleted says so', async () => {
  const world = await gatewayWorld();
  const server = await world.connect();
  const approval = await server.request('Deploy');
  world.sim.remove(world.asked('Deploy').post);
  expect(await until(async () => (await server.decision(approval, 10)).reason)).toContain('no longer shows its post');
});

test('after kill -9, the first look-up has the answer that came in time, and not the one that came late', async () => {
  const world = await gatewayWorld({ speed: 2 });
  const first = await world.connect();
  const asked = await first.ask('Colour?', { expires_in_seconds: 600 });
  const approval = await first.request('Deploy', { expires_in_seconds: 600 });
  await first.kill();
  world.reply(`${world.asked('Colour?').code} blue`);
  world.leap(700_000);
  world.reply(`approve ${world.asked('Deploy').code}`);

  const second = await world.connect();
  expect(await second.reply(asked)).toMatchObject({ state: 'answered', reply: 'blue' });
  expect(await second.decision(approval)).toMatchObject({ state: 'expired' });
  await world.posted('That came too late');
});

test.each([true, false])(
  'a question cut off by kill -9 (stored by Teams: %s) appears once, with two heirs',
  async (stored) => {
    const world = await gatewayWorld({ env: { MSTEAMS_AUDIT_LOG_PATH: 'data/audit.log' } });
    const first = await world.connect();
    world.sim.fault({ ...POSTS, hang: true, stored });
    const cutOff = first.ask('Colour?').catch(() => undefined);
    await until(() => world.sim.requests.some(({ method, path }) => method === 'POST' && POSTS.path.test(path)));
    await first.kill();
    await cutOff;

    const [one, two] = await Promise.all([world.connect(), world.connect()]);
    await world.posted('Colour?');
    world.reply('blue');
    const asked = { request_id: world.audit()[0].subject_id, target_user_id: world.ravi.id };
    for (const heir of [one, two]) expect(await settled(() => heir.reply(asked, 50))).toMatchObject({ reply: 'blue' });
    await two.notify();
    await world.posted('It is green.');
    expect([count(world, 'Colour?'), count(world, ': ✅ Answered')]).toEqual([1, 1]);
  },
);

test('a question that ran out unsent is not posted after a restart', async () => {
  const world = await gatewayWorld();
  const first = await world.connect();
  const mend = world.sim.fault({ ...POSTS, retryAfter: 300, times: Infinity });
  const asked = await first.ask('Colour?', { expires_in_seconds: 600 });
  expect(asked).toMatchObject({ status: 'success', state: 'pending', delivered: null });
  await first.kill();
  mend();
  world.leap(700_000);
  const second = await world.connect();
  await second.notify();
  expect(count(world, 'Colour?')).toBe(0);
  expect(await second.reply(asked)).toMatchObject({ state: 'expired', reason: holding('before it could be posted') });
});

test('a question that runs out while Teams is throttling is not posted afterwards', async () => {
  const world = await gatewayWorld();
  const server = await world.connect();
  world.sim.fault({ ...POSTS, retryAfter: 80 });
  await server.ask('Colour?', { expires_in_seconds: 60 });
  await server.notify();
  await until(() => world.sim.posts.length);
  expect(count(world, 'Colour?')).toBe(0);
});

test('two servers and the daemon share a store, and each request goes out once', async () => {
  const world = await gatewayWorld({ config: {} });
  await world.start();
  const servers = await Promise.all([world.connect(), world.connect()]);
  const titles = ['Alpha', 'Bravo', 'Charlie', 'Delta'];
  const approvals = await Promise.all(titles.map((title, index) => servers[index % 2].request(title)));
  for (const title of titles) await world.posted(title);
  await Promise.all(servers.map((server) => server.kill()));
  for (const title of titles) world.reply(`approve ${world.asked(title).code}`);
  await until(() => count(world, ': ✅ Approved') === 4);

  const later = await world.connect();
  for (const approval of approvals) expect(await later.decision(approval)).toMatchObject({ state: 'approved' });
  expect(titles.map((title) => count(world, title))).toEqual([1, 1, 1, 1]);
});
