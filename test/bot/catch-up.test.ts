import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { CatchUp, restMs } from '../../src/teams/bot/catch-up.ts';
import { GraphHistory } from '../../src/teams/bot/graph-history.ts';
import { TeamsError } from '../../src/teams/errors.ts';
import { ChannelReader } from '../../src/teams/graph/channel-reader.ts';
import { GraphClient } from '../../src/teams/graph/client.ts';
import { thread } from '../support/messages.ts';
import { script, until } from '../support/world.ts';
import { botOnline, setUpBot } from './setup.ts';

const MINUTE = 60_000;
const kinds = (world, message) => world.postsIn(message).map(({ text }) => text.match(/Got it|You said/)?.[0] ?? text);

/** Each way to lose pushes gives what ends the loss. */
const OUTAGES = {
  'a socket that is down': ({ bot: { sockets } }) => {
    sockets.blocked.add(sockets.home);
    sockets.end(undefined, sockets.ready(sockets.home));
    return () => sockets.blocked.clear();
  },
  'a socket that is cut without a word': ({ bot: { sockets } }) => {
    for (const { peer } of sockets.ready()) peer.cut = true;
    return () => undefined;
  },
  'a tunnel that is down': ({ bot }) => {
    const { endpoint } = bot;
    bot.endpoint = null;
    return () => (bot.endpoint = endpoint);
  },
};

test.each([
  ['whole', 0, false, true, Infinity],
  ['whole', 0, false, false, 5 * MINUTE],
  ['whole', 0, true, true, 2 * MINUTE],
  ['failed', 2, true, true, 30_000],
  ['failed', 99, true, true, 5 * MINUTE],
  ['partial', 4, false, true, MINUTE],
  ['partial', 5, false, true, Infinity],
  ['refused', 1, true, true, 5 * MINUTE],
])(
  'after a %s read (attempt %i, after a gap: %s, sure: %s) the next is in %d ms',
  (outcome, attempts, afterGap, sure, ms) => {
    expect(restMs({ outcome, attempts, afterGap }, sure)).toBe(ms);
  },
);

test.each([
  ['a thread that never reads', { complete: false }, 7],
  ['a channel that reads', { complete: true }, 2],
])('after a gap, %s is soon left in peace', async (_, result, reads) => {
  vi.useFakeTimers();
  const read = vi.spyOn(ChannelReader.prototype, 'read').mockResolvedValue({ events: [], readAt: 0, ...result });
  onTestFinished(() => void vi.useRealTimers().restoreAllMocks());
  const listener = { cursor: () => null, watches: () => [] };
  const parts = { history: { now: Date.now }, listener, now: Date.now, sure: () => true, onHealth() {} };
  const catchUp = new CatchUp({ channelId: 'c' }, { ...parts, onBatch: () => catchUp.take() });
  void catchUp.run(new AbortController().signal);
  await vi.advanceTimersByTimeAsync(60 * MINUTE);
  expect(read.mock.calls.length).toBeLessThanOrEqual(reads);
  expect(catchUp.isBehind).toBe(false);
});

test.each([
  ['is out of order', 'unconfirmed', 'unknowable'],
  ['cannot be reached, as the network is down', 'unsent', 'unsent'],
])('after many looks for a post in doubt, with a Graph that %s', async (_, failure, outcome) => {
  const connector = { tokensFor() {}, registration: { appId: 'bot' } };
  const history = new GraphHistory(connector, undefined, 'artemis');
  const download = vi.spyOn(GraphClient.prototype, 'download').mockRejectedValue(new TeamsError(failure, 'No.'));
  onTestFinished(() => download.mockRestore());
  download.mockResolvedValueOnce({});
  await history.download('/teams/t/channels/c/messages', {});
  const looks = [];
  for (let n = 0; n < 8; n++)
    looks.push(await history.find(thread, { signature: { key: 'k' } }, 0).catch((error) => error.failure));
  expect(looks.at(-1)).toBe(outcome);
});

