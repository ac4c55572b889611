import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import { LruMap } from '../../runtime/cache.ts';
import { MINUTE } from '../../runtime/time.ts';
import { type Address, addressKey, type Channel, conversationOf } from '../address.ts';
import { asTeamsError, failedAs, TeamsError } from '../errors.ts';
import type { Batch, Cursor, TeamsEvent, Watch } from '../teams.ts';
import { digest } from '../text/signature.ts';
import type { GraphClient, GraphPage } from './client.ts';
import { createdAt, toEvents, verdictsOn, versionOf } from './convert.ts';
import { isDeleted, messagesPath, PAGE_SIZE, readBack, reading, readThread } from './messages.ts';

type Root = ChatMessage & { 'replies@odata.count'?: number; 'replies@odata.nextLink'?: string };

/** How many of the newest threads the sweep covers. */
const HORIZON = 500;
/** Paging goes back this far past the last read, for messages that show up late. */
const OVERLAP_MS = 2 * MINUTE;
const POLLS_PER_SWEEP = 4;
const INLINE_REPLIES = 200;

/** What one read of a conversation found. */
export interface Changes {
  events: TeamsEvent[];
  readAt: number;
  /** Why a watched thread could not be read. */
  error?: TeamsError;
}

/** One poll's progress. Nothing of it is remembered unless the whole poll succeeds. */
interface Poll extends Changes {
  /** The watched threads that no page has shown yet. */
  unread: Map<string, Watch>;
  versions: Map<string, Version>;
  floor: number;
}

interface Version {
  fingerprint: string;
  readAt: number;
}

/**
 * Finds what changed in a channel. Graph cannot filter by time, a reply does not touch its root, and threads may be
 * listed by creation or by activity. So this pages back to the last read, and sweeps deeper pages now and then.
 */
export class ChannelReader {
  readonly #address: Address;
  readonly #versions = new LruMap<Version>(2 * HORIZON);
  #readAt: number | null = null;
  #sweep: { path: string; depth: number } | null = null;
  #sweptAt = 0;

  constructor(
    private readonly graph: GraphClient,
    private readonly channel: Channel,
    private readonly intervalMs: number,
  ) {
    this.#address = { kind: 'channel', ...channel };
  }

