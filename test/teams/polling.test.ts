import { describe, expect, onTestFinished, test } from 'vitest';
import { verdictsOn } from '../../src/teams/graph/convert.ts';
import { showsActivityOrder } from '../../src/teams/graph/thread-list.ts';
import { INTERVAL, startPolling } from '../support/polling.ts';
import { seededRandom } from '../support/random.ts';

const MINUTE = 60_000;
const SWITCHES = [
  {},
  { shortPages: true },
  { omitRepliesCount: true },
  { inlineReplies: 3 },
  { inlineReplies: 3, omitRepliesLink: true },
  { deletion: 'absent' },
  { shortPages: true, omitRepliesCount: true, inlineReplies: 2, omitRepliesLink: true, deletion: 'absent' },
];

/** A channel that has been polled for a minute, and its threads as Graph lists them. */
async function channel(options, threads = 120, replies = 1) {
  const rig = await startPolling(options);
  onTestFinished(() => rig.close());
  const [root] = rig.history(threads, replies);
  const timeline = options.order === 'creation' ? root.conversation.byCreation : root.conversation.byActivity;
  const listed = timeline.oldestFirst().reverse();
  return { rig, sim: rig.sim, listed, replyIn: (place) => rig.sim.replies(listed[place])[0] };
}

/** The waits of new threads, each written at another moment between two polls. */
async function meanWait(rig) {
  let sum = 0;
  for (let n = 0; n < 20; n++) {
    await rig.run(5000 + 370 * n);
    sum += await rig.waitFor(rig.sim.say('@artemis hello'));
  }
  return sum / 20;
}

