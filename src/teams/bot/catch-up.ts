import type { Log } from '../../daemon/log.ts';
import { explain, Problem } from '../../runtime/problem.ts';
import { Bell, HOUR, MINUTE, SECOND } from '../../runtime/time.ts';
import type { Channel } from '../address.ts';
import { asTeamsError, TeamsError } from '../errors.ts';
import { ChannelReader } from '../graph/channel-reader.ts';
import type { Bookmark } from '../graph/thread-list.ts';
import { batchOf, watchesIn } from '../graph/watched.ts';
import type { Batch, Listener, TeamsEvent } from '../teams.ts';
import { type GraphHistory, isBarred, LISTING_LAG_MS } from './graph-history.ts';

/** How often a channel is read while a gap may be open. */
const CHECK_MS = 5 * MINUTE;
const RETRY_MS = 15 * SECOND;
/** What can never be read must neither turn the catch-up into polling, nor keep time from running out. */
const MAX_ATTEMPTS = 5;

export interface LastRead {
  outcome: 'whole' | 'partial' | 'failed' | 'refused';
  /** How many reads in a row, since the latest gap, were not whole. */
  attempts: number;
  /** It was the first whole one since a gap, whose last messages may not have been listed yet. */
  afterGap: boolean;
}

/** How long after a read the next is due, if no gap ends first. `sure`: we would know of a gap, and there is none. */
export function restMs({ outcome, attempts, afterGap }: LastRead, sure: boolean): number {
  if (outcome === 'failed' || (outcome === 'partial' && attempts < MAX_ATTEMPTS)) {
    return Math.min(RETRY_MS * attempts, CHECK_MS);
  }
  if (outcome === 'refused') return CHECK_MS;
  if (afterGap) return LISTING_LAG_MS;
  return sure ? Infinity : CHECK_MS;
}

interface Parts {
  history: GraphHistory;
  listener: Listener;
  log: Log;
  now(): number;
  /** Whether a gap would be noticed, and none is open. Never over HTTPS, where a dead tunnel is only silence. */
  sure(): boolean;
  /** A batch is ready to be taken. */
  onBatch(): void;
  /** A read has failed, in whole or in part, or with null has not. */
  onHealth(error: Error | null): void;
}

/** The old threads that a read has left. They come a page at a time, so that no turn waits for a whole channel. */
interface Backlog {
  reader: ChannelReader;
  page: Bookmark;
  dueAt: number;
  /** How often that page has failed. */
  failures: number;
}

/** Reads one channel through Graph whenever a push may have been missed. */
export class CatchUp {
  /** While a read is under way or not yet taken: what has been pushed since it began. */
  pushed: TeamsEvent[] | null = null;
  readonly changed = new Bell();
  #batch: Batch | null = null;
  #gapEnded = true;
  #backlog: Backlog | null = null;
  #backlogBegunAt = 0;
  #last: LastRead = { outcome: 'whole', attempts: 0, afterGap: true };
  /** Nothing before this was missed. The listener's watermark will not do: pushes move it past what is missing. */
  #heardUntil: number;

  constructor(
    private readonly channel: Channel,
    private readonly parts: Parts,
  ) {
    this.#heardUntil = parts.listener.cursor(channel.channelId)?.watermark ?? parts.now();
  }

  gapEnded(): void {
    this.#gapEnded = true;
    this.changed.ring();
  }

  /** Whether something that was written may be about to be found. */
  get isBehind(): boolean {
    const { outcome, attempts, afterGap } = this.#last;
    return this.pushed !== null || (afterGap && ['failed', 'partial'].includes(outcome) && attempts < MAX_ATTEMPTS);
  }