describe('with nobody signed in', () => {
  test.each(Object.keys(OUTAGES))('instructions written during %s are each answered once', async (outage) => {
    const connection = outage.includes('socket') ? 'socket' : 'https';
    const world = await setUpBot({ connection, speed: 25, sim: { order: 'creation' } });
    const { sim, bot } = world;
    const old = sim.say('An old thread', { at: world.now() - 600 * MINUTE });
    for (let n = 0; n < 60; n++) sim.say(`Thread ${n}`, { at: world.now() - 500 * MINUTE + n });
    await world.start();
    const asked = [bot.mention('before')];
    await world.post(asked[0], 'You said');
    // Past the second read that follows a start.
    await until(() => world.now() > asked[0].createdAt + 2.5 * MINUTE);
    const end = OUTAGES[outage](world);
    asked.push(bot.mention('one'), bot.mention('two', { thread: old }), bot.mention('three', { lateMs: MINUTE }));
    end();
    asked.push(bot.mention('after'));
    for (const message of asked) await world.post(message, 'You said');
    await world.settle();
    expect(asked.map((message) => kinds(world, message))).toEqual(asked.map(() => ['Got it', 'You said']));
    expect([world.prompts().length, sim.az.runs]).toEqual([asked.length + 1, 0]);
  });

  test('an instruction whose push was lost does not run if its asker has cancelled it since', async () => {
    const world = await botOnline({ connection: 'https', speed: 100 });
    await world.settle();
    const end = OUTAGES['a tunnel that is down'](world);
    const lost = world.bot.mention('deploy staging', { lateMs: MINUTE });
    await until(() => world.now() > lost.createdAt + 5000);
    end();
    world.bot.mention('cancel', { thread: lost });
    await world.post(lost, 'nothing to cancel');
    await world.post(lost, /Cancelled by .*It had not started/);
    expect(world.prompts()).toHaveLength(1);
  });

  test('a reply under the oldest of 700 threads is answered after a stop', async () => {
    const world = await setUpBot({ connection: 'socket', speed: 25, sim: { order: 'creation' } });
    const { sim, bot } = world;
    const [old] = Array.from({ length: 700 }, (_, n) => sim.say('A thread', { at: world.now() - 500 * MINUTE + n }));
    await (await world.start()).stop();
    const missed = bot.mention('hello', { thread: old });
    await world.start();
    await world.post(missed, 'You said');
    await world.settle();
    expect(kinds(world, missed)).toEqual(['Got it', 'You said']);
  });

  describe('when a post fails', () => {
    async function working(options = {}) {
      const world = await botOnline({ connection: 'socket', speed: 25, ...options });
      const root = world.sim.say('Plans');
      const asked = world.sim.say(script({ waitFor: world.path('go') }, { say: 'Made.' }), { thread: root });
      await world.post(asked, 'Got it');
      const failPosts = (fault) => world.bot.faults.add({ method: 'POST', path: new RegExp(`=${root.id}/`), ...fault });
      const answer = () => {
        world.write('go', '');
        return until(() => world.sim.posts.find(({ text }) => /^Made/m.test(text)), world.log);
      };
      return { world, root, failPosts, answer };
    }

    test('an answer outwaits 404s for a thread that Graph still shows', async () => {
      const { root, failPosts, answer } = await working();
      failPosts({ status: 404, times: 5 });
      expect((await answer()).threadId).toBe(root.id);
    });

    test.each([true, false])('an answer leaves a deleted thread (Graph can be read: %s)', async (graph) => {
      const { world, root, failPosts, answer } = await working({ graph });
      failPosts({ status: 404, times: 99 });
      world.write('go', '');
      await until(() => world.bot.requests.some(({ status }) => status === 404));
      world.bot.withoutPushing(() => world.sim.remove(root));
      expect((await answer()).threadId).not.toBe(root.id);
    });

    test.each([/replies$/, /messages/])(
      'a passing 404 from Graph for %s does not double a post in doubt',
      async (path) => {
        const { world, root, failPosts, answer } = await working();
        await until(() => world.prompts().length);
        failPosts({ status: 504, stored: true });
        world.sim.fault({ method: 'GET', path, status: 404, times: 6 });
        await answer();
        await world.post(world.bot.mention('next', { thread: root }), 'You said');
        expect(world.sim.posts.filter(({ text }) => text.startsWith('Made.'))).toHaveLength(1);
      },
    );
  });

  test('an approval typed while the socket was down counts', async () => {
    const world = await botOnline({ connection: 'socket' });
    const asked = world.sim.say(script({ ask: 'make' }, { say: 'Made.' }));
    const { code } = await world.request(asked);
    const end = OUTAGES['a socket that is down'](world);
    world.sim.say(`approve ${code}`, { thread: asked });
    end();
    await world.post(asked, /^Made/);
  });

  test('an approval typed in time counts although the first catch-ups fail, which the status says', async () => {
    const world = await botOnline({ connection: 'socket', speed: 25 });
    const asked = world.sim.say(script({ ask: 'make' }, { say: 'Made.' }));
    const { code } = await world.request(asked);
    await world.daemon.stop();
    world.sim.say(`approve ${code}`, { thread: asked });
    world.leap(25 * 60 * MINUTE);
    const mend = world.sim.fault({ method: 'GET', path: /messages$/, status: 503, times: Infinity });
    await world.start();
    const from = world.now();
    expect((await world.status()).lastError.message).toMatch(/^Graph cannot read .* must wait.*503/);
    await until(() => world.now() > from + 10_000);
    mend();
    await world.post(asked, /^(Made|🛑)/);
    expect([world.postsIn(asked).at(-1).text, (await world.status()).lastError]).toEqual([
      expect.stringMatching(/^Made/),
      null,
    ]);
  });

  test('one 404 from the roster refuses a member only for the moment', async () => {
    const world = await botOnline({ connection: 'socket', speed: 25 });
    const from = world.people.colleague;
    world.bot.faults.add({ method: 'GET', path: new RegExp(`members/${from.id}`), status: 404 });
    const refused = await world.post(world.bot.mention('hello', { from }), /./);
    await until(() => world.now() > refused.createdAt + 15_000);
    await world.post(world.bot.mention('hello again', { from }), 'You said');
    expect(world.prompts()).toHaveLength(1);
  });

  test('a catch-up does not take a message that Graph has yet to list for a deleted one', async () => {
    const world = await botOnline({ connection: 'socket' });
    const thread = world.sim.say('Plans');
    world.sim.say(script({ waitFor: world.path('go') }));
    await until(() => world.prompts().length);
    const unlisted = world.bot.mention('hello', { thread, lateMs: 100_000 });
    await world.post(unlisted, 'queued behind');
    await until(() => world.now() > unlisted.createdAt + 40_000);
    const end = OUTAGES['a socket that is down'](world);
    const missed = world.bot.mention('status');
    end();
    await world.post(missed, /./);
    world.write('go', '');
    await world.post(unlisted, 'You said');
  });

  test.each(['https', 'socket'])(
    'over %s no post is doubled or lost, whatever the connector answers',
    async (connection) => {
      const world = await botOnline({ connection, speed: 25 });
      const faults = [{ status: 504, stored: true }, { status: 502 }, { retryAfter: 1 }, { status: 500, stored: true }];
      const asked = Array.from({ length: Number(process.env.TEST_THREADS ?? 12) }, (_, n) => n);
      for (const n of asked) {
        asked[n] = world.bot.mention(`job ${n}`);
        world.bot.faults.add({
          method: 'POST',
          path: new RegExp(`=${asked[n].id}/`),
          times: 1 + (n % 3),
          ...faults[n % 4],
        });
        if (n % 6 === 5) for (const message of asked.slice(n - 5, n + 1)) await world.post(message, 'You said');
      }
      await world.settle();
      for (const message of asked) expect(kinds(world, message)).toEqual(['Got it', 'You said']);
      expect(world.sim.az.runs).toBe(0);
    },
  );

  test("an image earlier in the thread is read with the bot's token", async () => {
    const world = await botOnline({ connection: 'socket' });
    const src = world.sim.image(Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex'), 'image/png');
    const thread = world.sim.say(`<p>Look <img src="${src}"></p>`);
    await world.post(world.bot.mention('what is that', { thread }), 'You said');
    expect([JSON.stringify(world.prompts()).includes('image/png'), world.sim.az.runs]).toEqual([true, 0]);
  });
});

describe('without the permission', () => {
  test('status says so until it is granted, and what was missed is then answered', async () => {
    const world = await botOnline({ connection: 'socket', graph: false, speed: 40 });
    const { channelId } = world.sim.channel;
    expect((await world.status()).bot.missingPermission).toEqual({ [channelId]: 'nobody' });
    expect((await world.run(['--status'])).stdout).toMatch(/Permission .*may not read 19:.*is lost/);
    const end = OUTAGES['a socket that is down'](world);
    const missed = world.bot.mention('hello');
    end();
    await until(() => world.bot.sockets.ready().length === 3);
    world.bot.app.consented = true;
    await world.post(missed, 'You said');
    expect((await world.status()).bot.missingPermission).toEqual({});
  });

  test('a signed-in user reads for the bot', async () => {
    const world = await botOnline({ graph: false });
    await world.daemon.stop();
    world.sim.az.signedIn = true;
    const missed = world.bot.mention('hello');
    await world.start();
    await world.post(missed, 'You said');
    expect((await world.run(['--status'])).stdout).toContain('the signed-in user reads it');
  });

  test('with a clock that is a day ahead, that user finds a reply which Teams does not push', async () => {
    const world = await setUpBot({ connection: 'socket', graph: false, speed: 60, skewMs: 25 * 60 * MINUTE });
    world.sim.az.signedIn = true;
    await world.start();
    const asked = world.bot.mention(script({ ask: 'make' }, { say: 'Made.' }).replace('@artemis ', ''));
    const { code } = await world.request(asked);
    // Past the second read that follows a start.
    await until(() => world.now() > asked.createdAt + 2.5 * MINUTE);
    world.bot.withoutPushing(() => world.sim.say(`approve ${code}`, { thread: asked }));
    await world.post(asked, /^Made/);
  });
});
