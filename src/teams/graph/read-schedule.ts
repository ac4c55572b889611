import { addressKey } from '../address.ts';
import type { Watch } from '../teams.ts';
import { type Bookmark, HORIZON } from './thread-list.ts';
import { rewatch, WatchedThread } from './watched.ts';

/** The most requests in an interval that go to single quiet threads. */
const QUIET_REQUESTS = 8;

/** A thread whose replies may have come cut short, and how far back it must be read. */
type Truncated = { watch: Watch; triedAt: number };

/** A pass through the deeper pages, for more watched threads than can be read one by one. */
type Search = { page: Bookmark; triedAt: number };

/** What a channel's polls have left unread, and whose turn it is to be read between two of them. */
export class ReadSchedule {
  /** Both by the key of the thread. */
  watched = new Map<string, WatchedThread>();
  readonly truncated = new Map<string, Truncated>();
  /** When the last poll began, and the last full one. */
  polledAt = 0;
  fullAt = 0;
  #search: Search | null = null;
  #quietDueAt = 0;

  constructor(private readonly intervalMs: number) {}

  get threads(): WatchedThread[] {
    return [...this.watched.values()];
  }

  /** The watched threads that nothing has reached since the last full poll began. */
  get unread(): WatchedThread[] {
    return this.threads.filter(({ triedAt }) => triedAt < this.fullAt);
  }

  /** A new watch gets no turn until a poll has missed it. */
  watch(watches: Watch[]): void {
    this.watched = rewatch(this.watched, watches, this.polledAt);
  }

  markTruncated(watch: Watch, now: number): void {
    const key = addressKey(watch.address);
    // An earlier mark reaches further back.
    if (!this.truncated.has(key)) this.truncated.set(key, { watch, triedAt: now });
  }

  /** The threads to read at every poll. Where a reply moves its thread up, only reactions need looking for. */
  urgent(now: number, byActivity: boolean): WatchedThread[] {
    return this.threads.filter((thread) => thread.isBusy(now) && (thread.watch.messageIds.length > 0 || !byActivity));
  }

  /** Of all that is due, takes what has waited longest. */
  takeTurn(now: number, byActivity: boolean): Search | Truncated | undefined {
    const busy = this.urgent(now, byActivity);
    const urgent = busy.filter(({ triedAt }) => triedAt < this.polledAt);
    const quiet = now < this.#quietDueAt ? [] : this.unread;
    const leftToSearch = (thread: WatchedThread): boolean =>
      this.#search !== null &&
      now - thread.triedAt < 2 * this.intervalMs &&
      (busy.length > QUIET_REQUESTS || !urgent.includes(thread));
    const threads = [...urgent, ...quiet].filter((thread) => !leftToSearch(thread));
    const turns = [...threads, ...this.truncated.values(), ...(this.#search ? [this.#search] : [])];
    const [turn] = turns.sort((a, b) => a.triedAt - b.triedAt);
    if (turn instanceof WatchedThread && !urgent.includes(turn)) {
      this.#quietDueAt = now + (this.#requestsFor([turn], now) * this.intervalMs) / QUIET_REQUESTS;
    }
    return turn;
  }

  /** Starts a search at the page where a full poll stopped, if that left too many threads unread. */
  considerSearch(page: Bookmark | null, now: number): void {
    if (page && this.#requestsFor(this.unread, now) > QUIET_REQUESTS) this.#search ??= { page, triedAt: now };
  }

  continueSearch(page: Bookmark | null, now: number): void {
    this.#search = page && page.depth < HORIZON && this.unread.length > 1 ? { page, triedAt: now } : null;
  }

  #requestsFor(threads: WatchedThread[], now: number): number {
    return threads.reduce((sum, thread) => sum + (thread.knownRoot(now, this.intervalMs) ? 1 : 2), 0);
  }
}
