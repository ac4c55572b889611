import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Outbox } from '../../src/outbox/outbox.ts';
import { watchesOf } from '../../src/presence/inbound/watches.ts';
import { plainInput } from '../../src/presence/jobs/jobs.ts';
import { Queue } from '../../src/presence/jobs/queue.ts';
import { advanceSchedules } from '../../src/presence/schedules/scheduler.ts';
import { schedule } from '../../src/presence/schedules/tool.ts';
import { Requests } from '../../src/requests/requests.ts';
import { Store } from '../../src/store/store.ts';
import { dana, ravi, thread } from '../support/messages.ts';

const DAILY = { instruction: 'Post the CI status', cron: '0 9 * * *', timeZone: 'UTC' };
const ONCE = { instruction: 'Check again', at: '2027-03-01T09:00Z', timeZone: 'UTC' };

/** A real store and queue with no daemon. Times are days and hours of March 2027, and it starts at 01T08:00. */
function desk({ maxAgeHours = 24 } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'schedules-'));
  const store = new Store(folder, { inMemory: true });
  const outbox = new Outbox(store, { mask: (text) => text }, 'artemis');
  onTestFinished(() => {
    outbox.claim.release();
    rmSync(folder, { recursive: true });
  });
  let time = Date.parse('2027-03-01T08:00Z');
  const now = () => time;
  const config = { name: 'artemis', maxAgeHours, sessions: 'shared', channels: [] };
  const requests = new Requests(store, outbox, now);
  const queue = new Queue({ config, store, outbox, requests, inGit: false, now, log: () => undefined });
  const teams = { source: { now }, directory: { me: async () => dana } };
  const parts = { config, store, outbox, requests, queue, teams };
  const runs = () =>
    queue.jobs
      .latest(100)
      .filter(({ origin }) => origin.type === 'schedule')
      .reverse();
  const self = {
    parts,
    queue,
    runs,
    states: () => queue.schedules.all().map(({ state }) => state),
    last: () =>
      outbox
        .stored(store.get('SELECT max(id) AS id FROM posts').id)
        .blocks.map(({ text }) => text)
        .join(' '),
    instruct: (asker = ravi, address = thread) =>
      queue.submit({ origin: { type: 'review' }, asker, address, input: plainInput('x'), askedAt: time++ }),
    async propose(...all) {
      const job = self.instruct();
      const told = [];
      for (const args of all) told.push(await schedule(parts, job).call(args));
      queue.end(job, 'done', null);
      return told;
    },
    answer(state, text = null) {
      const request = requests.get(queue.schedules.all().at(-1).request);
      requests.answer(request, { state, by: dana, at: time, scope: 'once', text });
    },
    async agreed(args) {
      await self.propose(args);
      self.answer('approved');
      self.read('01T08:01');
    },
    pass(at) {
      time = Date.parse(`2027-03-${at}Z`);
    },
    read(at, complete = true, unrecorded = []) {
      if (at) self.pass(at);
      advanceSchedules(parts, { conversation: thread.channelId, events: [], readAt: time, complete }, unrecorded);
    },
    end: (state) => queue.end(queue.jobs.live().at(-1), state, null),
    follow(type) {
      const [job] = queue.jobs.latest(1);
      const { asker, address, input } = job;
      return queue.submit({ origin: { type, of: job.id, first: job.origin }, asker, address, input, askedAt: time });
    },
  };
  return self;
}

test.each([
  ['not before its time', ['01T08:59'], 0],
  ['once, however often it is read', ['01T09:00', '01T09:00', '01T23:00'], 1],
  ['each day', ['01T09:00', '02T09:01', '03T09:00'], 3],
  ['once for all that were missed', ['05T12:00', '05T12:01', '06T08:00'], 1],
  ['not again when the clock is set back', ['01T09:00', '01T08:30', '01T09:00'], 1],
])('a daily schedule runs %s', async (_, reads, count) => {
  const { agreed, read, runs, queue } = desk();
  await agreed(DAILY);
  for (const at of reads) {
    read(at);
    for (const job of queue.jobs.live()) queue.end(job, 'done', null);
  }
  expect(runs()).toHaveLength(count);
});

