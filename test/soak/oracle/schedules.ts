import { CLOCK_ERROR_MS, show, yesesTo } from './reading.ts';
import { isEnding } from './record.ts';

export const SCHEDULE_CHECKS = [
  [1, 'scheduled run missed', missed],
  [2, 'scheduled run not due', notDue],
];

const QUARTER_MS = 15 * 60_000;
const quarterOf = (at) => Math.floor((at + CLOCK_ERROR_MS) / QUARTER_MS);

/** Each schedule with the time of its yes, and the posts that open its runs. */
function schedulesOf(record) {
  return record.matters('plan').map(({ name, posts, messages, prompts }) => {
    const request = posts.find(({ kind }) => kind === 'request');
    const [yes] = request ? yesesTo(record, request, /^approve \w{4}$/) : [];
    const told = (pattern) => posts.find(({ body }) => pattern.test(body));
    const runs = posts.filter(({ body }) => body.startsWith('🗓️ Scheduled by'));
    const turns = prompts.filter(({ instruction }) => instruction === `do ${name}`);
    return { ...record.plans.get(name), asked: messages[0], approvedAt: yes?.at, posts, told, runs, turns };
  });
}

export const schedulesSeen = (record) => ({
  'scheduled runs': schedulesOf(record).flatMap(({ turns }) => turns).length,
});

/** An approved schedule runs until it is removed, and each run ends, or else its thread says why not. */
function* missed(record) {
  for (const { asked, approvedAt, wanted = 1, posts, told, runs } of schedulesOf(record)) {
    const endings = posts.filter((post) => isEnding(post) && !post.about);
    const explained = told(/Nobody answered|I have paused it/) || (wanted === 1 && endings.length);
    if (approvedAt && runs.length < wanted && !explained) yield `${runs.length} of ${wanted} runs for ${show(asked)}`;
    // A run that is removed as its thread opens has only its first post to say so.
    const isRemoved = ({ thread, versions }) => versions.at(-1).includes('🛑 Cancelled') && !record.postsIn(thread)[1];
    if (endings.length + runs.filter(isRemoved).length < runs.length) yield `a run of ${show(asked)} has no ending`;
  }
}

/** No run without a yes, before its time, twice for one time, or after its removal. */
function* notDue(record) {
  for (const { asked, approvedAt = Infinity, dueAt, told, runs, turns } of schedulesOf(record)) {
    const early = (run, index) =>
      dueAt
        ? index > 0 || run.at < Math.max(approvedAt, dueAt - CLOCK_ERROR_MS)
        : // One post may be late, but the next run but one begins only after it.
          quarterOf(run.at) <= Math.max(Math.floor(approvedAt / QUARTER_MS) + index, lastButOne(runs, index));
    const removedAt = told(/^🗑️ The schedule/u)?.at ?? Infinity;
    if (runs.some(early) || runs.filter(({ at }) => at > removedAt).length > 1 || turns.length > runs.length) {
      yield `${runs.length} runs and ${turns.length} turns for ${show(asked)}`;
    }
  }
}

const lastButOne = (runs, index) => Math.floor((runs[index - 2]?.at ?? 0) / QUARTER_MS);