describe.each(['activity', 'creation'])('threads listed by %s', (order) => {
  test('a live minute reads two full pages, and small ones between them', async () => {
    const { rig, sim } = await channel({ order });
    await rig.run(MINUTE);
    const from = sim.requests.length;
    await rig.run(10 * MINUTE);
    const sizes = sim.requests.slice(from).flatMap(({ query }) => (query.$skiptoken ? [] : Number(query.$top)));
    expect(sizes.filter((size) => size === 50)).toHaveLength(20);
    expect(new Set(sizes)).toEqual(new Set([50, order === 'activity' ? 1 : 5]));
  });

  test.each([{}, { shortPages: true }])('an edit in the 50th thread is heard within the interval: %o', async (more) => {
    const { rig, sim, replyIn } = await channel({ order, ...more });
    await rig.run(MINUTE);
    // This one is read aside, between the polls.
    sim.edit(replyIn(110), 'Busy');
    rig.watch(replyIn(110));
    for (let n = 0; n < 12; n++) {
      await rig.run(1 + 130 * n);
      sim.edit(replyIn(49), `@artemis look ${n}`);
      expect(await rig.waitFor(replyIn(49))).toBeLessThanOrEqual(INTERVAL);
    }
  });

  test('a thread that is watched from the moment it is heard costs no read of its own', async () => {
    const { rig, sim } = await channel({ order });
    await rig.run(MINUTE + 3000);
    const message = sim.say('@artemis hello');
    rig.onBatch = () => rig.heardAt(message) && !rig.watches.length && rig.watch(message);
    await rig.run(MINUTE);
    expect(rig.watches).toHaveLength(1);
    expect(sim.requests.filter(({ path }) => path.includes(message.id))).toEqual([]);
  });

  test('a burst of new threads is heard within two polls', async () => {
    const { rig, sim } = await channel({ order });
    await rig.run(MINUTE + 3000);
    const burst = Array.from({ length: 25 }, () => sim.say('@artemis hello'));
    await rig.run(5500);
    expect(burst.filter((message) => !rig.heardAt(message))).toEqual([]);
  });

  test('a reply that is yet to show hides no news below it', async () => {
    const { rig, sim, listed } = await channel({ order });
    await rig.run(MINUTE + 3000);
    const message = sim.say('@artemis hello');
    await rig.run(1);
    sim.say('Late', { thread: listed[30], lateMs: 25_000 });
    expect(await rig.waitFor(message)).toBeLessThan(4000);
  });

  test.each([0, 20, 110])('a 👍 on a fresh request in thread %i is heard at the next poll', async (place) => {
    const { rig, sim, listed } = await channel({ order });
    await rig.run(MINUTE);
    const request = sim.say('May I?', { thread: listed[place] });
    rig.watch(request);
    for (let n = 0; n < 8; n++) sim.say('Other talk', { at: rig.now() + n + 1 });
    await rig.run(10_000);
    sim.react(request, '👍');
    expect(await rig.waitFor(request, 'verdict')).toBeLessThanOrEqual(2500);
  });

  test.each([3, 6, 30])('%i watched threads with no reply count keep the mean wait short', async (count) => {
    const { rig, sim, listed } = await channel({ order, omitRepliesCount: true });
    for (let n = 0; n < count; n++) rig.watch(sim.say('@artemis work', { thread: listed[119 - 3 * n] }));
    await rig.run(2 * MINUTE);
    expect(await meanWait(rig)).toBeLessThan(1500);
  });

  test.each([4, 40])('%i old requests cost little, and a 👍 is heard in about the interval', async (count) => {
    const { rig, sim, replyIn } = await channel({ order }, 300);
    const requests = Array.from({ length: count }, (_, n) => replyIn(299 - 7 * n));
    for (const request of requests) rig.watch(request);
    rig.live = false;
    await rig.run(3 * MINUTE + 9000);
    const [from, start] = [sim.requests.length, rig.now()];
    for (const request of requests) sim.react(request, '👍');
    await rig.run(10 * INTERVAL);
    for (const request of requests) expect(rig.heardAt(request, 'verdict') - start).toBeLessThan(1.2 * INTERVAL);
    expect((sim.requests.length - from) / 10).toBeLessThan(8);
  });

  test('a watched thread that cannot be read leaves batches incomplete, and holds up nothing else', async () => {
    const { rig, sim, listed, replyIn } = await channel({ order });
    rig.watch(replyIn(100));
    await rig.run(MINUTE);
    const mend = sim.fault({ path: new RegExp(listed[100].id), status: 403, times: Infinity });
    await rig.run(INTERVAL + 5000);
    rig.batches.length = 0;
    await rig.run(INTERVAL);
    expect(new Set(rig.batches.map(({ complete }) => complete))).toEqual(new Set([false]));
    expect(await meanWait(rig)).toBeLessThan(1500);
    expect(rig.troubles[0].failure).toBe('forbidden');
    expect(rig.heardAt(replyIn(100), 'deletion')).toBeUndefined();
    mend();
    rig.batches.length = 0;
    await rig.run(2 * INTERVAL);
    expect(rig.batches.some(({ complete }) => complete)).toBe(true);
  });

  test.each(SWITCHES)('a watched message counts as deleted only once it is: %o', async (more) => {
    const { rig, sim, replyIn } = await channel({ order, ...more }, 120, 5);
    const watched = [replyIn(0), replyIn(20), replyIn(110)];
    for (const message of watched) rig.watch(message);
    await rig.run(3 * MINUTE);
    expect(watched.filter((message) => rig.heardAt(message, 'deletion'))).toEqual([]);
    for (const message of watched) sim.remove(message);
    await rig.run(2 * INTERVAL);
    expect(watched.filter((message) => rig.heardAt(message, 'deletion'))).toEqual(watched);
  });

  test.each(SWITCHES)('in a random run every message is heard, and no batch claims too much: %o', async (more) => {
    const { rig, sim, listed } = await channel({ order, ...more }, 130);
    const random = seededRandom(`${order} ${JSON.stringify(more)}`);
    const pick = (list) => list[Math.floor(random() ** 2 * list.length)];
    const said = [];
    const owed = [];
    const lies = [];
    let checked = 0;
    rig.onBatch = ({ complete, readAt }) => {
      for (const { message, type, at } of complete ? owed.filter((one) => one.at < readAt) : []) {
        checked++;
        if (!rig.heardAt(message, type)) lies.push({ id: message.id, type, at, readAt });
      }
    };
    const isWatched = ({ threadId }) => rig.watches.some(({ address }) => address.threadId === threadId);
    await rig.run(5000);
    for (let step = 0; step < 200; step++) {
      const roll = random();
      const lateMs = random() < 0.2 ? 25_000 * random() : 0;
      if (roll < 0.7) {
        const thread = roll < 0.2 ? undefined : pick(listed);
        for (let n = random() < 0.1 ? 6 : 1; n > 0; n--) {
          const message = sim.say('@artemis hello', { thread, lateMs });
          said.push(message);
          if (!thread) listed.unshift(message);
          if (isWatched(message) && !lateMs) owed.push({ message, type: 'message', at: rig.now() });
        }
      } else if (roll < 0.78) {
        const root = pick(listed);
        sim.edit(root, `@artemis edit ${step}`);
        said.push(root);
      } else if (roll < 0.86) {
        const thread = pick(listed.filter(({ visibleAt }) => visibleAt <= rig.now()));
        const message = sim.say('May I?', { thread });
        rig.watch(message);
        await rig.run(1 + 20_000 * random());
        sim.react(message, '👍');
        owed.push({ message, type: 'verdict', at: rig.now() });
      } else if (roll < 0.92) sim.fault({ method: 'GET', status: 403 });
      else rig.live = random() < 0.7;
      await rig.run(1 + 12_000 * random() ** 3);
    }
    rig.live = false;
    await rig.run(25 * MINUTE);
    expect(said.filter((message) => !rig.heardAt(message)).map(({ id }) => id)).toEqual([]);
    expect(owed.filter(({ message, type }) => !rig.heardAt(message, type))).toEqual([]);
    expect(lies).toEqual([]);
    expect(checked).toBeGreaterThan(100);
    expect(rig.batches.flatMap(({ events }) => events).filter(({ type }) => type === 'deletion')).toEqual([]);
    expect(sim.requests.filter(({ status }) => status === 429)).toEqual([]);
  });
});

