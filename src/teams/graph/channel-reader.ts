import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import { LruMap } from '../../runtime/cache.ts';
import { MINUTE, SECOND } from '../../runtime/time.ts';
import { type Address, addressKey, type Channel } from '../address.ts';
import { asTeamsError } from '../errors.ts';
import type { Cursor, Listener, Watch } from '../teams.ts';
import { digest } from '../text/signature.ts';
import type { GraphClient, GraphPage } from './client.ts';
import { createdAt, editedAt, toEvents, versionOf } from './convert.ts';
import { messagesPath, PAGE_SIZE, reading } from './messages.ts';
import { ReadSchedule } from './read-schedule.ts';
import {
  type Bookmark,
  type Entry,
  endsInOldNews,
  entryOf,
  HORIZON,
  inlineReplies,
  type Root,
  Sweep,
  showsActivityOrder,
  smallPageSize,
} from './thread-list.ts';
import { type Changes, dated, OVERLAP_MS, readWatched, SeenMessages, watchedEvents } from './watched.ts';

const INTERVALS_PER_SWEEP = 4;
/** Reads that are this close together count as one moment. */
const MOMENT_MS = 4 * SECOND;

const isDeleted = (raw: ChatMessage): boolean => Boolean(raw.deletedDateTime);

interface ReaderOptions extends Pick<Listener, 'knows'> {
  /** How long a message that the listener has may take to show in a list. */
  lateMs?: number;
}

/** One read's progress. Nothing of it is remembered unless the whole read succeeds. */
interface Read extends Omit<Changes, 'complete'> {
  /** The threads that had news. */
  changed: Set<string>;
  commits: (() => void)[];
  /** After a start or a gap nothing is put off, since jobs start on what this read finds. */
  catchingUp: boolean;
}

/**
 * Finds what changed in a channel. Graph cannot filter by time, a reply does not touch its root, and threads may be
 * listed by creation or by activity. So `read` pages back to the last full read, `peek` reads a small page between two
 * of those, and `readAside` takes turns at what neither reaches.
 */
export class ChannelReader {
  readonly #address: Address;
  readonly #versions = new LruMap<{ fingerprint: string; readAt: number }>(2 * HORIZON);
  readonly #sweep = new Sweep();
  readonly #seen: SeenMessages;
  readonly #schedule: ReadSchedule;
  /** The threads that a full read reaches, as they were last listed. */
  #list: Entry[] = [];
  #byActivity = false;
  /** The part of the threads asked for that a first page holds. */
  #pageYield = 1;
  /** The latest activity down to which no thread is unread. */
  #newestAt = 0;
  #changed = 0;
  #cursor: Cursor = { floor: 0, watermark: 0 };
  #sweptAt = 0;

  constructor(
    private readonly graph: GraphClient,
    private readonly channel: Channel,
    private readonly intervalMs: number,
    private readonly options: ReaderOptions = {},
  ) {
    this.#address = { kind: 'channel', ...channel };
    this.#seen = new SeenMessages(options.lateMs);
    this.#schedule = new ReadSchedule(intervalMs);
  }

