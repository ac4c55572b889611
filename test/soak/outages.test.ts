import { expect, onTestFinished, test, vi } from 'vitest';
import { Courier } from '../../src/outbox/courier.ts';
import { Outbox } from '../../src/outbox/outbox.ts';
import { plainInput } from '../../src/presence/jobs/jobs.ts';
import { Queue } from '../../src/presence/jobs/queue.ts';
import { Answers } from '../../src/requests/answers.ts';
import { Requests } from '../../src/requests/requests.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { Store } from '../../src/store/store.ts';
import { Inbox } from '../../src/teams/bot/inbox.ts';
import { botOnline } from '../bot/setup.ts';
import { gatewayWorld } from '../gateway/setup.ts';
import { folderWith } from '../secrets/project.ts';
import { dana, thread } from '../support/messages.ts';
import { startPolling } from '../support/polling.ts';
import { online, setUp } from '../support/setup.ts';
import { script, until } from '../support/world.ts';

test.each([404, 401])('an acknowledgment is put right after a passing %i on its edit', async (status) => {
  const world = await online({ speed: 30 });
  world.sim.fault({ method: 'PATCH', status, times: 4 });
  await world.post(world.sim.say('@artemis hello'), '✅ Done');
  await until(async () => (await world.status()).lastError === null);
});

test('an instruction that is edited away and back keeps its corrections', async () => {
  const world = await online({ speed: 30 });
  const { sim } = world;
  sim.say(script({ waitFor: world.path('go') }));
  const thread = sim.say('@artemis paint it');
  sim.say('make it blue', { thread });
  await world.post(thread, '👂 Heard');
  sim.edit(thread, 'never mind');
  await world.post(thread, 'Withdrawn');
  sim.edit(thread, '@artemis paint it twice');
  world.write('go', '');
  await until(() => world.prompts().length === 2);
  expect(world.prompts()[1].text).toMatch(/paint it twice.*then added:\nmake it blue/s);
});

test.each([
  ['its post', [{ method: 'POST', status: 404 }]],
  [
    'the look for it',
    [
      { method: 'POST', status: 502 },
      { method: 'GET', status: 404, times: 4 },
    ],
  ],
  ['its post, as a lapsed sign-in', [{ method: 'POST', status: 401, times: 2 }]],
])('a notification that was promised outlasts a passing failure of %s', async (_, faults) => {
  const world = await gatewayWorld();
  const server = await world.connect();
  const mend = world.sim.fault({ method: 'POST', path: /messages$/, retryAfter: 5, times: Infinity });
  expect(await server.notify()).toMatchObject({ status: 'pending' });
  const from = world.now();
  await until(() => world.now() - from > 2000);
  mend();
  for (const fault of faults) world.sim.fault({ ...fault, path: /messages$/ });
  await world.posted('It is green');
  const { status, times = 1 } = faults.at(-1);
  expect(world.sim.requests.filter((one) => one.status === status)).toHaveLength(times);
});

test.each([
  ['marks an activity as heard', (inbox) => inbox.heard([1])],
  ['prunes', (inbox) => inbox.prune()],
])('a bot that cannot write waits for room before it %s', async (_, write) => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const store = new Store(folderWith({}), { inMemory: true });
  const inbox = new Inbox(store, 'issuer');
  inbox.add('key', { conversation: 'channel' });
  store.exec('PRAGMA query_only = 1');
  store.onUnwritable = vi.fn(() => store.exec('PRAGMA query_only = 0'));
  await Promise.all([write(inbox), vi.runAllTimersAsync()]);
  expect(store.onUnwritable.mock.calls).toMatchObject([[{ code: 'unwritable' }], [null]]);
});

test('a correction counts although the bot heard it before its instruction, whose push was lost', async () => {
  const world = await botOnline({ speed: 30 });
  const { bot, sim, people } = world;
  await world.settle();
  const thread = bot.withoutPushing(() => sim.say('@artemis paint it red', { from: people.colleague }));
  sim.say('no, make it blue', { thread, at: thread.createdAt + 1 });
  await world.settle();
  await world.daemon.stop();
  await world.start();
  await until(() => world.prompts().some(({ instruction }) => instruction.includes('make it blue')));
});

