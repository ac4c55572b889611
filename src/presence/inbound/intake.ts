import type { Project } from '../../config/project.ts';
import type { Ruling } from '../../requests/rulings.ts';
import { explain, Problem } from '../../runtime/problem.ts';
import { HOUR } from '../../runtime/time.ts';
import { conversationOf } from '../../teams/address.ts';
import type { Message, Written } from '../../teams/message.ts';
import type { Batch, Listener, Teams, Watch } from '../../teams/teams.ts';
import { isAskedBy, type Job } from '../jobs/jobs.ts';
import type { Rights } from './access.ts';
import { type ApplyParts, apply, withdraw } from './apply.ts';
import { threadOf } from './chats.ts';
import { commandIn } from './commands.ts';
import { Cursors, type Mark, readWatermark, type StoredCursor, writeWatermark } from './cursors.ts';
import { decide, type Facts, mentionsUs } from './decide.ts';
import { lookUp, type Reading, reconcile, trusted } from './reading.ts';
import { setOff } from './triggers.ts';
import { quietMsIn, watchesOf } from './watches.ts';

export interface IntakeOptions {
  intervalMs: number;
  /** Take instructions from each channel's first poll only. */
  once: boolean;
  /** Awaited first, so that a batch is judged by the config as it is now. */
  beforeBatch(): Promise<void>;
  /** A batch is stored, or a read has failed. */
  onRead(conversation: string, result: Batch | Error): void;
  /** Another daemon answers to our name, or with null has not done so for a while. */
  onTwin(problem: Problem | null): void;
}

const NOBODY: Rights = { instructs: false, approves: false };

/** Takes in what Teams hands over. A batch is stored whole or not at all, so a catch-up is settled before any of it runs. */
export class Intake implements Listener {
  readonly channels: Listener['channels'];
  readonly chats: string[];
  readonly intervalMs: number;
  readonly #cursors: Cursors;
  readonly #main: string;
  /** Where a project without a database left off. */
  readonly #inherited: Mark | null;
  /** The jobs that were live at our start. In a restored database they may have ended since. */
  readonly #carriedOver: Job[];
  readonly #prunedAt = new Map<string, number>();
  readonly #heard = new Set<string>();
  readonly #startedAt = performance.now();
  #twinSeenAt = 0;
  #published: number | undefined;

  constructor(
    private readonly parts: ApplyParts & { project: Project; teams: Teams },
    private readonly options: IntakeOptions,
  ) {
    this.channels = parts.config.channels;
    // A bot hears the chats that it is in, and can read no other.
    this.chats = parts.config.bot ? [] : parts.config.chats;
    this.intervalMs = options.intervalMs;
    this.#cursors = new Cursors(parts.store);
    this.#main = this.channels[0]?.channelId ?? '';
    this.#inherited = this.#cursors.isEmpty ? readWatermark(parts.project) : null;
    this.#carriedOver = parts.queue.jobs.live();
  }

  readonly cursor = (conversation: string): Pick<StoredCursor, 'floor' | 'watermark'> | null => {
    const at = this.#inherited?.at;
    return this.#cursors.get(conversation) ?? (at === undefined ? null : { floor: at, watermark: at });
  };

  readonly knows: Listener['knows'] = (conversation, message) =>
    this.parts.outbox.posted(conversation, message.id) || this.#cursors.hasSeen(conversation, message);

  readonly watches = (): Watch[] => watchesOf(this.parts);
  readonly hearsApps = (): boolean => this.parts.config.triggers.length > 0;
  readonly quietMs = (conversation: string): number => quietMsIn(this.parts, conversation);

  readonly trouble = (conversation: string, error: Error): void => {
    this.options.onRead(conversation, error);
  };

