import { startSimulator } from '../../src/simulator/simulator.ts';
import { Tokens } from '../../src/teams/auth/tokens.ts';
import { GraphClient } from '../../src/teams/graph/client.ts';
import { follow } from '../../src/teams/graph/poll.ts';
import { seededRandom } from './random.ts';

export const INTERVAL = 30_000;
const GAP_MS = 1250;
const DAY = 86_400_000;

/** The product's polling loop against the simulator, in this process, on a clock that jumps over every wait. */
export async function startPolling({ listening = true, ...options } = {}) {
  let now = Date.UTC(2026, 5, 1);
  let freeAt = 0;
  let agenda = [];
  const sim = await startSimulator({ now: () => now, ...options });
  const stop = new AbortController();

  async function pass(ms) {
    const end = now + ms;
    while (agenda[0]?.at <= end) {
      const { at, action } = agenda.shift();
      now = Math.max(now, at);
      await action();
    }
    now = end;
  }

  /** Keeps Graph's pace on that clock, in place of the client's own pacer. */
  class PacedClient extends GraphClient {
    async download(path, { doing }) {
      await pass(Math.max(0, freeAt - now));
      freeAt = now + GAP_MS;
      const reply = await super.download(path, { doing });
      rig.bytes += reply.body.length;
      return reply;
    }

    now() {
      return now;
    }
  }
  const tokens = new Tokens(async () => ({ value: sim.token({ ttlSeconds: 30 * 86_400 }), expiresAt: Infinity }));
  const graph = new PacedClient(tokens, sim.url);
  const floor = now;
  const firstHeard = new Map();
  let following;

  const rig = {
    sim,
    graph,
    now: () => now,
    bytes: 0,
    live: true,
    watches: [],
    /** The ids that the listener has stored in an earlier life. */
    known: new Set(),
    cursor: { floor, watermark: floor },
    batches: [],
    troubles: [],
    onBatch: (_batch) => {},

    /** Threads from before the first start, oldest first. Replies come hours apart, so the two orders differ. */
    history(threads, replies = 0, words = 5) {
      const random = seededRandom(1);
      const html = `<p>${'word '.repeat(words)}</p>`;
      return Array.from({ length: threads }, (_, n) => {
        const at = floor - 2 * DAY + n * 60_000;
        const root = sim.say(html, { at });
        const last = 3_600_000 * random();
        for (let r = 1; r <= replies; r++) sim.say(html, { thread: root, at: at + (last * r) / replies });
        return root;
      });
    },

    /** Watches these messages of one thread. */
    watch(...messages) {
      const address = { kind: 'channel', ...sim.channel, threadId: messages[0].threadId };
      const since = Math.min(...messages.map(({ createdAt }) => createdAt)) - 1;
      rig.watches.push({ address, messageIds: messages.map(({ id }) => id), since });
    },

    /** Polls for this long, and then holds the loop where it is. */
    run(ms) {
      const held = rig.release;
      return new Promise((resolve, reject) => {
        const action = () => new Promise((release) => resolve(Object.assign(rig, { release }) && undefined));
        agenda = [{ at: now + Math.round(ms), action }];
        following ??= follow(graph, sim.channel.channelId, listener, stop.signal, { now: () => now, sleep: pass });
        following.catch(reject);
        held?.();
      });
    },

    /** When a `message` as it now reads, a `verdict` on it or its `deletion` was first handed over. */
    heardAt: (message, type = 'message') =>
      firstHeard.get(`${type} ${message.id} ${type === 'message' ? message.editedAt : ''}`),

    /** Polls until that is handed over, and gives the time it took. */
    async waitFor(message, type = 'message', limitMs = 600_000) {
      const start = now;
      while (!rig.heardAt(message, type) && now - start < limitMs) await rig.run(500);
      return (rig.heardAt(message, type) ?? Infinity) - start;
    },

    async close() {
      stop.abort();
      rig.release?.();
      await following;
      await sim.close();
    },
  };

  const listener = {
    channels: listening ? [sim.channel] : [],
    intervalMs: INTERVAL,
    cursor: () => rig.cursor,
    knows: (_, { id }) => rig.known.has(id),
    watches: () => rig.watches,
    quietMs: () => (rig.live ? 0 : DAY),
    trouble: (_, error) => rig.troubles.push(error),
    async hear(batch) {
      for (const { type, message, messageId } of batch.events) {
        const key = `${type} ${message?.id ?? messageId} ${message ? message.editedAt : ''}`;
        if (!firstHeard.has(key)) firstHeard.set(key, now);
      }
      rig.batches.push(batch);
      rig.onBatch(batch);
    },
  };
  return rig;
}
