import { BARE_VERDICT, type Ruling } from '../../requests/rulings.ts';
import { DAY } from '../../runtime/time.ts';
import { isPersonal } from '../../teams/address.ts';
import type { Message, Written } from '../../teams/message.ts';
import { isAddressed, opensWithHandle, withoutHandle } from '../../teams/text/handle.ts';
import { isAskedBy, type Job, ownWordsOf, sourceOf } from '../jobs/jobs.ts';
import { type Schedule, schedulesAbout } from '../schedules/schedules.ts';
import type { Task } from '../tasks/tasks.ts';
import type { Rights } from './access.ts';
import {
  type Command,
  type CommandName,
  commandIn,
  decideCancel,
  decideModel,
  decideRetry,
  decideUnschedule,
  MAX_INSTRUCTION_LENGTH,
  taskCommandIn,
} from './commands.ts';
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
  /** The job whose answer asked a question that is this person's to answer, and when it ended. */
  question: { job: Job; at: number } | null;
  /** The thread's job whose answer is still going out in parts. */
  posting: Job | undefined;
  /** The schedules of its channel or chat. */
  schedules?: Schedule[];
  /** The thread's latest task. */
  task?: Task;
  /** When the work in the thread's open review, or its proposed schedule, was asked for. */
  reviewedSince?: number;
  /** When this database first heard the conversation, and Teams' clock. */
  openedAt: number;
  now: number;
}

export type Refusal =
  | 'outsider'
  | 'paste'
  | 'too-long'
  | 'nothing-to-cancel'
  | 'not-theirs'
  | 'busy'
  | 'nothing-to-retry'
  | 'in-review'
  | 'approvers-undo'
  | 'approvers-model'
  | 'no-such-schedule'
  | 'not-their-schedule';

export type Action =
  /** `taken`: it was for us, and is dealt with. An edit can make any other an instruction. */
  | { type: 'ignore'; taken: boolean }
  | { type: 'answer'; ruling: Ruling }
  | { type: 'command'; command: Command }
  /** With `retry` that job's words run, and not the message's. */
  | { type: 'submit'; retry?: Job }
  | { type: 'amend'; job: Job; change: 'reworded' | 'withdrawn' | 'too-long' }
  /** It corrects a job or, once that has ended, what `retry` runs. */
  | { type: 'steer'; job: Job }
  | { type: 'refuse'; reason: Refusal }
  /** Not run now. If `retryable`, it is kept so that `retry` can run it. */
  | { type: 'defer'; reason: 'unchecked' | 'records-lost'; retryable: boolean };

/** An unanswered acknowledgment older than this is left in peace. */
const RECOVER_MS = 7 * DAY;
/** It corrects nothing, so it must not break into work or withdraw a request. */
const PLEASANTRY =
  /^(?:[\s,.!]|👍|🙏|🎉|🙂|✅|\p{Emoji_Modifier}|\b(?:thanks(?: again)?|thank you(?: again)?|thx|ty|cheers|a lot|so much|very much|approved|lgtm|ok|okay|great|cool|nice|perfect|awesome)\b){1,30}$/iu;
/** Among pleasantries, these can answer a question. */
const ASSENT = /👍|✅|\b(ok|okay|approved|lgtm)\b/i;
const THANKS = /\b(thanks|thank you|thx|ty|cheers)\b/i;
const GO_AHEAD = /^(yes|go ahead|yes,? go ahead)[\s.!]*$/i;
/** To a question of the agent's, these mean that no answer will come. */
const NO_ANSWER = /never ?mind|nvm|forget it|^\W*cancel\W*$/i;
/** An approver has these even where they may not instruct. */
const FOR_APPROVERS: CommandName[] = ['cancel', 'schedules', 'unschedule', 'usage', 'model'];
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
  if (ruling && !overridesRequests(message, facts)) return { type: 'answer', ruling };
  if (seen === 'known') return DEALT_WITH;
  if (seen === 'edited') {
    const corrected = facts.thread.find(({ remarks }) => remarks.some((one) => one.message?.id === message.id));
    if (corrected) return rewords(message, corrected, name) ? { type: 'steer', job: corrected } : DEALT_WITH;
    // It may hold an instruction for the first time, as when the handle was sent too early.
    const asked = facts.thread.some(({ origin }) => origin.message?.id === message.id);
    const acknowledged = priorPosts.some(({ signature }) => signature?.kind === 'acknowledgment');
    return isInstruction(message, name) && !asked && !acknowledged ? decideNew(message, facts) : DEALT_WITH;
  }
  if (isAbandoned(facts)) return { type: 'defer', reason: 'records-lost', retryable: !commandIn(message, name) };
  if (seen === 'past') return DEALT_WITH;
  const action = decideNew(message, facts);
  return priorPosts.length && !isStillDue(action, facts) ? DEALT_WITH : action;
}

