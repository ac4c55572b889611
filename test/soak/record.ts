import { plainText } from '../../src/simulator/html.ts';
import { digest } from '../../src/teams/text/signature.ts';

const KINDS = { k: 'acknowledgment', a: 'answer', f: 'failure', r: 'reply', q: 'request', n: 'notice' };

/** Reads the last line of a post as any reader of the channel could. */
export function signatureOf(text) {
  const match = /\n🤖 \S+ · AI agent · (\w)\.(\w+)(?:\.(\w+))?$/u.exec(text);
  return match && { kind: KINDS[match[1]], key: match[2], about: match[3], body: text.slice(0, match.index) };
}

export const isEnding = (post) => ['answer', 'failure', 'reply'].includes(post?.kind);

export const tasksIn = (text) => [...new Set(text.match(/\btask\d+(?=v\d)/g))];

/** Looks items up by a key that several may share. */
export function indexBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return Object.assign((key) => groups.get(key) ?? [], { groups: [...groups.values()] });
}

/** All that the oracle may know: what stands in the channels, and what the agent wrote in its journal. */
export function recordOf(sim, channels, journal, secret) {
  const ours = new Set(sim.posts);
  const read = (message) => {
    const versions = [...message.edits, message.html].map(plainText);
    const channel = message.conversation.place.channelId;
    return {
      ...signatureOf(versions[0]),
      id: message.id,
      digest: digest(message.id),
      channel,
      thread: `${channels.findIndex((one) => one.channelId === channel)}/${message.threadId}`,
      at: message.createdAt,
      from: message.from,
      versions,
      reactions: message.reactions,
      deleted: message.deletedAt !== null,
      threadDeleted: message.conversation.find(message.threadId).deletedAt !== null,
    };
  };
  const posts = sim.posts.map(read);
  const messages = channels.flatMap((channel) => sim.messages(channel).filter((one) => !ours.has(one))).map(read);
  for (const message of messages) message.task = tasksIn(message.versions.join(' '))[0];
  // Ids are unique only within a channel.
  const about = indexBy(posts, (post) => `${post.channel} ${post.about}`);
  const withTask = indexBy(messages, (message) => message.task);
  const prompts = journal.filter(({ event }) => event === 'prompt');

  return {
    secret,
    approver: sim.people.owner,
    posts,
    messages,
    prompts,
    permissions: journal.filter(({ event }) => event === 'permission'),
    postsAbout: (message) => about(`${message.channel} ${message.digest}`),
    postsIn: indexBy(posts, (post) => post.thread),
    messagesIn: indexBy(messages, (message) => message.thread),
    runsOf: indexBy(prompts, (prompt) => tasksIn(prompt.instruction)[0]),
    messageOf: (task) => (task ? withTask(task)[0] : undefined),
  };
}