test('a daemon that waits on many channels at once prints no warning', async () => {
  const world = await setUp();
  world.configure({ channels: Array.from({ length: 12 }, () => world.sim.addChannel()) });
  const daemon = await world.start();
  await world.settle();
  expect((await daemon.stop()).stderr).toBe('');
});

test('a scheduled run that is removed before it has its thread opens no second one', () => {
  const store = new Store(folderWith({}), { inMemory: true });
  const outbox = new Outbox(store, new Secrets(null, {}), 'artemis');
  onTestFinished(() => outbox.claim.release());
  const config = { name: 'artemis', maxAgeHours: 24, sessions: 'shared' };
  const requests = new Requests(store, outbox, Date.now);
  const queue = new Queue({ config, store, outbox, requests, now: Date.now, log() {} });
  const { id } = queue.submit({
    origin: { type: 'schedule', code: 'K7D3', repeats: true },
    asker: { id: 'dana', name: 'Dana' },
    address: { kind: 'channel', teamId: 'team', channelId: 'channel' },
    input: plainInput('build', 'build'),
    askedAt: Date.now(),
  });
  queue.unschedule({ id: 1, request: 'none', run: id });
  expect(queue.jobs.live()).toEqual([]);
  expect(store.all('SELECT kind FROM posts')).toEqual([{ kind: 'acknowledgment' }]);
});

/** A store, and a courier whose every post arrives at once. */
function postOffice() {
  const store = new Store(folderWith({}), { inMemory: true });
  const openOutbox = () => new Outbox(store, { mask: (text) => text }, 'artemis');
  const [outbox, sent] = [openOutbox(), []];
  const post = async (address) => ({ id: String(sent.push(address.threadId)), at: 1 });
  const courier = new Courier(store, outbox, { ready: async () => undefined, post }, () => undefined);
  return {
    store,
    outbox,
    openOutbox,
    sent,
    deliver: () => courier.during(outbox.drained(new AbortController().signal)),
  };
}

test('a dead process’s post does not wait until the next one has nothing of its own to send', async () => {
  const { outbox, openOutbox, sent, deliver } = postOffice();
  const note = { kind: 'notice', blocks: [{ type: 'text', text: 'Hello' }] };
  const dead = openOutbox();
  dead.add({ ...thread, threadId: 'old' }, note);
  dead.claim.release();
  for (const threadId of ['a', 'b']) outbox.add({ ...thread, threadId }, note);
  await deliver();
  expect(sent).toEqual(['old', 'a', 'b']);
});

test('a request whose post was confirmed during a read does not expire on that read', async () => {
  const { store, outbox, deliver } = postOffice();
  const requests = new Requests(store, outbox, () => 1);
  const answers = new Answers(store, outbox, requests, 'artemis');
  const asked = { type: 'approval', address: thread, responders: [dana], blocks: [], expiresAt: 1000 };
  const { id } = requests.open({ ...asked, requester: { type: 'review' } });
  const read = () => {
    answers.hear({ conversation: thread.channelId, events: [], readAt: 60_000, complete: true });
    return requests.get(id).state;
  };
  read();
  await deliver();
  expect([read(), read()]).toEqual(['open', 'expired']);
});

test('a clock that is set during a read lets no time run out', async () => {
  const rig = await startPolling({ listening: false });
  onTestFinished(() => rig.close());
  const { graph } = rig;
  rig.watch(rig.sim.say('A request'));
  const [download, now] = [graph.download.bind(graph), vi.spyOn(graph, 'now')];
  const tomorrow = () => rig.now() + 86_400_000;
  // Set after each response, and put right by the time that the read is handed over.
  graph.download = (...call) =>
    download(...call).finally(() => now.mockReset().mockImplementationOnce(tomorrow).mockImplementationOnce(tomorrow));
  await rig.run(10_000);
  expect(Math.max(...rig.batches.map(({ readAt }) => readAt))).toBeLessThanOrEqual(rig.now());

  vi.spyOn(graph.http.clock, 'trusted', 'get').mockReturnValue(false);
  rig.batches.length = 0;
  await rig.run(10_000);
  expect(new Set(rig.batches.map(({ complete }) => complete))).toEqual(new Set([false]));
});
