import type { Agent } from '../../agent/agent.ts';
import type { Config } from '../../config/config.ts';
import type { Log } from '../../daemon/log.ts';
import type { Outbox } from '../../outbox/outbox.ts';
import type { Answers } from '../../requests/answers.ts';
import type { Requests } from '../../requests/requests.ts';
import { explain } from '../../runtime/problem.ts';
import { DAY } from '../../runtime/time.ts';
import { figure } from '../../runtime/words.ts';
import { readSetting, writeSetting } from '../../store/settings.ts';
import type { Store } from '../../store/store.ts';
import { addressKey, conversationOf, isShared } from '../../teams/address.ts';
import type { Message, Written } from '../../teams/message.ts';
import { type Post, text } from '../../teams/post.ts';
import { hasHandedOver, type Input, type Job, type NewJob, ownWordsOf, type Remark, sourceOf } from '../jobs/jobs.ts';
import type { Queue } from '../jobs/queue.ts';
import { usageByPerson } from '../jobs/usage.ts';
import { removalHint, schedulesAbout } from '../schedules/schedules.ts';
import { failure, help, outsider, reply, schedulesOf, statusOf, usageIn } from '../wording.ts';
import { type Command, inputFrom, MAX_INSTRUCTION_LENGTH } from './commands.ts';
import { writtenAt } from './cursors.ts';
import { type Action, type Facts, type Refusal, wordsOf } from './decide.ts';

export interface ApplyParts {
  config: Config;
  store: Store;
  outbox: Outbox;
  requests: Requests;
  answers: Answers;
  queue: Queue;
  workspace: { agent: Pick<Agent, 'models'> };
  log: Log;
}

const REFUSALS: Record<Exclude<Refusal, 'outsider'>, string> = {
  paste:
    'This ends in the signature line of an AI agent, and I take no orders from those. Send it again without that line.',
  'too-long': `That is over my limit of ${figure(MAX_INSTRUCTION_LENGTH)} characters, so I did not run it. Put the long part in a file in the project.`,
  'nothing-to-cancel': 'There is nothing to cancel here.',
  'not-theirs': 'Only the person who asked, or an approver, can cancel that.',
  'in-review': 'Nothing is running here. To discard what I have proposed, reject its request.',
  'approvers-undo': 'Only an approver can undo that, as it changes my owner’s working tree.',
  'approvers-model': 'Only an approver can switch the model.',
  'no-such-schedule': 'There is no schedule with that code here. "schedules" lists them.',
  'not-their-schedule': 'Only the person who asked for that schedule, or an approver, can remove it.',
  busy: 'I am already on it.',
  'nothing-to-retry': 'There is nothing to retry in this thread. To repeat an instruction, write it again.',
};

const HEARD = {
  soon: 'I will take that in as soon as the current step ends.',
  next: 'I will take that in before I go on.',
};

