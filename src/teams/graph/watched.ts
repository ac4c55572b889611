import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import { LruMap } from '../../runtime/cache.ts';
import { MINUTE } from '../../runtime/time.ts';
import { addressKey, conversationOf } from '../address.ts';
import { failedAs, TeamsError } from '../errors.ts';
import { type Batch, SHOWS_WITHIN_MS, type TeamsEvent, type Watch } from '../teams.ts';
import type { GraphClient } from './client.ts';
import { modifiedAt, toEvents, verdictsOn } from './convert.ts';
import { isDeleted, readThread } from './messages.ts';

/** A watched thread in which nothing has changed for this long is read once an interval, not at every poll. */
const BUSY_MS = 15 * MINUTE;
/** How many such threads a poll reads in a channel that we do not listen in. */
const QUIET_PER_POLL = 4;
/** Each read goes back this far past the last, for messages that show up late. */
export const OVERLAP_MS = 2 * MINUTE;
const KEPT_IDS = 1000;

/** What one read of a conversation found. */
export interface Changes {
  events: TeamsEvent[];
  readAt: number;
  complete: boolean;
  /** Why a thread or a deeper page could not be read. */
  error?: TeamsError;
}

/** A watched thread, and what its last read showed. */
export class WatchedThread {
  /** Everything written before this has been handed over. 0 until the first read. */
  readAt = 0;
  error: TeamsError | undefined;
  /** Repeated in every complete batch, which is taken to name all that is missing. */
  deletions: TeamsEvent[] = [];
  #root: ChatMessage | undefined;
  #rootReadAt = 0;
  #changedAt = Infinity;

  constructor(
    public watch: Watch,
    public triedAt: number,
  ) {}

  get threadId(): string {
    const { address } = this.watch;
    return (address.kind === 'channel' && address.threadId) || '';
  }

  isBusy(now: number): boolean {
    return now - this.#changedAt < BUSY_MS;
  }

  /** A root costs a request of its own. Unless it is itself watched, a copy will do, which a busy thread renews. */
  knownRoot(now: number, intervalMs: number): ChatMessage | undefined {
    const stale = this.isBusy(now) && now - this.#rootReadAt > intervalMs;
    return stale || this.watch.messageIds.includes(this.threadId) ? undefined : this.#root;
  }

  /** `messages` start with the root, and hold every watched message that still exists. */
  record(messages: ChatMessage[], readAt: number): void {
    this.readAt = this.triedAt = readAt;
    this.error = undefined;
    if (this.#root !== messages[0]) [this.#root, this.#rootReadAt] = [messages[0], readAt];
    this.deletions = watchedEvents(this.watch, messages).filter(
      (event) => event.type === 'deletion' && !isYoung(event.messageId, readAt),
    );
    this.#changedAt = messages.reduce((latest, raw) => Math.max(latest, modifiedAt(raw)), this.watch.since);
  }
}

/** The threads that are watched now, by their keys. One with a new message to watch counts as unread. */
export function rewatch(before: Map<string, WatchedThread>, watches: Watch[], triedAt = 0): Map<string, WatchedThread> {
  return new Map(
    watches.map((watch) => {
      const key = addressKey(watch.address);
      const known = before.get(key);
      const same = known && watch.messageIds.every((id) => known.watch.messageIds.includes(id));
      return [key, same ? Object.assign(known, { watch }) : new WatchedThread(watch, triedAt)];
    }),
  );
}

/** The reactions to a watch's messages, and the deletion of those that a whole read no longer shows. */
export function watchedEvents(watch: Watch, messages: ChatMessage[]): TeamsEvent[] {
  return watch.messageIds.flatMap((messageId): TeamsEvent[] => {
    const raw = messages.find((one) => one.id === messageId);
    return raw && !raw.deletedDateTime ? verdictsOn(raw) : [{ type: 'deletion', messageId }];
  });
}

/** In practice an id is the time of writing. Graph does not promise that, so any other id counts as old. */
const isYoung = (id: string, now: number, lateMs = SHOWS_WITHIN_MS): boolean => Math.abs(now - Number(id)) < lateMs;

/** Tells a message that has gone from one that is yet to show. */
export class SeenMessages {
  readonly #ids = new LruMap<true>(KEPT_IDS);

