import type { Config } from '../../config/config.ts';
import { explain, Problem } from '../../runtime/problem.ts';
import { MINUTE, SECOND, SideWork, within } from '../../runtime/time.ts';
import { rightsOf } from '../inbound/access.ts';
import { retryHint, stopped } from '../wording.ts';
import { MAX_TURNS } from './acknowledgments.ts';
import { Approvals } from './approvals.ts';
import { type Job, undelivered } from './jobs.ts';
import { runTurn, type TurnParts } from './turn.ts';

/** Runs the queue: in order within a session, and a few sessions at a time. */
export class Runner {
  /** By session key. A cancelled job holds its session until the agent has let go. */
  readonly #turns = new Map<string, { job: Job; cancel: AbortController }>();
  readonly #caughtUp = new Set<string>();
  /** The jobs that were running when the last daemon died. */
  #orphans: Job[];
  readonly #tasks = new SideWork();

  constructor(
    private readonly parts: TurnParts,
    private readonly onHealth: (error: Error | null) => void,
  ) {
    this.#orphans = parts.queue.jobs.live().filter(({ state }) => state === 'running');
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
    return channels.flatMap((one) => queue.sessions.idOf(queue.sessions.at({ kind: 'channel', ...one })) ?? []);
  }

  async run(signal: AbortSignal): Promise<void> {
    const { queue, store, workspace } = this.parts;
    while (!signal.aborted) {
      this.#tasks.check();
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
    for (const job of this.#orphans.filter(isRead)) this.#breakOff(job, 'I was shut down while I worked on this.');
    this.#orphans = this.#orphans.filter((job) => !isRead(job));
    for (const { job, cancel } of this.#turns.values()) if (!queue.jobs.current(job)) cancel.abort();

    let soon = false;
    for (const job of queue.jobs.live().filter((one) => isRead(one) && queue.isDue(one))) {
      if (queue.awaitsThread(job)) soon = true;
      else if (!this.#endIfRefused(job) && this.#turns.size < MAX_TURNS && !this.#turns.has(job.sessionKey))
        this.#start(job);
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

  #start(job: Job): void {
    const cancel = new AbortController();
    this.#turns.set(job.sessionKey, { job, cancel });
    void this.#tasks.add(this.#work(job, cancel.signal)).then(() => {
      this.#turns.delete(job.sessionKey);
      this.parts.queue.jobs.changed.ring();
    });
  }

  async #work(queued: Job, signal: AbortSignal): Promise<void> {
    const { queue, store, teams, log } = this.parts;
    const refusal =
      (queued.state === 'queued' ? queue.staleness(queued) : undefined) ?? (await this.#refusalOf(queued));
    // Once this is stored, the job is never started again unless a person asks.
    const job = await store.whenWritable(() => {
      const current = signal.aborted ? undefined : queue.jobs.current(queued);
      if (current && refusal) queue.skip(current, refusal);
      return (
        current &&
        !refusal &&
        queue.jobs.update(current, { state: 'running', startedAt: current.startedAt ?? teams.source.now() })
      );
    });
    if (!job) return;
    log(`Job ${job.id} started`);
    const result = await runTurn(this.parts, job, signal);
    // An error without a hint may quote the conversation, which the log and the status never hold.
    if (result.end === 'failed' && result.error instanceof Problem && result.error.hint) this.onHealth(result.error);
    if (result.end === 'answered') this.onHealth(null);
  }

  /** The config, or the directory, may have changed while the job waited. */
  async #refusalOf({ asker, address, origin }: Job): Promise<string | undefined> {
    const { config, teams } = this.parts;
    if (address.kind === 'channel' && !listensIn(config, address.channelId)) {
      return 'I no longer take instructions in this channel, so I did not run this.';
    }
    if (origin.type === 'command-line') return undefined;
    const rights = await rightsOf(config, teams.directory, { ...asker, external: false, tenantId: null }, address);
    if (rights.instructs) return undefined;
    return rights.unchecked
      ? `I could not check whether you may still instruct me, so I did not run this. ${explain(rights.unchecked)}`
      : 'You may no longer instruct me, so I did not run this.';
  }
}

const listensIn = ({ channels }: Config, channelId: string): boolean =>
  channels.some((one) => one.channelId === channelId);
