import { sceneFor } from '../../../src/simulator/stand-in/repertoire.ts';
import { parseScript } from '../../../src/simulator/stand-in/script.ts';
import { isEnding, isHeard, tasksIn } from './record.ts';

/** How far the daemon's idea of Teams' clock may be off, on the fast clock of a busy machine. */
export const CLOCK_ERROR_MS = 10_000;

export const show = ({ thread, id, versions }) =>
  `${id} in ${thread}, "${versions[0].slice(0, 90).replaceAll('\n', ' ')}"`;
export const isMember = ({ from }) => from.kind === 'member';
export const isSigned = ({ key }) => key !== undefined;
export const says = (message, words) => message.versions[0] === `@artemis ${words}`;
export const partsOf = (record, message) => record.postsAbout(message).filter(({ kind }) => kind === 'answer');

/** The task that a message set going: its own, or for a `retry` the one that its acknowledgment names. */
export const taskOf = (record, message) => message.task ?? tasksIn(record.postsAbout(message)[0]?.body ?? '')[0];

export function retriesOf(record, { thread, task }) {
  const mayBeFor = (retry) => (record.postsAbout(retry).length ? taskOf(record, retry) === task : retry.threadDeleted);
  return record.messagesIn(thread).filter((one) => says(one, 'retry') && isMember(one) && mayBeFor(one));
}

/** The jobs that a thread shows, each with its acknowledgment and the first post of its ending. */
export function jobsIn(record, thread) {
  return record.messagesIn(thread).flatMap((message) => {
    const posts = record.postsAbout(message);
    const start = posts.findLastIndex(({ kind }) => kind === 'acknowledgment');
    const ending = posts.slice(start).find((post) => isEnding(post) && !isHeard(post));
    return start < 0 ? [] : { message, task: taskOf(record, message), acknowledgment: posts[start], ending };
  });
}

export const stepsOf = ({ instruction, text }) => parseScript(instruction) ?? sceneFor(instruction, text);
export const commandsOf = (prompt) => stepsOf(prompt).flatMap(({ ask }) => ask ?? []);
/** Ids rise within a channel, also where two posts share a time. */
export const isBefore = (one, other) => Number(one.id) < Number(other.id);

/** The approver's yeses to a post: by reaction, by button, or in words that match. */
export function yesesTo(record, post, words) {
  const liked = post.reactions.filter(({ emoji }) => /^(👍|like)/.test(emoji));
  const typed = record.messagesIn(post.thread).filter(({ versions }) => words.test(versions[0]));
  return [...liked, ...post.clicks, ...typed]
    .filter(({ from }) => from === record.approver)
    .map(({ at, versions }) => ({ at, words: versions?.[0] ?? '' }));
}

/** Each request that was posted, with the approver's yeses to it. */
export function requestsOf(record) {
  return record.posts.flatMap((post) => {
    const [, command, code] = /^🔐.*\n(.*)\n.*reply "?approve (\w{4})/.exec(post.body ?? '') ?? [];
    const yes = new RegExp(`^(@artemis )?(approve|always) ${code}( all)?$`);
    return code ? { post, command, code, yeses: yesesTo(record, post, yes) } : [];
  });
}
