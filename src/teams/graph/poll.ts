import { LruMap } from '../../runtime/cache.ts';
import { MINUTE, SECOND, SideWork, sleep } from '../../runtime/time.ts';
import { type Address, addressKey, conversationOf } from '../address.ts';
import { backOffMs, TeamsError } from '../errors.ts';
import type { Message } from '../message.ts';
import type { Batch, Listener, Source, Watch } from '../teams.ts';
import { ChannelReader } from './channel-reader.ts';
import type { GraphClient } from './client.ts';
import { messagesIn, readImage, readSnippet } from './messages.ts';
import { batchOf, type Changes, WatchReader, watchesIn } from './watched.ts';

/** How soon a waiting loop notices that its conversation has come alive. */
const GLANCE_MS = SECOND;
const KEPT_THREADS = 250;
const LIVE_MS = 2 * SECOND;
const STAYS_LIVE_MS = 3 * MINUTE;
/** How long a read aside can hold up the poll after it: two requests at Graph's pace. */
const ASIDE_MS = 2.5 * SECOND;
/** Timers run a little late, which must not bring a full read forward by a whole poll. */
const DRIFT_MS = 250;

interface Clock {
  now(): number;
  sleep(ms: number, signal: AbortSignal): Promise<void>;
}

/** Hears what is written by asking Graph again and again. */
export class PollingSource implements Source {
  /** The threads that changed last, so that a turn starts without another read. */
  readonly #threads = new LruMap<Message[]>(KEPT_THREADS);

  constructor(private readonly graph: GraphClient) {}

  listen(listener: Listener, signal: AbortSignal): Promise<void> {
    const hear = (batch: Batch): Promise<void> => {
      this.#keepThreads(batch);
      return listener.hear(batch);
    };
    return poll(this.graph, { ...listener, hear }, signal);
  }

  now(): number {
    return this.graph.now();
  }

  async thread(address: Address): Promise<Message[]> {
    return this.#threads.get(addressKey(address)) ?? messagesIn(this.graph, address);
  }

  readonly image: Source['image'] = (src) => readImage(this.graph, src);
  readonly file: Source['file'] = async (...which) => (await import('./files.ts')).readSharedFile(this.graph, ...which);
  readonly snippet: Source['snippet'] = (src) => readSnippet(this.graph, src);

  #keepThreads({ events }: Batch): void {
    const fresh = new Map<string, Message[]>();
    for (const event of events) {
      // A chat's batch holds only what has changed.
      if (event.type !== 'message' || event.message.address.kind === 'chat') continue;
      const key = addressKey(event.message.address);
      const thread = fresh.get(key) ?? [];
      thread.push(event.message);
      fresh.set(key, thread);
      this.#threads.set(key, thread);
    }
  }
}

/** Polls each channel and listed chat, and each other conversation while something in it is watched, in a loop of its own. */
async function poll(graph: GraphClient, listener: Listener, signal: AbortSignal): Promise<void> {
  const ours = [...listener.channels.map(({ channelId }) => channelId), ...(listener.chats ?? [])];
  const running = new Set<string>();
  const tasks = new SideWork();

  while (!signal.aborted) {
    tasks.check();
    for (const conversation of [...ours, ...listener.watches().map((one) => conversationOf(one.address))]) {
      if (running.has(conversation)) continue;
      running.add(conversation);
      void tasks.add(follow(graph, conversation, listener, signal).then(() => running.delete(conversation)));
    }
    await sleep(GLANCE_MS, signal);
  }
}

/** Polls one conversation: a channel or chat of ours for good, any other while something in it is watched. */
export async function follow(
  graph: GraphClient,
  conversation: string,
  listener: Listener,
  signal: AbortSignal,
  clock: Clock = { now: () => performance.now(), sleep },
): Promise<void> {
  const { channels, intervalMs } = listener;
  const channel = channels.find(({ channelId }) => channelId === conversation);
  const reader = channel && new ChannelReader(graph, channel, intervalMs, { knows: listener.knows });
  const isListed = listener.chats?.includes(conversation);
  const chat = isListed ? new (await import('./chat-reader.ts')).ChatReader(graph, conversation) : undefined;
  const fullReader = reader ?? chat ?? new WatchReader(graph);
  const watches = (): Watch[] => watchesIn(conversation, listener.watches());
  const delayMs = (): number => pollDelayMs(listener.quietMs(conversation), intervalMs);
  let fullDueAt = -Infinity;
  let asideAt = -Infinity;
  let failures = 0;

  async function hand(changes: Changes): Promise<void> {
    if (signal.aborted) return;
    const complete = changes.complete && graph.http.clock.trusted;
    await listener.hear(batchOf(conversation, { ...changes, complete }, graph.now()));
    if (changes.error) listener.trouble(conversation, changes.error);
  }

  /** The last poll that can come within the interval is a full one. */
  async function pollOnce(startedAt: number): Promise<'small' | 'full'> {
    const nextAt = startedAt + delayMs() + (startedAt - asideAt < ASIDE_MS ? ASIDE_MS : 0);
    const small = nextAt < fullDueAt + DRIFT_MS && (await reader?.peek(watches()));
    await hand(small || (await fullReader.read(watches(), listener.cursor(conversation))));
    if (!small) fullDueAt = startedAt + intervalMs;
    return small ? 'small' : 'full';
  }

  /** Waits for the next poll. However many threads are watched, at most one read aside gets in its way. */
  async function rest(startedAt: number, after: 'small' | 'full'): Promise<void> {
    // None does if a full read is next, unless every poll is one.
    let mayDelay = after === 'full' || fullDueAt - clock.now() > ASIDE_MS + LIVE_MS;
    for (; !signal.aborted; mayDelay = false) {
      const leftMs = Math.min(startedAt + delayMs(), fullDueAt) - clock.now();
      const changes = (mayDelay || leftMs > ASIDE_MS + LIVE_MS) && (await reader?.readAside(watches()));
      if (changes) {
        asideAt = clock.now();
        await hand(changes);
      } else if (leftMs > 0) await clock.sleep(Math.min(leftMs, GLANCE_MS), signal);
      else return;
    }
  }

  while (!signal.aborted && (reader || chat || watches().length)) {
    const startedAt = clock.now();
    try {
      const size = await pollOnce(startedAt);
      failures = 0;
      await rest(startedAt, size);
    } catch (error) {
      if (!(error instanceof TeamsError)) throw error;
      listener.trouble(conversation, error);
      await clock.sleep(error.retryAfterMs ?? backOffMs(++failures), signal);
      const leftMs = (): number => startedAt + delayMs() - clock.now();
      while (leftMs() > 0 && !signal.aborted) await clock.sleep(Math.min(leftMs(), GLANCE_MS), signal);
    }
  }
}

/** The time from one poll to the next: short in a live conversation, then rising to the idle interval. */
export function pollDelayMs(quietMs: number, intervalMs: number): number {
  return Math.min(intervalMs, LIVE_MS + Math.max(0, quietMs - STAYS_LIVE_MS) / 10);
}
