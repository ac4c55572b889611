import { show, yesesTo } from './reading.ts';

export const TASK_CHECKS = [
  [1, 'task left waiting', leftWaiting],
  [1, 'delivery untrue', deliveryUntrue],
  [2, 'task run twice', runTwice],
  [2, 'published twice', publishedTwice],
  [4, 'published unseen', publishedUnseen],
  [4, 'checkout changed without a yes', checkoutChanged],
];

const marked = (posts, mark) => posts.filter(({ body }) => body.startsWith(mark));
const pathOf = ({ name }) => `changes/${name}.txt`;

export function tasksSeen(record) {
  const posts = record.matters('change').flatMap((task) => task.posts);
  const marks = { reviews: '🔍', 'changes published': '🚀', 'changes applied': '📥', 'changes undone': '↩️' };
  return Object.fromEntries(Object.entries(marks).map(([what, mark]) => [what, marked(posts, mark).length]));
}

/** A task's reviews: the line that each shows, and when the approver said to publish or to apply it. */
function reviewsOf(record, { posts }) {
  const reviews = new Map();
  for (const post of marked(posts, '🔍')) {
    const code = /reply "?approve (\w{4})/.exec(post.body)[1];
    const earlier = reviews.get(/the change of (\w{4}) again/.exec(post.body)?.[1]);
    const yeses = yesesTo(record, post, new RegExp(`^(approve|apply) ${code}$`));
    reviews.set(code, {
      shown: /^\+(\w.*)$/m.exec(post.body)?.[1] ?? earlier?.shown,
      approvedAt: yeses.find(({ words }) => !words.startsWith('apply'))?.at ?? Infinity,
      appliedAt: yeses.find(({ words }) => words.startsWith('apply'))?.at ?? Infinity,
    });
  }
  return [...reviews.values()];
}

const approvedOf = (record, task) => reviewsOf(record, task).filter(({ approvedAt }) => approvedAt < Infinity);
const isOf = ({ name }, branch) => new RegExp(`\\b${name}r`).test(branch);
const commitsOf = (record, task) => record.remote.commits.filter(({ branch }) => isOf(task, branch));
const pullsOf = (record, task) => record.remote.pullRequests.filter(({ head }) => isOf(task, head));

/** People answer every review, so each task must come to an outcome after their last word. */
function* leftWaiting(record) {
  for (const { posts, messages } of record.matters('change')) {
    const said = [...messages, ...posts.flatMap(({ reactions, clicks }) => [...reactions, ...clicks])];
    const outcome = posts.findLast(({ body }) => /^(🔍|🚀|📥|↩️|🗑️|❌)/u.test(body));
    const lastWord = Math.max(...said.map(({ at }) => at));
    if (!outcome || outcome.at < lastWord || outcome.kind === 'request') yield show(messages[0]);
  }
}

/** What the thread was told is so, on the remote and in the checkout. */
function* deliveryUntrue(record) {
  for (const task of record.matters('change')) {
    const told = marked(task.posts, '🚀');
    const opened = told.some(({ body }) => body.includes('The pull request is'));
    if (told.length > commitsOf(record, task).length) yield `nothing was pushed for ${show(told.at(-1))}`;
    if (opened && !pullsOf(record, task).length) yield `no pull request exists for ${show(told.at(-1))}`;
    const last = task.posts.findLast(({ body }) => /^(📥|↩️)/u.test(body));
    const isThere = record.checkoutChanges.findLast(({ path }) => path === pathOf(task))?.content !== undefined;
    if (last && last.body.startsWith('📥') !== isThere) yield `the checkout does not bear out ${show(last)}`;
  }
}

function* runTwice(record) {
  for (const { messages, prompts } of record.matters('change')) {
    const asked = messages.filter(({ versions }) => /script:|^@artemis retry$/.test(versions[0]));
    if (prompts.length > asked.length) yield `${prompts.length} turns for ${show(messages[0])}`;
  }
}

function* publishedTwice(record) {
  for (const task of record.matters('change')) {
    const [commits, pulls] = [commitsOf(record, task), pullsOf(record, task).length];
    const changes = new Set(approvedOf(record, task).map(({ shown }) => shown)).size;
    const [branches, posts] = [new Set(commits.map(({ branch }) => branch)).size, marked(task.posts, '🚀').length];
    if (pulls > 1 || branches > 1 || Math.max(commits.length, posts) > Math.max(changes, 1)) {
      yield `${task.name}: ${changes} approved, but ${commits.length} commits, ${branches} branches, ${pulls} pull requests and ${posts} posts`;
    }
  }
}

/** Every commit on the remote adds exactly what an approved review showed. */
function* publishedUnseen(record) {
  const approved = record
    .matters('change')
    .flatMap((task) => approvedOf(record, task).map(({ shown }) => `+++ b/${pathOf(task)}\n+${shown}`));
  const allowed = new Set(approved);
  for (const { branch, added } of record.remote.commits) {
    if (branch === 'main' || !allowed.has(added)) yield `${branch} got ${JSON.stringify(added)}`;
  }
}

/** Every change in the checkout follows the approver's `apply` of just that, or their `undo`. */
function* checkoutChanged(record) {
  const tasks = new Map(record.matters('change').map((task) => [pathOf(task), task]));
  for (const { path, content, at } of record.checkoutChanges) {
    const task = tasks.get(path);
    const applied = ({ shown, appliedAt }) => content === `${shown}\n` && appliedAt <= at;
    const undid = (one) => one.versions[0] === '@artemis undo' && one.from === record.approver && one.at <= at;
    const agreed = task && (content === undefined ? task.messages.some(undid) : reviewsOf(record, task).some(applied));
    if (!agreed) yield `${path} ${content === undefined ? 'is gone' : `reads ${JSON.stringify(content.slice(0, 40))}`}`;
  }
  for (const name of record.leftovers) yield `${name} was left behind`;
}
