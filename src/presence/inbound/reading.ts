import { explain } from '../../runtime/problem.ts';
import { addressKey, conversationOf } from '../../teams/address.ts';
import { asTeamsError } from '../../teams/errors.ts';
import type { Message, Person } from '../../teams/message.ts';
import type { Teams } from '../../teams/teams.ts';
import type { Ending, Job } from '../jobs/jobs.ts';
import { ownerOf, type Rights, rightsOf } from './access.ts';
import type { ApplyParts } from './apply.ts';
import type { Cursors, StoredCursor } from './cursors.ts';
import { mentionsUs } from './decide.ts';
import { PriorPosts } from './prior-posts.ts';
import { type Match, triggerFor } from './triggers.ts';

type Parts = Pick<ApplyParts, 'config' | 'queue' | 'outbox'> & { teams: Pick<Teams, 'source' | 'directory'> };

/** What has been looked up for one batch. */
export interface Reading {
  cursor: StoredCursor;
  prior: PriorPosts;
  rights: Map<string, Rights>;
  /** The posts in our name that this database did not send: it was restored from a copy, or another machine runs too. */
  unrecorded: Message[];
  /** The new alerts, by id. */
  triggered: Map<string, Match>;
  /** Looked up only for an alert. */
  owner: Person | string;
}

const ENDING_BY_POST: Record<string, Ending> = { answer: 'done', failure: 'failed', reply: 'cancelled' };

/** The look-ups come before a batch is stored, because a transaction cannot wait. */
export async function lookUp(parts: Parts, cursors: Cursors, heard: Message[], cursor: StoredCursor): Promise<Reading> {
  const { config, teams, queue, outbox } = parts;
  const isFresh = (message: Message): boolean => ['new', 'edited'].includes(cursors.stateOf(message, cursor.floor));
  const messages = [...(await postsAroundEdits(parts, heard, isFresh)), ...heard];
  const prior = new PriorPosts(messages, config.name);
  const isRecorded = ({ signature }: Message): boolean => signature !== null && outbox.sent(signature.key);
  // A reply may come in the same batch as its instruction, whose job does not exist yet.
  const hasWork = new Map(
    messages.filter((one) => mentionsUs(one, config.name)).map((one) => [addressKey(one.address), true]),
  );
  const isForUs = (message: Message): boolean => {
    const thread = addressKey(message.address);
    if (!hasWork.has(thread)) hasWork.set(thread, queue.jobs.inThread(message.address).length > 0);
    return Boolean(hasWork.get(thread)) && isFresh(message);
  };
  const rights = new Map<string, Rights>();
  const ours = new Set(prior.ours);
  for (const message of messages) {
    const { author, address, signature } = message;
    if (!author || rights.has(author.id)) continue;
    const isOurs = ours.has(message);
    if ((isOurs && signature?.about) || (!isRecorded(message) && (isOurs || isForUs(message))))
      rights.set(author.id, await rightsOf(config, teams.directory, author, address));
  }

  const triggered = new Map<string, Match>();
  for (const message of messages) {
    const trigger = triggerFor(config.triggers, message);
    if (!trigger || cursors.stateOf(message, cursor.floor) !== 'new') continue;
    if (trusted(prior.about(message.id), rights).length) continue;
    const person = message.app?.onBehalfOf;
    const theirs = person && (await rightsOf(config, teams.directory, person, message.address));
    if (!theirs || theirs.instructs) triggered.set(message.id, { trigger });
    else if (theirs.unchecked) {
      const whyNot = `I could not check who is behind this alert, so I did nothing. ${explain(theirs.unchecked)}`;
      triggered.set(message.id, { trigger, whyNot });
    }
  }
  const owner = triggered.size ? await ownerOf(config, teams.directory) : '';
  const unrecorded = trusted(prior.ours, rights).filter((post) => !isRecorded(post));
  return { cursor, prior, rights, unrecorded, triggered, owner };
}

/** An edit may come without its thread. If we have no job for it, only our posts there show whether it has ever run. */
async function postsAroundEdits(
  { config, teams, queue }: Parts,
  heard: Message[],
  isFresh: (message: Message) => boolean,
): Promise<Message[]> {
  const posts = new Map<string, Message>();
  for (const message of heard) {
    const { id, address, editedAt, signature } = message;
    if (!editedAt || signature || !mentionsUs(message, config.name) || !isFresh(message)) continue;
    if (queue.jobs.askedBy(conversationOf(address), id)) continue;
    const thread = await teams.source.thread(address).catch(asTeamsError);
    for (const post of thread instanceof Error ? [] : new PriorPosts(thread, config.name).about(id))
      posts.set(post.id, post);
  }
  for (const { id } of heard) posts.delete(id);
  return [...posts.values()];
}

/** A database that was restored from a copy lacks its last posts, and the threads show what really became of its `jobs`. */
export function reconcile(
  { queue, outbox }: Parts,
  conversation: string,
  jobs: Job[],
  { prior, unrecorded }: Reading,
): void {
  for (const job of jobs.filter((one) => one.conversation === conversation && queue.jobs.current(one))) {
    const { origin, address, askedAt } = job;
    const isAbout = (post: Message): boolean =>
      origin.message
        ? prior.about(origin.message.id).includes(post)
        : !post.signature?.about && post.createdAt > askedAt && addressKey(post.address) === addressKey(address);
    const ending = unrecorded
      .filter(isAbout)
      .map(({ signature }) => ENDING_BY_POST[signature?.kind ?? ''])
      .findLast(Boolean);
    if (ending) queue.end(job, ending, null);
  }
  if (prior.ours.length)
    outbox.unconfirmIfShown(conversation, new Set(prior.ours.map(({ signature }) => signature?.key ?? '')));
}

/** Anyone can type a signature. An outsider's must not make us drop an instruction. */
export function trusted(posts: Message[], rights: Map<string, Rights>): Message[] {
  return posts.filter(({ author }) => {
    const theirs = author && rights.get(author.id);
    return !author || theirs?.instructs || theirs?.unchecked;
  });
}
