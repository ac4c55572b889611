import type { Ruling } from '../../requests/rulings.ts';
import { DAY } from '../../runtime/time.ts';
import type { Message, Written } from '../../teams/message.ts';
import { isAddressed, withoutHandle } from '../../teams/text/handle.ts';
import { type Job, sourceOf } from '../jobs/jobs.ts';
import type { Rights } from './access.ts';
import type { SeenState } from './cursors.ts';

/** All that the meaning of a message depends on. */
export interface Facts {
  name: string;
  /** Who wrote it. `paste`: a person, above a presence's post with its signature. */
  writer: 'person' | 'presence' | 'paste';
  seen: SeenState;
  rights: Rights;
  /** What it means for the open requests. */
  ruling: Ruling | null;
  /** The posts with our signature that answer it, by people who may instruct. */
  priorPosts: Pick<Message, 'signature' | 'createdAt'>[];
  /** The jobs of its thread, newest first, and those of its channel or chat that have not ended, oldest first. */
  thread: Job[];
  live: Job[];
  /** The job whose answer asked a question that may still be replied to, and when that was posted. */
  question: { job: Job; at: number } | null;
  /** The thread's job whose answer is still going out in parts. */
  posting: Job | undefined;
  /** When this database first heard the conversation, and Teams' clock. */
  openedAt: number;
  now: number;
}

export type Refusal =
  'outsider' | 'paste' | 'too-long' | 'nothing-to-cancel' | 'not-theirs' | 'busy' | 'nothing-to-retry';

export type Command =
  | { name: 'help' | 'status' | 'new' }
  /** `posting`: the rest of its answer is not posted. */
  | { name: 'cancel'; jobs: Job[]; posting?: Job };

export type Action =
  /** `taken`: it was for us, and is dealt with. An edit can make any other an instruction. */
  | { type: 'ignore'; taken: boolean }
  | { type: 'answer'; ruling: Ruling }
  | { type: 'command'; command: Command }
  /** With `retry` that job's words run, and not the message's. */
  | { type: 'submit'; retry?: Job }
  | { type: 'amend'; job: Job; change: 'reworded' | 'withdrawn' | 'too-long' }
  | { type: 'refuse'; reason: Refusal }
  /** Not run now. If `retryable`, it is kept so that `retry` can run it. */
  | { type: 'defer'; reason: 'unchecked' | 'records-lost'; retryable: boolean };

export const MAX_INSTRUCTION_LENGTH = 20_000;
/** An unanswered acknowledgment older than this is left in peace. */
const RECOVER_MS = 7 * DAY;
const COMMANDS = ['help', 'status', 'cancel', 'retry', 'new'] as const;
const NOT_FOR_US: Action = { type: 'ignore', taken: false };
const DEALT_WITH: Action = { type: 'ignore', taken: true };

const refuse = (reason: Refusal): Action => ({ type: 'refuse', reason });

/** What a person's message means to us. */
export function decide(message: Written, facts: Facts): Action {
  const { writer, seen, ruling, priorPosts, rights, name } = facts;
  if (writer === 'presence') return NOT_FOR_US;
  if (writer === 'paste') {
    const told = seen === 'new' && !priorPosts.length && rights.instructs && mentionsUs(message, name);
    return told ? refuse('paste') : NOT_FOR_US;
  }
  const ownJob = seen === 'edited' ? facts.thread.find((job) => sourceOf(job)?.id === message.id) : undefined;
  if (ownJob) return decideEdit(message, ownJob, facts);
  if (ruling) return { type: 'answer', ruling };
  if (seen === 'known') return DEALT_WITH;
  if (seen === 'edited') {
    // It may hold an instruction for the first time, as when the handle was sent too early.
    const asked = facts.thread.some(({ origin }) => origin.message?.id === message.id);
    const acknowledged = priorPosts.some(({ signature }) => signature?.kind === 'acknowledgment');
    return isInstruction(message, name) && !asked && !acknowledged ? decideNew(message, facts) : DEALT_WITH;
  }
  if (isAbandoned(facts)) return { type: 'defer', reason: 'records-lost', retryable: !commandIn(message, name) };
  return seen === 'past' || priorPosts.length ? DEALT_WITH : decideNew(message, facts);
}

function decideNew(message: Written, facts: Facts): Action {
  const { name, rights, thread } = facts;
  const word = commandIn(message, name);
  const mentioned = mentionsUs(message, name);
  // Whoever asked in a thread needs no mention there for these.
  const control = word === 'cancel' || word === 'retry';
  const asked = thread.some(({ asker, askedAt }) => asker.id === message.author.id && askedAt <= message.createdAt);
  if (!mentioned && !(asked && control) && !answersQuestion(message, facts)) return NOT_FOR_US;

  const command = mentioned || control ? word : null;
  const tooLong = wordsOf(message, name).length > MAX_INSTRUCTION_LENGTH;
  if (!rights.instructs && !(command === 'cancel' && rights.approves)) {
    return rights.unchecked ? { type: 'defer', reason: 'unchecked', retryable: !word && !tooLong } : refuse('outsider');
  }
  if (command === 'cancel') return decideCancel(message, facts);
  if (command === 'retry') return decideRetry(thread);
  if (command) return { type: 'command', command: { name: command } };
  return tooLong ? refuse('too-long') : { type: 'submit' };
}

