import type { Config } from '../../config/config.ts';
import type { Outbox } from '../../outbox/outbox.ts';
import type { Requests } from '../../requests/requests.ts';
import { HOUR } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import type { Address } from '../../teams/address.ts';
import type { Message, Person } from '../../teams/message.ts';
import { text } from '../../teams/post.ts';
import type { Batch } from '../../teams/teams.ts';
import { inputFrom } from '../inbound/commands.ts';
import { type Job, plainInput } from '../jobs/jobs.ts';
import type { Queue } from '../jobs/queue.ts';
import { isDue, nextRunOf, removalHint, type Schedule } from './schedules.ts';
import { runsAfter } from './timing.ts';

interface Parts {
  config: Pick<Config, 'name' | 'maxAgeHours'>;
  outbox: Outbox;
  requests: Requests;
  queue: Queue;
}

const MAX_FAILURES = 3;

/**
 * Moves a conversation's schedules on, in the transaction that stores a read of it. So a run and the step to the next are
 * stored together, the clock is Teams' own, and an `unschedule` that was written while we were away comes first.
 */
export function advanceSchedules(parts: Parts, { conversation, readAt, complete }: Batch, unrecorded: Message[]): void {
  for (const stored of parts.queue.schedules.in(conversation)) {
    const taken = stored.state === 'proposed' ? takeAnswer(parts, stored, readAt) : takeEnding(parts, stored, readAt);
    const schedule = taken && skipPostedRuns(parts, taken, unrecorded);
    if (schedule && complete && isDue(schedule, readAt)) run(parts, schedule, readAt);
  }
}

/** A database that was restored from a copy lacks the latest runs, but the first post of each names the schedule. */
function skipPostedRuns({ queue }: Parts, schedule: Schedule, unrecorded: Message[]): Schedule | undefined {
  const latest = unrecorded
    .filter(({ signature }) => signature?.kind === 'acknowledgment' && !signature.about)
    .filter(({ text, createdAt }) => text.includes(`(${schedule.code})`) && createdAt >= schedule.dueAt)
    .reduce((at, { createdAt }) => Math.max(at, createdAt), 0);
  if (!latest) return schedule;
  const [dueAt] = runsAfter(schedule, latest);
  return dueAt ? queue.schedules.update(schedule, { dueAt }) : void queue.schedules.remove(schedule);
}

function takeAnswer(parts: Parts, proposed: Schedule, now: number): Schedule | undefined {
  const { queue, requests, config } = parts;
  const { code, address, creator, summary } = proposed;
  const { state, answer } = requests.get(proposed.request) ?? {};
  if (state === 'open') return undefined;
  if (state === 'approved' && answer) {
    // A repeated run that fell before the yes was not agreed to.
    const dueAt = runsAfter(proposed, Math.max(answer.at, proposed.dueAt - 1))[0] ?? proposed.dueAt;
    const schedule = queue.schedules.update(proposed, { state: 'active', dueAt });
    const when = dueAt > now ? `on ${nextRunOf(schedule)}` : 'now';
    const remove = removalHint(schedule, config.name);
    tell(parts, address, `🗓️ Scheduled. It ${schedule.cron ? 'first ' : ''}runs ${when}. ${remove}`);
    return schedule;
  }
  queue.schedules.remove(proposed);
  if (answer?.text) {
    const words = `I reject the schedule that you proposed: ${summary}\nMy reason: ${answer.text}`;
    const input = plainInput(words, shorten(parts.outbox.mask(answer.text), 80));
    queue.submit({ origin: { type: 'review' }, asker: answer.by, address, input, askedAt: answer.at });
  } else {
    const unanswered = state === 'void' ? 'I could not post the request' : 'Nobody answered';
    const why = answer ? `${answer.by.name ?? 'An approver'} rejected` : unanswered;
    tell(parts, address, `🛑 ${why} ${code}, so this is not scheduled: ${summary}`, answer ? [] : [creator]);
  }
  return undefined;
}

/** Counts how the latest run has ended. A paused schedule carries on once a retry of that run succeeds. */
function takeEnding(parts: Parts, schedule: Schedule, now: number): Schedule {
  const { queue, config } = parts;
  if (schedule.run === null) return schedule;
  const job = queue.jobs.successorOf(schedule.run);
  if (job?.endedAt === null) return schedule;
  if (schedule.state === 'paused') return job?.state === 'done' ? resume(parts, schedule, job, now) : schedule;
  if (!job || job.state === 'cancelled') return queue.schedules.update(schedule, { run: null });
  const failures = job.state === 'done' ? 0 : schedule.failures + 1;
  if (failures < MAX_FAILURES) return queue.schedules.update(schedule, { run: null, failures });
  const words =
    `⏸️ This schedule has failed ${MAX_FAILURES} times in a row, so I have paused it. ` +
    `It carries on once "@${config.name} retry" succeeds here. ${removalHint(schedule, config.name)}`;
  tell(parts, job.address, words, [schedule.creator], schedule);
  return queue.schedules.update(schedule, { state: 'paused', failures });
}

function resume(parts: Parts, paused: Schedule, { address }: Job, now: number): Schedule {
  const dueAt = runsAfter(paused, now)[0] ?? paused.dueAt;
  const schedule = parts.queue.schedules.update(paused, { state: 'active', run: null, failures: 0, dueAt });
  tell(parts, address, `🗓️ The schedule ${schedule.code} carries on. It next runs on ${nextRunOf(schedule)}.`);
  return schedule;
}

/** All the runs that were missed become one. */
function run(parts: Parts, schedule: Schedule, now: number): void {
  const { queue, config } = parts;
  const { code, cron, creator, address, instruction } = schedule;
  const origin = { type: 'schedule' as const, code, repeats: cron !== null };
  const job = { origin, asker: creator, input: inputFrom(instruction, config.name, parts.outbox) };
  const [dueAt] = runsAfter(schedule, now);
  if (dueAt === undefined) {
    // The queue says so itself if this is too old to run.
    queue.submit({ ...job, address, askedAt: schedule.dueAt });
    queue.schedules.remove(schedule);
    return;
  }
  const [missedAt = dueAt] = runsAfter(schedule, Math.max(schedule.dueAt - 1, now - config.maxAgeHours * HOUR));
  if (missedAt > now) {
    const next = nextRunOf(queue.schedules.update(schedule, { dueAt }));
    const missed = `⏭️ I missed the run of ${nextRunOf(schedule)}, which is too long ago: ${schedule.summary} (${code})`;
    tell(parts, address, `${missed}\nThe next is on ${next}.`, [], schedule);
    return;
  }
  const { id } = queue.submit({ ...job, address: withoutThread(address), askedAt: now });
  queue.schedules.update(schedule, { run: id, dueAt });
}

const withoutThread = (address: Address): Address =>
  address.kind === 'channel' ? { ...address, threadId: undefined } : address;

/** What is said of a `standing` schedule outlives the thread, as the schedule does. */
function tell({ outbox }: Parts, address: Address, words: string, mentions: Person[] = [], standing?: Schedule): void {
  const ifThreadDeleted = standing && {
    blocks: [text(`The thread of the schedule ${standing.code} was deleted.`)],
    mentions: [standing.creator],
  };
  outbox.add(address, { kind: 'notice', blocks: [text(words)], mentions }, { ifThreadDeleted });
}
