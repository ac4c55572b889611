import type { Agent } from '../agent/agent.ts';
import { Problem } from '../runtime/problem.ts';
import { SideTasks } from '../runtime/side-tasks.ts';
import { MINUTE } from '../runtime/time.ts';
import type { Job } from './jobs.ts';
import type { Presence } from './presence.ts';
import { interrupt, MAX_TURNS, skipIfStale } from './queue.ts';
import { sessionIdOf } from './sessions.ts';
import { work } from './turn.ts';

/** Runs the queue: in order within a session, and a few sessions at a time. */
export class Worker {
  /** By session key. A cancelled job holds its session until the agent has let go. */
  readonly #turns = new Map<string, { job: Job; cancel: AbortController }>();
  readonly #caughtUp = new Set<string>();
  readonly #tasks = new SideTasks();

  constructor(
    private readonly presence: Presence,
    private readonly agent: Agent,
    private readonly onHealth: (error: Error | null) => void,
  ) {}

  /** Says in its thread that each running job is over. */
  interruptAll(what: string): void {
    for (const job of this.presence.jobs.live()) if (job.state === 'running') interrupt(this.presence, job, what);
  }

  /** A conversation's jobs wait for this, as what came while we were down may change or cancel them. */
  caughtUp(conversation: string): void {
    this.#caughtUp.add(conversation);
    this.presence.jobs.changed.ring();
  }

  /** The sessions that stay loaded: each channel's one. */
  standingSessions(): string[] {
    const { config, store } = this.presence;
    return config.sessions === 'shared'
      ? config.channels.flatMap(({ channelId }) => sessionIdOf(store, channelId) ?? [])
      : [];
  }

  async run(signal: AbortSignal): Promise<void> {
    const { jobs } = this.presence;
    while (!signal.aborted) {
      this.#tasks.check();
      for (const { job, cancel } of this.#turns.values()) if (!jobs.isLive(job)) cancel.abort();
      for (const job of jobs.live()) {
        const free = this.#turns.size < MAX_TURNS && !this.#turns.has(job.sessionKey);
        if (free && job.state === 'queued' && this.#caughtUp.has(job.conversation)) this.#start(job);
      }
      void this.agent.closeIdle(this.standingSessions());
      await jobs.changed.wait(MINUTE, signal);
    }
    this.interruptAll('I was stopped while I worked on this.');
    for (const { cancel } of this.#turns.values()) cancel.abort();
  }

  #start(queued: Job): void {
    const { jobs, teams, log } = this.presence;
    if (skipIfStale(this.presence, queued)) return;
    const job = jobs.start(queued, teams.now());
    const cancel = new AbortController();
    log(`Job ${job.id} started`);
    this.#turns.set(job.sessionKey, { job, cancel });
    const turn = work(this.presence, this.agent, job, cancel.signal).then((result) => {
      // An error without a cure may quote the conversation, which the log and the status never hold.
      if (result.end === 'failed' && result.error instanceof Problem && result.error.cure) this.onHealth(result.error);
      if (result.end === 'answered') this.onHealth(null);
    });
    void this.#tasks.add(turn).then(() => {
      this.#turns.delete(job.sessionKey);
      jobs.changed.ring();
    });
  }
}
