import { explain } from '../runtime/problem.ts';
import { DAY, HOUR } from '../runtime/time.ts';
import { conversationOf } from '../teams/address.ts';
import type { Message, Written } from '../teams/message.ts';
import type { Standing } from './access.ts';
import { isAddressed } from './addressing.ts';
import { commandIn, runCommand } from './commands.ts';
import { writtenAt } from './cursors.ts';
import type { Job } from './jobs.ts';
import type { Presence } from './presence.ts';
import { addJob, enqueue, instructionIn, interrupt, skip, tooLong } from './queue.ts';
import { failure, reply } from './wording.ts';

/** In a chat with us alone, everything is addressed to us. */
export function mentionsUs({ config }: Presence, message: Message): boolean {
  return message.address.kind === 'chat' || isAddressed(`${message.subject ?? ''}\n${message.prose}`, config.name);
}

/** Acts on a new message. Returns whether it was for us. */
export function route(presence: Presence, message: Written, standing: Standing): boolean {
  const command = commandIn(message, presence.config.name);
  const control = command === 'cancel' || command === 'retry';
  const mentioned = mentionsUs(presence, message);
  if (!mentioned) {
    const last = lastAskedBy(presence, message);
    if (!last || !(control || answersBack(presence, last, message))) return false;
  }

  if (!standing.instructs && !(command === 'cancel' && standing.approves))
    refuse(presence, message, standing, !command);
  else if (command && (mentioned || control)) runCommand(presence, command, message, standing);
  else enqueue(presence, instructionIn(presence, message, message.author), message.id, writtenAt(message));
  return true;
}

export function lastAskedBy({ jobs }: Presence, message: Written): Job | undefined {
  return jobs
    .inThread(message.address)
    .find(({ instruction, askedAt }) => instruction.asker.id === message.author.id && askedAt <= message.createdAt);
}

/** Whether a message is its author's reply to a question of the agent's, and not a word to someone else. */
function answersBack({ outbox, config }: Presence, job: Job, message: Written): boolean {
  const askedAt = job.asksBack && job.ending ? outbox.delivery(job.ending).sentAt : null;
  if (askedAt === null || /^\s*@/.test(message.prose) || !(message.text || message.unreadable.length)) return false;
  return askedAt < message.createdAt && message.createdAt - askedAt < config.maxAgeHours * HOUR;
}

function refuse(presence: Presence, message: Written, { doubt }: Standing, retryable: boolean): void {
  const { outbox, store, log } = presence;
  const { author, address, id } = message;
  log(`Message ${id} is refused: ${doubt ? doubt.message : `${author.id} may not instruct`}`);
  if (doubt) {
    const why = `I could not check whether you may instruct me, so I did nothing. ${explain(doubt)}`;
    const instruction = instructionIn(presence, message, author);
    if (retryable && !tooLong(instruction)) skip(presence, addJob(presence, instruction, id, writtenAt(message)), why);
    else outbox.add(address, failure(why, author), { about: id });
    return;
  }
  // Once a day at most, so that an outsider cannot make us fill the channel.
  const key = `refused ${conversationOf(address)}`;
  const told = Object.entries(store.note<Record<string, number>>(key) ?? {}).filter(
    ([, at]) => message.createdAt - at < DAY,
  );
  if (told.some(([who]) => who === author.id)) return;
  store.setNote(key, Object.fromEntries([...told, [author.id, message.createdAt]]));
  outbox.add(address, reply('Sorry, I am not set up to take instructions from you.'), { about: id });
}

/** For an instruction that the thread shows acknowledged and never ended, and of which the database knows nothing. */
export function offerRetry(presence: Presence, message: Written): void {
  const what = 'I lost my records before I finished this.';
  if (commandIn(message, presence.config.name)) {
    presence.outbox.add(message.address, failure(`${what} Write the instruction again to run it.`, message.author), {
      about: message.id,
    });
  } else {
    interrupt(
      presence,
      addJob(presence, instructionIn(presence, message, message.author), message.id, writtenAt(message)),
      what,
    );
  }
}
