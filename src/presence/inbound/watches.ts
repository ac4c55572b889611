import { MINUTE } from '../../runtime/time.ts';
import type { Teams, Watch } from '../../teams/teams.ts';
import { sourceOf, undelivered } from '../jobs/jobs.ts';
import { isDue, type Schedule } from '../schedules/schedules.ts';
import type { ApplyParts } from './apply.ts';

type Parts = Pick<ApplyParts, 'config' | 'requests' | 'queue' | 'outbox'> & { teams: Pick<Teams, 'source'> };

/** A thread in which we have just posted is likely to get a reply, however old it is. */
const RECENT = { threads: 3, ms: 5 * MINUTE };

/** The threads and chats in which something may happen that we wait for. */
export function watchesOf(parts: Parts): Watch[] {
  const { config, requests, queue, outbox, teams } = parts;
  const ofJobs = queue.jobs.live().map((job) => {
    const messages = [job.origin.message, sourceOf(job), ...undelivered(job).map((one) => one.message)].flatMap(
      (message) => message ?? [],
    );
    const since = Math.min(job.askedAt, ...messages.map(({ createdAt }) => createdAt)) - 1;
    return { address: job.address, messageIds: [...new Set(messages.map(({ id }) => id))], since };
  });
  const recent = config.channels
    .flatMap(({ channelId }) => outbox.latest(channelId, RECENT.threads))
    .filter(({ ageMs }) => ageMs < RECENT.ms)
    .map(({ address }) => ({ address, messageIds: [], since: teams.source.now() - RECENT.ms }));
  // A bot reads its chats only while something is watched there.
  const ofSchedules = queue.schedules
    .all()
    .filter((one) => one.address.kind === 'chat' && config.bot && awaitsRead(parts, one))
    .map(({ address, dueAt }) => ({ address, messageIds: [], since: dueAt }));
  return [...requests.watches(), ...ofJobs, ...recent, ...ofSchedules].filter(
    ({ address }) => address.kind === 'chat' || address.threadId,
  );
}

/** How long nothing has gone on in a conversation, which sets the pace of its polls. */
export function quietMsIn({ queue, outbox, teams }: Parts, conversation: string): number {
  const working = queue.jobs.live().some((job) => job.conversation === conversation && job.state !== 'parked');
  const due = queue.schedules.in(conversation).some((one) => isDue(one, teams.source.now()));
  return working || due ? 0 : (outbox.latest(conversation, 1)[0]?.ageMs ?? Infinity);
}

/** Whether a schedule has a step ahead that it takes only when its conversation is read. */
function awaitsRead({ queue, teams }: Parts, schedule: Schedule): boolean {
  const { state, run } = schedule;
  if (state === 'paused') return run !== null && queue.jobs.successorOf(run)?.state === 'done';
  return state === 'proposed' || run !== null || isDue(schedule, teams.source.now());
}
