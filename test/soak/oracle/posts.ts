import { mixedMarkdown } from '../../../src/simulator/stand-in/script.ts';
import { isSigned, partsOf, show, stepsOf, taskOf } from './reading.ts';
import { indexBy, isEnding, isHeard, tasksIn } from './record.ts';

export const POST_CHECKS = [
  [3, 'posted twice', postedTwice],
  [3, 'out of order', outOfOrder],
  [3, 'posted in part', inPart],
  [3, 'misrouted', misrouted],
];

/** An instruction that an edit withdrew unstarted, and a later edit brought back, begins anew at this post. */
function restartOf(record, message) {
  const posts = record.postsAbout(message);
  const withdrawals = posts
    .slice(0, -1)
    .flatMap(({ body }, index) => (body.includes('Withdrawn: the edited') ? index + 1 : []));
  const comebacks = message.versions.slice(0, -1).filter((words) => words === 'Never mind.').length;
  return withdrawals.slice(0, comebacks).at(-1) ?? 0;
}

function* postedTwice(record) {
  for (const [post, twin] of indexBy(record.postsIn.groups.flat(), ({ key }) => key).groups) if (twin) yield show(post);
  for (const message of record.messages) {
    const posts = record.postsAbout(message).slice(restartOf(record, message));
    const others = posts.filter((post) => !isHeard(post));
    const kinds = others.map((post) => (post.kind === 'answer' ? 'a' : isEnding(post) ? 'e' : 'k'));
    // Each wording of a correction is heard once.
    const receptions = posts.length - others.length + Math.min(others.length, 1);
    if (/k.*k|e.*[ea]|a.*e/.test(kinds.join('')) || receptions > message.versions.length)
      yield `more than one beginning or ending for ${show(message)}`;
  }
}

function* outOfOrder(record) {
  for (const message of record.messages) {
    const [posts, parts, thread] = [
      record.postsAbout(message),
      partsOf(record, message),
      record.postsIn(message.thread),
    ];
    const first = posts.findIndex(({ kind }) => kind === 'acknowledgment');
    if (first > 0 || (parts.length && first < 0)) yield `the acknowledgment is not first for ${show(message)}`;
    if (parts.length && thread.indexOf(parts.at(-1)) - thread.indexOf(parts[0]) >= parts.length) {
      yield `another post stands inside the answer to ${show(message)}`;
    }
  }
}

/** The numbered words of a text, which show a piece that is lost, repeated or moved. */
const marksOf = (text) => text.match(/\b(task\d+v\d+|step\d+|[ab]\d+)\b/g)?.join() ?? '';

function* inPart(record) {
  const scripted = (prompt) =>
    stepsOf(prompt)
      .map((step) => step.say ?? mixedMarkdown(step.big ?? 0))
      .join('');
  for (const message of record.messages) {
    const parts = partsOf(record, message);
    if (!parts.length || message.threadDeleted) continue;
    const posted = marksOf(parts.map(({ body }) => body).join('\n'));
    const whole = record
      .runsOf(taskOf(record, message))
      .some((run) => marksOf(scripted(run.prompts.at(-1))) === posted);
    if (!whole) yield `the answer is not what the agent said to ${show(message)}`;
  }
}

function* misrouted(record) {
  /** An ending whose thread is gone opens a new one in its channel, which stands for the old. */
  const homeOf = ({ thread, channel }) => {
    const [first] = record.postsIn(thread);
    const asked = record.messageOf(
      tasksIn(/^The thread of this instruction was deleted: .*/.exec(first.body)?.[0] ?? '')[0],
    );
    return asked?.threadDeleted && asked.channel === channel ? asked.thread : thread;
  };
  const answered = new Set(
    record.messages.flatMap((one) =>
      record.postsAbout(one).filter((post) => [post.thread, homeOf(post)].includes(one.thread)),
    ),
  );
  const strays = (text, thread) => tasksIn(text).some((task) => record.messageOf(task)?.thread !== thread);
  for (const post of record.posts) {
    // The replies to `status` and `cancel` may name other threads' work.
    const foreign = post.kind !== 'reply' && strays(post.versions.join(' '), homeOf(post));
    const adrift =
      post.kind === 'reply' && post.thread.endsWith(`/${post.id}`) && !post.body.startsWith('The thread of');
    if (!isSigned(post) || foreign || adrift || (post.about && !answered.has(post))) yield show(post);
  }
  const placeOf = ({ run }) => record.messageOf(run.task);
  for (const prompt of record.prompts) {
    if (strays(prompt.text, placeOf(prompt)?.thread)) yield `another thread is quoted to ${prompt.instruction}`;
  }
  for (const prompts of indexBy(record.prompts, ({ sessionId }) => sessionId).groups) {
    const channels = new Set(prompts.flatMap((prompt) => placeOf(prompt)?.channel ?? []));
    if (channels.size > 1) yield `session ${prompts[0].sessionId} served ${channels.size} channels`;
  }
}
