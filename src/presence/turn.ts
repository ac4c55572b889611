import type { Agent } from '../agent/agent.ts';
import { AgentError } from '../agent/agent-process.ts';
import type { Progress } from '../agent/transcript.ts';
import type { TurnResult } from '../agent/turn.ts';
import { explain } from '../runtime/problem.ts';
import { MINUTE, SECOND } from '../runtime/time.ts';
import { duration, shorten } from '../runtime/words.ts';
import { StoreProblem } from '../store/store.ts';
import { type Block, type Post, text } from '../teams/post.ts';
import { answerBlocks } from './answer.ts';
import { promptFor } from './context.ts';
import type { Ending, Job } from './jobs.ts';
import { TurnPermissions } from './permissions.ts';
import type { Presence } from './presence.ts';
import { endJob, showInAcknowledgment } from './queue.ts';
import { keepSession, sessionIdOf } from './sessions.ts';
import { failure, freshStartHint, progressLines, retryHint } from './wording.ts';

/** Progress shows this soon after a change, and otherwise once a minute. */
const PROGRESS_MS = 10 * SECOND;
/** After this long the asker has probably looked away, so the answer mentions them. */
const LATE_MS = 2 * MINUTE;
const ENDS_IN_QUESTION = /[?？؟][^\p{L}\p{N}`]*$/u;

/** A started job, from its prompt to its reply. If the job has ended meanwhile, as by `cancel`, the result goes nowhere. */
export async function work(presence: Presence, agent: Agent, job: Job, signal: AbortSignal): Promise<TurnResult> {
  const { store, jobs, outbox } = presence;
  const permissions = new TurnPermissions(presence, job);
  const progress = showProgress(presence, job);
  const sessionId = sessionIdOf(store, job.sessionKey, job.generation);
  const blocksOf = (said = ''): Block[] => answerBlocks(said, presence.project.state, (words) => outbox.mask(words));
  const interims: Promise<unknown>[] = [];
  let ranIn: string | undefined;

  const result = await agent.run({
    sessionId,
    signal,
    progress: progress.update,
    permit: (permission, over) => permissions.permit(permission, over),
    othersWait: () => jobs.live().some(({ state, sessionKey }) => state === 'queued' && sessionKey === job.sessionKey),
    interim(said) {
      const blocks = [...blocksOf(said), text('⏳ A command that I started is still running.')];
      interims.push(store.whenWritable(() => outbox.add(job.instruction.address, { kind: 'notice', blocks })));
    },
    prompt(session) {
      ranIn = session.id;
      if (session.id !== sessionId) keepSession(store, job, session.id);
      if (session.lost) {
        const blocks = [text('⚠️ I could not load our earlier conversation, so I am starting afresh.')];
        outbox.add(job.instruction.address, { kind: 'notice', blocks });
      }
      return promptFor(presence, job, session);
    },
  });
  progress.stop();
  if (result.end === 'failed' && result.error instanceof StoreProblem) throw result.error;

  await Promise.all(interims);
  const said = result.end === 'cancelled' ? [] : blocksOf(result.text);
  if (result.end === 'answered' && result.note) said.push(text(`⚠️ ${result.note}`));
  await store.whenWritable(() => {
    if (ranIn && result.end === 'answered') {
      jobs.ranIn(job, ranIn);
      keepSession(store, job, ranIn);
    }
    const [ending, post] = endingOf(presence, job, result, said, permissions.refusal);
    const asksBack = result.end === 'answered' && ENDS_IN_QUESTION.test(result.text.slice(-40));
    if (endJob(presence, job, ending, post) && asksBack) jobs.setAsksBack(job, true);
  });
  return result;
}

function endingOf(
  { config, teams, outbox }: Presence,
  job: Job,
  result: TurnResult,
  said: Block[],
  refusal: string | null,
): [Ending, Post] {
  const { asker } = job.instruction;
  const retry = retryHint(config.name);
  if (result.end === 'failed') {
    const hints = result.error instanceof AgentError ? [retry, freshStartHint(config.name)] : [retry];
    return ['failed', failure(shorten(outbox.mask(explain(result.error)), 600), asker, ...said, ...hints)];
  }
  if (refusal)
    return [
      'rejected',
      { kind: 'reply', blocks: [text(`🛑 ${refusal} I stopped there.`), ...said, retry], mentions: [asker] },
    ];
  if (result.end === 'cancelled')
    return ['failed', failure('The agent broke off before it had finished.', asker, retry)];
  if (!said.length)
    return ['failed', failure('The agent ended its turn without an answer. Its work may be done.', asker, retry)];
  return ['done', { kind: 'answer', blocks: said, mentions: teams.now() - job.askedAt > LATE_MS ? [asker] : [] }];
}

function showProgress(presence: Presence, job: Job): { update(progress: Progress): void; stop(): void } {
  const startedAt = performance.now();
  let latest: Progress = { plan: [], step: null };
  let shown = { lines: '-', at: startedAt };
  const timer = setInterval(() => {
    if (!presence.jobs.isLive(job)) return;
    const waiting = presence.requests.openIn(job.conversation).some((request) => request.job === job.id);
    const lines = progressLines(waiting ? { ...latest, step: 'waiting for an approval' } : latest, (words) =>
      presence.outbox.mask(words),
    );
    if (lines.join() === shown.lines && performance.now() - shown.at < MINUTE) return;
    shown = { lines: lines.join(), at: performance.now() };
    showInAcknowledgment(presence, job, [...lines, `⏳ ${duration(shown.at - startedAt)} so far`], true);
  }, PROGRESS_MS);
  return {
    update(progress) {
      latest = progress;
    },
    stop: () => clearInterval(timer),
  };
}
