import { createHash } from 'node:crypto';
import { plainText } from '../../../src/simulator/html.ts';

const KINDS = { k: 'acknowledgment', a: 'answer', f: 'failure', r: 'reply', q: 'request', n: 'notice' };

/** How a signature names the message that it answers. */
export function digest(id) {
  const first64Bits = BigInt(`0x${createHash('sha256').update(id).digest('hex').slice(0, 16)}`);
  return (first64Bits % 36n ** 8n).toString(36).padStart(8, '0');
}

/** Reads the last line of a post as any reader of the channel could. */
export function signatureOf(text) {
  const match = /\n🤖 \S+ · AI agent · (\w)\.(\w+)(?:\.(\w+))?$/u.exec(text);
  return match && { kind: KINDS[match[1]], key: match[2], about: match[3], body: text.slice(0, match.index) };
}

export const isEnding = (post) => ['answer', 'failure', 'reply'].includes(post?.kind);

export const isHeard = (post) => post.kind === 'reply' && /^(👂|📝)/u.test(post.body);

export const tasksIn = (text) => [...new Set(text.match(/\btask\d+(?=v\d)/g))];

/** The task or schedule that a text names, such as `change3` or `plan4`. These have threads and checks of their own. */
export const matterIn = (text) => /\b(change|plan)\d+/.exec(text)?.[0];

/** Looks items up by a key that several may share. */
export function indexBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return Object.assign((key) => groups.get(key) ?? [], { groups: [...groups.values()] });
}

/**
 * Reads each prompt as the agent would. `words` are what people wrote, and `granted` is a command approved late.
 * A `run` is a job's first prompt together with those that carry it on.
 */
function promptsIn(journal) {
  const [ofTask, ofSession] = [new Map(), new Map()];
  const prompts = [];
  for (const entry of journal) {
    const { event, sessionId, text, instruction } = entry;
    if (event === 'end') ofSession.get(sessionId).endedAt = entry.at;
    if (event !== 'prompt') continue;
    const steered = /^While you worked on that/m.test(text);
    const granted = /^Your request was approved.*\n> (.*)/m.exec(text)?.[1];
    const words = /^Instruction from/m.test(text)
      ? instruction.split(/\n\n.* then added:\n/).map((one) => one.replace(/^I reject this: .*\nMy reason: /, ''))
      : [];
    const resumed = steered || granted !== undefined;
    const [task] = tasksIn((resumed ? /asked before:\n> (.*)/.exec(text)?.[1] : words[0]) ?? '');
    const earlier = words.length ? resumed && ofTask.get(task) : ofSession.get(sessionId);
    const run = earlier || { task, prompts: [], corrections: [], startedAt: entry.at };
    const prompt = { ...entry, words, granted, steered, run };
    run.prompts.push(prompt);
    // After a late yes, the prompt only restates the instruction as it has been corrected.
    if (steered || !earlier) run.corrections.push(...words.slice(steered ? 0 : 1));
    ofTask.set(run.task, run);
    ofSession.set(sessionId, run);
    prompts.push(prompt);
  }
  return prompts;
}

/**
 * All that the oracle may know: what stands in Teams, what the agent wrote in its journal, and what people have
 * `witnessed` elsewhere. `posts`, `messages` and `prompts` are those of ordinary instructions.
 */
export function recordOf(sim, channels, journal, { clicks, ...witnessed }) {
  const ours = new Set(sim.posts);
  const clicksOn = indexBy(clicks, ({ post }) => post);
  const read = (message) => {
    const versions = [...message.edits, message.html].map(plainText);
    const channel = message.conversation.place.channelId;
    return {
      ...signatureOf(versions[0]),
      id: message.id,
      digest: digest(message.id),
      channel,
      thread: `${channels.findIndex((one) => one.channelId === channel)}/${message.threadId}`,
      matter: matterIn(message.conversation.find(message.threadId).html),
      at: message.createdAt,
      from: message.from,
      versions,
      reactions: message.reactions,
      clicks: clicksOn(message),
      carried: [...sim.picturesIn(message), ...sim.filesIn(message)].map(({ bytes }) => Buffer.from(bytes)),
      deleted: message.deletedAt !== null,
      threadDeleted: message.conversation.find(message.threadId).deletedAt !== null,
    };
  };
  const allPosts = sim.posts.map(read);
  const inChannels = allPosts.filter(({ channel }) => channel);
  const written = channels.flatMap((channel) => sim.messages(channel).filter((one) => !ours.has(one))).map(read);
  const [posts, messages] = [inChannels, written].map((all) => all.filter(({ matter }) => !matter));
  for (const message of messages) message.task = tasksIn(message.versions.join(' '))[0];
  // Ids are unique only within a channel.
  const about = indexBy(posts, (post) => `${post.channel} ${post.about}`);
  const withTask = indexBy(messages, (message) => message.task);
  const promptsAbout = indexBy(promptsIn(journal), ({ run }) => matterIn(run.prompts[0].instruction));
  const prompts = promptsAbout(undefined);
  const runs = [...new Set(prompts.map(({ run }) => run))];
  const corrections = runs.flatMap((run) => run.corrections.map((words) => ({ run, words })));
  const permissions = journal.filter(({ event, command }) => event === 'permission' && !matterIn(command));

  return {
    ...witnessed,
    approver: sim.people.owner,
    allPosts,
    posts,
    messages,
    prompts,
    permissions,
    toolCalls: journal.filter(({ event }) => event === 'call'),
    allowedCalls: indexBy(
      permissions.filter(({ allowed }) => allowed),
      ({ command }) => command,
    ),
    postsAbout: (message) => about(`${message.channel} ${message.digest}`),
    postsIn: indexBy(inChannels, (post) => post.thread),
    messagesIn: indexBy(written, (message) => message.thread),
    promptsOf: indexBy(prompts, ({ instruction }) => tasksIn(instruction)[0]),
    runsOf: indexBy(runs, ({ task }) => task),
    /** Each time that a task's words reached the agent as a correction. */
    deliveriesOf: indexBy(corrections, ({ words }) => tasksIn(words)[0]),
    messageOf: (task) => (task ? withTask(task)[0] : undefined),

    /** All that was said about each task (`change`) or each schedule (`plan`). */
    matters(kind) {
      const [postsOf, messagesOf] = [inChannels, written].map((all) => indexBy(all, ({ matter }) => matter));
      return messagesOf.groups
        .map(([{ matter }]) => matter)
        .filter((name) => name?.startsWith(kind))
        .map((name) => ({ name, posts: postsOf(name), messages: messagesOf(name), prompts: promptsAbout(name) }));
    },
  };
}