test('a repeated run opens a thread for its creator, and a single one answers where it was asked', async () => {
  const { agreed, read, runs, states } = desk();
  await agreed(DAILY);
  await agreed(ONCE);
  read('01T09:00', false);
  expect(runs()).toEqual([]);
  read('01T09:00');
  expect(runs().map(({ address, asker, input }) => [address.threadId, asker, input.text])).toEqual([
    [undefined, ravi, DAILY.instruction],
    ['root', ravi, ONCE.instruction],
  ]);
  expect(states()).toEqual(['active']);
});

test('a run that was missed longer ago than maxAgeHours is left out, and that is said', async () => {
  const { agreed, read, runs, last } = desk({ maxAgeHours: 2 });
  await agreed(DAILY);
  read('02T11:01');
  expect([runs(), last()]).toEqual([[], expect.stringMatching(/missed the run of Mon 1 Mar.*next is on Wed 3 Mar/s)]);
  read('04T10:59');
  expect(runs()).toHaveLength(1);
});

test('a single run that is too old waits for a retry', async () => {
  const { agreed, read, runs, last } = desk();
  await agreed(ONCE);
  read('03T09:00');
  expect([runs()[0].state, last()]).toEqual(['skipped', expect.stringContaining('retry')]);
});

test('a run waits until the one before it has ended, with the task that it started', async () => {
  const { agreed, read, runs, follow, end, queue } = desk();
  await agreed(DAILY);
  read('01T09:00');
  follow('job');
  queue.end(runs()[0], 'done', null);
  read('02T09:00');
  expect(runs()).toHaveLength(1);
  end('done');
  read('02T09:30');
  expect(runs()).toHaveLength(2);
});

test.each([
  [['failed', 'interrupted', 'rejected'], 'paused'],
  [['failed', 'cancelled', 'skipped', 'failed'], 'paused'],
  [['failed', 'failed', 'done', 'failed', 'failed'], 'active'],
  [['cancelled', 'cancelled', 'cancelled'], 'active'],
])('after runs that end %j, a schedule is %s', async (endings, state) => {
  const { agreed, read, end, states } = desk();
  await agreed(DAILY);
  for (const [day, ending] of endings.entries()) {
    read(`0${day + 1}T09:00`);
    end(ending);
    read(`0${day + 1}T09:05`);
  }
  expect(states()).toEqual([state]);
});

test('a paused schedule runs nothing until a retry succeeds', async () => {
  const { agreed, read, end, runs, follow, last } = desk();
  await agreed(DAILY);
  for (const day of [1, 2, 3]) {
    read(`0${day}T09:00`);
    end('failed');
  }
  read('04T09:00');
  expect(last()).toContain('failed 3 times in a row');
  for (const ending of ['failed', 'done']) {
    follow('retry');
    end(ending);
    read('05T10:00');
  }
  expect([runs().length, last()]).toEqual([3, expect.stringContaining('next runs on Sat 6 Mar')]);
  read('06T09:00');
  expect(runs()).toHaveLength(4);
});

test('nothing runs without a yes, and no run from before it', async () => {
  const { propose, read, answer, runs, last } = desk();
  await propose(DAILY);
  read('01T09:30');
  answer('approved');
  read('01T09:31');
  expect([runs(), last()]).toEqual([[], expect.stringContaining('first runs on Tue 2 Mar')]);
});

test.each([
  ['a no', (at) => at.answer('rejected'), /Dana rejected \w+, so this is not scheduled/, 0],
  ['a no with a reason', (at) => at.answer('rejected', 'make it ten'), /Got it, Dana.*make it ten/, 1],
  ['silence', (at) => at.pass('01T10:30'), /Nobody answered/, 0],
])('%s removes a proposal', async (_, respond, told, jobs) => {
  const at = desk({ maxAgeHours: 2 });
  await at.propose(DAILY);
  respond(at);
  at.read();
  expect([at.states(), at.last(), at.queue.jobs.live().length]).toEqual([[], expect.stringMatching(told), jobs]);
});

test('a correction replaces a proposal, and the same call again adds none', async () => {
  const { propose, queue } = desk();
  const crons = () => queue.schedules.all().map(({ cron }) => cron);
  const [, again] = await propose(DAILY, DAILY, { ...DAILY, cron: '0 17 * * *' });
  expect([again, crons()]).toEqual([expect.stringContaining('already proposed'), ['0 9 * * *', '0 17 * * *']]);
  await propose({ ...DAILY, instruction: 'Post the deploy status' });
  expect(crons()).toEqual(['0 17 * * *', '0 9 * * *']);
});