/** Carries out what `decide` chose. */
export function apply(parts: ApplyParts, action: Action, message: Written, facts: Facts): void {
  // A command must not become a request's answer when it is read again.
  if (facts.ruling && action.type !== 'answer' && action.type !== 'ignore') parts.answers.spend(message);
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
      if (facts.question) parts.queue.jobs.update(facts.question.job, { asksBack: false });
      return void parts.queue.submit({
        ...jobFor(parts, message, action.retry),
        remarks: remarksFor(message, action, facts),
      });
    case 'steer': {
      const { id, createdAt, author } = message;
      const by = { id: author.id, name: author.name };
      parts.queue.steer(action.job, { by, input: inputOf(parts, message), message: { id, createdAt } });
      if (action.job.endedAt !== null)
        return reply('📝 That has ended meanwhile. "retry" runs it with this correction.');
      return reply(`👂 Heard. ${HEARD[action.job.state === 'running' && !action.job.awaiting ? 'soon' : 'next']}`);
    }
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
  const { subject, images, quotes, files, unreadable } = message;
  const words = wordsOf(message, config.name);
  const untitled = subject || files?.map(({ name }) => name).join(', ') || undefined;
  const input = inputFrom(words, config.name, outbox, untitled);
  return { ...input, subject: words === message.text ? subject : null, images, quotes, files, unreadable };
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

/** The corrections to what a message retries, or brings back by an edit. Of one that was edited, only the last wording. */
function remarksFor(message: Written, { retry }: { retry?: Job }, { thread }: Facts): Remark[] {
  const { remarks = [] } = retry ?? thread.find((job) => sourceOf(job)?.id === message.id) ?? {};
  return remarks
    .filter((one) => !one.message || one === remarks.findLast((other) => other.message?.id === one.message?.id))
    .map((one) => ({ ...one, delivered: false }));
}

function command(parts: ApplyParts, command: Command, message: Written, facts: Facts): Post | undefined {
  const { config, store, queue, outbox } = parts;
  const conversation = conversationOf(message.address);
  switch (command.name) {
    case 'help':
      return help(config, queue.takesTasks(message.address), isShared(message.address));
    case 'status': {
      const reviews = parts.requests.openIn(conversation).filter(({ type }) => type === 'review');
      return statusOf(facts.live, queue.acknowledgments.standings(queue.jobs.live()), reviews, facts.now);
    }
    case 'usage':
      return usageIn((days) => usageByPerson(store, facts.now - days * DAY, conversation), config, message.address);
    case 'model':
      return model(parts, command.model);
    case 'schedules':
      return schedulesOf(queue.schedules.in(conversation), config.name);
    case 'unschedule':
      queue.unschedule(command.schedule);
      return reply(`🗑️ The schedule ${command.schedule.code} is removed: ${command.schedule.summary}`);
    case 'diff':
    case 'undo':
      queue.tasks.addStep(command.task, { type: command.name, by: message.author, about: message.id });
      return void outbox.changed.ring();
    case 'new':
      queue.sessions.startAfresh(message.address, facts.now, facts.task?.open ? facts.task : undefined);
      return reply('🆕 From the next instruction on, I start afresh, with no memory of our earlier conversation.');
    case 'cancel': {
      const by = `🛑 Cancelled by ${message.author.name ?? 'request'}`;
      if (command.posting?.ending) {
        outbox.withdraw(command.posting.ending, { rest: true });
        return reply(`${by}: I will not post the rest of that answer.`);
      }
      for (const job of command.jobs) {
        const part = job.startedAt ? 'Part of the work may be done.' : 'It had not started.';
        const told = hasHandedOver(job) && command.jobs.length > 1;
        queue.end(job, 'cancelled', told ? null : reply(`${by}: ${job.input.summary}. ${part}`));
      }
      const elsewhere = command.jobs.find((job) => addressKey(job.address) !== addressKey(message.address));
      return elsewhere && reply(`🛑 Cancelled: ${elsewhere.input.summary}`);
    }
  }
}

/** Shows the model, or switches every session to another from its next turn on. */
function model({ config, store, workspace }: ApplyParts, wanted: string | undefined): Post {
  const { usual, available = [] } = workspace.agent.models() ?? {};
  const own = usual ? `my usual model, ${usual}` : 'my usual model';
  const choice = available.length ? ` I can use: ${available.join(', ')}.` : '';
  if (!wanted) {
    const chosen = readSetting(store, 'model');
    const how = `An approver can switch with "@${config.name} model <name>"${chosen ? ', or go back with "model default"' : ''}.`;
    return reply(`🧠 I use ${chosen ?? own}.${choice} ${how}`);
  }
  const listed = available.find((name) => name.toLowerCase() === wanted.toLowerCase());
  const isDefault = wanted.toLowerCase() === 'default';
  if (available.length && !listed && !isDefault) return reply(`I have no model ${wanted}.${choice}`);
  writeSetting(store, 'model', isDefault ? undefined : (listed ?? wanted));
  return reply(`🧠 From the next instruction on I use ${isDefault ? own : (listed ?? wanted)}, for everyone.`);
}

function refuse(
  { config, store, log, queue }: ApplyParts,
  reason: Refusal,
  message: Written,
  facts: Facts,
): Post | undefined {
  const { id, author, address } = message;
  if (reason === 'too-long' || reason === 'paste') return failure(REFUSALS[reason], author);
  // Said to a question of the agent's, "cancel" means that no answer will come.
  if (reason === 'nothing-to-cancel' && facts.question) {
    queue.jobs.update(facts.question.job, { asksBack: false });
  }
  const [schedule] = reason === 'nothing-to-cancel' ? schedulesAbout(facts.schedules ?? [], address, facts.thread) : [];
  if (schedule)
    return reply(
      `Nothing is running here, but this is scheduled: ${schedule.summary}\n${removalHint(schedule, config.name)}`,
    );
  if (reason !== 'outsider') return reply(REFUSALS[reason]);
  log(`Message ${id} is refused: ${author.id} may not instruct`);
  return isFirstToday(store, message, author.id) ? outsider(config, facts.rights.approvers ?? []) : undefined;
}

/** Notes that we refuse a person, or a kind of post, in a conversation. We say so once a day, so that neither can make us fill it. */
export function isFirstToday(store: Store, { address, createdAt }: Message, refused: string): boolean {
  store.run('DELETE FROM refusals WHERE told_at <= ?', createdAt - DAY);
  return (
    store.run('INSERT OR IGNORE INTO refusals VALUES (?, ?, ?)', conversationOf(address), refused, createdAt).changes >
    0
  );
}

function amend(parts: ApplyParts, { job, change }: Extract<Action, { type: 'amend' }>, message: Written): void {
  const { queue, outbox } = parts;
  const edited = inputOf(parts, message);
  // What was handed over stays a task, whatever the wording.
  const input = job.input.task?.ownWords ? { task: { base: job.input.task.base }, ...edited } : edited;
  if (change !== 'reworded') {
    const withdrawn = reply('🛑 Withdrawn: the edited message no longer holds an instruction for me.');
    // Only `cancel` or a deletion stops a running turn.
    if (job.state === 'queued') {
      queue.end(job, 'cancelled', change === 'withdrawn' ? withdrawn : failure(REFUSALS[change], job.asker));
    }
    queue.jobs.update(job, { withdrawn: true });
  } else if (job.state === 'queued') queue.reword(job, input);
  else queue.jobs.update(job, { input: { ...job.input, edited: input } });

  if (change === 'reworded' && job.endedAt === null && job.startedAt && input.text !== ownWordsOf(job)) {
    const blocks = [text('✏️ I had started before your edit. To run the new wording, reply "cancel" and then "retry".')];
    outbox.add(
      job.address,
      { kind: 'notice', blocks },
      { once: `edit of ${job.id}`, about: isShared(job.address) ? message.id : undefined },
    );
  }
}

/** A deleted instruction stops, and so does one whose `retry` is deleted. A deleted correction is not given again. */
export function withdraw(queue: Queue, conversation: string, messageId: string): void {
  const { jobs } = queue;
  for (const one of jobs.correctedBy(conversation, messageId))
    jobs.update(one, { remarks: one.remarks.filter(({ message }) => message?.id !== messageId) });
  const here = jobs.live().filter((one) => one.conversation === conversation);
  const [live, ...handedOver] = here.filter((one) => sourceOf(one)?.id === messageId);
  for (const one of handedOver) jobs.update(queue.end(one, 'cancelled', null) ?? one, { withdrawn: true });
  const job = live ?? jobs.askedBy(conversation, messageId);
  if (!job || (job.withdrawn && !live)) return;
  const words = job.startedAt ? 'Cancelled, and part of the work may be done' : 'Withdrawn';
  queue.end(job, 'cancelled', reply(`🛑 ${words}: the instruction was deleted.`));
  queue.withdrawProposals(job);
  jobs.update(job, { withdrawn: true });
}