test.each([{}, { shortPages: true }])(
  'by creation, a reply in the 700th thread is heard in the end: %o',
  async (more) => {
    const { rig, sim, listed } = await channel({ order: 'creation', ...more }, 700);
    rig.live = false;
    await rig.run(MINUTE);
    const far = sim.say('@artemis down here', { thread: listed[699] });
    await rig.run(12 * 60 * MINUTE * (more.shortPages ? 1 : 0.125));
    expect(rig.heardAt(far)).toBeDefined();
  },
);

test('the sweep beyond the 500th thread keeps a round of the first 500 to 20 minutes', async () => {
  const { rig, sim, listed } = await channel({ order: 'creation' }, 700);
  rig.live = false;
  await rig.run(MINUTE);
  for (let n = 0; n < 3; n++) {
    const reply = sim.say('@artemis again', { thread: listed[499] });
    expect(await rig.waitFor(reply, 'message', 30 * MINUTE)).toBeLessThan(20.5 * MINUTE);
  }
});

test.each([true, false])('a watched message that is yet to show is not deleted (listening: %s)', async (listening) => {
  const { rig, sim, listed } = await channel({ listening, deletion: 'absent' }, 3);
  const late = [sim.say('May I?', { thread: listed[0], lateMs: 25_000 }), sim.say('May I?', { lateMs: 25_000 })];
  for (const message of late) rig.watch(message);
  await rig.run(2 * MINUTE);
  expect(late.filter((message) => rig.heardAt(message, 'deletion') || !rig.heardAt(message))).toEqual([]);
});

test('an instruction that vanishes just after it was heard is deleted at the next poll', async () => {
  const { rig, sim, listed } = await channel({ deletion: 'absent' });
  await rig.run(MINUTE + 3000);
  const message = sim.say('@artemis never mind', { thread: listed[0] });
  await rig.waitFor(message);
  rig.watch(message);
  sim.remove(message);
  expect(await rig.waitFor(message, 'deletion')).toBeLessThanOrEqual(2500);
});

