import type { Config } from '../../config/config.ts';
import type { Log } from '../../daemon/log.ts';
import type { Outbox } from '../../outbox/outbox.ts';
import type { Answers } from '../../requests/answers.ts';
import type { Requests } from '../../requests/requests.ts';
import { explain } from '../../runtime/problem.ts';
import { DAY } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import type { Store } from '../../store/store.ts';
import { addressKey, conversationOf } from '../../teams/address.ts';
import type { Written } from '../../teams/message.ts';
import { type Post, text } from '../../teams/post.ts';
import { withoutHandle } from '../../teams/text/handle.ts';
import { type Input, type Job, type NewJob, sourceOf } from '../jobs/jobs.ts';
import type { Queue } from '../jobs/queue.ts';
import { failure, help, reply, statusOf } from '../wording.ts';
import { writtenAt } from './cursors.ts';
import { type Action, type Command, type Facts, MAX_INSTRUCTION_LENGTH, type Refusal, wordsOf } from './decide.ts';

export interface ApplyParts {
  config: Config;
  store: Store;
  outbox: Outbox;
  requests: Requests;
  answers: Answers;
  queue: Queue;
  log: Log;
}

const REFUSALS: Record<Refusal, string> = {
  outsider: 'Sorry, I am not set up to take instructions from you.',
  paste:
    'This ends in the signature line of an AI agent, and I take no orders from those. Send it again without that line.',
  'too-long': `That is over my limit of ${MAX_INSTRUCTION_LENGTH.toLocaleString('en')} characters, so I did not run it. Put the long part in a file in the project.`,
  'nothing-to-cancel': 'There is nothing to cancel here.',
  'not-theirs': 'Only the person who asked, or an approver, can cancel that.',
  busy: 'I am already on it.',
  'nothing-to-retry': 'There is nothing to retry in this thread. To repeat an instruction, write it again.',
};

/** Carries out what `decide` chose. */
export function apply(parts: ApplyParts, action: Action, message: Written, facts: Facts): void {
  const post = carryOut(parts, action, message, facts);
  if (post) parts.outbox.add(message.address, post, { about: message.id });
}

/** Gives the reply to the message, where no job's own post is one. */
function carryOut(parts: ApplyParts, action: Action, message: Written, facts: Facts): Post | undefined {
  switch (action.type) {
    case 'ignore':
      return;
    case 'answer':
      return void parts.answers.apply(action.ruling, message);
    case 'command':
      return command(parts, action.command, message, facts);
    case 'submit':
      return void parts.queue.submit(jobFor(parts, message, action.retry));
    case 'amend':
      return void amend(parts, action, message);
    case 'refuse':
      return refuse(parts, action.reason, message, facts);
    case 'defer': {
      const why =
        action.reason === 'unchecked'
          ? `I could not check whether you may instruct me, so I did nothing. ${explain(facts.rights.unchecked)}`
          : 'I lost my records before I finished this. Part of the work may be done, so I have not started it again.';
      if (!action.retryable) return failure(`${why} Write it again to run it.`, message.author);
      return void parts.queue.submit(jobFor(parts, message), why);
    }
  }
}

function inputOf({ config, outbox }: ApplyParts, message: Written): Input {
  const { subject, images, quotes, unreadable } = message;
  const words = wordsOf(message, config.name);
  const summary = shorten(outbox.mask(withoutHandle(words, config.name) || subject || 'this thread'), 80);
  return { text: words, subject: words === message.text ? subject : null, images, quotes, unreadable, summary };
}

function jobFor(parts: ApplyParts, written: Written, retry?: Job): NewJob {
  const { id, createdAt, address, author } = written;
  const message = { id, createdAt };
  return {
    origin: retry ? { type: 'retry', message, of: retry.id, source: sourceOf(retry) } : { type: 'message', message },
    asker: { id: author.id, name: author.name },
    address,
    input: retry ? (retry.input.edited ?? retry.input) : inputOf(parts, written),
    askedAt: writtenAt(written),
  };
}

