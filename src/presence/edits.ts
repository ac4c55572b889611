import { conversationOf } from '../teams/address.ts';
import type { Written } from '../teams/message.ts';
import { type Post, text } from '../teams/post.ts';
import { isAddressed } from './addressing.ts';
import { commandIn } from './commands.ts';
import type { Job } from './jobs.ts';
import type { Presence } from './presence.ts';
import { endJob, instructionIn, showInAcknowledgment, tooLong } from './queue.ts';
import { mentionsUs } from './route.ts';
import { reply } from './wording.ts';

/**
 * Applies the edit of a message that we have dealt with before: to its job while that waits, and later to a `retry`.
 * Returns whether it now holds an instruction that has never been taken, as when the handle was sent too early.
 */
export function reword(presence: Presence, message: Written, acknowledged: boolean): boolean {
  const { jobs, config, outbox } = presence;
  const instructs = mentionsUs(presence, message) && !commandIn(message, config.name);
  const job = jobs.inThread(message.address).find((one) => one.instruction.id === message.id);
  if (!job) return instructs && !acknowledged && !jobs.askedBy(conversationOf(message.address), message.id);
  if (job.retried) return instructs && !job.startedAt && job.messageId === message.id;
  if (job.state === 'done') return false;

  const instruction = instructionIn(presence, message, job.instruction.asker);
  const withdrawn = isAddressed(job.instruction.text, config.name) && !instructs;
  const ending = withdrawn
    ? reply('🛑 Withdrawn: the edited message no longer holds an instruction for me.')
    : tooLong(instruction);
  if (ending) takeBack(presence, job, ending);
  else if (job.state === 'queued')
    showInAcknowledgment(presence, jobs.reword(job, instruction), ['✏️ Updated after your edit.'], false);
  else jobs.reword(job, { ...job.instruction, edited: instruction });

  if (!ending && job.state === 'running' && instruction.text !== job.instruction.text) {
    const blocks = [text('✏️ I had started before your edit. To run the new wording, reply "cancel" and then "retry".')];
    outbox.add(message.address, { kind: 'notice', blocks }, { once: `edit of ${job.id}` });
  }
  return false;
}

/** A deleted instruction stops, and so does one whose `retry` is deleted. */
export function withdraw(presence: Presence, conversation: string, messageId: string): void {
  const { jobs } = presence;
  const retrying = jobs.live().find((one) => one.conversation === conversation && one.instruction.id === messageId);
  const job = retrying ?? jobs.askedBy(conversation, messageId);
  if (!job || (job.retried && !retrying)) return;
  const words = job.state === 'running' ? 'Cancelled, and part of the work may be done' : 'Withdrawn';
  endJob(presence, job, 'cancelled', reply(`🛑 ${words}: the instruction was deleted.`));
  jobs.markRetried(job);
}

/** What its author has taken back, nobody can retry. Only `cancel` or a deletion stops a running turn. */
function takeBack(presence: Presence, job: Job, post: Post): void {
  if (job.state === 'queued') endJob(presence, job, 'cancelled', post);
  presence.jobs.markRetried(job);
}
