import type { Project } from '../../config/project.ts';
import { explain, Problem } from '../../runtime/problem.ts';
import { HOUR, MINUTE } from '../../runtime/time.ts';
import { addressKey, conversationOf } from '../../teams/address.ts';
import type { Message, Person, Written } from '../../teams/message.ts';
import type { Batch, Listener, Teams, Watch } from '../../teams/teams.ts';
import { type Ending, type Job, sourceOf, undelivered } from '../jobs/jobs.ts';
import { isDue } from '../schedules/schedules.ts';
import { ownerOf, type Rights, rightsOf } from './access.ts';
import { type ApplyParts, apply, withdraw } from './apply.ts';
import { threadOf } from './chats.ts';
import { Cursors, type Mark, readWatermark, type StoredCursor, writeWatermark } from './cursors.ts';
import { decide, type Facts, mentionsUs } from './decide.ts';
import { PriorPosts } from './prior-posts.ts';
import { setOff, triggerFor } from './triggers.ts';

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

/** One batch, with what has been looked up for it. */
interface Reading {
  cursor: StoredCursor;
  prior: PriorPosts;
  rights: Map<string, Rights>;
  /** The new alerts, by id. */
  triggered: Map<string, Parameters<typeof setOff>[1]>;
  /** Looked up only for an alert. */
  owner: Person | string;
}