/**
 * Whether a command must be carried out although it has been answered. Its schedule may have come back with a restored
 * database, and the instruction that it cancels may have been read after it.
 */
function isStillDue(action: Action, { thread }: Facts): boolean {
  if (action.type !== 'command') return false;
  const { command } = action;
  return (
    command.name === 'unschedule' || (command.name === 'cancel' && command.jobs.some((job) => thread.includes(job)))
  );
}

function decideNew(message: Written, facts: Facts): Action {
  const { name, rights, thread } = facts;
  const mentioned = mentionsUs(message, name);
  const { involved, corrects, revises, followsUp } = bearingOf(message, facts);
  const words = withoutHandle(message.text, name);
  if (corrects && addsNothing(words, corrects)) return NOT_FOR_US;
  const ofTask = (mentioned || involved || rights.approves) && taskCommandIn(message, facts);
  if (ofTask && (rights.instructs || rights.approves)) {
    return ofTask.name === 'undo' && !rights.approves ? refuse('approvers-undo') : { type: 'command', command: ofTask };
  }

  const word = commandIn(message, name);
  const atWork = corrects !== undefined || revises;
  const needsNoMention: Partial<Record<CommandName, boolean>> = {
    cancel: involved || atWork,
    retry: involved || atWork,
    unschedule: involved || atWork || (rights.approves && thread.length > 0),
    status: atWork,
  };
  const command = word && (mentioned || needsNoMention[word]) ? word : null;
  if (!mentioned && !command && !atWork && !followsUp) return NOT_FOR_US;

  const tooLong = wordsOf(message, name).length > MAX_INSTRUCTION_LENGTH;
  if (!rights.instructs && !(rights.approves && (command ? FOR_APPROVERS.includes(command) : atWork))) {
    return rights.unchecked ? { type: 'defer', reason: 'unchecked', retryable: !word && !tooLong } : refuse('outsider');
  }
  if (command === 'cancel' || command === 'retry') {
    const action = command === 'cancel' ? decideCancel(message, facts) : decideRetry(thread);
    // The agent may have asked whether it should try again, or stop a server.
    const isAnswer = followsUp && rights.instructs && !NO_ANSWER.test(words) && isMoot(action, message, facts);
    return isAnswer ? { type: 'submit' } : action;
  }
  if (command === 'model') return decideModel(message, facts);
  if (command === 'unschedule') return decideUnschedule(message, facts);
  if (command) return { type: 'command', command: { name: command } };
  if (tooLong) return refuse('too-long');
  return corrects ? { type: 'steer', job: corrects } : { type: 'submit' };
}

/** Whether a `cancel` or `retry` has nothing of ours to act on. Under a schedule, a stop is told how to remove that. */
function isMoot(action: Action, { address }: Written, { schedules = [], thread }: Facts): boolean {
  if (action.type !== 'refuse') return false;
  if (action.reason === 'nothing-to-cancel') return !schedulesAbout(schedules, address, thread).length;
  return action.reason === 'nothing-to-retry';
}

/** Whether a reply would tell a job nothing. After its question, or a correction such as "wait", a go-ahead does. */
function addsNothing(words: string, { asksBack, remarks }: Job): boolean {
  return asksBack ? isOnlyThanks(words) : PLEASANTRY.test(words) || (GO_AHEAD.test(words) && !remarks.length);
}

const isOnlyThanks = (words: string): boolean => PLEASANTRY.test(words) && THANKS.test(words) && !ASSENT.test(words);

/** How a message bears on the work in its thread. */
interface Bearing {
  /** Its author has asked for something there. */
  involved: boolean;
  corrects?: Job;
  /** It replies to an open review. */
  revises: boolean;
  /** It answers the agent's question, or was meant for work that has finished since. */
  followsUp: boolean;
}

/** The asker and the approvers need no mention in a thread where we work, unless they turn to someone else. */
function bearingOf(message: Written, facts: Facts): Bearing {
  const { name, rights, thread, reviewedSince = Infinity } = facts;
  const { author, createdAt, prose, text, files, unreadable, quotes } = message;
  const involved = thread.some((job) => job.askedAt <= createdAt && job.asker.id === author.id);
  // `@types/node` is a package.
  const toOthers = /^\s*[@＠](?![a-z\d-]+\/[a-z])/.test(prose) && !opensWithHandle(prose, name);
  const isEmpty = !(text || files || unreadable.length || quotes.some(({ kind }) => kind));
  if (toOthers || isEmpty) return { involved, revises: false, followsUp: false };
  const hasContent = !PLEASANTRY.test(text);
  return {
    involved,
    corrects: steered(message, facts, mentionsUs(message, name)),
    revises: (involved || rights.approves) && createdAt > reviewedSince && hasContent,
    followsUp:
      answersQuestion(message, facts) || (hasContent && !commandIn(message, name) && missedItsJob(message, facts)),
  };
}