/** An edit changes a job while it waits, and later what `retry` runs. */
function decideEdit(message: Written, job: Job, facts: Facts): Action {
  const instructs = isInstruction(message, facts.name);
  if (job.withdrawn) {
    const neverRan = !job.startedAt && job.origin.type === 'message';
    return instructs && neverRan ? decideNew(message, facts) : DEALT_WITH;
  }
  if (job.state === 'done') return DEALT_WITH;
  if (isAddressed(job.input.text, facts.name) && !instructs) return { type: 'amend', job, change: 'withdrawn' };
  const tooLong = wordsOf(message, facts.name).length > MAX_INSTRUCTION_LENGTH;
  return { type: 'amend', job, change: tooLong ? 'too-long' : 'reworded' };
}

function decideCancel({ author }: Written, { thread, live, rights, posting }: Facts): Action {
  const theirs = (job: Job): boolean => job.asker.id === author.id;
  // A cancel that comes just too late for its own thread must not hit another's work.
  const candidates = thread.length
    ? thread.filter(({ endedAt }) => endedAt === null)
    : live.filter((job) => job.state === 'running' || theirs(job));
  if (posting && (theirs(posting) || rights.approves) && !candidates.length) {
    return { type: 'command', command: { name: 'cancel', jobs: [], posting } };
  }
  if (!candidates.length) return refuse('nothing-to-cancel');
  const own = candidates.filter(theirs);
  const allowed = own.length || !rights.approves ? own : candidates;
  if (!allowed.length) return refuse('not-theirs');
  return {
    type: 'command',
    command: { name: 'cancel', jobs: thread.length ? allowed.toReversed() : allowed.slice(0, 1) },
  };
}

function decideRetry(thread: Job[]): Action {
  const live = thread.filter(({ endedAt }) => endedAt === null);
  // Two people who say it at once mean the same job.
  if (live.some(({ origin }) => origin.type === 'retry')) return refuse('busy');
  // What had ended before the thread's last success was written is history.
  const success = thread.find(({ state }) => state === 'done');
  const since = success ? (sourceOf(success)?.createdAt ?? success.askedAt) : 0;
  const retried = new Set(thread.map(({ origin }) => origin.type === 'retry' && origin.of));
  const retry = thread.find(({ id, state, endedAt, withdrawn }, index) => {
    // What a person stopped stays stopped, once the thread has moved on.
    const overtaken = index > 0 && (state === 'cancelled' || state === 'rejected');
    return state !== 'done' && !withdrawn && !retried.has(id) && !overtaken && (endedAt ?? -1) >= since;
  });
  return retry ? { type: 'submit', retry } : refuse(live.length ? 'busy' : 'nothing-to-retry');
}

/** Whether a message is the asker's reply to a question of the agent's, and not a word to someone else. */
function answersQuestion(
  { author, createdAt, prose, text, unreadable, quotes }: Written,
  { question }: Facts,
): boolean {
  if (question?.job.asker.id !== author.id || createdAt <= question.at || /^\s*@/.test(prose)) return false;
  return Boolean(text || unreadable.length || quotes.some(({ kind }) => kind));
}

/** Acknowledged before this database began, and never ended. One acknowledged since is another machine's to finish. */
function isAbandoned({ priorPosts, openedAt, now }: Facts): boolean {
  const unended = priorPosts.every(({ signature }) => ['acknowledgment', 'notice'].includes(signature?.kind ?? ''));
  return unended && priorPosts.some(({ createdAt }) => createdAt < openedAt + 1000 && now - createdAt < RECOVER_MS);
}

/** In a chat with us alone, everything is addressed to us. */
export function mentionsUs({ address, subject, prose }: Message, name: string): boolean {
  return address.kind === 'chat' || isAddressed(`${subject ?? ''}\n${prose}`, name);
}

const isInstruction = (message: Message, name: string): boolean =>
  mentionsUs(message, name) && !commandIn(message, name);

/** A subject that addresses us is part of the instruction. Any other is its context. */
export function wordsOf({ subject, text }: Message, name: string): string {
  return subject !== null && isAddressed(subject, name) ? `${subject}\n\n${text}`.trim() : text;
}

/** The chat command that a message consists of. The handle alone asks for help, but in a reply it points at the thread. */
function commandIn(message: Message, name: string): (typeof COMMANDS)[number] | null {
  const { id, address, text, subject, quotes, images, unreadable } = message;
  if (text.length > 200) return null;
  const word = withoutHandle(text, name)
    .replace(/^[\s`*_]+|[\p{P}\s`]+$/gu, '')
    .toLowerCase();
  const isReply = address.kind === 'channel' && address.threadId !== id;
  const bare = !isReply && !subject && !quotes.length && !images.length && !unreadable.length;
  return COMMANDS.find((command) => command === word) ?? (word === '' && bare ? 'help' : null);
}
