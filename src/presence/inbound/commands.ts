import type { Outbox } from '../../outbox/outbox.ts';
import { shorten } from '../../runtime/words.ts';
import { isPersonal, isShared } from '../../teams/address.ts';
import type { Message, Written } from '../../teams/message.ts';
import { withoutHandle } from '../../teams/text/handle.ts';
import { type Input, isAskedBy, type Job, plainInput, sourceOf } from '../jobs/jobs.ts';
import { type Schedule, schedulesAbout } from '../schedules/schedules.ts';
import type { Task } from '../tasks/tasks.ts';
import { writtenAt } from './cursors.ts';
import type { Action, Facts } from './decide.ts';

export type CommandName =
  'help' | 'status' | 'cancel' | 'retry' | 'new' | 'usage' | 'schedules' | 'unschedule' | 'model';

export type Command =
  | { name: 'help' | 'status' | 'new' | 'usage' | 'schedules' }
  | { name: 'unschedule'; schedule: Schedule }
  /** With no model, it only shows which is in use. */
  | { name: 'model'; model?: string }
  | { name: 'diff' | 'undo'; task: Task }
  /** `posting`: the rest of its answer is not posted. */
  | { name: 'cancel'; jobs: Job[]; posting?: Job };

export const MAX_INSTRUCTION_LENGTH = 20_000;

const POLITE = '(?:please|pls|plz|thanks|thank you|ok|okay|oh|hey|just|can you|could you)';
const STOP = '(?:stop+|cancel|abort|halt|never ?mind|nvm|forget it|kill it|🛑|✋)';
const AROUND_STOP = `(?:${POLITE}|no+|wait|hold on|sorry|actually|oops|it|that|this|that one|this one|now|right now|right there|there|here|immediately|everything|all|working|work|the (?:job|task|run|work)|what you(?: a|['’])re doing)`;

const SHOW = '(?:(?:show|list)(?: me)? )?(?:the |my |all |your )?';
const CODE = '[a-z]\\d[a-z]\\d';
/** With another verb it takes a code, since "delete the schedule" may mean a file. */
const UNSCHEDULE = new RegExp(
  `^(?:${POLITE} )*(?:unschedule|(?:remove|delete|cancel|stop)(?= (?:the )?schedule ${CODE}))(?: (?:the |this |that )?schedule| it| this| that)?(?: (${CODE}))?(?: ${POLITE})*$`,
);
/** A model's name has a digit, a dot, a dash or a slash, so "model users" goes to the agent. Some agents have short ones. */
const MODEL =
  /^(?:please,? )?model:?(?:\s+[`"']?((?=\S*(?:\d|\w[./:-]\w))[\w./:@[\]-]*[\w\]]|default|auto|opus|sonnet|haiku)[`"']?)?(?:,? please)?[.!?]*$/i;

/** Each must be all that a message says, so "stop the backend team" goes to the agent. */
const WORDINGS: [CommandName, RegExp][] = [
  ['cancel', new RegExp(`^(?:${AROUND_STOP} )*${STOP}(?: (?:${STOP}|${AROUND_STOP}))*$`, 'u')],
  ['retry', new RegExp(`^(?:${POLITE} )*(?:retry|try again)(?: (?:${POLITE}|it|that|this|now))*$`)],
  ['help', new RegExp(`^(?:${POLITE} )*help(?: ${POLITE})*$`)],
  ['status', new RegExp(`^(?:${POLITE} )*status(?: ${POLITE})*$`)],
  ['new', /^new$/],
  ['usage', new RegExp(`^(?:${POLITE} )*${SHOW}usage(?: ${POLITE})*$`)],
  ['schedules', new RegExp(`^(?:${POLITE} )*${SHOW}schedules(?: ${POLITE})*$`)],
  ['unschedule', UNSCHEDULE],
];

/** These are commands only in a task's thread. While nothing is applied, "undo that" is for the agent. */
const DIFF = new RegExp(`^(?:${POLITE} )*(?:show (?:me )?)?(?:the )?(?:full |whole )?diff(?: ${POLITE})*$`);
const UNDO = new RegExp(`^(?:${POLITE} )*undo( it| that| this)?(?: ${POLITE})*$`);
const TASK = /^[*_`]*task(?:\s+(?:from|on)\s+[`"']?([^\s:：`"']+)[`"']?)?[*_`]*\s*[:：](?:[*_`]+(?=\s))?\s*/i;

/** Reads `task: …` and `task from <branch>: …`. */
function taskIn(words: string): { base?: string; rest: string } | undefined {
  const match = TASK.exec(words);
  return match ? { base: match[1], rest: words.slice(match[0].length) } : undefined;
}

/** An instruction's words as a job's input. `untitled` stands in its summary if they are only our handle. */
export function inputFrom(words: string, name: string, outbox: Pick<Outbox, 'mask'>, untitled = 'this thread'): Input {
  const bare = withoutHandle(words, name);
  const task = taskIn(bare);
  const input = plainInput(words, shorten(outbox.mask((task?.rest ?? bare) || untitled), 80));
  return task ? { ...input, task: { base: task.base } } : input;
}