test('a channel has 20 schedules at most', async () => {
  const { propose } = desk();
  await propose(...Array.from({ length: 20 }, (_, hour) => ({ ...DAILY, cron: `0 ${hour} * * *` })));
  await expect(propose({ ...ONCE })).rejects.toThrow('20 schedules here');
});

const KIM = { id: 'kim', name: null };
const CHAT = { kind: 'chat', chatId: '19:group@thread.v2', shared: true };
const PERSONAL = { kind: 'chat', chatId: 'a:1' };

test.each([
  ['its asker', ravi, thread, 1],
  ['an approver in its thread', dana, thread, 1],
  ['a colleague', KIM, thread, 2],
  ['an approver in the same chat', dana, CHAT, 2],
])('after another proposal for the same time by %s, those that stand are counted', async (_, asker, where, left) => {
  const { parts, instruct, states } = desk();
  parts.teams.directory.membersOf = async () => [dana.id];
  await schedule(parts, instruct(ravi, where)).call(DAILY);
  const told = await schedule(parts, instruct(asker, where)).call({ ...DAILY, instruction: 'Call the stand-up' });
  expect([states().length, told.includes('replaces')]).toEqual([left, left === 1]);
});

test('a correction during the turn replaces its proposal', async () => {
  const { parts, queue, instruct, pass } = desk();
  const job = instruct();
  await schedule(parts, job).call(DAILY);
  pass('01T08:05');
  const message = { id: '2', createdAt: parts.teams.source.now() };
  queue.steer(job, { by: ravi, input: plainInput('at 10 and 17'), message });
  for (const cron of ['0 10 * * *', '0 17 * * *']) await schedule(parts, job).call({ ...DAILY, cron });
  expect(queue.schedules.all().map(({ cron }) => cron)).toEqual(['0 10 * * *', '0 17 * * *']);
});

test('a cancelled instruction takes its proposal along, and no other', async () => {
  const { parts, queue, instruct, propose } = desk();
  await propose(DAILY);
  const job = instruct();
  await schedule(parts, job).call(ONCE);
  queue.end(job, 'cancelled', null);
  expect(queue.schedules.all().map(({ instruction }) => instruction)).toEqual([DAILY.instruction]);
  expect(parts.requests.openIn(thread.channelId)).toHaveLength(1);
});

test.each([
  ['queued', 'cancelled'],
  ['running', 'running'],
])('once its schedule is removed, a %s run is %s', async (state, after) => {
  const { agreed, read, runs, queue } = desk();
  await agreed(DAILY);
  read('01T09:00');
  queue.jobs.update(runs()[0], { state });
  queue.unschedule(queue.schedules.all()[0]);
  expect(runs()[0].state).toBe(after);
});

test.each([
  ['today’s run', DAILY, '02T09:00', {}, 0],
  ['only yesterday’s run', DAILY, '01T09:00', {}, 1],
  ['the single run', ONCE, '01T09:00', {}, 0],
  ['another schedule’s run', DAILY, '02T09:00', { text: '(Z0Z0)' }, 1],
  ['an instruction that names the code', DAILY, '02T09:00', { signature: { kind: 'acknowledgment', about: 'x' } }, 1],
])('a restored database that finds %s in the channel runs only what is left', async (_, when, at, other, count) => {
  const { agreed, read, runs, queue } = desk({ maxAgeHours: 48 });
  await agreed(when);
  const text = `Scheduled by Ravi (${queue.schedules.all()[0].code})`;
  const post = { signature: { kind: 'acknowledgment' }, text, createdAt: Date.parse(`2027-03-${at}Z`), ...other };
  read('02T12:00', false, [post]);
  read('02T12:01');
  expect(runs()).toHaveLength(count);
});

test('a bot watches the chat of a paused schedule once a retry has succeeded', async () => {
  const { parts, queue, instruct, follow, end } = desk();
  parts.config.bot = {};
  const job = instruct(dana, PERSONAL);
  await schedule(parts, job).call(DAILY);
  end('failed');
  queue.schedules.update(queue.schedules.all()[0], { state: 'paused', run: job.id });
  expect(watchesOf(parts)).toEqual([]);
  follow('retry');
  end('done');
  expect(watchesOf(parts)).toMatchObject([{ address: PERSONAL }]);
});