function command(parts: ApplyParts, command: Command, message: Written, facts: Facts): Post | undefined {
  const { config, queue, requests, outbox } = parts;
  switch (command.name) {
    case 'help':
      return help(config);
    case 'status':
      return statusOf(facts.live, (job) => requests.openFor(job.id), facts.now);
    case 'new':
      queue.sessions.startAfresh(message.address, facts.now);
      return reply('🆕 From the next instruction on, I start afresh, with no memory of our earlier conversation.');
    case 'cancel': {
      const by = `🛑 Cancelled by ${message.author.name ?? 'request'}`;
      if (command.posting?.ending) {
        outbox.withdraw(command.posting.ending, { rest: true });
        return reply(`${by}: I will not post the rest of that answer.`);
      }
      for (const job of command.jobs) {
        const part = job.state === 'running' ? 'Part of the work may be done.' : 'It had not started.';
        queue.end(job, 'cancelled', reply(`${by}: ${job.input.summary}. ${part}`));
      }
      const elsewhere = command.jobs.find((job) => addressKey(job.address) !== addressKey(message.address));
      return elsewhere && reply(`🛑 Cancelled: ${elsewhere.input.summary}`);
    }
  }
}

function refuse({ store, log, queue }: ApplyParts, reason: Refusal, message: Written, facts: Facts): Post | undefined {
  const { id, author, address, createdAt } = message;
  if (reason === 'too-long' || reason === 'paste') return failure(REFUSALS[reason], author);
  // Said to a question of the agent's, "cancel" means that no answer will come.
  if (reason === 'nothing-to-cancel' && facts.question?.job.asker.id === author.id) {
    queue.jobs.update(facts.question.job, { asksBack: false });
  }
  if (reason !== 'outsider') return reply(REFUSALS[reason]);
  log(`Message ${id} is refused: ${author.id} may not instruct`);
  // Once a day at most, so that an outsider cannot make us fill the channel.
  store.run('DELETE FROM refusals WHERE told_at <= ?', createdAt - DAY);
  const { changes } = store.run(
    'INSERT OR IGNORE INTO refusals VALUES (?, ?, ?)',
    conversationOf(address),
    author.id,
    createdAt,
  );
  return changes ? reply(REFUSALS.outsider) : undefined;
}

function amend(parts: ApplyParts, { job, change }: Extract<Action, { type: 'amend' }>, message: Written): void {
  const { queue, outbox } = parts;
  const input = inputOf(parts, message);
  if (change !== 'reworded') {
    const withdrawn = reply('🛑 Withdrawn: the edited message no longer holds an instruction for me.');
    // Only `cancel` or a deletion stops a running turn.
    if (job.state === 'queued') {
      queue.end(job, 'cancelled', change === 'withdrawn' ? withdrawn : failure(REFUSALS[change], job.asker));
    }
    queue.jobs.update(job, { withdrawn: true });
  } else if (job.state === 'queued') queue.show(queue.jobs.update(job, { input }), ['✏️ Updated after your edit.']);
  else queue.jobs.update(job, { input: { ...job.input, edited: input } });

  if (change === 'reworded' && job.state === 'running' && input.text !== job.input.text) {
    const blocks = [text('✏️ I had started before your edit. To run the new wording, reply "cancel" and then "retry".')];
    outbox.add(job.address, { kind: 'notice', blocks }, { once: `edit of ${job.id}` });
  }
}

/** A deleted instruction stops, and so does one whose `retry` is deleted. */
export function withdraw(queue: Queue, conversation: string, messageId: string): void {
  const { jobs } = queue;
  const live = jobs.live().find((one) => one.conversation === conversation && sourceOf(one)?.id === messageId);
  const job = live ?? jobs.askedBy(conversation, messageId);
  if (!job || (job.withdrawn && !live)) return;
  const words = job.state === 'running' ? 'Cancelled, and part of the work may be done' : 'Withdrawn';
  queue.end(job, 'cancelled', reply(`🛑 ${words}: the instruction was deleted.`));
  jobs.update(job, { withdrawn: true });
}
