import type { Config } from '../../config/config.ts';
import type { Log } from '../../daemon/log.ts';
import type { Outbox } from '../../outbox/outbox.ts';
import type { Requests } from '../../requests/requests.ts';
import { DAY, HOUR } from '../../runtime/time.ts';
import { duration } from '../../runtime/words.ts';
import type { Store } from '../../store/store.ts';
import { type Post, text } from '../../teams/post.ts';
import { acknowledgment, failure, finalState, retryHint } from '../wording.ts';
import { type Ending, type Job, Jobs, type NewJob, sourceOf } from './jobs.ts';
import { Sessions } from './sessions.ts';

const MAX_QUEUED = 200;
/** How many sessions work at the same time. */
export const MAX_TURNS = 4;
const KEEP_MS = 90 * DAY;

interface Parts {
  config: Pick<Config, 'name' | 'maxAgeHours' | 'sessions'>;
  store: Store;
  outbox: Outbox;
  requests: Requests;
  /** Teams' clock. */
  now(): number;
  log: Log;
}

/** How jobs begin and end: each time together with the post that says so. */
export class Queue {
  readonly jobs: Jobs;
  readonly sessions: Sessions;

  constructor(private readonly parts: Parts) {
    this.jobs = new Jobs(parts.store);
    this.sessions = new Sessions(parts.store, parts.config.sessions);
  }

  /** The one way in. It queues and acknowledges a job, or says why not. With `whyNot` it only keeps it for `retry`. */
  submit(wanted: NewJob, whyNot?: string): Job {
    const { store, outbox, log } = this.parts;
    return store.transaction(() => {
      const live = this.jobs.live();
      const job = this.jobs.add({ ...wanted, ...this.sessions.at(wanted.address) });
      const full =
        live.length >= MAX_QUEUED && `${MAX_QUEUED} instructions are already waiting, so I did not take this one.`;
      const refusal = whyNot ?? this.staleness(job) ?? full;
      if (refusal) return this.skip(job, refusal);

      const inSession = live.filter(({ sessionKey }) => sessionKey === job.sessionKey).length;
      const slotsFull = new Set(live.map(({ sessionKey }) => sessionKey)).size >= MAX_TURNS;
      const post = acknowledgment(job, inSession || (slotsFull ? live.length : 0));
      log(`Job ${job.id} is queued, for ${job.origin.type} ${job.origin.message?.id ?? ''}`);
      return this.jobs.update(job, {
        acknowledgment: outbox.add(job.address, post, { about: job.origin.message?.id }),
      });
    });
  }

  /** Why a job is too old to run, if it is. */
  staleness({ askedAt }: Job): string | undefined {
    const ageMs = this.parts.now() - askedAt;
    if (ageMs <= this.parts.config.maxAgeHours * HOUR) return undefined;
    return `This was asked ${duration(ageMs)} ago and may be out of date, so I did not run it.`;
  }

  /** A job with no thread moves into the one that its acknowledgment opens. Returns whether it still waits for that. */
  awaitsThread(job: Job): boolean {
    if (job.address.kind !== 'channel' || job.address.threadId || !job.acknowledgment) return false;
    const { state, messageId } = this.parts.outbox.delivery(job.acknowledgment);
    if (!messageId) return state !== 'dropped';
    const address = { ...job.address, threadId: messageId };
    this.jobs.update(job, { address, ...this.sessions.at(address) });
    return true;
  }

  skip(job: Job, why: string): Job {
    return this.end(job, 'skipped', failure(why, job.asker, retryHint(this.parts.config.name))) ?? job;
  }

  interrupt(job: Job, what: string): void {
    const words = `${what} Part of the work may be done, so I have not started it again.`;
    this.end(job, 'interrupted', failure(words, job.asker, retryHint(this.parts.config.name)));
  }

  /** Without a post, the thread already shows the ending. A job that has ended stays as it is, and gives nothing. */
  end(which: Job, state: Ending, post: Post | null): Job | undefined {
    const { store, outbox, requests, now, log } = this.parts;
    const job = this.jobs.current(which);
    if (!job) return undefined;
    const ended = store.transaction(() => {
      const voided = requests.openFor(job.id);
      for (const { id } of voided) requests.close(id, 'void');
      const shown = voided.filter(({ post }) => post && outbox.delivery(post).state !== 'dropped');
      const notes = shown.map(({ code }) => text(`The request ${code} is void.`));
      const options = { about: job.origin.message?.id, ifThreadDeleted: withoutThread(job) };
      const ending = post && outbox.add(job.address, { ...post, blocks: [...post.blocks, ...notes] }, options);
      if (job.acknowledgment && job.startedAt && outbox.delivery(job.acknowledgment).edited) {
        this.show(job, [finalState(job, state, now())]);
      }
      return this.jobs.update(job, { state, ending, endedAt: now() });
    });
    log(`Job ${job.id} ended: ${state}`);
    return ended;
  }

  /** Puts these lines under the job's acknowledgment. */
  show(job: Job, lines: string[], { passing = false } = {}): void {
    const post = acknowledgment(job, 0);
    const blocks = [...post.blocks, text(lines.join('\n'))];
    if (job.acknowledgment) this.parts.outbox.edit(job.acknowledgment, () => ({ ...post, blocks }), { passing });
  }

  /** A request that keeps another job waiting gets less time. */
  hurryRequests(): void {
    const live = this.jobs.live();
    const running = live.filter(({ state }) => state === 'running');
    for (const job of running) {
      const behind = (other: Job): boolean => running.length >= MAX_TURNS || other.sessionKey === job.sessionKey;
      const waiting = live.find((other) => other.state === 'queued' && behind(other));
      if (waiting) this.parts.requests.hurry(job.id, waiting.askedAt);
    }
  }

  prune(): void {
    this.jobs.prune(this.parts.now() - KEEP_MS);
    this.sessions.prune(this.parts.now() - KEEP_MS);
  }
}

/** What leads a job's ending if its thread is deleted. Whoever deletes their own first post wants no more of it. */
function withoutThread(job: Job): Pick<Post, 'blocks' | 'mentions'> | undefined {
  if (job.address.kind !== 'channel' || job.address.threadId === sourceOf(job)?.id) return undefined;
  return { blocks: [text(`The thread of this instruction was deleted: ${job.input.summary}`)], mentions: [job.asker] };
}