  readonly hear = async (batch: Batch): Promise<void> => {
    const { store, config, answers, queue } = this.parts;
    const { conversation, events } = batch;
    await this.options.beforeBatch();
    const direct = events.some((event) => event.type === 'message' && event.direct);
    // Elsewhere only answers and deletions count.
    const listening =
      !(this.options.once && this.#heard.has(conversation)) &&
      (direct || this.chats.includes(conversation) || this.channels.some((one) => one.channelId === conversation));
    const messages = events.flatMap((event) => (event.type === 'message' ? event.message : []));
    const cursor = this.#cursors.get(conversation) ?? this.#firstCursor(batch, direct);
    // A correction or a stop that came before its instruction, as after a lost push, had nothing to act on then.
    const instructions = messages.filter((one) => one.author && !one.signature && mentionsUs(one, config.name));
    for (const reply of this.#cursors.readBefore(instructions, listening ? messages : [], cursor.floor)) {
      const stopsItsThread = reply.address.kind === 'channel' && commandIn(reply, config.name) === 'cancel';
      await store.whenWritable(() => this.#cursors.reconsider(reply, stopsItsThread));
    }
    const reading = await lookUp(this.parts, this.#cursors, listening ? messages : [], cursor);

    // Loaded late, as a daemon with no schedule needs no calendar.
    const scheduler = queue.schedules.in(conversation).length ? await import('../schedules/scheduler.ts') : undefined;

    await store.whenWritable(() => {
      if (!this.#heard.has(conversation) || !batch.early)
        reconcile(this.parts, conversation, this.#carriedOver, reading);
      answers.hear(batch, (event, ruling) => {
        if (event.type === 'deletion') withdraw(queue, conversation, event.messageId);
        else if (listening && event.message.author) this.#take(event.message as Written, ruling, reading);
        else if (listening && event.message.app) this.#takeAlert(event.message, reading);
        else if (ruling) answers.apply(ruling, event.message);
      });
      if (!(this.options.once && this.#heard.has(conversation)))
        scheduler?.advanceSchedules(this.parts, batch, reading.unrecorded);
      if (listening) this.#advance(batch, cursor, messages.at(-1));
    });
    this.#heard.add(conversation);
    this.#noticeTwin(config.name, reading);
    if (listening && conversation === this.#main) await this.#publish();
    this.options.onRead(conversation, batch);
  };

  #take(message: Written, ruling: Ruling | null, reading: Reading): void {
    const { config, outbox, requests, queue, teams } = this.parts;
    const { cursor, prior, rights } = reading;
    const seen = this.#cursors.stateOf(message, cursor.floor);
    const priorPosts = trusted(prior.about(message.id), rights);
    const signed = outbox.wrote(message);
    // A thread comes whole at each change, so most messages end here.
    if (!ruling && (seen === 'known' || (seen === 'past' && !priorPosts.length))) return;
    if (signed && outbox.sent(message.signature?.key ?? '')) return;

    const thread = threadOf(this.parts.store, message, queue.jobs.inThread(message.address), config.name);
    const theirs = rights.get(message.author.id) ?? NOBODY;
    const task = thread.some((job) => job.task) ? queue.tasks.latestIn(message.address) : undefined;
    const review = task && queue.tasks.openReview(task);
    const proposal = thread.length
      ? queue.schedules.askedIn(message.address).find(({ request }) => requests.get(request)?.state === 'open')
      : undefined;
    const facts: Facts = {
      name: config.name,
      writer: signed
        ? prior.isPaste(message)
          ? 'paste'
          : 'presence'
        : prior.isInert(message, cursor.openedAt)
          ? 'presence'
          : 'person',
      seen,
      rights: theirs,
      ruling,
      priorPosts,
      thread,
      live: queue.jobs.live().filter((job) => job.conversation === conversationOf(message.address)),
      question: this.#questionFor(message, thread, theirs),
      posting: thread.slice(0, 5).find(({ ending }) => ending && outbox.delivery(ending).partlySent),
      schedules: queue.schedules.in(conversationOf(message.address)),
      task,
      // A reply that was written while the review was being made is heard only now.
      reviewedSince: review ? (thread.find(({ id }) => id === review.review.job)?.askedAt ?? 0) : proposal?.askedAt,
      openedAt: cursor.openedAt,
      now: teams.source.now(),
    };
    const action = decide(message, facts);
    apply(this.parts, action, message, facts);
    if (seen === 'known' || (seen === 'past' && action.type !== 'defer')) return;
    this.#cursors.markSeen(message, action.type !== 'ignore' || action.taken);
  }

  /** An app's post is noted even if it sets nothing off, so that a trigger which is added later does not find it new. */
  #takeAlert(alert: Message, { cursor, triggered, owner }: Reading): void {
    if (alert.signature || this.#cursors.stateOf(alert, cursor.floor) !== 'new') return;
    const match = triggered.get(alert.id);
    if (match) setOff(this.parts, match, alert, owner);
    this.#cursors.markSeen(alert, Boolean(match));
  }

  /** The asker's own last job, or for an approver the thread's last. */
  #questionFor({ author, createdAt }: Written, thread: Job[], { approves }: Rights): Facts['question'] {
    const earlier = thread.filter(({ askedAt }) => askedAt <= createdAt);
    const job = [earlier.find((one) => isAskedBy(one, author, thread)), approves ? earlier[0] : undefined].find(
      (one) => one?.asksBack,
    );
    // Not when its post arrived: a quick answer can be read before Teams has confirmed that.
    const at = job?.endedAt;
    return job && at && createdAt - at < this.parts.config.maxAgeHours * HOUR ? { job, at } : null;
  }

  /** Another machine shows only by its acknowledgments. */
  #noticeTwin(name: string, { unrecorded }: Reading): void {
    const now = this.parts.teams.source.now();
    const startedAt = now - (performance.now() - this.#startedAt);
    for (const { signature, createdAt } of unrecorded) {
      if (signature?.kind !== 'acknowledgment' || createdAt < startedAt) continue;
      this.#twinSeenAt = Math.max(this.#twinSeenAt, createdAt);
    }
    const message = `Another machine also answers as @${name}, so instructions may run twice.`;
    this.options.onTwin(
      now - this.#twinSeenAt < HOUR ? new Problem(message, 'Stop one, or give it another name.') : null,
    );
  }

  #firstCursor({ conversation, readAt }: Batch, direct: boolean): StoredCursor {
    // From our start, although the first read to succeed may have come long after it.
    const startedAt = Math.floor(readAt - (performance.now() - this.#startedAt));
    const floor = direct ? 0 : Math.min(this.#inherited?.at ?? Infinity, startedAt);
    const watermarkId = conversation === this.#main ? this.#inherited?.messageId : undefined;
    return { floor, watermark: floor, watermarkId: watermarkId ?? '', openedAt: readAt };
  }

  #advance({ conversation, readAt, complete }: Batch, cursor: StoredCursor, newest: Message | undefined): void {
    if (newest && newest.createdAt > cursor.watermark) {
      this.#cursors.save(conversation, { ...cursor, watermark: newest.createdAt, watermarkId: newest.id });
    } else if (!this.#cursors.get(conversation)) this.#cursors.save(conversation, cursor);

    // Only after a whole read, or the floor could rise over what came while we were down.
    if (!complete || readAt - (this.#prunedAt.get(conversation) ?? 0) < HOUR) return;
    this.#prunedAt.set(conversation, readAt);
    this.#cursors.prune(conversation);
    this.parts.queue.prune();
    this.parts.requests.prune();
  }

  async #publish(): Promise<void> {
    const cursor = this.#cursors.get(this.#main);
    if (!cursor || cursor.watermark === this.#published) return;
    try {
      await writeWatermark(this.parts.project, { at: cursor.watermark, messageId: cursor.watermarkId });
      this.#published = cursor.watermark;
    } catch (error) {
      this.parts.log(`The watermark file cannot be written, and the database stands in for it: ${explain(error)}`);
    }
  }
}
