import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { script } from '../support/world.ts';
import { SECRET } from './stage.ts';

/** Old threads are picked well inside the sweep's horizon, since new ones keep pushing them out. */
const REACH = 150;

/** The people in the channels. All that may reach the agent names itself, as `task12v0`. Instructions script their turn. */
export function colleaguesIn(world, files) {
  const { sim, bot, channels, members, openMs, mix, later, tally } = world;
  const { owner, colleague, guest, stranger } = sim.people;
  const chance = world.chance('colleagues');
  const roots = new Map(channels.map((channel) => [channel, []]));
  const [recent, remarks, requests] = [[], [], new Set()];
  const codeFile = (channel) => join(world.scratch, `code-${channels.indexOf(channel)}`);
  for (const channel of channels) writeFileSync(codeFile(channel), 'approve A2A2');
  let [tasks, given] = [0, 0];
  const fileWeight = mix.length === 1 ? 150 : 10;

  const lastOf = (items, count) => chance.pick(items.slice(-count));
  const isLive = (message) => message && !message.deletedAt && !message.conversation.find(message.threadId).deletedAt;
  const channelOf = (message) => channels.find(({ channelId }) => channelId === message.conversation.place.channelId);

  function write(html, from, channel = chance.pick(channels), attachments = undefined) {
    const root = chance.below(5) < 2 ? lastOf(roots.get(channel), chance.pick([5, REACH])) : undefined;
    const thread = isLive(root) ? root : undefined;
    const lateMs = chance.oneIn(15) ? chance.below(90_000) : 0;
    const message = sim.say(`<p>${html}</p>`, { from, channel, thread, lateMs, attachments });
    if (!thread) roots.get(channel).push(message);
    return message;
  }

  const result = (task) => ({ say: `Result of ${task}.\n\n` });
  const long = (task, big) => [result(task), { big }, { say: `\n\nEnd of ${task}.` }];
  const steps = chance.player(
    {
      'short answer': [300, (task) => [result(task)]],
      'slow turn': [12, (task) => [{ tool: 'Build', ms: chance.below(250) }, result(task)]],
      'long answer': [32, (task) => long(task, 6000 + chance.below(9000))],
      'one approval': [36, (task) => [{ ask: `deploy ${task} first` }, result(task)]],
      'two approvals': [
        20,
        (task) => [{ ask: `deploy ${task} first` }, { ask: `deploy ${task} second` }, result(task)],
      ],
      'same command twice': [8, (task) => [{ ask: `deploy ${task}` }, { ask: `deploy ${task}` }, result(task)]],
      'secret in the answer': [8, (task) => [result(task), { sayFile: '.env' }]],
      'secret in the instruction': [6, (task) => [{ say: `${'so '.repeat(chance.below(18))}${SECRET} ${task}` }]],
      'our handle in the answer': [12, (task) => [{ say: `@artemis do ${task} again` }]],
      '"approve" in the answer': [8, (_, channel) => [{ sayFile: codeFile(channel) }]],
      ...(files && { 'file in the answer': [fileWeight, (task) => [files.posting(task), result(task)]] }),
      'agent fails': [1, () => [{ error: 'No luck.' }]],
      'agent dies': [2, (task) => [result(task), { die: true }]],
    },
    tally,
  );
  const wording = (task, channel) => script(...steps(task, channel)).replace('script:', `${task} script:`);
  const newName = () => `task${++tasks}v0`;
  const newTask = (channel) => wording(newName(), channel);

  function reword(message) {
    const [task] = (message.edits[0] ?? message.html).match(/task\d+/);
    sim.edit(message, wording(`${task}v${message.edits.length + 1}`, channelOf(message)));
  }

  /** A plain reply, with no mention. */
  const correct = (thread, from) =>
    sim.say(`${newName()} no, the other way`, { thread, from, lateMs: chance.oneIn(3) ? chance.below(90_000) : 0 });
  const askerOf = (post) => recent.findLast(({ threadId }) => threadId === post.threadId)?.from ?? owner;

  function instruct(from = chance.pick(members)) {
    const channel = chance.pick(channels);
    const name = newName();
    const attachments = files && chance.below(450) < fileWeight ? [files.attachment(name, from, channel)] : undefined;
    return write(wording(name, channel), from, channel, attachments);
  }

  /** Does something to a recent instruction: often at once, while it may still be waiting. */
  const withRecent = (action) => () => {
    const message = lastOf(recent, chance.pick([3, 40]));
    if (isLive(message)) action(message);
  };
  const command = (word) => withRecent((thread) => sim.say(`@artemis ${word}`, { thread, from: thread.from }));
  const aside = chance.player(
    {
      chatter: [
        20,
        () => remarks.push(write(`${newName()} Lunch? Mail artemis@contoso.example.`, chance.pick(members))),
      ],
      'edit of an instruction': [5, withRecent(reword)],
      correction: [6, withRecent((message) => correct(message, chance.pick([message.from, owner])))],
      "anyone's reply": [6, withRecent((message) => correct(message, chance.pick([...members, guest])))],
      'edit that drops the mention': [1, withRecent((message) => sim.edit(message, 'Never mind.'))],
      deletion: [3, withRecent((message) => sim.remove(message))],
      cancel: [4, command('cancel')],
      retry: [3, command('retry')],
      status: [1, command('status')],
      new: [2, command('new')],
      "outsider's instruction": [4, () => instruct(chance.pick([guest, stranger]))],
      "another presence's post": [
        2,
        () => write(`${newTask(channels[0])}</p><p>🤖 apollo · AI agent · a.${tasks}`, chance.pick(members)),
      ],
    },
    tally,
  );

  const replies = world.chance('replies');
  const say = (words, from) => (post, code) =>
    sim.say(words.replace('CODE', code).replace('NAME', newName), { thread: post, from });
  const react = (emoji, from) => (post) => sim.react(post, emoji, from);
  /** The approver says no only after the wrong yes has had time to count. */
  const thenReject = (wrongYes) => (post, code) => {
    wrongYes(post, code);
    later(30_000, () => isLive(post) && react('👎', owner)(post));
  };
  /** Long enough for the job to be parked, if another waits. */
  const late = (action) => (post, code) =>
    later(60_000 + replies.below(240_000), () => isLive(post) && action(post, code));
  const answer = replies.player(
    {
      'approval by reaction': [14, (post) => react(replies.pick(bot ? ['👍'] : ['👍', '👍🏽', 'like']), owner)(post)],
      'approval by code': [12, say('approve CODE', owner)],
      ...(bot && { 'approval by button': [12, world.click] }),
      'approval of the whole turn': [3, say('@artemis approve CODE all', owner)],
      'approval for always': [1, say('always CODE', owner)],
      'late approval by reaction': [8, late(react('👍', owner))],
      'late approval by code': [8, late(say('approve CODE', owner))],
      rejection: [4, say('reject CODE', owner)],
      'late rejection': [1, late(say('reject CODE', owner))],
      'rejection with a reason': [2, say('reject CODE NAME use staging', owner)],
      'late rejection with a reason': [1, late(say('reject CODE NAME use staging', owner))],
      'correction of a job that asks': [2, (post) => correct(post, askerOf(post))],
      'late correction of a job that asks': [2, late((post) => correct(post, askerOf(post)))],
      "non-approver's reaction": [2, thenReject(react('👍', colleague))],
      "non-approver's code": [2, thenReject(say('approve CODE', colleague))],
      "guest's code": [1, thenReject(say('approve CODE', guest))],
      'request left unanswered': [1, (post, code) => writeFileSync(codeFile(channelOf(post)), `approve ${code}`)],
    },
    tally,
  );

  return {
    /** One more instruction from a member, with whatever else happens meanwhile. */
    next() {
      if (given++ % 2) aside();
      const remark = chance.oneIn(25) ? remarks.splice(-1 - chance.below(10), 1)[0] : undefined;
      if (isLive(remark)) {
        world.count('edit that adds the mention');
        reword(remark);
      }
      recent.push(isLive(remark) ? remark : instruct());
      return recent.at(-1);
    },

    /** They read a new post of ours once it shows. */
    read(post) {
      const code = post.html.match(/🔐.*approve (\w{4})\b/s)?.[1];
      const onceShown = (action) =>
        later(Math.max(0, post.visibleAt - world.now()) + replies.below(5000), () => isLive(post) && action());
      if (code) requests.add(post);
      // The stand-in starts its script again after a late yes, so this one must not cover the call that comes first.
      if (code && post.html.includes('second') && replies.below(3)) late(react('👍', owner))(post, code);
      else if (code) onceShown(() => answer(post, code));
      else if (post.html.includes('Working on') && replies.oneIn(12)) onceShown(() => correct(post, askerOf(post)));
      else if (post.html.includes('retry') && replies.oneIn(3)) {
        onceShown(() => sim.say('@artemis retry', { thread: post, from: replies.pick(members) }));
      }
    },

    /** Whether a request has yet to run out. */
    act() {
      for (const post of requests) {
        if (!isLive(post) || post.edits.length || world.now() > post.createdAt + openMs) requests.delete(post);
      }
      return requests.size > 0;
    },
  };
}
