import { isDeepStrictEqual } from 'node:util';
import {
  AgentProblem,
  type AgentTool,
  type Progress,
  type Prompt,
  type ToolDefinition,
  type Turn,
  type TurnResult,
} from '../../agent/agent.ts';
import type { Config } from '../../config/config.ts';
import type { Project } from '../../config/project.ts';
import type { Log } from '../../daemon/log.ts';
import type { Outbox } from '../../outbox/outbox.ts';
import type { Requests } from '../../requests/requests.ts';
import { codeOf, explain } from '../../runtime/problem.ts';
import { MINUTE, SECOND } from '../../runtime/time.ts';
import { duration, shorten } from '../../runtime/words.ts';
import { readSetting } from '../../store/settings.ts';
import { type Store, StoreProblem } from '../../store/store.ts';
import { isShared } from '../../teams/address.ts';
import type { Person } from '../../teams/message.ts';
import { type Block, type Post, text } from '../../teams/post.ts';
import type { Teams } from '../../teams/teams.ts';
import { digest } from '../../teams/text/signature.ts';
import type { Host, Workspace } from '../../workspace/workspace.ts';
import { ATTACH_FILE, attachFile } from '../files/attach.ts';
import { SCHEDULE, schedule } from '../schedules/tool.ts';
import { START_TASK } from '../tasks/hand-over.ts';
import { failure, freshStartHint, progressLines, retryHint, stopped } from '../wording.ts';
import { answerBlocks, asksBack } from './answer.ts';
import { Approvals } from './approvals.ts';
import { promptFor } from './context.ts';
import { type Ending, hasHandedOver, isRoutine, type Job, type Remark, undelivered } from './jobs.ts';
import type { Workplace } from './prompt.ts';
import type { Queue } from './queue.ts';
import { recordUsage } from './usage.ts';

export interface TurnParts {
  config: Config;
  project: Project;
  host: Host;
  workspace: Workspace;
  teams: Pick<Teams, 'source' | 'directory'>;
  store: Store;
  queue: Queue;
  outbox: Outbox;
  requests: Requests;
  log: Log;
}

/** What sets a turn in the checkout apart from one in a task. */
interface Setting {
  place: Workplace;
  tools?: AgentTool[];
  /** Looks at what an answered turn has left behind. */
  conclude?(said: string): Promise<Conclusion>;
}

export interface Conclusion {
  /** Runs in the transaction that ends the job. */
  record?(): void;
  /** `record` makes the post that ends the job. */
  replacesAnswer?: boolean;
  /** Ours, after the answer. The next reply then needs no mention. */
  question?: string;
}

type OpenSession = Parameters<Turn['prompt']>[0];

/** Progress shows this soon after a change, and otherwise once a minute. */
const PROGRESS_MS = 10 * SECOND;
/** After this long the asker has probably looked away, so the answer mentions them. */
export const LATE_MS = 2 * MINUTE;

