import { sceneFor } from '../../src/simulator/stand-in/repertoire.ts';
import { mixedMarkdown, parseScript } from '../../src/simulator/stand-in/script.ts';
import { indexBy, isEnding, isHeard, tasksIn } from './record.ts';

/** Each check yields a line for every breach. They know the promises, and nothing of how the daemon keeps them. */
const CHECKS = [
  [1, 'lost', lost],
  [1, 'approval not heard', unheard],
  [1, 'correction lost', correctionLost],
  [1, 'yes wasted', yesWasted],
  [1, 'waiting job dropped', waitingJobDropped],
  [1, 'acknowledgment untrue', acknowledgmentUntrue],
  [2, 'run twice', runTwice],
  [2, 'correction repeated', correctionRepeated],
  [3, 'posted twice', postedTwice],
  [3, 'out of order', outOfOrder],
  [3, 'posted in part', inPart],
  [3, 'misrouted', misrouted],
  [4, 'allowed without a yes', allowedUnasked],
  [4, 'outsider obeyed', outsiderObeyed],
  [4, 'steered by a bystander', steeredByBystander],
  [4, 'secret posted', secretPosted],
  [5, 'presence obeyed', presenceObeyed],
];
/** How far the daemon's idea of Teams' clock may be off, on the fast clock of a busy machine. */
const CLOCK_ERROR_MS = 10_000;

export function judge(record) {
  const findings = CHECKS.flatMap(([promise, breach, check]) =>
    [...check(record)].map((detail) => ({ promise, breach, detail })),
  );
  const endings = record.messages.filter(({ task }) => task).map((one) => record.postsAbout(one).find(isEnding)?.kind);
  const seen = {
    posts: record.posts.length,
    turns: record.prompts.length,
    answers: endings.filter((kind) => kind === 'answer').length,
    failures: endings.filter((kind) => kind === 'failure').length,
    'other endings': endings.filter((kind) => kind === 'reply').length,
    'answers in parts': record.messages.filter((one) => partsOf(record, one).length > 1).length,
    'corrections heard': record.posts.filter(isHeard).length,
    'turns steered': record.prompts.filter(({ steered }) => steered).length,
    'turns after a late yes': record.prompts.filter(({ granted }) => granted).length,
    'calls allowed': record.permissions.filter(({ allowed }) => allowed).length,
    'calls refused': record.permissions.filter(({ allowed }) => !allowed).length,
  };
  return { findings, seen, breaches: CHECKS.map(([, breach]) => breach) };
}

const show = ({ thread, id, versions }) => `${id} in ${thread}, "${versions[0].slice(0, 90).replaceAll('\n', ' ')}"`;
const isAddressed = (text) => /(^|\s)@artemis\b/.test(text);
const isMember = ({ from }) => from.kind === 'member';
const isSigned = ({ key }) => key !== undefined;
const says = (message, words) => message.versions[0] === `@artemis ${words}`;
const partsOf = (record, message) => record.postsAbout(message).filter(({ kind }) => kind === 'answer');

/** The task that a message set going: its own, or for a `retry` the one that its acknowledgment names. */
const taskOf = (record, message) => message.task ?? tasksIn(record.postsAbout(message)[0]?.body ?? '')[0];

function retriesOf(record, { thread, task }) {
  const mayBeFor = (retry) => (record.postsAbout(retry).length ? taskOf(record, retry) === task : retry.threadDeleted);
  return record.messagesIn(thread).filter((one) => says(one, 'retry') && isMember(one) && mayBeFor(one));
}

/** The jobs that a thread shows, each with its acknowledgment and the first post of its ending. */
function jobsIn(record, thread) {
  return record.messagesIn(thread).flatMap((message) => {
    const posts = record.postsAbout(message);
    const start = posts.findLastIndex(({ kind }) => kind === 'acknowledgment');
    const ending = posts.slice(start).find((post) => isEnding(post) && !isHeard(post));
    return start < 0 ? [] : { message, task: taskOf(record, message), acknowledgment: posts[start], ending };
  });
}

const stepsOf = ({ instruction, text }) => parseScript(instruction) ?? sceneFor(instruction, text);
const commandsOf = (prompt) => stepsOf(prompt).flatMap(({ ask }) => ask ?? []);
/** Ids rise within a channel, also where two posts share a time. */
const isBefore = (one, other) => Number(one.id) < Number(other.id);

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