  constructor(private readonly lateMs?: number) {}

  note(messages: ChatMessage[], now: number): void {
    for (const { id, deletedDateTime } of messages) {
      if (id && (deletedDateTime || isYoung(id, now, this.lateMs))) this.#ids.set(id, true);
    }
  }

  withoutUnsureDeletions(changes: Changes, now: number): Changes {
    const mayShowYet = (id: string): boolean => isYoung(id, now, this.lateMs) && !this.#ids.has(id);
    const events = changes.events.filter((event) => event.type !== 'deletion' || !mayShowYet(event.messageId));
    return { ...changes, events };
  }
}

/** Reads one thread or chat through its own endpoint. A deleted thread has no messages. */
export function readWatched(graph: GraphClient, { address, since }: Watch, root?: ChatMessage): Promise<ChatMessage[]> {
  return readThread(graph, address, since, root).catch(async (error: unknown) => {
    if (!failedAs(error, 'gone')) throw error;
    if (await isDeleted(graph, address)) return [];
    throw new TeamsError('unconfirmed', error.message);
  });
}

/** A read is complete up to the time of the watched thread that was read longest ago. */
export function dated(events: TeamsEvent[], readAt: number, threads: WatchedThread[]): Changes {
  const deletions = threads.flatMap((thread) => (thread.readAt < readAt ? thread.deletions : []));
  return {
    events: [...events, ...deletions],
    readAt: Math.min(readAt, ...threads.map((thread) => thread.readAt)),
    complete: threads.every((thread) => thread.readAt > 0 && !thread.error),
  };
}

/** Reads what is watched in a chat, or in a channel that we do not listen in. Quiet threads take turns. */
export class WatchReader {
  readonly #seen = new SeenMessages();
  #watched = new Map<string, WatchedThread>();

  constructor(private readonly graph: GraphClient) {}

  async read(watches: Watch[]): Promise<Changes> {
    this.#watched = rewatch(this.#watched, watches);
    const threads = [...this.#watched.values()].sort((a, b) => a.readAt - b.readAt);
    const now = this.graph.now();
    const waiting = threads.filter((thread) => !thread.isBusy(now)).slice(QUIET_PER_POLL);
    const events: TeamsEvent[] = [];
    let readAt = Infinity;
    const reads = new Map<WatchedThread, ChatMessage[]>();
    for (const thread of threads.filter((one) => !waiting.includes(one))) {
      const messages = await readWatched(this.graph, thread.watch);
      events.push(...toEvents(messages, thread.watch.address), ...watchedEvents(thread.watch, messages));
      reads.set(thread, messages);
      this.#seen.note(messages, this.graph.now());
      readAt = Math.min(readAt, this.graph.now());
    }
    for (const [thread, messages] of reads) thread.record(messages, readAt);
    return this.#seen.withoutUnsureDeletions(dated(events, readAt, threads), readAt);
  }
}

/** A conversation's watches: one for each thread or chat, so that each is read once. */
export function watchesIn(conversation: string, watches: Watch[]): Watch[] {
  const merged = new Map<string, Watch>();
  for (const { address, messageIds, since } of watches) {
    if (conversationOf(address) !== conversation) continue;
    const watch = merged.get(addressKey(address)) ?? { address, messageIds: [], since };
    watch.messageIds.push(...messageIds);
    watch.since = Math.min(watch.since, since);
    merged.set(addressKey(address), watch);
  }
  return [...merged.values()];
}

export function batchOf(conversation: string, { events, readAt, complete }: Changes, now: number): Batch {
  // Our clock may have been set as the read began. Time runs out only by what Teams has said since.
  return { conversation, events: events.sort(inOrder), readAt: Math.min(readAt, now), complete };
}

function inOrder(a: TeamsEvent, b: TeamsEvent): number {
  const time = (event: TeamsEvent): number =>
    event.type === 'message' ? event.message.createdAt : event.type === 'verdict' ? event.at : 0;
  const id = (event: TeamsEvent): string => (event.type === 'message' ? event.message.id : '');
  return time(a) - time(b) || Number(id(a) > id(b)) - Number(id(a) < id(b));
}
