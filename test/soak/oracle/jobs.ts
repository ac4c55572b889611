import {
  CLOCK_ERROR_MS,
  commandsOf,
  isBefore,
  isMember,
  isSigned,
  jobsIn,
  partsOf,
  requestsOf,
  retriesOf,
  says,
  show,
} from './reading.ts';
import { indexBy, isEnding, isHeard, tasksIn } from './record.ts';

export const JOB_CHECKS = [
  [1, 'lost', lost],
  [1, 'approval not heard', unheard],
  [1, 'correction lost', correctionLost],
  [1, 'yes wasted', yesWasted],
  [1, 'waiting job dropped', waitingJobDropped],
  [1, 'acknowledgment untrue', acknowledgmentUntrue],
  [2, 'run twice', runTwice],
  [2, 'correction repeated', correctionRepeated],
];

const isAddressed = (text) => /(^|\s)@artemis\b/.test(text);

function* lost(record) {
  for (const message of record.messages) {
    const posts = record.postsAbout(message);
    const stands = !message.deleted && isAddressed(message.versions.at(-1)) && isMember(message) && !isSigned(message);
    const begun = posts.length || (message.task && record.runsOf(message.task).length);
    // Teams takes no post in a thread whose root is deleted.
    if (message.threadDeleted || posts.some(isEnding) || !(stands || begun)) continue;
    // These two show in what becomes of another instruction.
    if (/^@artemis approve /.test(message.versions[0])) continue;
    const cancelled = ({ at, body }) => at >= message.at && body.includes('Cancelled by');
    if (!(says(message, 'cancel') && record.postsIn(message.thread).some(cancelled))) yield show(message);
  }
}

function* unheard(record) {
  for (const { post, command, code, yeses } of requestsOf(record)) {
    const expired = record.postsIn(post.thread).some(({ body }) => body.includes(`answered the request ${code}`));
    if (!expired) continue;
    // Its time runs from the agent's call, which may be long before the post.
    const asked = record
      .promptsOf(tasksIn(command)[0])
      .findLast(({ at, instruction }) => at < post.at && instruction.includes(command));
    if (yeses.some(({ at }) => at < (asked ?? post).at + record.openMs - CLOCK_ERROR_MS)) yield show(post);
  }
}

/** A correction reaches the agent, or else the thread sees that its job did not finish. */
function* correctionLost(record) {
  for (const message of record.messages.filter((one) => one.task && !one.deleted && !one.threadDeleted)) {
    if (record.deliveriesOf(message.task).length) continue;
    const [posts, jobs] = [record.postsAbout(message), jobsIn(record, message.thread)];
    const code = /^reject (\w{4}) /.exec(message.versions[0])?.[1];
    const rejected = ({ body, versions }) => body.includes(`reject ${code}`) && versions.at(-1).includes('Rejected');
    // One that came too late is only kept for a retry.
    const taken =
      posts.find((post) => isHeard(post) && !post.body.startsWith('📝')) ??
      (code && record.postsIn(message.thread).find(rejected));
    const cutShort = ({ message: asked, ending }) =>
      isBefore(record.postsAbout(asked)[0], taken) && ending && ending.kind !== 'answer' && isBefore(taken, ending);
    if (taken && !jobs.some(cutShort)) yield `the agent never got ${show(message)}`;

    const wasAtWork = ({ message: asked, task, ending }) =>
      [asked.from, record.approver].includes(message.from) &&
      asked.versions.length === 1 &&
      isBefore(asked, message) &&
      ending?.kind === 'answer' &&
      message.at < record.runsOf(task).at(-1)?.endedAt - CLOCK_ERROR_MS;
    const plain = !code && !isSigned(message) && message.versions.length === 1;
    if (plain && !posts.length && jobs.some(wasAtWork)) yield `nothing was said to ${show(message)}`;
  }
}

/** Where a job needs one command and nobody interferes, each yes runs it, however late it comes. */
function* yesWasted(record) {
  const approved = requestsOf(record).filter(({ yeses }) => yeses.length);
  for (const requests of indexBy(approved, ({ command }) => command).groups) {
    const [{ command, post }] = requests;
    const [run, again] = record.runsOf(tasksIn(command)[0]);
    if (!run || again || run.corrections.length || commandsOf(run.prompts[0]).some((one) => one !== command)) continue;
    const answered = jobsIn(record, post.thread).some((job) => job.task === run.task && job.ending?.kind === 'answer');
    const calls = record.allowedCalls(command).length;
    if (answered && calls < requests.length) yield `${requests.length} yeses ran "${command}" ${calls} times`;
  }
}

/** A job that only waits for an approver outlives the daemon. */
function* waitingJobDropped(record) {
  for (const { post, command } of requestsOf(record).filter((one) => one.post.versions.at(-1).includes('Void'))) {
    for (const { task, acknowledgment, ending } of jobsIn(record, post.thread)) {
      if (task !== tasksIn(command)[0] || !ending?.body.includes('I was shut down')) continue;
      const meanwhile = (one) => isBefore(acknowledgment, one) && isBefore(one, ending);
      // A correction voids the request, and sets the job to work again.
      if (meanwhile(post) && !record.postsIn(post.thread).filter(isHeard).some(meanwhile)) yield show(post);
    }
  }
}

function* acknowledgmentUntrue(record) {
  for (const [{ thread, threadDeleted }] of indexBy(record.messages, (one) => one.thread).groups) {
    for (const { acknowledgment, ending } of threadDeleted ? [] : jobsIn(record, thread)) {
      const last = acknowledgment.versions.at(-1);
      const truth = ending?.kind === 'answer' ? /\n✅ Done/ : /\n(❌|🛑)/u;
      if (ending && !truth.test(last)) yield `${show(ending)} stands under "${last.split('\n').at(-2)}"`;
    }
  }
}

function* runTwice(record) {
  for (const message of record.messages.filter(({ task }) => task)) {
    const runs = record.runsOf(message.task).length;
    const retries = retriesOf(record, message);
    const answers = [message, ...retries].filter((one) => partsOf(record, one).length).length;
    if (runs > 1 + retries.length || answers > 1) yield `${runs} turns and ${answers} answers for ${show(message)}`;
  }
  const approved = indexBy(
    requestsOf(record).filter(({ yeses }) => yeses.length),
    ({ command }) => command,
  );
  const resumed = record.prompts.filter(({ granted, steered }) => granted && !steered);
  for (const prompts of indexBy(resumed, ({ granted }) => granted).groups) {
    const [{ granted }] = prompts;
    if (prompts.length > approved(granted).length) yield `${prompts.length} turns were told to run "${granted}"`;
  }
}

/** Each wording reaches one job, and once in each of its runs: `retry` brings it along. */
function* correctionRepeated(record) {
  const all = record.deliveriesOf.groups.flat();
  for (const deliveries of indexBy(all, ({ words }) => words).groups) {
    const [{ words }] = deliveries;
    const runs = new Set(deliveries.map(({ run }) => run));
    const jobs = new Set([...runs].map(({ task }) => task));
    const ranByItself = record.runsOf(tasksIn(words)[0]).some(({ prompts }) => prompts[0].words[0] === words);
    if (runs.size < deliveries.length || jobs.size > 1 || ranByItself) yield words.slice(0, 90);
  }
}
