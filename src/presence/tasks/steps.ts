import type { Answer, Request } from '../../requests/request.ts';
import { explain } from '../../runtime/problem.ts';
import { shorten } from '../../runtime/words.ts';
import { StoreProblem } from '../../store/store.ts';
import { linkTo } from '../../teams/address.ts';
import type { Person } from '../../teams/message.ts';
import { type Block, type Post, text } from '../../teams/post.ts';
import { applyChange, undoChange } from '../../workspace/apply.ts';
import { snapshot } from '../../workspace/change.ts';
import { diffWithWhole } from '../../workspace/diff.ts';
import { recordDecision } from '../../workspace/grants.ts';
import { publish } from '../../workspace/publish.ts';
import { removeOthers, removeWorktree, type Worktree } from '../../workspace/worktree.ts';
import { plainInput } from '../jobs/jobs.ts';
import { diffBlocks } from '../jobs/request-post.ts';
import type { TurnParts } from '../jobs/turn.ts';
import { failure, reply } from '../wording.ts';
import { changeBlocks, LAPSE_MS, openReview, voidReview, whatStays } from './review.ts';
import type { Review, StoredStep, Task } from './tasks.ts';

/** What is stored, together with the end of the step. Gives the post that tells the thread. */
type Outcome = () => Post | undefined;

const MAX_DIFF = 60_000;

/** Carries out a step. All that it does outside the database can be done again, so a kill only delays it. */
export async function takeStep(parts: TurnParts, step: StoredStep): Promise<void> {
  const { store, queue, outbox } = parts;
  const task = queue.tasks.get(step.task);
  const outcome =
    step.type === 'review'
      ? await afterReview(parts, task, step.review, parts.requests.get(step.request))
      : await { diff, undo }[step.type](parts, task).catch((error) => () => failure(wordsOf(parts, error), step.by));
  await store.whenWritable(() => {
    queue.tasks.finishStep(step);
    const post = outcome();
    if (post) outbox.add(task.address, post, { about: step.type === 'review' ? undefined : step.about });
  });
}

function wordsOf({ outbox }: TurnParts, error: unknown): string {
  if (error instanceof StoreProblem) throw error;
  return shorten(outbox.mask(explain(error)), 800);
}

async function afterReview(parts: TurnParts, task: Task, review: Review, request?: Request): Promise<Outcome> {
  if (request?.state === 'expired') {
    return () => discard(parts, task, `⌛ Nobody answered the review ${request.code} in 7 days`);
  }
  const answer = request?.answer;
  if (!answer) return () => undefined;
  const applies = answer.scope === 'apply';
  const outcome =
    answer.state === 'rejected'
      ? () => rejected(parts, task, answer)
      : await (applies ? apply(parts, task, review) : published(parts, task, review, request, answer)).catch(
          (error) => () => askAgain(parts, task, review, request, wordsOf(parts, error)),
        );
  return () => {
    const asked = `${applies ? 'apply' : 'publish'} ${review.change.commit.slice(0, 10)}: ${review.title}`;
    const by = answer.by.name ?? answer.by.id;
    recordDecision(parts.store, review.job, { asked, allowed: answer.state === 'approved', by, how: 'once' });
    return outcome();
  };
}

function rejected(parts: TurnParts, task: Task, { by, at, text: reason }: Answer): Post | undefined {
  if (!reason) return discard(parts, task, `🗑️ ${by.name ?? 'An approver'} rejected it`);
  const summary = shorten(parts.outbox.mask(reason), 80);
  const input = plainInput(`I reject the change as it stands. Revise it. My reason: ${reason}`, summary);
  parts.queue.submit({ origin: { type: 'review' }, asker: by, address: task.address, input, askedAt: at });
}

function discard(parts: TurnParts, task: Task, why: string): Post {
  const { queue } = parts;
  for (const job of queue.jobs.live().filter((one) => one.task === task.id)) queue.end(job, 'cancelled', null);
  voidReview(parts, task);
  queue.tasks.update(task, { open: false });
  return reply(`${why}, so I discarded the change and closed this task. ${whatStays(task)}`.trim());
}

/** The yes is spent, so the same change is put up again, unless a later one has taken its place. */
function askAgain(parts: TurnParts, task: Task, review: Review, request: Request, problem: string): Post | undefined {
  if (parts.queue.tasks.stepsOf(task).some(({ type }) => type === 'review')) return failure(problem, task.asker);
  openReview(parts, task, review, request.responders, [
    text(`🔍 ${review.title}`),
    text(`❌ ${problem}`),
    text(`Nothing is lost: this is the change of ${request.code} again. Answer once that is put right.`),
  ]);
}

