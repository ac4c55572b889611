import { allowsTasks, type Config } from '../../config/config.ts';
import type { Log } from '../../daemon/log.ts';
import type { Outbox } from '../../outbox/outbox.ts';
import type { Requests } from '../../requests/requests.ts';
import { DAY, HOUR } from '../../runtime/time.ts';
import { duration } from '../../runtime/words.ts';
import type { Store } from '../../store/store.ts';
import type { Address } from '../../teams/address.ts';
import { type Post, text } from '../../teams/post.ts';
import { type Schedule, Schedules } from '../schedules/schedules.ts';
import { type Task, Tasks } from '../tasks/tasks.ts';
import { failure, reply, retryHint } from '../wording.ts';
import { Acknowledgments, acknowledgment, MAX_TURNS, type Standing } from './acknowledgments.ts';
import {
  type Ending,
  hasHandedOver,
  type Input,
  type Job,
  Jobs,
  lacksThread,
  type NewJob,
  type Remark,
  sharesSlots,
  sourceOf,
  undelivered,
} from './jobs.ts';
import { Sessions } from './sessions.ts';

const MAX_QUEUED = 200;
const KEEP_MS = 90 * DAY;

interface Parts {
  config: Pick<Config, 'name' | 'maxAgeHours' | 'sessions' | 'tasks' | 'permissions'>;
  store: Store;
  outbox: Outbox;
  requests: Requests;
  inGit: boolean;
  /** Teams' clock. */
  now(): number;
  log: Log;
}

/** How jobs begin and end: each time together with the post that says so. */
export class Queue {
  readonly jobs: Jobs;
  readonly sessions: Sessions;
  readonly tasks: Tasks;
  readonly schedules: Schedules;
  readonly acknowledgments: Acknowledgments;

  constructor(private readonly parts: Parts) {
    this.jobs = new Jobs(parts.store);
    this.sessions = new Sessions(parts.store, parts.config.sessions);
    this.tasks = new Tasks(parts.store, parts.now);
    this.schedules = new Schedules(parts.store);
    this.acknowledgments = new Acknowledgments(parts.outbox, parts.requests);
  }

  /** The one way in. It queues and acknowledges a job, or says why not. With `whyNot` it only keeps it for `retry`. */
  submit(wanted: NewJob, whyNot?: string): Job {
    const { store, outbox, log } = this.parts;
    return store.transaction(() => {
      const refusal = whyNot ?? this.refusalOf(wanted);
      const task = refusal ? undefined : this.#taskFor(wanted);
      const session = this.sessions.at(wanted.address, task);
      const job = this.jobs.add({ ...wanted, ...session, task: task?.id ?? null });
      if (refusal) return this.skip(job, refusal);

      const post = acknowledgment(job, this.acknowledgments.standings(this.jobs.live()).get(job.id) as Standing);
      log(`Job ${job.id} is queued, for ${job.origin.type} ${job.origin.message?.id ?? ''}`);
      return this.jobs.update(job, {
        acknowledgment: job.acknowledgment ?? outbox.add(job.address, post, { about: job.origin.message?.id }),
      });
    });
  }

  /** Why a job would not be queued now, if it would not. */
  refusalOf(wanted: NewJob): string | undefined {
    if (this.jobs.live().length >= MAX_QUEUED) {
      return `${MAX_QUEUED} instructions are already waiting, so I did not take this one.`;
    }
    const [base, task] = [wanted.input.task?.base, this.tasks.latestIn(wanted.address)];
    if (base && task?.open && ![task.base, task.worktree?.baseBranch].includes(base)) {
      return 'This thread’s task started from another branch. Ask for this one in a new thread.';
    }
    return this.staleness(wanted);
  }

  get hasTasks(): boolean {
    return this.parts.inGit && allowsTasks(this.parts.config);
  }

  /** A review is for the approvers to see, so there are none in a chat. */
  takesTasks(address: Address): boolean {
    return this.hasTasks && address.kind === 'channel';
  }