test('a change in the order of threads loses nothing, and is noticed', async () => {
  const { rig, sim, listed } = await channel({ order: 'activity' });
  await rig.run(MINUTE);
  sim.options.order = 'creation';
  expect(await rig.waitFor(sim.say('@artemis hello', { thread: listed[3] }))).toBeLessThanOrEqual(INTERVAL);
  await rig.run(INTERVAL + 5000);
  expect(sim.requests.at(-1).query.$top).toBe('5');
});

test('where we do not listen, old requests take turns and a fresh one is read at every poll', async () => {
  const { rig, sim, listed, replyIn } = await channel({ listening: false }, 40);
  for (let place = 1; place < 40; place++) rig.watch(replyIn(place));
  const fresh = sim.say('May I?', { thread: listed[0] });
  rig.watch(fresh);
  await rig.run(3 * MINUTE);
  const start = rig.now();
  sim.react(fresh, '👍');
  sim.react(replyIn(39), '👍');
  expect(await rig.waitFor(fresh, 'verdict')).toBeLessThanOrEqual(25_000);
  await rig.waitFor(replyIn(39), 'verdict');
  expect(rig.batches.slice(0, -1).filter(({ readAt }) => readAt > start)).toEqual([]);
  expect(rig.heardAt(replyIn(39), 'verdict')).toBeDefined();
});

// Each is a root's time, after a slash that of its last change, and then that of its newest reply, from the top of the list down.
test.each([
  ['a reply lifted an older thread', '1-9 5-5', true],
  ['both orders fit', '5-6 1-2', false],
  ['the newest reply is further down', '5-5 1-9', false],
  ['one old thread is pinned on top', '1-9 7-7 6-8 5-5 4-9', false],
  ['a reaction touched an older root', '5-9 1/7-7', false],
  ['an edit lifted an older root', '1/7-7 5-5', false],
  ['nothing is listed', '', false],
])('the order by activity is shown or not where %s', (_, list, shown) => {
  const entries = [...list.matchAll(/(\d)(?:\/(\d))?-(\d)/g)].map(([id, created, changed = created, reply]) => ({
    id,
    createdAt: +created,
    rootAt: +changed,
    activeAt: +reply,
  }));
  expect(showsActivityOrder(entries)).toBe(shown);
});

test.each([
  ['✅', [true]],
  ['👍🏽', [true]],
  ['like', [true]],
  ['👎', [false]],
  ['❤️', []],
])('the reaction %s gives the verdicts %j', (reactionType, verdicts) => {
  const reactions = [{ reactionType, user: { user: { id: 'dana' } } }];
  expect(verdictsOn({ id: '1', reactions }).map(({ approve }) => approve)).toEqual(verdicts);
});

test('with no reply counts, a start reads by itself only a thread whose replies are all news', async () => {
  const { rig, sim, listed } = await channel({ omitRepliesCount: true }, 30, 2);
  rig.cursor.floor -= 3 * 86_400_000;
  for (const root of listed.slice(1)) for (const { id } of sim.replies(root)) rig.known.add(id);
  await rig.run(MINUTE);
  const threads = sim.requests.flatMap(({ path }) => /messages\/(\d+)\/replies/.exec(path)?.[1] ?? []);
  expect(threads).toEqual([listed[0].id]);
});

test('a start passes over a thread without news, but for its deletions, unless it is watched', async () => {
  const { rig, sim, listed, replyIn } = await channel({}, 4, 2);
  for (const root of listed) for (const { id } of [root, ...sim.replies(root)]) rig.known.add(id);
  const [gone, watched] = [replyIn(1), listed[2]];
  rig.known.delete(replyIn(0).id);
  sim.remove(gone);
  rig.watch(watched);
  await rig.run(5000);
  expect(listed.map((root) => Boolean(rig.heardAt(root)))).toEqual([true, false, true, false]);
  expect(rig.heardAt(gone, 'deletion')).toBeDefined();
});
