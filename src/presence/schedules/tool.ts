import * as z from 'zod';
import type { AgentTool, ToolDefinition } from '../../agent/agent.ts';
import type { Request } from '../../requests/request.ts';
import { Problem } from '../../runtime/problem.ts';
import { HOUR } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import { type Block, text } from '../../teams/post.ts';
import { respondersFor } from '../inbound/chats.ts';
import type { Job } from '../jobs/jobs.ts';
import type { TurnParts } from '../jobs/turn.ts';
import { localTime, MAX_SCHEDULES, type Schedule, type Timing } from './schedules.ts';

const input = z.object({
  instruction: z
    .string()
    .trim()
    .min(1)
    .max(2000)
    .describe('What to do at each run, complete by itself, and with no word of when.'),
  cron: z.string().trim().optional().describe('For repeated runs: five fields, such as "0 9 * * 1-5".'),
  at: z.string().trim().optional().describe('For one run: an ISO 8601 time. With no Z or offset, it is in timeZone.'),
  timeZone: z
    .string()
    .trim()
    .optional()
    .describe("An IANA name, only if the asker named a zone. Else it is the owner's."),
});

export const SCHEDULE: ToolDefinition = {
  name: 'schedule',
  description:
    'Has an instruction run later, or again and again, once an approver agrees. Give cron or at. ' +
    'People list schedules by writing "schedules" to you, and remove one with "unschedule <code>": you cannot.',
  input,
};

/** The tool with which a turn proposes a schedule. The turn does not wait for the answer. */
export function schedule(parts: TurnParts, job: Job): AgentTool {
  const { config, store, teams } = parts;
  return {
    ...SCHEDULE,
    async call(given) {
      const { instruction, ...when } = input.parse(given);
      const { timingOf, runsAfter } = await import('./timing.ts');
      const timing = timingOf(when, teams.source.now());
      const responders = await respondersFor(config, teams.directory, job);
      if (typeof responders === 'string') throw new Problem(responders);
      const runs = [timing.dueAt, ...runsAfter(timing, timing.dueAt, 2)].map((at) => localTime(at, timing.timeZone));
      return store.whenWritable(() => propose(parts, job, { instruction, timing, runs, responders }));
    },
  };
}

interface Proposal extends Pick<Request, 'responders'> {
  instruction: string;
  timing: Timing;
  /** The first three, as people read them. */
  runs: string[];
}

function propose({ config, queue, requests, outbox, teams }: TurnParts, job: Job, proposal: Proposal): string {
  const { instruction, timing, runs, responders } = proposal;
  const { schedules } = queue;
  const { address, asker, askedAt, conversation } = job;
  const current = queue.jobs.current(job);
  if (!current) throw new Problem('This instruction has been cancelled.');
  const sameWords = (one: Schedule): boolean => one.instruction === instruction;
  const sameTime = ({ cron, timeZone, dueAt }: Schedule): boolean =>
    cron ? cron === timing.cron && timeZone === timing.timeZone : dueAt === timing.dueAt;
  const twin = schedules.in(conversation).find((one) => sameWords(one) && sameTime(one) && one.state !== 'paused');
  if (twin) return `That is already ${twin.state === 'active' ? 'scheduled' : 'proposed'}, as ${twin.code}.`;
  // A proposal from before the latest words, which differs only in its instruction or its time, has been corrected.
  const steeredAt = Math.max(0, ...current.remarks.map(({ message }) => message?.createdAt ?? 0));
  const mayCorrect = ({ creator }: Schedule): boolean =>
    creator.id === asker.id || (address.kind === 'channel' && responders.some(({ id }) => id === asker.id));
  const corrected = schedules.askedIn(address).filter((one) => {
    const request = requests.get(one.request);
    const isEarlier = request?.state === 'open' && (one.askedAt < askedAt || request.createdAt < steeredAt);
    return isEarlier && mayCorrect(one) && (sameWords(one) || sameTime(one));
  });
  for (const one of corrected) queue.unschedule(one);
  const others = schedules.in(conversation);
  if (others.length >= MAX_SCHEDULES)
    throw new Problem(`There are ${MAX_SCHEDULES} schedules here, which is the limit.`);

  const summary = shorten(outbox.mask(instruction), 80);
  const { id, code } = requests.open({
    type: 'approval',
    requester: { type: 'schedule' },
    summary,
    address,
    responders,
    mayReject: [asker],
    blocks: requestBlocks(job, proposal),
    expiresAt: teams.source.now() + config.maxAgeHours * HOUR,
    takenCodes: others.map((one) => one.code),
  });
  const fresh = { state: 'proposed', run: null, failures: 0 } as const;
  schedules.add({ ...timing, ...fresh, code, request: id, instruction, summary, creator: asker, address, askedAt });
  const replaced = corrected.map(
    (one) => ` This replaces your earlier proposal "${one.summary}". If both are wanted, propose that one again.`,
  );
  return (
    `The approvers are asked in this thread, which also shows the runs: ${runs.join('; ')} (${timing.timeZone}). ` +
    `It is not scheduled until one agrees. Do not wait for that, and do not repeat the details.${replaced.join('')}`
  );
}

function requestBlocks({ asker }: Job, { instruction, timing: { cron, timeZone }, runs }: Proposal): Block[] {
  return [
    text(`🗓️ May I run this ${cron ? 'on a schedule' : 'later'}, for ${asker.name ?? 'the asker'}?`),
    { type: 'code', text: instruction },
    text(
      cron
        ? [`The next runs, in the time zone ${timeZone} (cron ${cron}):`, ...runs].join('\n')
        : `It runs once: ${runs[0]}, in the time zone ${timeZone}.`,
    ),
  ];
}