  /** Reads the first 50 threads, and on to the last such read. A reader's first read also takes in every watch. */
  async read(watches: Watch[], cursor: Cursor | null): Promise<Changes> {
    this.#schedule.watch(watches);
    let page = await this.#firstPage(PAGE_SIZE);
    const away = this.graph.now() - this.#schedule.fullAt > Math.max(5 * MINUTE, 3 * this.intervalMs);
    const read = this.#begin(away);
    const back = (this.#schedule.fullAt || (cursor?.watermark ?? read.readAt)) - OVERLAP_MS;
    const least = away && cursor ? HORIZON : PAGE_SIZE;
    this.#cursor = cursor ?? { floor: read.readAt, watermark: read.readAt };
    this.#pageYield = (page.next && page.items.length / PAGE_SIZE) || 1;

    const list: Entry[] = [];
    for (; ; page = await this.#page(page.next)) {
      for (const root of page.items) await this.#take(root, read);
      list.push(...page.items.map(entryOf));
      if (!page.next || (list.length >= least && (list.at(-1)?.activeAt ?? back) < back)) break;
    }
    this.#list = list.slice(0, PAGE_SIZE);
    this.#byActivity = showsActivityOrder(this.#list);
    this.#newestAt = Math.max(0, ...this.#list.map(({ activeAt }) => activeAt));
    this.#sweep.start = page.next ? { path: page.next, depth: list.length } : null;
    this.#schedule.fullAt = read.readAt;
    this.#endPoll(read);
    if (away) {
      this.#sweptAt = read.readAt;
      for (const { watch } of this.#schedule.unread) await this.#readOne(watch, read);
    } else this.#schedule.considerSearch(this.#sweep.start, read.readAt);
    return this.#finish(read, true);
  }

  /** Reads a few threads from the top of the list. Null if that is too few, and a full read must follow. */
  async peek(watches: Watch[]): Promise<Changes | null> {
    this.#schedule.watch(watches);
    const now = this.graph.now();
    if (now - this.#schedule.fullAt > 2 * this.intervalMs) return null;
    const urgent = this.#schedule.urgent(now, this.#byActivity);
    const places = urgent.map(({ threadId }) => this.#list.findIndex(({ id }) => id === threadId));
    const newsComesFirst = this.#byActivity && now - this.#schedule.polledAt < MOMENT_MS;
    const size = smallPageSize(newsComesFirst, this.#changed, places);
    const { items, next } = await this.#firstPage(Math.min(PAGE_SIZE, Math.round(size / this.#pageYield)));
    const top = items.map(entryOf);
    const enough = !next || endsInOldNews(top, this.#list, this.#newestAt);
    // News in a page of one goes out at once. The next page is larger, and shows whether there was more.
    if (!enough && !(size === 1 && (top[0]?.activeAt ?? 0) > this.#newestAt)) return null;

    const read = this.#begin();
    for (const root of items) await this.#take(root, read);
    this.#list = [...top, ...this.#list.filter(({ id }) => !top.some((one) => one.id === id))].slice(0, PAGE_SIZE);
    if (enough) this.#newestAt = Math.max(this.#newestAt, ...top.map(({ activeAt }) => activeAt));
    this.#endPoll(read);
    if (!enough) this.#changed ||= 1;
    return this.#finish(read);
  }

  /** Reads the one deeper page or thread whose turn it is, if any. */
  async readAside(watches: Watch[]): Promise<Changes | null> {
    if (!this.graph.http.clock.trusted) return null;
    this.#schedule.watch(watches);
    const read = this.#begin();
    const now = read.readAt;
    const sweep = now - this.#sweptAt >= INTERVALS_PER_SWEEP * this.intervalMs ? this.#sweep.next : null;
    const turn = sweep ? undefined : this.#schedule.takeTurn(now, this.#byActivity);
    if (sweep) {
      this.#sweptAt = now;
      this.#sweep.advance(sweep, await this.#readDeeper(sweep, read), !this.#byActivity);
    } else if (!turn) return null;
    else if ('page' in turn) {
      const next = await this.#readDeeper(turn.page, read);
      read.commits.push(() => this.#schedule.continueSearch(read.error ? null : next, now));
    } else await this.#readOne(turn.watch, read);
    // Our clock may have been set since the last response.
    read.readAt = Math.min(now, this.graph.now());
    return this.#finish(read);
  }

  /** The first page that the last full read left out, unless the list has shown that news comes first. */
  get rest(): Bookmark | null {
    return this.#byActivity ? null : this.#sweep.start;
  }

  /** Reads one of those pages, and gives the page to read next. */
  async readRest(page: Bookmark): Promise<Changes & { next: Bookmark | null }> {
    const read = this.#begin(true);
    const next = await this.#readDeeper(page, read);
    return { ...this.#finish(read), complete: false, next };
  }

  #firstPage(size: number): Promise<GraphPage<Root>> {
    return this.#page(`${messagesPath(this.#address)}?$top=${size}&$expand=replies`);
  }

  #page(path: string): Promise<GraphPage<Root>> {
    return this.graph.page(path, reading(this.#address));
  }

  /** Gives the page to read next: the same after a passing failure, and none after a link that Graph refuses. */
  async #readDeeper(from: Bookmark, read: Read): Promise<Bookmark | null> {
    try {
      const { items, next } = await this.#page(from.path);
      for (const root of items) await this.#take(root, read);
      return next ? { path: next, depth: from.depth + items.length } : null;
    } catch (error) {
      read.error = asTeamsError(error);
      return read.error.lasting ? null : from;
    }
  }

  /** Hands over a whole thread if any of it changed, since its other messages tell what is already taken. */
  async #take(root: Root, read: Read): Promise<void> {
    const address: Address = { ...this.channel, kind: 'channel', threadId: root.id ?? '' };
    const key = addressKey(address);
    const thread = this.#schedule.watched.get(key);
    const known = this.#versions.get(key);
    const replies = root.replies ?? [];
    const messages = [{ ...root, replies: undefined }, ...replies];
    const inline = inlineReplies(root);
    const mayLack = (since: number): boolean => inline !== 'all' && replies.every((one) => createdAt(one) > since);
    // A late reply can land in the part that was cut off and change nothing here, so a burst is read once more later.
    const settling = mayLack(read.readAt - OVERLAP_MS / 2);
    const fingerprint = digest([settling, ...messages.map(versionOf)].join());
    const changed = known?.fingerprint !== fingerprint;
    const since = (known?.readAt ?? this.#cursor.floor) - OVERLAP_MS;
    // Without a count, any thread might be cut. But the replies before one that we had then have been seen too.
    const hadThen = (one: ChatMessage): boolean =>
      createdAt(one) < this.#cursor.watermark - OVERLAP_MS && this.#isKnown(one);
    const gap = changed && mayLack(since) && (Boolean(known) || inline === 'cut' || !replies.some(hadThen));
    // A watched message that is not here is deleted only if no reply was left out.
    const hidden = inline !== 'all' && thread?.watch.messageIds.some((id) => !messages.some((one) => one.id === id));

    this.#seen.note(messages, read.readAt);
    if (changed) read.changed.add(key);
    read.commits.push(() => this.#versions.set(key, { fingerprint, readAt: read.readAt }));
    if (gap) this.#schedule.markTruncated({ address, messageIds: [], since }, read.readAt);
    if ((gap && (inline === 'cut' || read.catchingUp)) || (hidden && changed)) {
      return this.#readOne({ address, messageIds: [], since }, read, messages[0]);
    }
    if (changed) {
      // A start reads hundreds of threads, of which few have news.
      const isSettled = !known && !thread && messages.every((one) => isDeleted(one) || this.#isKnown(one));
      read.events.push(...toEvents(isSettled ? messages.filter(isDeleted) : messages, address));
    }
    if (!thread || hidden) return;
    read.events.push(...watchedEvents(thread.watch, messages));
    if (!this.#schedule.truncated.has(key)) read.commits.push(() => thread.record(messages, read.readAt));
  }

  #isKnown(raw: ChatMessage): boolean {
    return Boolean(
      this.options.knows?.(this.channel.channelId, {
        id: raw.id ?? '',
        createdAt: createdAt(raw),
        editedAt: editedAt(raw),
      }),
    );
  }

  /** Reads a thread through its own endpoint. One that cannot be read must not hold up the channel. */
  async #readOne(watch: Watch, read: Read, root?: ChatMessage): Promise<void> {
    const { address } = watch;
    const key = addressKey(address);
    const thread = this.#schedule.watched.get(key);
    const since = Math.min(
      ...[watch, thread?.watch, this.#schedule.truncated.get(key)?.watch].map((one) => one?.since ?? Infinity),
    );
    try {
      const messages = await readWatched(
        this.graph,
        { ...watch, since },
        root ?? thread?.knownRoot(read.readAt, this.intervalMs),
      );
      this.#seen.note(messages, read.readAt);
      read.events.push(...toEvents(messages, address), ...(thread ? watchedEvents(thread.watch, messages) : []));
      read.commits.push(() => {
        this.#schedule.truncated.delete(key);
        thread?.record(messages, read.readAt);
      });
    } catch (error) {
      read.error = asTeamsError(error);
      if (thread) Object.assign(thread, { error: read.error, triedAt: read.readAt });
      // The next page that shows the thread marks it again, so a failing thread does not take every turn.
      read.commits.push(() => {
        this.#schedule.truncated.delete(key);
        this.#versions.set(key, { fingerprint: '', readAt: since + OVERLAP_MS });
      });
    }
  }

  #begin(catchingUp = false): Read {
    return { events: [], readAt: this.graph.now(), changed: new Set(), commits: [], catchingUp };
  }

  #endPoll(read: Read): void {
    this.#schedule.polledAt = read.readAt;
    this.#changed = read.catchingUp ? 0 : read.changed.size;
    for (const commit of read.commits.splice(0)) commit();
  }

  /** Between full reads, only a fresh view of every watched thread counts as complete. */
  #finish({ events, readAt, error, commits }: Read, full = false): Changes {
    for (const commit of commits) commit();
    const changes = dated(events, readAt, this.#schedule.threads);
    const complete = changes.complete && !error && (full || readAt - changes.readAt < MOMENT_MS);
    return this.#seen.withoutUnsureDeletions(complete ? changes : { events, readAt, error, complete }, readAt);
  }
}
