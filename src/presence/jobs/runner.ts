import type { TurnResult } from '../../agent/agent.ts';
import type { Config } from '../../config/config.ts';
import { explain, Problem } from '../../runtime/problem.ts';
import { DAY, MINUTE, SECOND, SideWork, within } from '../../runtime/time.ts';
import { count, duration } from '../../runtime/words.ts';
import { type Rights, rightsOf } from '../inbound/access.ts';
import { handOver } from '../tasks/hand-over.ts';
import { retryHint, stopped } from '../wording.ts';
import { MAX_TURNS } from './acknowledgments.ts';
import { Approvals } from './approvals.ts';
import { HoldKeeper, taskNumberIn } from './holds.ts';
import { firstOriginOf, type Job, sharesSlots, undelivered } from './jobs.ts';
import { runTurn, type TurnParts } from './turn.ts';
import { startsOf } from './usage.ts';

/** Runs the queue: in order within a session, and a few sessions at a time. */
export class Runner {
  /** By session key. A cancelled job holds its session until the agent has let go. */
  readonly #turns = new Map<string, { job: Job; cancel: AbortController; over: Promise<void> }>();
  readonly #caughtUp = new Set<string>();
  readonly #work = new SideWork();
  readonly #holds: HoldKeeper;

  constructor(
    private readonly parts: TurnParts,
    private readonly onHealth: (error: Error | null) => void,
  ) {
    this.#holds = new HoldKeeper(parts, (key) => this.#turns.has(key));
  }