/** In a personal chat everything is addressed to us, so a bare word there is a command only if it has something to stop. */
function overridesRequests(message: Written, facts: Facts): boolean {
  const { name, thread, ruling, reviewedSince } = facts;
  // A review stays open while the agent revises, so a plain yes or no is for the question that it has asked since.
  const isPlain = ruling?.type === 'hint' && BARE_VERDICT.test(withoutHandle(message.text, name));
  if (isPlain && reviewedSince !== undefined && answersQuestion(message, facts)) return true;
  const word = commandIn(message, name);
  const working = thread.some(({ endedAt }) => endedAt === null);
  return word !== null && (isAddressed(message.prose, name) || word === 'unschedule' || (word === 'cancel' && working));
}

/** An edit changes a job while it waits, and later what `retry` runs. */
function decideEdit(message: Written, job: Job, facts: Facts): Action {
  const instructs = isInstruction(message, facts.name);
  if (job.withdrawn) {
    const neverRan = !job.startedAt && job.origin.type === 'message';
    return instructs && neverRan ? decideNew(message, facts) : DEALT_WITH;
  }
  if (job.state === 'done') return DEALT_WITH;
  if (isAddressed(ownWordsOf(job), facts.name) && !instructs) return { type: 'amend', job, change: 'withdrawn' };
  const tooLong = wordsOf(message, facts.name).length > MAX_INSTRUCTION_LENGTH;
  return { type: 'amend', job, change: tooLong ? 'too-long' : 'reworded' };
}

/** Whether an edited correction has news for its job. A bot hears of one edit twice, from the push and from Graph. */
function rewords(message: Written, { state, remarks }: Job, name: string): boolean {
  const last = remarks.findLast((one) => one.message?.id === message.id)?.input;
  const isSame = last?.text === wordsOf(message, name) && last.images.length === message.images.length;
  return state !== 'done' && !isSame && !commandIn(message, name);
}

/** The jobs that had not ended when a reply was written, and that its author may correct. */
function correctable({ author, createdAt }: Written, { thread, rights, task }: Facts): Job[] {
  return thread
    .filter(({ askedAt, endedAt }) => askedAt <= createdAt && createdAt < (endedAt ?? Infinity))
    .filter((job) => rights.approves || isAskedBy(job, author, thread, task));
}

/**
 * The job that a reply corrects: the work under way or, with no mention to make it an instruction, one that waits or
 * that had come to nothing by the time that we read it.
 */
function steered(message: Written, facts: Facts, mentioned: boolean): Job | undefined {
  const theirs = correctable(message, facts).filter(({ withdrawn, endedAt }) => !withdrawn || endedAt === null);
  const states = ['running', 'parked', ...(mentioned ? [] : ['queued', 'skipped', 'failed', 'interrupted'])];
  return states.flatMap((state) => theirs.filter((job) => job.state === state))[0];
}

/** A correction that was written during the work, and read only after it had succeeded, is the next instruction. */
function missedItsJob(message: Written, facts: Facts): boolean {
  return facts.rights.instructs && correctable(message, facts).some(({ state }) => state === 'done');
}

function answersQuestion({ createdAt, text }: Written, { question }: Facts): boolean {
  return question !== null && createdAt >= question.at && !isOnlyThanks(text);
}

/** Acknowledged before this database began, and never ended. One acknowledged since is another machine's to finish. */
function isAbandoned({ priorPosts, openedAt, now }: Facts): boolean {
  const unended = priorPosts.every(({ signature }) => ['acknowledgment', 'notice'].includes(signature?.kind ?? ''));
  return unended && priorPosts.some(({ createdAt }) => createdAt < openedAt + 1000 && now - createdAt < RECOVER_MS);
}

/** In a chat with us alone, everything is addressed to us. */
export function mentionsUs({ address, subject, prose }: Message, name: string): boolean {
  return isPersonal(address) || isAddressed(`${subject ?? ''}\n${prose}`, name);
}

const isInstruction = (message: Message, name: string): boolean =>
  mentionsUs(message, name) && !commandIn(message, name);

/** A subject that addresses us is part of the instruction. Any other is its context. */
export function wordsOf({ subject, text }: Message, name: string): string {
  return subject !== null && isAddressed(subject, name) ? `${subject}\n\n${text}`.trim() : text;
}
