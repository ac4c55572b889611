import type { Config } from '../config/config.ts';
import type { Outbox } from '../outbox/outbox.ts';
import type { Request } from '../requests/request.ts';
import type { Requests } from '../requests/requests.ts';
import { DAY, HOUR, MINUTE, SECOND, sleep } from '../runtime/time.ts';
import { shorten } from '../runtime/words.ts';
import type { Store } from '../store/store.ts';
import { conversationOf, linkTo } from '../teams/address.ts';
import { asTeamsError, failedAs } from '../teams/errors.ts';
import type { Batch, Teams } from '../teams/teams.ts';
import { type Alert, alertUrl, ring } from '../teams/webhook.ts';
import { ownerOf } from './inbound/access.ts';
import { isRoutine, type Job } from './jobs/jobs.ts';
import type { Queue } from './jobs/queue.ts';
import { LATE_MS } from './jobs/turn.ts';

interface Parts {
  config: Config;
  store: Store;
  teams: Pick<Teams, 'source' | 'directory'>;
  outbox: Outbox;
  requests: Requests;
  queue: Queue;
}

/** Something to ring for, once. `people`: it rings only if the owner is among them. */
type Occasion = Alert & { key: string; people?: { id: string }[] };

const WAITED_MS = 30 * SECOND;
const GLANCE_MS = 2 * SECOND;
const RETRY_MS = MINUTE;
/** The end of a job is no news after this long. */
const NEWS_MS = HOUR;
/** A sign-in counts as back once nothing has failed for want of it for this long. */
const RECOVERED_MS = MINUTE;
const KEEP_MS = 90 * DAY;
const SIGN_IN = 'sign-in';

const WANTED: Record<Request['type'], string> = {
  question: 'answer',
  approval: 'approval',
  permission: 'approval',
  command: 'approval',
  review: 'review',
};
/** Whoever stops or rejects a job needs no telling. */
const ENDED: Partial<Record<Job['state'], string>> = {
  done: 'has answered your instruction',
  failed: 'could not finish your instruction',
  interrupted: 'was interrupted in your instruction',
};

/** Rings the owner's phone, which stays silent for posts that carry the owner's own name. An alert holds no content. */
export class Alerts {
  readonly #url = alertUrl();
  readonly #readAt = new Map<string, number>();
  #signedOutAt = -Infinity;
  #signedInAt = -Infinity;

  constructor(
    private readonly parts: Parts,
    private readonly onHealth: (error: Error | null) => void,
  ) {}

  /** How a read or, with null, a post has gone. */
  note(result: Batch | Error | null): void {
    if (failedAs(result, 'signed-out')) this.#signedOutAt = performance.now();
    if (result instanceof Error || result?.early) return;
    this.#signedInAt = performance.now();
    if (result) this.#readAt.set(result.conversation, result.readAt);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { store } = this.parts;
    await store.whenWritable(() => store.run('DELETE FROM alerts WHERE rung_at < ?', Date.now() - KEEP_MS));
    while (!signal.aborted) await sleep(await store.outlasting(() => this.#ringDue(signal)), signal);
    // A daemon that starts signed out ends at once, and must ring before it does.
    for (const occasion of this.#lostSignIn()) await this.#ring(occasion);
  }

  /** Resolves to how long to rest. */
  async #ringDue(signal: AbortSignal): Promise<number> {
    const { store, config, teams } = this.parts;
    if (this.#signedInAt > this.#signedOutAt + RECOVERED_MS && this.#hasRung(SIGN_IN)) {
      store.run('DELETE FROM alerts WHERE key = ?', SIGN_IN);
    }
    const occasions = [...this.#lostSignIn(), ...this.#waiting(), ...this.#ended()];
    for (const occasion of occasions.filter(({ key }) => !this.#hasRung(key))) {
      const owner = occasion.people && (await ownerOf(config, teams.directory));
      if (typeof owner === 'string' || signal.aborted) return WAITED_MS;
      if (occasion.people && !occasion.people.some(({ id }) => id === owner?.id)) continue;
      const restMs = await this.#ring(occasion);
      if (restMs) return restMs;
    }
    return GLANCE_MS;
  }

  /** Stored before the call, and tried again only if it surely did not ring. Resolves to a rest after a failure. */
  async #ring({ key, words, link }: Occasion): Promise<number | undefined> {
    const { store, outbox } = this.parts;
    if (!store.run('INSERT OR IGNORE INTO alerts VALUES (?, ?)', key, Date.now()).changes) return undefined;
    const error = await ring(this.#url, { words: outbox.mask(words), link }).then(() => null, asTeamsError);
    if (error && error.failure !== 'unconfirmed') store.run('DELETE FROM alerts WHERE key = ?', key);
    this.onHealth(error);
    return error ? Math.min(error.retryAfterMs ?? RETRY_MS, HOUR) : undefined;
  }

  #hasRung(key: string): boolean {
    return Boolean(this.parts.store.get('SELECT 1 FROM alerts WHERE key = ?', key));
  }

  #lostSignIn(): Occasion[] {
    const words = `@${this.parts.config.name} has lost its sign-in to Teams. On its machine, teams-presence doctor says what to do.`;
    return this.#signedOutAt > this.#signedInAt - RECOVERED_MS ? [{ key: SIGN_IN, words }] : [];
  }

  /** Only a read shows that a request still waits: its answer may have come while we were down. */
  #waiting(): Occasion[] {
    const { requests, queue, config } = this.parts;
    const open = [...this.#readAt.keys()].flatMap((conversation) => requests.openIn(conversation));
    return open.flatMap(({ id, address, delivered, type, responders, requester }) => {
      if (!address || !delivered || (this.#readAt.get(conversationOf(address)) ?? 0) < delivered.at + WAITED_MS)
        return [];
      const asker =
        requester.type === 'turn'
          ? queue.jobs.current({ id: requester.job })?.asker
          : type === 'review'
            ? queue.tasks.latestIn(address)?.asker
            : undefined;
      const who = requester.type === 'client' ? 'An agent' : `@${config.name}`;
      const whose = asker?.name ? `, in work for ${shorten(asker.name, 80)}` : '';
      const words = `${who} waits for your ${WANTED[type]}${whose}.`;
      return { key: `request ${id}`, words, link: linkTo(address), people: responders };
    });
  }

  /** A job that ends in a review has no post of its own, and the review rings for it. */
  #ended(): Occasion[] {
    const { queue, outbox, teams, config } = this.parts;
    return queue.jobs
      .endedLate(teams.source.now() - NEWS_MS, LATE_MS)
      .flatMap(({ id, state, ending, address, asker, origin }) => {
        if (
          !ENDED[state] ||
          (state === 'done' && isRoutine(origin)) ||
          !ending ||
          outbox.delivery(ending).state !== 'sent'
        )
          return [];
        return { key: `job ${id}`, words: `@${config.name} ${ENDED[state]}.`, link: linkTo(address), people: [asker] };
      });
  }
}