/** A thread in which we have just posted is likely to get a reply, however old it is. */
const RECENT = { threads: 3, ms: 5 * MINUTE };
const NOBODY: Rights = { instructs: false, approves: false };
const ENDING_BY_POST: Record<string, Ending> = { answer: 'done', failure: 'failed', reply: 'cancelled' };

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

  readonly watches = (): Watch[] => {
    const { config, requests, queue, outbox, teams } = this.parts;
    const ofJobs = queue.jobs.live().map((job) => {
      const messages = [job.origin.message, sourceOf(job), ...undelivered(job).map((one) => one.message)].flatMap(
        (message) => message ?? [],
      );
      const since = Math.min(job.askedAt, ...messages.map(({ createdAt }) => createdAt)) - 1;
      return { address: job.address, messageIds: [...new Set(messages.map(({ id }) => id))], since };
    });
    const recent = this.channels
      .flatMap(({ channelId }) => outbox.latest(channelId, RECENT.threads))
      .filter(({ ageMs }) => ageMs < RECENT.ms)
      .map(({ address }) => ({ address, messageIds: [], since: teams.source.now() - RECENT.ms }));
    // A bot reads its chats only while something is watched there.
    const ofSchedules = queue.schedules
      .all()
      .filter((one) => one.address.kind === 'chat' && config.bot)
      .filter((one) => isDue(one, teams.source.now()) || (one.state === 'active' && one.run !== null))
      .map(({ address, dueAt }) => ({ address, messageIds: [], since: dueAt }));
    return [...requests.watches(), ...ofJobs, ...recent, ...ofSchedules].filter(
      ({ address }) => address.kind === 'chat' || address.threadId,
    );
  };

  readonly quietMs = (conversation: string): number => {
    const { queue, outbox, teams } = this.parts;
    const working = queue.jobs.live().some((job) => job.conversation === conversation && job.state !== 'parked');
    const due = queue.schedules.in(conversation).some((one) => isDue(one, teams.source.now()));
    return working || due ? 0 : (outbox.latest(conversation, 1)[0]?.ageMs ?? Infinity);
  };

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
    const reading = await this.#lookUp(listening ? messages : [], cursor);

    // Loaded late, as a daemon with no schedule needs no calendar.
    const scheduler = queue.schedules.in(conversation).length ? await import('../schedules/scheduler.ts') : undefined;

    await store.whenWritable(() => {
      if (!this.#heard.has(conversation) || !batch.early) this.#reconcile(conversation, reading);
      answers.hear(batch, (event) => {
        if (event.type === 'deletion') withdraw(queue, conversation, event.messageId);
        else if (!listening) answers.take(event.message);
        else if (event.message.author) this.#take(event.message as Written, reading);
        else if (event.message.app) this.#takeAlert(event.message, reading);
      });
      if (!(this.options.once && this.#heard.has(conversation))) scheduler?.advanceSchedules(this.parts, batch);
      if (listening) this.#advance(batch, cursor, messages.at(-1));
    });
    this.#heard.add(conversation);
    this.#noticeTwin(config.name, reading);
    if (listening && conversation === this.#main) await this.#publish();
    this.options.onRead(conversation, batch);
  };

  #take(message: Written, reading: Reading): void {
    const { config, outbox, answers, requests, queue, teams } = this.parts;
    const { cursor, prior, rights } = reading;
    const seen = this.#cursors.stateOf(message, cursor.floor);
    const ruling = answers.rule(message);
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
    const trigger = triggered.get(alert.id);
    if (trigger) setOff(this.parts, trigger, alert, owner);
    this.#cursors.markSeen(alert, Boolean(trigger));
  }

  /** The asker's own last job, or for an approver the thread's last. */
  #questionFor({ author, createdAt }: Written, thread: Job[], { approves }: Rights): Facts['question'] {
    const earlier = thread.filter(({ askedAt }) => askedAt <= createdAt);
    const job = [earlier.find(({ asker }) => asker.id === author.id), approves ? earlier[0] : undefined].find(
      (one) => one?.asksBack,
    );
    // Not when its post arrived: a quick answer can be read before Teams has confirmed that.
    const at = job?.endedAt;
    return job && at && createdAt - at < this.parts.config.maxAgeHours * HOUR ? { job, at } : null;
  }

  /** The look-ups come first, because a transaction cannot wait. */
  async #lookUp(messages: Message[], cursor: StoredCursor): Promise<Reading> {
    const { config, teams, queue, outbox } = this.parts;
    const prior = new PriorPosts(messages, config.name);
    // A reply may come in the same batch as its instruction, whose job does not exist yet.
    const addressed = new Set(
      messages.filter((one) => mentionsUs(one, config.name)).map((one) => addressKey(one.address)),
    );
    const isForUs = (message: Message): boolean =>
      ['new', 'edited'].includes(this.#cursors.stateOf(message, cursor.floor)) &&
      (addressed.has(addressKey(message.address)) || queue.jobs.inThread(message.address).length > 0);
    const rights = new Map<string, Rights>();
    for (const message of messages) {
      const { author, address, signature } = message;
      if (!author || rights.has(author.id)) continue;
      const matters =
        signature?.about && prior.ours.includes(message)
          ? true
          : !outbox.sent(signature?.key ?? '') && isForUs(message);
      if (matters) rights.set(author.id, await rightsOf(config, teams.directory, author, address));
    }
    const triggered: Reading['triggered'] = new Map();
    for (const message of messages) {
      const trigger = triggerFor(config.triggers, message);
      if (!trigger || this.#cursors.stateOf(message, cursor.floor) !== 'new') continue;
      const person = message.app?.onBehalfOf;
      const isOutsiders = person && !(await rightsOf(config, teams.directory, person, message.address)).instructs;
      if (!isOutsiders && !trusted(prior.about(message.id), rights).length) triggered.set(message.id, trigger);
    }
    return { cursor, prior, rights, triggered, owner: triggered.size ? await ownerOf(config, teams.directory) : '' };
  }

  /** A database that was restored from a copy lacks its last posts, and the threads show what really happened. */
  #reconcile(conversation: string, { prior, rights }: Reading): void {
    const { queue, outbox } = this.parts;
    const unknown = (posts: Message[]): Message[] =>
      trusted(posts, rights).filter(({ signature }) => !outbox.sent(signature?.key ?? ''));
    for (const job of this.#carriedOver.filter((one) => one.conversation === conversation && queue.jobs.current(one))) {
      const posts = job.origin.message ? unknown(prior.about(job.origin.message.id)) : [];
      const ending = posts.map(({ signature }) => ENDING_BY_POST[signature?.kind ?? '']).findLast(Boolean);
      if (ending) queue.end(job, ending, null);
    }
    if (prior.ours.length)
      outbox.unconfirmIfShown(conversation, new Set(prior.ours.map(({ signature }) => signature?.key ?? '')));
  }

  /** Another machine shows only by its acknowledgments. */
  #noticeTwin(name: string, { prior, rights }: Reading): void {
    const now = this.parts.teams.source.now();
    const startedAt = now - (performance.now() - this.#startedAt);
    for (const { signature, createdAt } of trusted(prior.ours, rights)) {
      if (signature?.kind !== 'acknowledgment' || createdAt < startedAt || this.parts.outbox.sent(signature.key))
        continue;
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

/** Anyone can type a signature. An outsider's must not make us drop an instruction. */
function trusted(posts: Message[], rights: Map<string, Rights>): Message[] {
  return posts.filter(({ author }) => {
    const theirs = author && rights.get(author.id);
    return !author || theirs?.instructs || theirs?.unchecked;
  });
}