  /** While a thread's task is open, all its instructions go there. */
  #taskFor({ address, asker, input }: NewJob): Task | undefined {
    if (!this.takesTasks(address) || lacksThread(address)) return undefined;
    const latest = this.tasks.latestIn(address);
    if (latest?.open) return this.tasks.update(latest);
    return input.task && this.tasks.add({ address, asker, base: input.task.base });
  }

  /** Gives a waiting job new words, which may ask for a task or name another branch for one that has not begun. */
  reword(job: Job, input: Input): void {
    const task = input.task && this.#taskFor({ ...job, input });
    if (task && !task.worktree && this.jobsOf(task).every(({ id }) => id === job.id))
      this.tasks.update(task, { base: input.task?.base });
    this.jobs.update(job, { input, ...(task && { task: task.id, ...this.sessions.at(job.address, task) }) });
  }

  /** Newest first. */
  jobsOf({ id, address }: Task): Job[] {
    return this.jobs.inThread(address).filter(({ task }) => task === id);
  }

  /** Why a job is too old to run, if it is. */
  staleness({ askedAt }: Pick<NewJob, 'askedAt'>): string | undefined {
    const ageMs = this.parts.now() - askedAt;
    if (ageMs <= this.parts.config.maxAgeHours * HOUR) return undefined;
    return `This was asked ${duration(ageMs)} ago and may be out of date, so I did not run it.`;
  }

  /** A job with no thread moves into the one that its acknowledgment opens. Returns whether it still waits for that. */
  awaitsThread(job: Job): boolean {
    if (!lacksThread(job.address) || !job.acknowledgment) return false;
    const { state, messageId } = this.parts.outbox.delivery(job.acknowledgment);
    if (!messageId) return state !== 'dropped';
    const address = { ...job.address, threadId: messageId };
    const task = this.#taskFor({ ...job, address });
    this.jobs.update(job, { address, ...this.sessions.at(address, task), task: task?.id ?? null });
    return true;
  }

  skip(job: Job, why: string): Job {
    return this.end(job, 'skipped', failure(why, job.asker, retryHint(this.parts.config.name))) ?? job;
  }

  interrupt(job: Job, what: string): void {
    const words = `${what} Part of the work may be done, so I have not started it again.`;
    const post = failure(words, job.asker, retryHint(this.parts.config.name));
    this.end(job, 'interrupted', hasHandedOver(this.jobs.current(job) ?? job) ? null : post);
  }

  /** Without a post, the thread already shows the ending. A job that has ended stays as it is, and gives nothing. */
  end(which: Job, state: Ending, post: Post | null): Job | undefined {
    const { store, outbox, requests, now, log } = this.parts;
    const job = this.jobs.current(which);
    if (!job) return undefined;
    const ended = store.transaction(() => {
      for (const { id } of requests.openFor(job.id)) requests.close(id, 'void');
      if (state === 'cancelled') this.withdrawProposals(job);
      const options = { about: job.origin.message?.id, ifThreadDeleted: withoutThread(job) };
      const ending = post && outbox.add(job.address, post, options);
      this.acknowledgments.show(job, { is: 'ended', ending: state, tookMs: job.startedAt && now() - job.startedAt });
      return this.jobs.update(job, { state, ending, awaiting: null, asksBack: false, endedAt: now() });
    });
    log(`Job ${job.id} ended: ${state}`);
    return ended;
  }

  /** Removes a schedule, with its request if that is open, and its run if that has not started. */
  unschedule(schedule: Schedule): void {
    this.parts.requests.close(schedule.request, 'void');
    this.schedules.remove(schedule);
    const run = this.jobs.live().find(({ id, state }) => id === schedule.run && state === 'queued');
    const post = reply('🛑 Its schedule was removed, so this does not run.');
    // With no thread yet, that would open a second one. Its acknowledgment shows the ending.
    if (run) this.end(run, 'cancelled', lacksThread(run.address) ? null : post);
  }

  /** The schedules that a job has proposed go with it, unless they have been answered. */
  withdrawProposals({ address, askedAt }: Job): void {
    for (const one of this.schedules.askedIn(address))
      if (one.askedAt === askedAt && this.parts.requests.get(one.request)?.state === 'open') this.unschedule(one);
  }

  /** Adds a person's words to a job, in place of an earlier wording of them that the agent has not had. */
  steer(which: Job, remark: Omit<Remark, 'delivered'>): void {
    const job = this.jobs.current(which) ?? which;
    const others = job.remarks.filter((one) => one.delivered || !one.message || one.message.id !== remark.message?.id);
    this.jobs.update(job, { remarks: [...others, { ...remark, delivered: false }], asksBack: false });
  }

  /** Frees a job's session while it waits for its request. Returns whether it has one to wait for. */
  park(which: Job): boolean {
    const job = this.jobs.current(which);
    if (!job?.awaiting) return false;
    this.jobs.update(job, { state: 'parked' });
    this.parts.log(`Job ${job.id} is parked`);
    return true;
  }

  /** Since when another job, or the owner's terminal, has waited for this one's session or slot, if any has. */
  heldUpSince(job: Job): number | undefined {
    if (this.acknowledgments.held.has(job.sessionKey)) return job.askedAt;
    const live = this.jobs.live().filter((other) => sharesSlots(job, other));
    const full = live.filter(({ state }) => state === 'running').length >= MAX_TURNS;
    return live.find((other) => (full || other.sessionKey === job.sessionKey) && this.isDue(other))?.askedAt;
  }

  /** Whether a job would start, or carry on, if its session were free. */
  isDue(job: Job): boolean {
    return job.state === 'parked' ? this.isAnswered(job) : job.state === 'queued';
  }

  /** Whether a job that waited for a person has heard from one. */
  isAnswered(job: Job): boolean {
    return undelivered(job).length > 0 || !this.parts.requests.openFor(job.id).length;
  }

  prune(): void {
    this.jobs.prune(this.parts.now() - KEEP_MS);
    this.tasks.prune(this.parts.now() - KEEP_MS);
    this.sessions.prune(this.parts.now() - KEEP_MS);
  }
}

/** What leads a job's ending if its thread is deleted. Whoever deletes their own first post wants no more of it. */
function withoutThread(job: Job): Pick<Post, 'blocks' | 'mentions'> | undefined {
  if (job.address.kind !== 'channel' || job.address.threadId === sourceOf(job)?.id) return undefined;
  return { blocks: [text(`The thread of this instruction was deleted: ${job.input.summary}`)], mentions: [job.asker] };
}