  /** A conversation's jobs wait for this, as what came while we were down may change, cancel or have ended them. */
  caughtUp(conversation: string): void {
    const { jobs } = this.parts.queue;
    // A read may also have answered a parked job's request.
    if (!this.#caughtUp.has(conversation) || jobs.live().some(({ state }) => state === 'parked')) jobs.changed.ring();
    this.#caughtUp.add(conversation);
  }

  /** The sessions that stay loaded: each channel's one. */
  standingSessions(): string[] {
    const { config, queue } = this.parts;
    const channels = config.sessions === 'shared' ? config.channels : [];
    return channels
      .map((one) => queue.sessions.at({ kind: 'channel', ...one }))
      .flatMap((session) => (!this.#holds.keys.has(session.sessionKey) && queue.sessions.idOf(session)) || []);
  }

  /** The tasks whose agent has not yet stopped, and those that the owner has in a terminal. */
  readonly tasksInUse = (): number[] =>
    [...this.#turns.keys(), ...this.#holds.keys].flatMap((key) => taskNumberIn(key) ?? []);

  /** What is under way or could start. A turn that is `asking` has nothing under way, and would carry on after a stop. */
  work(): ('working' | 'asking')[] {
    const { queue } = this.parts;
    const jobs = queue.jobs
      .live()
      .filter((job) => this.#caughtUp.has(job.conversation))
      .filter((job) => job.state === 'running' || (queue.isDue(job) && !this.#holds.keys.has(job.sessionKey)))
      .map((job) => (job.state === 'running' && job.awaiting && !queue.isAnswered(job) ? 'asking' : 'working'));
    return queue.tasks.dueStep() ? [...jobs, 'working'] : jobs;
  }

  /** After a stop: resolves once the tasks' agents have ended. */
  async tasksStopped(): Promise<void> {
    await Promise.all([...this.#turns.values()].map(({ job, over }) => job.task && over));
  }

  async run(signal: AbortSignal): Promise<void> {
    const { queue, store, workspace } = this.parts;
    void this.#work.add(this.#holds.run(signal));
    while (!signal.aborted) {
      this.#work.check();
      // Begun first, so that no change during the step goes unnoticed.
      const changed = queue.jobs.changed.wait(MINUTE, signal);
      const soon = await store.whenWritable(() => this.#step());
      void workspace.agent.closeIdle(this.standingSessions());
      await (soon ? within(SECOND / 4, changed) : changed);
    }
    for (const { job, cancel } of this.#turns.values()) {
      if (queue.jobs.current(job)?.state === 'running') this.#breakOff(job, 'I was stopped while I worked on this.');
      cancel.abort();
    }
  }

  /** Starts and stops what is due. Returns whether a job waits for something that rings no bell. */
  #step(): boolean {
    const { queue } = this.parts;
    const isRead = ({ conversation }: Job): boolean => this.#caughtUp.has(conversation);
    // One that is running with no turn of ours was the last daemon's.
    const isOrphan = (job: Job): boolean =>
      job.state === 'running' && this.#turns.get(job.sessionKey)?.job.id !== job.id;
    for (const job of queue.jobs.live().filter((one) => isRead(one) && isOrphan(one)))
      this.#breakOff(job, 'I was shut down while I worked on this.');
    for (const { job, cancel } of this.#turns.values()) {
      if (job.task && !queue.hasTasks && queue.jobs.current(job)?.state === 'running')
        queue.interrupt(job, 'Tasks were turned off while I worked on this.');
      if (!queue.jobs.current(job)) cancel.abort();
    }

    let soon = false;
    for (const job of queue.jobs.live().filter((one) => isRead(one) && queue.isDue(one))) {
      if (queue.awaitsThread(job)) soon = true;
      else if (!this.#endIfRefused(job) && this.#hasSlot(job)) this.#start(job);
    }
    queue.acknowledgments.refresh(queue.jobs.live());
    return soon;
  }

  /** A turn that only waits for a person has nothing under way, so it can carry on after a restart. */
  #breakOff(job: Job, what: string): void {
    const { queue } = this.parts;
    if (queue.park(job)) queue.acknowledgments.refresh(queue.jobs.live());
    else queue.interrupt(job, what);
  }

  /** A parked job needs no session to end on a plain no. */
  #endIfRefused(job: Job): boolean {
    const { queue, requests, config } = this.parts;
    const { answer } = (job.awaiting && requests.get(job.awaiting.request)) ?? {};
    if (!job.awaiting || undelivered(job).length || answer?.state === 'approved' || answer?.text) return false;
    queue.end(
      job,
      'rejected',
      stopped(new Approvals(this.parts, job).settle()?.why ?? '', job.asker, retryHint(config.name)),
    );
    return true;
  }

  #hasSlot(job: Job): boolean {
    const taken = [...this.#turns.values()].filter((turn) => sharesSlots(job, turn.job));
    return taken.length < MAX_TURNS && !this.#turns.has(job.sessionKey) && !this.#holds.keys.has(job.sessionKey);
  }

  #start(job: Job): void {
    const cancel = new AbortController();
    const over = this.#work.add(this.#run(job, cancel.signal)).then(() => {
      this.#turns.delete(job.sessionKey);
      this.parts.queue.jobs.changed.ring();
    });
    this.#turns.set(job.sessionKey, { job, cancel, over });
  }

  async #run(queued: Job, signal: AbortSignal): Promise<void> {
    const { queue, store, teams, log } = this.parts;
    const verdict =
      (queued.state === 'queued' ? queue.staleness(queued) : undefined) ?? (await this.#rightsFor(queued));
    // Once this is stored, the job is never started again unless a person asks.
    const job = await store.whenWritable(() => {
      const current = signal.aborted ? undefined : queue.jobs.current(queued);
      // An edit has made it a task meanwhile, so it waits for that session.
      if (current && current.sessionKey !== queued.sessionKey) return undefined;
      const refusal = typeof verdict === 'string' ? verdict : verdict.approves ? undefined : this.#overCap(queued);
      if (current && refusal) queue.skip(current, refusal);
      return (
        current &&
        !refusal &&
        queue.jobs.update(current, { state: 'running', startedAt: current.startedAt ?? teams.source.now() })
      );
    });
    if (!job) return;
    log(`Job ${job.id} started`);
    const result = await this.#turnOf(job, signal);
    // An error without a hint may quote the conversation, which the log and the status never hold.
    if (result.end === 'failed' && result.error instanceof Problem && result.error.hint) this.onHealth(result.error);
    if (result.end === 'answered') this.onHealth(null);
  }

  async #turnOf(job: Job, signal: AbortSignal): Promise<TurnResult> {
    const { parts } = this;
    if (job.task && parts.config.tasks) {
      const { TaskTurn } = await import('../tasks/task-turn.ts');
      return new TaskTurn(parts, parts.config.tasks, job, signal).run();
    }
    const tools = parts.queue.takesTasks(job.address) ? [handOver(parts, job)] : [];
    return runTurn(parts, job, signal, { place: { is: 'checkout' }, tools });
  }

  /** Why a job would be one too many for its asker, if it would. */
  #overCap({ asker, origin, startedAt }: Job): string | undefined {
    const { config, store, teams } = this.parts;
    const { dailyTurns } = config;
    if (dailyTurns === undefined || startedAt || origin.type === 'job') return undefined;
    const since = teams.source.now() - DAY;
    const oldest = dailyTurns ? startsOf(store, asker, since)[dailyTurns - 1] : null;
    if (oldest === undefined) return undefined;
    const again = oldest ? ` You can ask again in ${duration(oldest - since)}.` : '';
    return `You have reached the limit of ${count(dailyTurns, 'instruction')} in 24 hours, so I did not run this.${again}`;
  }

  /** The asker's rights, or why the job must not run. The config, or the directory, may have changed while it waited. */
  async #rightsFor(job: Job): Promise<Rights | string> {
    const { config, teams } = this.parts;
    const { asker, address, task, origin, input } = job;
    if (address.kind === 'channel' && !listensIn(config, address.channelId)) {
      return 'I no longer take instructions in this channel, so I did not run this.';
    }
    if (address.kind === 'chat' && !config.bot && !config.chats.includes(address.chatId)) {
      return 'I no longer take instructions in this chat, so I did not run this.';
    }
    if (task && !this.parts.queue.takesTasks(address)) return 'Tasks are now turned off here, so I did not run this.';
    if (origin.type === 'trigger' && !config.triggers.some(({ instruction }) => instruction === input.text)) {
      return 'This trigger is no longer in my config, so I did not run it.';
    }
    if (['command-line', 'trigger'].includes(firstOriginOf(job).type)) return { instructs: true, approves: true };
    const rights = await rightsOf(config, teams.directory, { ...asker, external: false, tenantId: null }, address);
    if (rights.instructs || ((task || origin.type === 'review') && rights.approves)) return rights;
    return rights.unchecked
      ? `I could not check whether you may still instruct me, so I did not run this. ${explain(rights.unchecked)}`
      : 'You may no longer instruct me, so I did not run this.';
  }
}

const listensIn = ({ channels }: Config, channelId: string): boolean =>
  channels.some((one) => one.channelId === channelId);