async function published(
  parts: TurnParts,
  task: Task,
  review: Review,
  request: Request,
  answer: Answer,
): Promise<Outcome> {
  const { change, branch, title, description } = review;
  const nameOf = ({ name }: Person): string => shorten(name ?? 'someone', 100);
  const credit = `Asked for by ${nameOf(task.asker)} and approved by ${nameOf(answer.by)} in Teams: ${linkTo(task.address)}`;
  const body = `${description}\n\n${credit}`.trim();
  const options = { branch, title, body, previous: task.published };
  const result = await publish(parts.project, task.worktree as Worktree, change, options);
  const problem = result.problem && parts.outbox.mask(result.problem);
  return () => {
    const failed = Boolean(problem) && !result.pushed;
    parts.queue.tasks.update(task, { published: { ...result, tree: failed ? '' : change.tree } });
    if (failed) return askAgain(parts, task, review, request, `I could not publish it. ${problem}`);
    markDelivered(parts, task, review);
    const { url, opened, pushed } = result;
    const what = opened
      ? `🚀 The pull request is ${task.published?.url === url && task.published.opened ? 'updated' : 'open'}:`
      : `🚀 It is ${pushed ? 'pushed to' : 'committed on'} the branch ${result.branch}.${url ? ' Open its pull request here:' : ''}`;
    const blocks: Block[] = [text(what), ...(url ? [{ type: 'markdown' as const, text: `<${url}>` }] : [])];
    return { kind: 'reply', blocks: [...blocks, ...(problem ? [text(`⚠️ ${problem}`)] : [])], mentions: [task.asker] };
  };
}

async function apply(parts: TurnParts, task: Task, review: Review): Promise<Outcome> {
  const { change } = review;
  await applyChange(parts.project, task.worktree as Worktree, change, task.applied);
  return () => {
    parts.queue.tasks.update(task, { applied: change });
    markDelivered(parts, task, review);
    return reply('📥 It is applied to my owner’s working tree, and not committed. "undo" takes it back.');
  };
}

/** Not if the agent has worked on since the review, as its worktree may then hold more. */
function markDelivered({ queue }: TurnParts, task: Task, review: Review): void {
  const [latest] = queue.jobsOf(task);
  queue.tasks.update(task, { delivered: latest?.state === 'done' && (latest.id === review.job || !latest.asksBack) });
}

async function undo({ project, queue }: TurnParts, task: Task): Promise<Outcome> {
  if (!task.applied) return () => reply('Nothing of this task is applied to my owner’s working tree.');
  await undoChange(project, task.worktree as Worktree, task.applied);
  return () => {
    queue.tasks.update(task, { applied: undefined, delivered: false });
    return reply('↩️ I took the change out of my owner’s working tree again.');
  };
}

async function diff({ project, host, outbox }: TurnParts, { open, worktree }: Task): Promise<Outcome> {
  const change = open && worktree && (await snapshot(project, worktree, host.secrets));
  if (!change) return () => reply(open ? 'This task has changed nothing so far.' : 'This task is closed.');
  const shown = await diffWithWhole(project, worktree, change, host.secrets, MAX_DIFF);
  const more = `My owner can see all of it with: git show ${change.commit.slice(0, 12)}`;
  const blocks = [...changeBlocks(change, (words) => outbox.mask(words)), ...diffBlocks(shown, more)];
  return () => ({ kind: 'reply', blocks });
}

/** Closes the tasks that have lapsed, and removes the worktrees of the closed ones. */
export async function sweep(parts: TurnParts, inUse: () => number[]): Promise<void> {
  const { store, queue, outbox, project, teams, host } = parts;
  const lapsedAt = teams.source.now() - LAPSE_MS;
  const isBusy = (task: Task): boolean =>
    inUse().includes(task.id) ||
    queue.jobs.live().some((job) => job.task === task.id) ||
    queue.tasks.stepsOf(task).length > 0;
  const hasLapsed = (task: Task): boolean => task.touchedAt < lapsedAt && !isBusy(task);
  for (const { id, open, delivered, worktree } of queue.tasks.kept().filter(hasLapsed)) {
    // A folder that cannot be read has nothing to lose.
    const edits = open && !delivered && worktree && (await snapshot(project, worktree, host.secrets).catch(() => null));
    await store.whenWritable(() => {
      if (!hasLapsed(queue.tasks.get(id))) return;
      const { address } = queue.tasks.update({ id }, { open: false, applied: undefined });
      const words = '⌛ Nobody went on with this task in 7 days, so I closed it and discarded its unfinished edits.';
      if (edits) outbox.add(address, { kind: 'notice', blocks: [text(words)] });
    });
  }
  const kept = [...queue.tasks.kept(), ...inUse().map((id) => queue.tasks.get(id))];
  await removeOthers(
    project,
    kept.map(({ name }) => name),
  );
  for (const task of kept)
    if (task.worktree && !task.open && !isBusy(task)) await removeWorktree(project, task.worktree);
}
