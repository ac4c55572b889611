import type { HealthReport } from '../daemon/status.ts';
import { MINUTE } from '../runtime/time.ts';
import type { Listener, Watch } from '../teams/teams.ts';
import { Intake } from './intake.ts';
import type { Presence } from './presence.ts';

export interface Listening {
  intervalMs: number;
  /** Take instructions from each channel's first poll only. */
  once: boolean;
  health: HealthReport;
  /** A conversation has been caught up with, or has failed to be. */
  onRead(conversation: string, error?: Error): void;
}

/** A thread in which we have just posted is likely to get a reply, however old it is. */
const RECENT = { threads: 3, ms: 5 * MINUTE };

export function listenerFor(presence: Presence, { intervalMs, once, health, onRead }: Listening): Listener {
  const { config, jobs, outbox, requests, teams } = presence;
  const intake = new Intake(presence);
  const heard = new Set<string>();

  const recentThreads = (): Watch[] =>
    config.channels
      .flatMap(({ channelId }) => outbox.latest(channelId, RECENT.threads))
      .filter(({ address, ageMs }) => ageMs < RECENT.ms && address.kind === 'channel' && address.threadId)
      .map(({ address }) => ({ address, messageIds: [], since: teams.now() - RECENT.ms }));

  return {
    channels: config.channels,
    intervalMs,
    cursor: (conversation) => intake.cursor(conversation),
    watches: () => [
      ...requests.watches(),
      ...jobs.live().map((job) => ({
        address: job.instruction.address,
        messageIds: [...new Set([job.messageId, job.instruction.id])],
        since: job.instruction.createdAt - 1,
      })),
      ...recentThreads(),
    ],
    quietMs: (conversation) =>
      jobs.live().some((job) => job.conversation === conversation) ? 0 : outbox.quietMs(conversation),
    async hear(batch) {
      await intake.hear(batch, !(once && heard.has(batch.conversation)));
      heard.add(batch.conversation);
      if (batch.complete) health.polled(batch.conversation);
      if (!batch.early) onRead(batch.conversation);
    },
    trouble(conversation, error) {
      health.report(conversation, error);
      onRead(conversation, error);
    },
  };
}
