import { HOUR } from '../runtime/time.ts';
import { duration, shorten } from '../runtime/words.ts';
import type { Message, Person } from '../teams/message.ts';
import { type Post, text } from '../teams/post.ts';
import { isAddressed, withoutHandle } from './addressing.ts';
import type { Ending, Instruction, Job } from './jobs.ts';
import type { Presence } from './presence.ts';
import { generationOf, sessionKeyOf } from './sessions.ts';
import { acknowledgment, failure, finalState, retryHint } from './wording.ts';

const MAX_QUEUED = 200;
const MAX_INSTRUCTION_LENGTH = 20_000;
/** How many sessions work at the same time. */
export const MAX_TURNS = 4;

export function instructionIn({ config, outbox }: Presence, message: Message, asker: Person): Instruction {
  const { id, address, createdAt, subject, images, quotes, unreadable } = message;
  // A subject that addresses us is part of the instruction. Any other is its context.
  const titled = subject !== null && isAddressed(subject, config.name);
  const said = titled ? `${subject}\n\n${message.text}`.trim() : message.text;
  const words = withoutHandle(said, config.name) || subject || 'what you sent';
  const summary = shorten(outbox.mask(words), 80);
  return {
    id,
    address,
    createdAt,
    text: said,
    subject: titled ? null : subject,
    images,
    quotes,
    unreadable,
    summary,
    asker: { id: asker.id, name: asker.name },
  };
}

/** The refusal of an instruction that is over the limit, or null. */
export function tooLong({ text, asker }: Instruction): Post | null {
  if (text.length <= MAX_INSTRUCTION_LENGTH) return null;
  const limit = MAX_INSTRUCTION_LENGTH.toLocaleString('en');
  return failure(
    `That is over my limit of ${limit} characters, so I did not run it. Put the long part in a file in the project.`,
    asker,
  );
}

/** Stores a job, without queueing it for long: the caller acknowledges or ends it. */
export function addJob(
  { config, store, jobs }: Presence,
  instruction: Instruction,
  messageId: string,
  askedAt: number,
): Job {
  const sessionKey = sessionKeyOf(instruction.address, config.sessions);
  return jobs.add({ messageId, sessionKey, generation: generationOf(store, sessionKey), instruction, askedAt });
}

/** Queues an instruction and acknowledges it, or says why not. */
export function enqueue(presence: Presence, instruction: Instruction, messageId: string, askedAt: number): void {
  const { jobs, outbox, log } = presence;
  const live = jobs.live();
  const refusal = tooLong(instruction);
  if (refusal) {
    outbox.add(instruction.address, refusal, { about: messageId });
    return;
  }
  const job = addJob(presence, instruction, messageId, askedAt);
  if (skipIfStale(presence, job)) return;
  if (live.length >= MAX_QUEUED) {
    skip(presence, job, `${MAX_QUEUED} instructions are already waiting, so I did not take this one.`);
    return;
  }
  const inSession = live.filter(({ sessionKey }) => sessionKey === job.sessionKey).length;
  const slotsFull = new Set(live.map(({ sessionKey }) => sessionKey)).size >= MAX_TURNS;
  const ahead = inSession || (slotsFull ? live.length : 0);
  jobs.acknowledged(job, outbox.add(instruction.address, acknowledgment(instruction, ahead), { about: messageId }));
  log(`Job ${job.id} is queued, for message ${messageId}`);
}

/** A request that keeps another job waiting gets less time. */
export function hurryRequests({ jobs, requests }: Presence): void {
  const running = jobs.live().filter(({ state }) => state === 'running');
  for (const job of running) {
    const behind = (other: Job): boolean => running.length >= MAX_TURNS || other.sessionKey === job.sessionKey;
    const waiting = jobs.live().find((other) => other.state === 'queued' && behind(other));
    if (waiting) requests.hurry(job.id, waiting.askedAt);
  }
}

export function skipIfStale(presence: Presence, job: Job): boolean {
  const ageMs = presence.teams.now() - job.askedAt;
  if (ageMs <= presence.config.maxAgeHours * HOUR) return false;
  skip(presence, job, `This was asked ${duration(ageMs)} ago and may be out of date, so I did not run it.`);
  return true;
}

export function skip(presence: Presence, job: Job, why: string): void {
  const hint = text(`Reply "@${presence.config.name} retry" here to run it.`);
  endJob(presence, job, 'skipped', failure(why, job.instruction.asker, hint));
}

export function interrupt(presence: Presence, job: Job, what: string): void {
  const words = `${what} Part of the work may be done, so I have not started it again.`;
  endJob(presence, job, 'interrupted', failure(words, job.instruction.asker, retryHint(presence.config.name)));
}

/** The only way in which a job ends: together with the post that says so. A job that has ended stays as it is. */
export function endJob(presence: Presence, job: Job, ending: Ending, post: Post): boolean {
  const { store, jobs, outbox, requests, teams, log } = presence;
  const current = jobs.live().find(({ id }) => id === job.id);
  if (!current) return false;
  store.transaction(() => {
    const voided = requests.openIn(job.conversation).filter((request) => request.job === job.id);
    for (const { id } of voided) requests.close(id, 'void');
    const shown = voided.filter(({ post }) => post && outbox.delivery(post).state !== 'dropped');
    const blocks = [...post.blocks, ...shown.map(({ code }) => text(`The request ${code} is void.`))];
    const now = teams.now();
    jobs.end(job, ending, outbox.add(job.instruction.address, { ...post, blocks }, { about: job.messageId }), now);
    if (current.acknowledgment && current.startedAt && outbox.delivery(current.acknowledgment).edited) {
      showInAcknowledgment(presence, current, [finalState(current, ending, now)], false);
    }
  });
  log(`Job ${job.id} ended: ${ending}`);
  return true;
}

export function showInAcknowledgment({ outbox }: Presence, job: Job, lines: string[], passing: boolean): void {
  if (!job.acknowledgment) return;
  const post = acknowledgment(job.instruction, 0);
  const blocks = [...post.blocks, text(lines.join('\n'))];
  outbox.edit(job.acknowledgment, () => ({ ...post, blocks }), { passing });
}