  async read(watches: Watch[], cursor: Cursor | null): Promise<Changes> {
    const unread = new Map(watches.map((watch) => [addressKey(watch.address), watch]));
    let page = await this.#page(`${messagesPath(this.#address)}?$top=${PAGE_SIZE}&$expand=replies`);
    const readAt = this.graph.now();
    const poll: Poll = { events: [], readAt, unread, versions: new Map(), floor: cursor?.floor ?? readAt };
    const back = (this.#readAt ?? cursor?.watermark ?? readAt) - OVERLAP_MS;
    const away = readAt - (this.#readAt ?? 0) > Math.max(5 * MINUTE, 3 * this.intervalMs);
    const sweepAll = cursor !== null && away;

    let depth = 0;
    for (; ; page = await this.#page(page.next)) {
      for (const root of page.items) await this.#take(root, poll);
      depth += page.items.length;
      const last = page.items.at(-1);
      const behind = !last || lastActivity(last) >= back;
      // A page costs less than reading several watched threads one by one.
      if (!page.next || !(behind || (depth < HORIZON && (sweepAll || unread.size > 2)))) break;
    }

    if (sweepAll || this.#readAt === null) this.#sweptAt = readAt;
    if (page.next && readAt - this.#sweptAt >= POLLS_PER_SWEEP * this.intervalMs) {
      await this.#sweepOnce(this.#sweep ?? { path: page.next, depth }, poll);
    }
    for (const watch of unread.values()) {
      await tolerating(poll, async () => poll.events.push(...(await readWatched(this.graph, watch))));
    }
    this.#readAt = readAt;
    for (const [key, version] of poll.versions) this.#versions.set(key, version);
    return poll;
  }

  #page(path: string): Promise<GraphPage<Root>> {
    return this.graph.page(path, reading(this.#address));
  }

  async #sweepOnce({ path, depth }: { path: string; depth: number }, poll: Poll): Promise<void> {
    this.#sweptAt = poll.readAt;
    // If this fails, as on a page link that has expired, the next sweep starts from the top.
    this.#sweep = null;
    await tolerating(poll, async () => {
      const { items, next } = await this.#page(path);
      for (const root of items) await this.#take(root, poll);
      if (next && depth + items.length < HORIZON) this.#sweep = { path: next, depth: depth + items.length };
    });
  }

  /** Hands over a whole thread if any of it changed, since its other messages tell what is already taken. */
  async #take(root: Root, poll: Poll): Promise<void> {
    const address: Address = { ...this.channel, kind: 'channel', threadId: root.id ?? '' };
    const key = addressKey(address);
    const watch = poll.unread.get(key);
    poll.unread.delete(key);
    const known = poll.versions.get(key) ?? this.#versions.get(key);
    let replies = root.replies ?? [];
    const fingerprint = digest([root, ...replies].map(versionOf).join());
    const changed = known?.fingerprint !== fingerprint;

    await tolerating(poll, async () => {
      const news = changed ? (known?.readAt ?? poll.floor) - OVERLAP_MS : Infinity;
      const since = Math.min(news, watch?.since ?? Infinity);
      const reread = mayBeCut(root) && replies.every((reply) => createdAt(reply) > since);
      if (reread) replies = await readBack(this.graph, address, () => since);
      const messages = [root, ...replies];
      if (changed || reread) poll.events.push(...toEvents(messages, address));
      if (watch) poll.events.push(...watchedEvents(watch, messages));
      poll.versions.set(key, { fingerprint, readAt: poll.readAt });
    });
  }
}

/** One thread that cannot be read must not hold up the channel. */
async function tolerating(poll: Poll, read: () => Promise<unknown>): Promise<void> {
  try {
    await read();
  } catch (error) {
    if (!failedAs(error, 'gone')) poll.error = asTeamsError(error);
  }
}

function lastActivity(root: Root): number {
  return Math.max(
    Date.parse(root.lastModifiedDateTime ?? '') || createdAt(root),
    ...(root.replies ?? []).map(createdAt),
  );
}

/** The link and the count are sometimes both missing from a thread that was cut short. */
function mayBeCut(root: Root): boolean {
  const inline = root.replies?.length ?? 0;
  return 'replies@odata.nextLink' in root || inline >= INLINE_REPLIES || (root['replies@odata.count'] ?? 0) !== inline;
}

/** The reactions to a watch's messages, and the deletion of those that a whole read no longer shows. */
function watchedEvents(watch: Watch, messages: ChatMessage[]): TeamsEvent[] {
  return watch.messageIds.flatMap((messageId): TeamsEvent[] => {
    const raw = messages.find((one) => one.id === messageId);
    return raw && !raw.deletedDateTime ? verdictsOn(raw) : [{ type: 'deletion', messageId }];
  });
}

/** Reads one watched thread or chat through its own endpoint. */
async function readWatched(graph: GraphClient, watch: Watch): Promise<TeamsEvent[]> {
  const messages = await readThread(graph, watch.address, watch.since).catch(async (error: unknown) => {
    if (!failedAs(error, 'gone')) throw error;
    if (await isDeleted(graph, watch.address)) return [];
    throw new TeamsError('unconfirmed', error.message);
  });
  return [...toEvents(messages, watch.address), ...watchedEvents(watch, messages)];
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

/** Reads what is watched in a chat, or in a channel that we do not listen in. */
export async function readElsewhere(graph: GraphClient, watches: Watch[]): Promise<Changes> {
  const events: TeamsEvent[] = [];
  let readAt = Infinity;
  for (const watch of watches) {
    events.push(...(await readWatched(graph, watch)));
    readAt = Math.min(readAt, graph.now());
  }
  return { events, readAt };
}

export function batchOf(conversation: string, { events, readAt, error }: Changes): Batch {
  return { conversation, events: events.sort(inOrder), readAt, complete: !error };
}

function inOrder(a: TeamsEvent, b: TeamsEvent): number {
  const time = (event: TeamsEvent): number =>
    event.type === 'message' ? event.message.createdAt : event.type === 'verdict' ? event.at : 0;
  const id = (event: TeamsEvent): string => (event.type === 'message' ? event.message.id : '');
  return time(a) - time(b) || id(a).localeCompare(id(b));
}