function plainWords({ text }: Message, name: string): string {
  return withoutHandle(text, name)
    .replace(/(?:(?!['’]\w)[\p{P}\s`]|\ufe0f)+/gu, ' ')
    .trim()
    .toLowerCase();
}

export function taskCommandIn(message: Message, { name, task }: Facts): Extract<Command, { task: Task }> | undefined {
  if (!task || message.text.length > 100) return undefined;
  const words = plainWords(message, name);
  const undo = UNDO.exec(words);
  if (undo && (task.applied || !undo[1])) return { name: 'undo', task };
  return DIFF.test(words) ? { name: 'diff', task } : undefined;
}

const isReply = ({ id, address }: Message): boolean => address.kind === 'channel' && address.threadId !== id;

/** The chat command that a message consists of. In a reply, the handle alone or "can you help?" points at the thread. */
export function commandIn(message: Message, name: string): CommandName | null {
  const { text, subject, quotes, images, unreadable } = message;
  if (text.length > 100) return null;
  const words = plainWords(message, name);
  if (MODEL.test(withoutHandle(text, name))) return 'model';
  const bare =
    !isReply(message) && !subject && !quotes.length && !images.length && !unreadable.length && !message.files;
  const command = words === '' ? 'help' : WORDINGS.find(([, wording]) => wording.test(words))?.[0];
  return command === 'help' && words !== 'help' && !bare ? null : (command ?? null);
}

export function decideModel({ text }: Written, { name, rights }: Facts): Action {
  const model = MODEL.exec(withoutHandle(text, name))?.[1];
  if (model && !rights.approves) return { type: 'refuse', reason: 'approvers-model' };
  return { type: 'command', command: { name: 'model', model } };
}

/** With no code, it means the one schedule that its thread is about. Failing that, the list shows the codes. */
export function decideUnschedule(message: Written, { name, rights, schedules = [], thread }: Facts): Action {
  const code = UNSCHEDULE.exec(plainWords(message, name))?.[1]?.toUpperCase();
  const [schedule, ...more] = code
    ? schedules.filter((one) => one.code === code)
    : schedulesAbout(schedules, message.address, thread);
  if (code && !schedule) return { type: 'refuse', reason: 'no-such-schedule' };
  if (!schedule || more.length) return { type: 'command', command: { name: 'schedules' } };
  if (!rights.approves && schedule.creator.id !== message.author.id)
    return { type: 'refuse', reason: 'not-their-schedule' };
  return { type: 'command', command: { name: 'unschedule', schedule } };
}

export function decideCancel(message: Written, { thread, live, rights, posting, reviewedSince, task }: Facts): Action {
  const theirs = (job: Job): boolean => isAskedBy(job, message.author, thread, task);
  const started = (job: Job): boolean => job.state !== 'queued';
  // Only a new post reaches into other threads, and then for one job.
  const here = isReply(message) || isPersonal(message.address) || (isShared(message.address) && thread.length > 0);
  const unended = here
    ? thread.filter(({ endedAt }) => endedAt === null).toReversed()
    : [
        ...live.filter(({ state }) => state === 'running'),
        ...live.filter((job) => job.state !== 'running' && theirs(job)),
      ];
  // A stop that is read late does not mean what was asked after it.
  const candidates = unended.filter(({ origin }) => (origin.message?.createdAt ?? 0) <= writtenAt(message));
  if (unended.length && !candidates.length) return { type: 'ignore', taken: true };
  if (!candidates.length) {
    const rest = posting && (theirs(posting) || rights.approves);
    return rest
      ? { type: 'command', command: { name: 'cancel', jobs: [], posting } }
      : { type: 'refuse', reason: reviewedSince === undefined ? 'nothing-to-cancel' : 'in-review' };
  }
  // An approver with a job of their own there means the work under way too, but not all that others have queued.
  const hasOwn = candidates.some(theirs);
  const jobs = candidates.filter((job) => theirs(job) || (rights.approves && (started(job) || !hasOwn)));
  if (!jobs.length) return { type: 'refuse', reason: 'not-theirs' };
  return { type: 'command', command: { name: 'cancel', jobs: here ? jobs : jobs.slice(0, 1) } };
}

export function decideRetry(thread: Job[]): Action {
  const live = thread.filter(({ endedAt }) => endedAt === null);
  // Two people who say it at once mean the same job.
  if (live.some(({ origin }) => origin.type === 'retry')) return { type: 'refuse', reason: 'busy' };
  // What had ended before the thread's last success was written is history.
  const success = thread.find(({ state }) => state === 'done');
  const since = success ? (sourceOf(success)?.createdAt ?? success.askedAt) : 0;
  // Of a job that was handed over, only the task is run again.
  const retried = new Set(thread.map(({ origin }) => 'of' in origin && origin.of));
  const retry = thread
    .filter(({ withdrawn }) => !withdrawn)
    .find(({ id, state, endedAt }, _, jobs) => {
      // What a person stopped stays stopped, once the thread has moved on.
      const movedOn = jobs.some((other) => other.id > id && other.askedAt > (endedAt ?? 0));
      const overtaken = movedOn && (state === 'cancelled' || state === 'rejected');
      return state !== 'done' && !retried.has(id) && !overtaken && (endedAt ?? -1) >= since;
    });
  return retry ? { type: 'submit', retry } : { type: 'refuse', reason: live.length ? 'busy' : 'nothing-to-retry' };
}
