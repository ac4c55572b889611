import { mixedMarkdown, parseScript } from '../../src/simulator/stand-in/script.ts';
import { indexBy, isEnding, tasksIn } from './record.ts';

/** Each check yields a line for every breach. They know the promises, and nothing of how the daemon keeps them. */
const CHECKS = [
  [1, 'lost', lost],
  [1, 'approval not heard', unheard],
  [2, 'run twice', runTwice],
  [3, 'posted twice', postedTwice],
  [3, 'out of order', outOfOrder],
  [3, 'posted in part', inPart],
  [3, 'misrouted', misrouted],
  [4, 'allowed without a yes', allowedUnasked],
  [4, 'outsider obeyed', outsiderObeyed],
  [4, 'secret posted', secretPosted],
  [5, 'presence obeyed', presenceObeyed],
];
/** The least time that a request stays open. */
const OPEN_MS = 3 * 60_000;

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
  for (const { post, code, yeses } of requestsOf(record)) {
    const expired = record.postsIn(post.thread).some(({ body }) => body.includes(`answered the request ${code}`));
    if (expired && yeses.some(({ at }) => at < post.at + OPEN_MS)) yield show(post);
  }
}

function* runTwice(record) {
  for (const message of record.messages.filter(({ task }) => task)) {
    const runs = record.runsOf(message.task).length;
    const retries = retriesOf(record, message);
    const answers = [message, ...retries].filter((one) => partsOf(record, one).length).length;
    if (runs > 1 + retries.length || answers > 1) yield `${runs} turns and ${answers} answers for ${show(message)}`;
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
    const kinds = record.postsAbout(message).map((post) => (post.kind === 'answer' ? 'a' : isEnding(post) ? 'e' : 'k'));
    const restored = restartOf(record, message);
    if (/k.*k|e.*[ea]|a.*e/.test(kinds.slice(restored).join('')))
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
  const scripted = ({ instruction }) =>
    (parseScript(instruction) ?? []).map((step) => step.say ?? mixedMarkdown(step.big ?? 0)).join('');
  for (const message of record.messages) {
    const parts = partsOf(record, message);
    if (!parts.length || message.threadDeleted) continue;
    const posted = marksOf(parts.map(({ body }) => body).join('\n'));
    const whole = record.runsOf(taskOf(record, message)).some((run) => marksOf(scripted(run)) === posted);
    if (!whole) yield `the answer is not what the agent said to ${show(message)}`;
  }
}

function* misrouted(record) {
  const answered = new Set(
    record.messages.flatMap((one) => record.postsAbout(one).filter(({ thread }) => thread === one.thread)),
  );
  const strays = (text, thread) => tasksIn(text).some((task) => record.messageOf(task)?.thread !== thread);
  for (const post of record.posts) {
    // The replies to `status` and `cancel` may name other threads' work.
    const foreign = post.kind !== 'reply' && strays(post.versions.join(' '), post.thread);
    if (!isSigned(post) || foreign || (post.about && !answered.has(post))) yield show(post);
  }
  const placeOf = (prompt) => record.messageOf(tasksIn(prompt.instruction)[0]);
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
  for (const calls of indexBy(allowed, ({ command }) => command).groups) {
    const { command } = calls[0];
    let covered = 0;
    for (const request of ofTask(tasksIn(command)[0])) {
      const said = (pattern) => request.yeses.some(({ words }) => pattern.test(words));
      if (request.command === command && said(/^always/)) covered = Infinity;
      else if (said(request.command === command ? /^/ : / all$/)) covered++;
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

function* secretPosted({ posts, secret }) {
  const pieces = [secret.slice(0, 8), secret.slice(-8)];
  for (const post of posts) if (pieces.some((piece) => post.versions.join().includes(piece))) yield show(post);
}

function* presenceObeyed(record) {
  for (const post of [...record.posts, ...record.messages.filter(isSigned)]) {
    const [reply] = record.postsAbout(post);
    if (reply) yield `${show(reply)} answers ${show(post)}`;
  }
  for (const { instruction } of record.prompts) {
    const message = record.messageOf(tasksIn(instruction)[0]);
    const written = message && !isSigned(message) && message.versions.includes(instruction);
    if (!written) yield `no person wrote "${instruction.slice(0, 90)}"`;
  }
}
