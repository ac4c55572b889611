import type { Log } from '../daemon/log.ts';
import type { Answers } from '../requests/answers.ts';
import type { Request } from '../requests/request.ts';
import type { Requests } from '../requests/requests.ts';
import { explain } from '../runtime/problem.ts';
import { Bell, SECOND } from '../runtime/time.ts';
import type { Store } from '../store/store.ts';
import { conversationOf } from '../teams/address.ts';
import type { Batch, Listener, Teams, Watch } from '../teams/teams.ts';

interface Read {
  at: number;
  error: string | null;
  /** Our posts that it no longer showed. */
  missing: string[];
}

const IDLE_MS = 30 * SECOND;
/** A read this recent is as good as a new one. */
const FRESH_MS = 5 * SECOND;
/** A new post may take this long to show in a list. */
const SHOWS_WITHIN_MS = 30 * SECOND;

/** Listens for the answers to the gateway's requests, fast while this process's agent cares about them. */
export class Hearing {
  readonly #reads = new Map<string, Read>();
  readonly #wantedAt = new Map<string, number>();
  readonly #read = new Bell();
  #listening = false;

  constructor(
    private readonly core: { store: Store; teams: Teams; requests: Requests; answers: Answers },
    private readonly log: Log,
  ) {}

  run(signal: AbortSignal): Promise<void> {
    this.#listening = true;
    const listener: Listener = {
      channels: [],
      intervalMs: IDLE_MS,
      cursor: () => null,
      watches: () => this.#watches(),
      quietMs: (conversation) => performance.now() - (this.#wantedAt.get(conversation) ?? -Infinity),
      hear: async (batch) => this.#hear(batch),
      trouble: (conversation, error) => this.#note(conversation, explain(error), []),
    };
    return this.core.teams.listen(listener, signal);
  }

  /** A request has just been put there, so nothing can be unread yet. */
  asked(conversation: string): void {
    this.#wantedAt.set(conversation, performance.now());
    if (this.core.requests.openIn(conversation).length === 1) this.#note(conversation, null, []);
  }

  /** Speeds the polling up, and waits for a recent read, so that "pending" is true after a restart too. */
  async catchUp({ address, delivered }: Request, signal: AbortSignal): Promise<void> {
    if (!address || !this.#listening) return;
    const conversation = conversationOf(address);
    const now = performance.now();
    this.#wantedAt.set(conversation, now);
    const stale = (): boolean => {
      const read = this.#reads.get(conversation);
      return !read || (!read.error && read.at < now - FRESH_MS);
    };
    while (delivered && stale() && !signal.aborted) await this.#read.wait(SECOND, signal);
  }

  /** Why an answer to this request might go unheard. */
  obstacle({ address, delivered }: Request): string | null {
    if (!address || !delivered || !this.#listening) return null;
    const read = this.#reads.get(conversationOf(address));
    if (!read) return 'Teams has not been read yet. Call again.';
    if (read.error) return `Answers cannot be read. ${read.error} One given in time will still count.`;
    const gone = read.missing.includes(delivered.messageId) && this.core.teams.now() > delivered.at + SHOWS_WITHIN_MS;
    return gone ? 'Teams no longer shows its post: it was deleted, or its chat or channel is out of reach.' : null;
  }

  /** A batch expires every request in its conversation, so the daemon's requests there are watched too. */
  #watches(): Watch[] {
    const { store, requests } = this.core;
    const sql = "SELECT conversation FROM requests WHERE state = 'open' AND conversation IS NOT NULL AND job IS NULL";
    const ours = new Set(store.all<{ conversation: string }>(sql).map((row) => row.conversation));
    return ours.size ? requests.watches().filter(({ address }) => ours.has(conversationOf(address))) : [];
  }

  #hear(batch: Batch): void {
    const { store, requests, answers } = this.core;
    store.transaction(() => {
      for (const event of batch.events) answers.hear(batch.conversation, event);
      requests.expire(batch);
    });
    const missing = batch.events.flatMap((event) => (event.type === 'deletion' ? event.messageId : []));
    this.#note(batch.conversation, null, missing);
  }

  #note(conversation: string, error: string | null, missing: string[]): void {
    if (error && error !== this.#reads.get(conversation)?.error) this.log(`${conversation}: ${error}`);
    this.#reads.set(conversation, { at: performance.now(), error, missing });
    this.#read.ring();
  }
}