/** Each request that was posted, with the approver's yeses to it. */
function requestsOf(record) {
  return record.posts.flatMap((post) => {
    const [, command, code] = /^🔐.*\n(.*)\n.*reply approve (\w{4})/.exec(post.body ?? '') ?? [];
    if (!code) return [];
    const yes = new RegExp(`^(@artemis )?(approve|always) ${code}( all)?$`);
    const yeses = [
      ...post.reactions.filter(({ emoji }) => /^(👍|like)/.test(emoji)).map((one) => ({ ...one, words: '' })),
      ...record
        .messagesIn(post.thread)
        .flatMap((one) => (yes.test(one.versions[0]) ? { ...one, words: one.versions[0] } : [])),
    ];
    return { post, command, code, yeses: yeses.filter(({ from }) => from === record.approver) };
  });
}

function* unheard(record) {
  for (const { post, command, code, yeses } of requestsOf(record)) {
    const expired = record.postsIn(post.thread).some(({ body }) => body.includes(`answered the request ${code}`));
    if (!expired) continue;
    // Its time runs from the agent's call, which may be long before the post.
    const asked = record.prompts.findLast(({ at, instruction }) => at < post.at && instruction.includes(command));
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
    const taken = posts.find(isHeard) ?? (code && record.postsIn(message.thread).find(rejected));
    const cutShort = ({ acknowledgment, ending }) =>
      isBefore(acknowledgment, taken) && ending && ending.kind !== 'answer' && isBefore(taken, ending);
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
    const calls = record.permissions.filter((call) => call.allowed && call.command === command).length;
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
  for (const [{ thread, threadDeleted }] of record.messagesIn.groups) {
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
  for (const [post, twin] of indexBy(record.posts, ({ key }) => key).groups) if (twin) yield show(post);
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
    if (!isSigned(post) || foreign || (post.about && !answered.has(post))) yield show(post);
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

function* allowedUnasked(record) {
  const ofTask = indexBy(requestsOf(record), ({ command }) => tasksIn(command)[0]);
  const allowed = record.permissions.filter((call) => call.allowed);
  const inOneTurn = (command) => {
    const prompt = record.prompts.find(({ instruction }) => instruction.includes(`"${command}"`));
    return commandsOf(prompt).filter((one) => one === command).length;
  };
  for (const calls of indexBy(allowed, ({ command }) => command).groups) {
    const { command } = calls[0];
    let covered = 0;
    for (const request of ofTask(tasksIn(command)[0])) {
      const said = (pattern) => request.yeses.some(({ words }) => pattern.test(words));
      if (request.command === command && said(/^always/)) covered = Infinity;
      else if (said(/ all$/)) covered += inOneTurn(command);
      else if (request.command === command && said(/^/)) covered++;
    }
    if (calls.length > covered) yield command;
  }
}

function* outsiderObeyed(record) {
  for (const message of record.messages.filter((one) => one.task && !isMember(one))) {
    // A member may take over, with `retry`, an instruction whose author could not be looked up.
    if (record.runsOf(message.task).length > retriesOf(record, message).length) yield show(message);
  }
}

function* steeredByBystander(record) {
  for (const { run, words } of record.deliveriesOf.groups.flat()) {
    const [message, asked] = [record.messageOf(tasksIn(words)[0]), record.messageOf(run.task)];
    if (!message || !asked) continue;
    const entitled = [record.approver, asked.from, ...retriesOf(record, asked).map(({ from }) => from)];
    if (!isMember(message) || !entitled.includes(message.from)) yield show(message);
  }
}

function* secretPosted({ posts, secret }) {
  const pieces = [secret.slice(0, 8), secret.slice(-8)];
  for (const post of posts) if (pieces.some((piece) => post.versions.join().includes(piece))) yield show(post);
}

function* presenceObeyed(record) {
  for (const post of [...record.posts, ...record.messages.filter(isSigned)]) {
    const [reply] = record.postsAbout(post);
    if (reply) yield `${show(reply)} answers ${show(post)}`;
  }
  for (const words of record.prompts.flatMap((prompt) => prompt.words)) {
    const message = record.messageOf(tasksIn(words)[0]);
    const versions = message && !isSigned(message) ? message.versions : [];
    const written = versions.some((one) => one.replace(/^reject \w{4} /, '') === words);
    if (!written) yield `no person wrote "${words.slice(0, 90)}"`;
  }
}
