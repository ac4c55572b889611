import { text as readAll } from 'node:stream/consumers';
import { type Project, requireKnownProject } from '../config/project.ts';
import { isRunning, NOT_RUNNING, notRunning, requireDaemon } from '../daemon/lifetime.ts';
import type { Draft } from '../outbox/rows.ts';
import { collectAsk, hasReceipt, leaveAsk } from '../presence/asks.ts';
import { MAX_INSTRUCTION_LENGTH } from '../presence/inbound/commands.ts';
import { type Job, Jobs } from '../presence/jobs/jobs.ts';
import { Tasks } from '../presence/tasks/tasks.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { explain, Problem } from '../runtime/problem.ts';
import { MINUTE, SECOND, sleep } from '../runtime/time.ts';
import { figure, printable } from '../runtime/words.ts';
import { openStore } from '../store/location.ts';
import type { Store } from '../store/store.ts';
import { linkTo } from '../teams/address.ts';

const EXIT_CODES: Record<Job['state'], number> = {
  done: 0,
  failed: 2,
  interrupted: 2,
  skipped: 2,
  queued: NOT_RUNNING,
  running: NOT_RUNNING,
  parked: NOT_RUNNING,
  rejected: 4,
  cancelled: 4,
};
const LOOK_MS = 25;
const HAND_OVER_MS = MINUTE;
/** Long enough for a restart. */
const ABSENCE_MS = 30 * SECOND;

/** Hands an instruction to the running daemon. */
export async function ask(words: string[], { wait, json }: { wait?: boolean; json?: boolean }): Promise<void> {
  const instruction = (words.join(' ') === '-' ? await readAll(process.stdin) : words.join(' ')).trim();
  if (!instruction) throw new Problem('The instruction is empty.');
  if (instruction.length > MAX_INSTRUCTION_LENGTH) {
    const limit = `An instruction has ${figure(MAX_INSTRUCTION_LENGTH)} characters at most.`;
    throw new Problem(limit, 'Put the long part in a file in the project, and name that.');
  }
  const project = requireKnownProject();
  if (!isRunning(project)) {
    process.exitCode = NOT_RUNNING;
    return console.error(explain(notRunning()));
  }
  requireDaemon(project);
  const store = openStore(project);
  try {
    const id = await handOver(project, store, instruction);
    if (!wait) return console.log(json ? JSON.stringify({ id, state: 'queued' }, null, 2) : `Queued as job ${id}.`);
    const job = await endOf(project, new Jobs(store), id);
    const { state, address } = job;
    const answer = answerOf(store, job);
    const link = (address.kind === 'channel' && address.threadId && linkTo(address)) || null;
    process.exitCode = EXIT_CODES[state];
    if (json) console.log(JSON.stringify({ id, state, answer, link }, null, 2));
    else if (state === 'done') console.log(printable(answer ?? ''));
    else console.error(printable(answer ?? `The daemon has stopped, and job ${id} is ${state}.`));
  } finally {
    store.close();
  }
}

async function handOver(project: Project, store: Store, instruction: string): Promise<number> {
  const id = leaveAsk(store, instruction);
  const end = performance.now() + HAND_OVER_MS;
  while (!hasReceipt(store, id) && isRunning(project) && performance.now() < end) await sleep(LOOK_MS);
  const receipt = collectAsk(store, id);
  if (!receipt) throw new Problem('The daemon did not take it, so it will not run.', `See ${ourCommand('--status')}.`);
  if ('refusal' in receipt) throw new Problem(receipt.refusal);
  return receipt.job;
}

/** The job, or the task that it was handed over to, once that has ended or the daemon is gone. */
async function endOf(project: Project, jobs: Jobs, id: number): Promise<Job> {
  for (let seenAt = performance.now(); ; await sleep(4 * LOOK_MS)) {
    const job = jobs.successorOf(id) as Job;
    if (job.endedAt !== null) return job;
    if (isRunning(project)) seenAt = performance.now();
    else if (performance.now() - seenAt > ABSENCE_MS) return job;
  }
}

/** What the thread is told: the post that ended the job, or its review. */
function answerOf(store: Store, { ending, task, endedAt }: Job): string | null {
  if (endedAt === null) return null;
  const review = task && new Tasks(store, Date.now).stepsOf({ id: task }).findLast((step) => step.type === 'review');
  const sql = 'SELECT draft FROM posts WHERE id = coalesce(?, (SELECT post FROM requests WHERE id = ?))';
  const row = store.get<{ draft: string }>(sql, ending, review ? review.request : null);
  return row ? (JSON.parse(row.draft) as Draft).post.blocks.map((block) => block.text).join('\n\n') : '';
}
