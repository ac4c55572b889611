import type { Progress, TurnResult } from '../../agent/agent.ts';
import { AgentProblem } from '../../agent/agent.ts';
import type { Config } from '../../config/config.ts';
import type { Project } from '../../config/project.ts';
import type { Log } from '../../daemon/log.ts';
import type { Outbox } from '../../outbox/outbox.ts';
import type { Requests } from '../../requests/requests.ts';
import { explain } from '../../runtime/problem.ts';
import { MINUTE, SECOND } from '../../runtime/time.ts';
import { duration, shorten } from '../../runtime/words.ts';
import { type Store, StoreProblem } from '../../store/store.ts';
import { type Block, type Post, text } from '../../teams/post.ts';
import type { Teams } from '../../teams/teams.ts';
import type { Workspace } from '../../workspace/workspace.ts';
import { failure, freshStartHint, progressLines, retryHint } from '../wording.ts';
import { answerBlocks } from './answer.ts';
import { Approvals } from './approvals.ts';
import { promptFor } from './context.ts';
import type { Ending, Job } from './jobs.ts';
import type { Queue } from './queue.ts';

export interface TurnParts {
  config: Config;
  project: Project;
  workspace: Workspace;
  teams: Pick<Teams, 'source' | 'directory'>;
  store: Store;
  queue: Queue;
  outbox: Outbox;
  requests: Requests;
  log: Log;
}

/** Progress shows this soon after a change, and otherwise once a minute. */
const PROGRESS_MS = 10 * SECOND;
/** After this long the asker has probably looked away, so the answer mentions them. */
const LATE_MS = 2 * MINUTE;
const ENDS_IN_QUESTION = /[?？؟][^\p{L}\p{N}`]*$/u;

/** A started job, from its prompt to its reply. If the job has ended meanwhile, as by `cancel`, the result goes nowhere. */
export async function runTurn(parts: TurnParts, job: Job, signal: AbortSignal): Promise<TurnResult> {
  const { config, store, queue, outbox, workspace, project, teams } = parts;
  const approvals = new Approvals(parts, job);
  const progress = showProgress(parts, job);
  const sessionId = queue.sessions.idOf(job);
  const blocksOf = (said = ''): Block[] => answerBlocks(said, project.state, (words) => outbox.mask(words));
  const notices: Promise<unknown>[] = [];
  const notify = (...blocks: Block[]): void =>
    void notices.push(store.whenWritable(() => outbox.add(job.address, { kind: 'notice', blocks })));
  let ranIn: string | undefined;

  const result = await workspace.agent.run({
    sessionId,
    signal,
    progress: progress.update,
    permit: (permission, over) => approvals.permit(permission, over),
    othersWait: () => queue.jobs.live().some((one) => one.state === 'queued' && one.sessionKey === job.sessionKey),
    interim: (said) => notify(...blocksOf(said), text('⏳ A command that I started is still running.')),
    async prompt(session) {
      ranIn = session.id;
      if (session.id !== sessionId) await store.whenWritable(() => queue.sessions.keep(job, session.id));
      if (session.lost) notify(text('⚠️ I could not load our earlier conversation, so I am starting afresh.'));
      const before = queue.jobs.inThread(job.address).find((one) => one.sessionId === session.id);
      const { prompt, gaps } = await promptFor(parts, job, before, session.takesImages);
      if (gaps) notify(text(`⚠️ ${gaps}`));
      return prompt;
    },
  });
  progress.stop();
  if (result.end === 'failed' && result.error instanceof StoreProblem) throw result.error;

  await Promise.all(notices);
  const said = result.end === 'cancelled' ? [] : blocksOf(result.text);
  if (result.end === 'answered' && result.note) said.push(text(`⚠️ ${result.note}`));
  const error = result.end === 'failed' ? shorten(outbox.mask(explain(result.error)), 600) : '';
  const late = teams.source.now() - job.askedAt > LATE_MS;
  const [state, post] = endingOf(job, result, { name: config.name, said, error, refusal: approvals.refusal, late });
  await store.whenWritable(() => {
    const ended = queue.end(job, state, post);
    if (!ranIn || result.end !== 'answered') return;
    queue.sessions.keep(job, ranIn);
    queue.jobs.update(job, {
      sessionId: ranIn,
      asksBack: Boolean(ended) && ENDS_IN_QUESTION.test(result.text.slice(-40)),
    });
  });
  return result;
}

function endingOf(
  { asker }: Job,
  result: TurnResult,
  {
    name,
    said,
    error,
    refusal,
    late,
  }: { name: string; said: Block[]; error: string; refusal: string | null; late: boolean },
): [Ending, Post] {
  const retry = retryHint(name);
  if (result.end === 'failed') {
    const hints =
      result.error instanceof AgentProblem && result.error.code === 'reported'
        ? [retry, freshStartHint(name)]
        : [retry];
    return ['failed', failure(error, asker, ...said, ...hints)];
  }
  if (refusal) {
    return [
      'rejected',
      { kind: 'reply', blocks: [text(`🛑 ${refusal} I stopped there.`), ...said, retry], mentions: [asker] },
    ];
  }
  if (result.end === 'cancelled')
    return ['failed', failure('The agent broke off before it had finished.', asker, retry)];
  if (!said.length)
    return ['failed', failure('The agent ended its turn without an answer. Its work may be done.', asker, retry)];
  return ['done', { kind: 'answer', blocks: said, mentions: late ? [asker] : [] }];
}

function showProgress(
  { queue, requests, outbox }: TurnParts,
  job: Job,
): { update(progress: Progress): void; stop(): void } {
  const startedAt = performance.now();
  let latest: Progress = { plan: [], step: null };
  let shown = { lines: '-', at: startedAt };
  const timer = setInterval(() => {
    if (!queue.jobs.current(job)) return;
    const now = requests.openFor(job.id).length ? { ...latest, step: 'waiting for an approval' } : latest;
    const lines = progressLines(now, (words) => outbox.mask(words));
    if (lines.join() === shown.lines && performance.now() - shown.at < MINUTE) return;
    shown = { lines: lines.join(), at: performance.now() };
    try {
      queue.show(job, [...lines, `⏳ ${duration(shown.at - startedAt)} so far`], { passing: true });
    } catch (error) {
      // On a full disk the turn goes on without it.
      if (!(error instanceof StoreProblem)) throw error;
    }
  }, PROGRESS_MS);
  return {
    update(progress) {
      latest = progress;
    },
    stop: () => clearInterval(timer),
  };
}
