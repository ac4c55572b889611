import { count, duration } from '../runtime/words.ts';
import { addressKey, conversationOf } from '../teams/address.ts';
import type { Message, Written } from '../teams/message.ts';
import type { Post } from '../teams/post.ts';
import type { Standing } from './access.ts';
import { withoutHandle } from './addressing.ts';
import { writtenAt } from './cursors.ts';
import type { Job } from './jobs.ts';
import type { Presence } from './presence.ts';
import { endJob, enqueue } from './queue.ts';
import { sessionKeyOf, startAfresh } from './sessions.ts';
import { help, reply } from './wording.ts';

const COMMANDS = ['help', 'status', 'cancel', 'retry', 'new'] as const;
export type Command = (typeof COMMANDS)[number];

const MAX_LISTED = 10;

/** The chat command that a message consists of. The handle alone asks for help. */
export function commandIn(message: Message, name: string): Command | null {
  if (message.text.length > 200) return null;
  const word = withoutHandle(message.text, name)
    .replace(/^[\s`*_]+|[\p{P}\s`]+$/gu, '')
    .toLowerCase();
  const bare = !message.subject && !message.quotes.length && !message.images.length && !message.unreadable.length;
  return COMMANDS.find((command) => command === word) ?? (word === '' && bare ? 'help' : null);
}

/** Answered at once, without the agent. */
export function runCommand(presence: Presence, command: Command, message: Written, standing: Standing): void {
  const post = { help: () => help(presence.config), status, cancel, retry, new: renew }[command](
    presence,
    message,
    standing,
  );
  if (post) presence.outbox.add(message.address, post, { about: message.id });
}

/** Only this conversation's instructions are named: its readers may not be members of the others. */
function status({ jobs, teams, requests }: Presence, message: Written): Post {
  const conversation = conversationOf(message.address);
  const here = jobs.live().filter((job) => job.conversation === conversation);
  const line = ({ instruction }: Job): string => `${instruction.summary} (${instruction.asker.name ?? 'no name'})`;
  const open = requests.openIn(conversation);
  const lines = here
    .filter(({ state }) => state === 'running')
    .map((job) => {
      const approval = open.some((request) => request.job === job.id) ? ', waiting for an approval' : '';
      return `▶️ Running for ${duration(teams.now() - (job.startedAt ?? 0))}${approval}: ${line(job)}`;
    });
  const waiting = here.filter(({ state }) => state === 'queued');
  lines.push(...waiting.slice(0, MAX_LISTED).map((job) => `⏳ Waiting: ${line(job)}`));
  if (waiting.length > MAX_LISTED) lines.push(`…and ${count(waiting.length - MAX_LISTED, 'more instruction')}.`);
  return reply(lines.join('\n') || 'I am idle: nothing is running or waiting here.');
}

function cancel(presence: Presence, message: Written, standing: Standing): Post | null {
  const { jobs } = presence;
  const thread = jobs.inThread(message.address);
  const theirs = (job: Job): boolean => job.instruction.asker.id === message.author.id;
  // A cancel that comes just too late for its own thread must not hit another's work.
  const candidates = thread.length
    ? thread.filter(({ endedAt }) => endedAt === null)
    : jobs
        .live()
        .filter((job) => job.conversation === conversationOf(message.address))
        .filter((job) => job.state === 'running' || theirs(job));
  const own = candidates.filter(theirs);
  const allowed = own.length || !standing.approves ? own : candidates;
  const chosen = thread.length ? allowed.toReversed() : allowed.slice(0, 1);

  for (const job of thread.filter((one) => one.asksBack && theirs(one))) jobs.setAsksBack(job, false);
  if (!candidates.length) return reply('There is nothing to cancel here.');
  if (!chosen.length) return reply('Only the person who asked, or an approver, can cancel that.');
  for (const job of chosen) {
    const part = job.state === 'running' ? ' Part of the work may be done.' : ' It had not started.';
    endJob(
      presence,
      job,
      'cancelled',
      reply(`🛑 Cancelled by ${message.author.name ?? 'request'}: ${job.instruction.summary}.${part}`),
    );
  }
  const elsewhere = chosen.find((job) => addressKey(job.instruction.address) !== addressKey(message.address));
  return elsewhere ? reply(`🛑 Cancelled: ${elsewhere.instruction.summary}`) : null;
}

function retry(presence: Presence, message: Written): Post | null {
  const thread = presence.jobs.inThread(message.address);
  const job = retryable(thread);
  if (!job) {
    const busy = thread.some(({ endedAt }) => endedAt === null);
    return reply(
      busy
        ? 'I am already on it.'
        : 'There is nothing to retry in this thread. To repeat an instruction, write it again.',
    );
  }
  presence.jobs.markRetried(job);
  const asker = { id: message.author.id, name: message.author.name };
  enqueue(presence, { ...(job.instruction.edited ?? job.instruction), asker }, message.id, writtenAt(message));
  return null;
}

/** Of a thread's jobs, newest first, the one that `retry` means. */
function retryable(thread: Job[]): Job | undefined {
  // Two people who say it at once mean the same job.
  if (thread.some(({ endedAt, messageId, instruction }) => endedAt === null && messageId !== instruction.id))
    return undefined;
  // What had ended before the thread's last success was written is history.
  const since = thread.find(({ state }) => state === 'done')?.instruction.createdAt ?? 0;
  return thread.find(({ state, endedAt, retried }, index) => {
    // What a person stopped stays stopped, once the thread has moved on.
    const overtaken = index > 0 && (state === 'cancelled' || state === 'rejected');
    return state !== 'done' && !retried && !overtaken && (endedAt ?? -1) >= since;
  });
}

function renew({ store, config, teams }: Presence, message: Written): Post {
  startAfresh(store, sessionKeyOf(message.address, config.sessions), teams.now());
  return reply('🆕 From the next instruction on, I start afresh, with no memory of our earlier conversation.');
}