/** A started job, from its prompt to its reply. If the job has ended meanwhile, as by `cancel`, the result goes nowhere. */
export async function runTurn(
  parts: TurnParts,
  started: Job,
  signal: AbortSignal,
  setting: Setting,
): Promise<TurnResult> {
  const { config, store, queue, outbox, workspace, project, teams } = parts;
  const approvals = new Approvals(parts, started);
  await store.whenWritable(() => approvals.settle());
  const job = (): Job => queue.jobs.current(started) ?? started;
  const blocksOf = (said = ''): Block[] => answerBlocks(said, project.state, (words) => outbox.mask(words));
  const about = isShared(started.address) ? started.origin.message?.id : undefined;
  const notices: Promise<unknown>[] = [];
  const notify = (blocks: Block[], mentions?: Person[], once?: string): void =>
    void notices.push(
      store.whenWritable(() => outbox.add(started.address, { kind: 'notice', blocks, mentions }, { about, once })),
    );
  /** For what the agent says before or after its answer. A question there waits for a reply too. */
  const expectReplyTo = (said: string): void => {
    if (asksBack(said)) notices.push(store.whenWritable(() => queue.jobs.update(started, { asksBack: true })));
  };
  const offered = [...(setting.tools ?? []), attachFile(parts, started, signal), schedule(parts, started)];
  let session: OpenSession | undefined;

  /** The instruction or, for a session that knows it, what has happened since. */
  async function nextPrompt({ id, takesImages, tools }: OpenSession, resumed: boolean): Promise<Prompt> {
    const now = job();
    const remarks = resumed ? undelivered(now) : now.remarks;
    // By value, as the job is read anew after a write that had to wait for room on the disk.
    const isTaken = (remark: Remark): boolean => remarks.some((one) => isDeepStrictEqual(one, remark));
    await store.whenWritable(() =>
      queue.jobs.update(now, {
        remarks: job().remarks.map((one) => ({ ...one, delivered: one.delivered || isTaken(one) })),
      }),
    );
    const has = ({ name }: ToolDefinition): boolean => tools.includes(name) && offered.some((one) => one.name === name);
    if (remarks.length) approvals.steered();
    const before = resumed ? now : queue.jobs.inThread(now.address).find((one) => one.sessionId === id);
    const { prompt, gaps } = await promptFor(parts, now, {
      before,
      place: setting.place.is === 'checkout' ? { is: 'checkout', handsOver: has(START_TASK) } : setting.place,
      attaches: has(ATTACH_FILE),
      schedules: has(SCHEDULE),
      takesImages,
      resumed,
      remarks,
      granted: approvals.granted,
    });
    // A correction, and a task that it is handed over to, read the same thread again.
    if (gaps)
      notify([text(`⚠️ ${gaps}`)], undefined, `${now.origin.message?.id ?? now.id} ${digest(outbox.mask(gaps))}`);
    return prompt;
  }

  for (;;) {
    const sessionId = session?.id ?? started.sessionId ?? queue.sessions.idOf(started);
    const progress = showProgress(parts, started);
    const result = await workspace.agent.run({
      sessionId,
      signal,
      tools: offered,
      model: readSetting(store, 'model'),
      used: (usage) => void notices.push(store.whenWritable(() => recordUsage(store, started.id, usage))),
      progress: progress.update,
      ranUnasked: (permission) => approvals.ranUnasked(permission),
      permit: (permission, over) => approvals.permit(permission, over),
      othersWait: () => queue.heldUpSince(started) !== undefined,
      interim(said) {
        notify([...blocksOf(said), text('⏳ A command that I started is still running.')]);
        expectReplyTo(said);
      },
      overtaken: (said) => notify(blocksOf(said)),
      lateNews(said) {
        notify(blocksOf(said), [started.asker]);
        expectReplyTo(said);
      },
      steering: { pending: () => undelivered(job()).length > 0, take: () => nextPrompt(session as OpenSession, true) },
      async prompt(opened) {
        const resumed = !opened.lost && (session !== undefined || started.sessionId !== null);
        session = opened;
        if (opened.id !== sessionId) await store.whenWritable(() => queue.sessions.keep(started, opened.id));
        if (opened.lost) notify([text('⚠️ I could not load our earlier conversation, so I am starting afresh.')]);
        const prompt = await nextPrompt(opened, resumed);
        await store.whenWritable(() => queue.jobs.update(started, { sessionId: opened.id }));
        return prompt;
      },
    });
    progress.stop();
    if (result.end === 'failed' && result.error instanceof StoreProblem) throw result.error;
    await Promise.all(notices.splice(0));
    const isFinished = result.end === 'answered' && !approvals.refusal && !signal.aborted && !undelivered(job()).length;
    const conclusion = (isFinished && (await setting.conclude?.(result.text))) || {};
    if (signal.aborted) return result;

    const said = result.end === 'cancelled' || result.end === 'parked' ? [] : blocksOf(result.text);
    for (const note of [result.end === 'answered' && result.note, conclusion.question])
      if (note) said.push(text(`⚠️ ${note}`));
    if (isShared(started.address) && result.end === 'answered' && asksBack(result.text))
      said.push(text(`To answer, quote this post, or write @${config.name}.`));
    const error = result.end === 'failed' ? shorten(outbox.mask(explain(result.error)), 600) : '';
    const { origin, askedAt } = started;
    const late = !isRoutine(origin) && (origin.type === 'schedule' || teams.source.now() - askedAt > LATE_MS);
    const ended = await store.whenWritable(() => {
      const died = result.end === 'failed' && codeOf(result.error) === 'ended';
      if ((result.end === 'parked' || died) && queue.park(started)) return true;
      // A reply may come between the agent's last word and this moment.
      if (result.end === 'answered' && queue.jobs.current(started) && undelivered(job()).length) return false;
      const [state, post] = endingOf(started, result, {
        name: config.name,
        said,
        error,
        refusal: approvals.refusal,
        late,
      });
      const silent = conclusion.replacesAnswer || (state === 'failed' && hasHandedOver(job()));
      if (queue.jobs.current(started)) conclusion.record?.();
      queue.end(started, silent ? 'done' : state, silent ? null : post);
      // After a failure the session may not have kept the thread, so the next prompt brings it again.
      if (result.end !== 'answered' || !session) queue.jobs.update(started, { sessionId: null });
      else {
        queue.sessions.keep(started, session.id);
        queue.jobs.update(started, { asksBack: Boolean(conclusion.question) || asksBack(result.text) });
      }
      return true;
    });
    if (ended) return result;
    if (said.length) notify(said);
  }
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
  if (refusal) return ['rejected', stopped(refusal, asker, ...said, retry)];
  if (result.end === 'cancelled')
    return ['failed', failure('The agent broke off before it had finished.', asker, retry)];
  if (!said.length)
    return ['failed', failure('The agent ended its turn without an answer. Its work may be done.', asker, retry)];
  return ['done', { kind: 'answer', blocks: said, mentions: late ? [asker] : [] }];
}

function showProgress({ queue, outbox }: TurnParts, job: Job): { update(progress: Progress): void; stop(): void } {
  const startedAt = performance.now();
  let latest: Progress = { plan: [], step: null };
  let shown = { lines: '-', at: startedAt };
  const timer = setInterval(() => {
    const lines = progressLines(latest, (words) => outbox.mask(words));
    if (!queue.jobs.current(job) || (lines.join() === shown.lines && performance.now() - shown.at < MINUTE)) return;
    shown = { lines: lines.join(), at: performance.now() };
    queue.acknowledgments.setProgress(job, [...lines, `⏳ ${duration(shown.at - startedAt)} so far`]);
    queue.jobs.changed.ring();
  }, PROGRESS_MS);
  return {
    update(progress) {
      latest = progress;
    },
    stop: () => clearInterval(timer),
  };
}
