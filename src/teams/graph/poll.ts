import { LruMap } from '../../runtime/cache.ts';
import { MINUTE, SECOND, SideWork, sleep } from '../../runtime/time.ts';
import { type Address, addressKey, conversationOf } from '../address.ts';
import { backOffMs, TeamsError } from '../errors.ts';
import type { Message } from '../message.ts';
import type { Batch, Listener, Source } from '../teams.ts';
import { batchOf, ChannelReader, readElsewhere, watchesIn } from './channel-reader.ts';
import type { GraphClient } from './client.ts';
import { messagesIn, readImage, readSnippet } from './messages.ts';

/** How soon a waiting loop notices that its conversation has come alive. */
const GLANCE_MS = SECOND;
const KEPT_THREADS = 250;
const LIVE_MS = 2 * SECOND;
const STAYS_LIVE_MS = 3 * MINUTE;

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
  readonly snippet: Source['snippet'] = (src) => readSnippet(this.graph, src);

  #keepThreads({ events }: Batch): void {
    const fresh = new Map<string, Message[]>();
    for (const event of events) {
      if (event.type !== 'message') continue;
      const key = addressKey(event.message.address);
      const thread = fresh.get(key) ?? [];
      thread.push(event.message);
      fresh.set(key, thread);
      this.#threads.set(key, thread);
    }
  }
}

/** Polls each channel, and each other conversation while something in it is watched, in a loop of its own. */
async function poll(graph: GraphClient, listener: Listener, signal: AbortSignal): Promise<void> {
  const { channels, intervalMs } = listener;
  const readers = new Map(channels.map((one) => [one.channelId, new ChannelReader(graph, one, intervalMs)]));
  const running = new Set<string>();
  const tasks = new SideWork();

  async function follow(conversation: string): Promise<void> {
    const reader = readers.get(conversation);
    for (let failures = 0; !signal.aborted; ) {
      const startedAt = performance.now();
      const watches = watchesIn(conversation, listener.watches());
      if (!reader && !watches.length) return;
      try {
        const changes = await (reader?.read(watches, listener.cursor(conversation)) ?? readElsewhere(graph, watches));
        if (signal.aborted) return;
        await listener.hear(batchOf(conversation, changes));
        if (changes.error) listener.trouble(conversation, changes.error);
        failures = 0;
      } catch (error) {
        if (!(error instanceof TeamsError)) throw error;
        listener.trouble(conversation, error);
        await sleep(error.retryAfterMs ?? backOffMs(++failures), signal);
      }
      while (!signal.aborted) {
        const left = startedAt + pollDelayMs(listener.quietMs(conversation), intervalMs) - performance.now();
        if (left <= 0) break;
        await sleep(Math.min(left, GLANCE_MS), signal);
      }
    }
  }

  while (!signal.aborted) {
    tasks.check();
    for (const conversation of [...readers.keys(), ...listener.watches().map((one) => conversationOf(one.address))]) {
      if (running.has(conversation)) continue;
      running.add(conversation);
      void tasks.add(follow(conversation).then(() => running.delete(conversation)));
    }
    await sleep(GLANCE_MS, signal);
  }
}

/** The time from one poll to the next: short in a live conversation, then rising to the idle interval. */
export function pollDelayMs(quietMs: number, intervalMs: number): number {
  return Math.min(intervalMs, LIVE_MS + Math.max(0, quietMs - STAYS_LIVE_MS) / 10);
}