  /** All that was pushed before `at` has been heard. */
  heard(at: number): void {
    const { outcome, afterGap } = this.#last;
    if (outcome === 'whole' && !afterGap && !this.#gapEnded && this.parts.sure()) this.#heardUntil = at;
  }

  take(): Batch | null {
    const batch = this.#batch;
    if (!batch) return null;
    // Again, and last: they may edit or delete a message that only this read has brought.
    const events = [...batch.events, ...(this.pushed ?? [])];
    this.#batch = this.pushed = null;
    this.changed.ring();
    return { ...batch, events };
  }

  async run(signal: AbortSignal): Promise<void> {
    for (let readAt = 0; !signal.aborted; ) {
      const readDueAt = this.#gapEnded ? 0 : readAt + restMs(this.#last, this.parts.sure());
      const backlog = this.#backlog;
      const now = performance.now();
      if (!this.#batch && readDueAt <= now) {
        this.#batch = await this.#read();
        readAt = performance.now();
      } else if (!this.#batch && backlog && backlog.dueAt <= now) this.#batch = await this.#readBacklog(backlog);
      else {
        const dueAt = this.#batch ? Infinity : Math.min(readDueAt, backlog?.dueAt ?? Infinity);
        await this.changed.wait(Math.min(dueAt - now, CHECK_MS), signal);
        continue;
      }
      this.parts.onBatch();
    }
  }

  async #read(): Promise<Batch> {
    const { history, listener, log, now, onHealth } = this.parts;
    const conversation = this.channel.channelId;
    const before = this.#last;
    const isDone = before.outcome === 'whole' || (before.outcome === 'partial' && before.attempts >= MAX_ATTEMPTS);
    const afterGap = this.#gapEnded || (before.afterGap && !isDone);
    const attempts = this.#gapEnded ? 1 : before.attempts + 1;
    this.#gapEnded = false;
    this.pushed = [];
    const known = listener.cursor(conversation);
    const cursor = known && { floor: known.floor, watermark: this.#heardUntil };
    const reader = new ChannelReader(history, this.channel, listener.intervalMs, {
      knows: listener.knows,
      lateMs: LISTING_LAG_MS,
    });
    const result = await reader.read(watchesIn(conversation, listener.watches()), cursor).catch(asTeamsError);

    if (result instanceof TeamsError) {
      const isRefused = isBarred(result);
      const outcome = isRefused ? 'refused' : 'failed';
      this.#last = { outcome, attempts, afterGap };
      const fate = isRefused ? 'is lost' : 'must wait';
      const line = `Graph cannot read ${conversation}, so what was written while the bot was down ${fate}.`;
      // A missing permission has its own line in the status.
      const lacksPermission = result.failure === 'forbidden';
      if (lacksPermission && outcome !== before.outcome) log(`${line} ${explain(result)}`);
      onHealth(lacksPermission ? null : new Problem(`${line} ${result.message}`, result.hint));
      return { conversation, events: [], readAt: now(), complete: isRefused };
    }
    const { complete, readAt } = result;
    this.#last = { outcome: complete ? 'whole' : 'partial', attempts: complete ? 0 : attempts, afterGap };
    onHealth(result.error ?? null);
    if (complete) this.#heardUntil = readAt;
    // With no known gap, once an hour is enough: a large channel would otherwise be read without a pause.
    if (afterGap || before.afterGap || performance.now() - this.#backlogBegunAt > HOUR) {
      this.#backlog = cursor && reader.rest && { reader, page: reader.rest, dueAt: 0, failures: 0 };
      this.#backlogBegunAt = performance.now();
    }
    return batchOf(conversation, result, history.now());
  }

  async #readBacklog({ reader, page, failures }: Backlog): Promise<Batch> {
    this.pushed = [];
    const { next, ...changes } = await reader.readRest(page);
    if (changes.error)
      this.parts.log(`Older threads of ${this.channel.channelId} were not read: ${changes.error.message}`);
    // A 404 may pass too.
    if (next === page || (!next && changes.error && failures < MAX_ATTEMPTS)) {
      this.#backlog = { reader, page, dueAt: performance.now() + RETRY_MS, failures: failures + 1 };
    } else this.#backlog = next && { reader, page: next, dueAt: 0, failures: 0 };
    return batchOf(this.channel.channelId, changes, this.parts.history.now());
  }
}
