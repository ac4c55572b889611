import type { Outbox } from '../../outbox/outbox.ts';
import type { Request } from '../../requests/request.ts';
import type { Requests } from '../../requests/requests.ts';
import { count, duration } from '../../runtime/words.ts';
import type { Person } from '../../teams/message.ts';
import { type Post, text } from '../../teams/post.ts';
import { type Ending, firstOriginOf, type Job, lacksThread, undelivered } from './jobs.ts';

/** How many sessions work in the checkout at the same time, and how many tasks beside them. */
export const MAX_TURNS = 4;
/** Further back a job's place is not counted down, as each step costs an edit of every acknowledgment behind it. */
const MAX_COUNTED = 10;

/** Where a job stands. */
export type Standing =
  | { is: 'queued'; ahead: number; behindApproval: boolean }
  /** The owner has its session in a terminal. */
  | { is: 'queued'; held: true }
  | { is: 'working'; progress: string[] }
  | { is: 'asking' | 'parked'; request: Request }
  | { is: 'ended'; ending: Ending; tookMs: number | null };

const ENDINGS: Record<Ending, string> = {
  done: '✅ Done',
  failed: '❌ Failed',
  rejected: '🛑 Stopped',
  cancelled: '🛑 Cancelled',
  interrupted: '❌ Interrupted',
  skipped: '❌ Not run',
};

/** From "Jane Doe", "Doe, Jane" or "Dr. Jane Doe (Contractor)". */
function firstName(person: Person): string | undefined {
  const [before = '', after = ''] = (person.name ?? '').replace(/\(.*?\)/g, '').split(',');
  const given = /^\s*((jr|sr|phd|md|i{2,3})\.?\s*)?$/i.test(after) ? before : after;
  return given.split(/\s+/).find((word) => /\p{L}/u.test(word) && !/^(dr|mr|mrs|ms|prof)\.?$/i.test(word));
}

export const whoAnswers = ({ responders }: Request): string =>
  responders.map(({ name }) => name ?? 'an approver').join(' or ');

/** Where nobody has just written to us, it says why we work. */
function opening({ asker, input: { summary }, ...job }: Job, standing: Standing): string {
  const origin = firstOriginOf(job);
  const whose = asker.name ?? 'my owner';
  if (origin.type === 'schedule')
    return `🗓️ Scheduled${asker.name ? ` by ${asker.name}` : ''} (${origin.code}): ${summary}`;
  if (origin.type === 'trigger') return `🚨 I have a standing instruction for this alert: ${summary}`;
  if (origin.type === 'command-line') return `💻 From the command line, for ${whose}: ${summary}`;
  const name = firstName(asker);
  const what = standing.is === 'working' ? `Working on: ${summary.replace(/[.…]+$/, '')}…` : `You asked: ${summary}`;
  return `👋 Got it${name ? `, ${name}` : ''}. ${what}`;
}

export function acknowledgment(job: Job, standing: Standing): Post {
  const { input, task, address } = job;
  const place = task
    ? '🌿 It is a task, in a worktree of its own.'
    : input.task && !lacksThread(address) && 'There are no tasks here, so this is an ordinary instruction.';
  const details = [...(place ? [place] : []), ...linesFor(standing)];
  const lines = [opening(job, standing), details.join('\n')];
  return { kind: 'acknowledgment', blocks: lines.filter(Boolean).map(text) };
}

function linesFor(standing: Standing): string[] {
  switch (standing.is) {
    case 'queued': {
      if ('held' in standing) return ['⏳ It waits, because my owner has this session open in a terminal.'];
      const { ahead, behindApproval } = standing;
      const others =
        ahead > MAX_COUNTED ? `more than ${MAX_COUNTED} other instructions` : count(ahead, 'other instruction');
      return [`⏳ It is queued behind ${others}${behindApproval ? ', and the first waits for an approval' : ''}.`];
    }
    case 'working':
      return standing.progress;
    case 'asking':
      return [`⏳ Waiting for ${whoAnswers(standing.request)} to approve ${standing.request.code}.`];
    case 'parked':
      return [`⏸️ Parked until ${whoAnswers(standing.request)} answers ${standing.request.code}. I then carry on.`];
    case 'ended':
      return [`${ENDINGS[standing.ending]}${standing.tookMs === null ? '' : ` after ${duration(standing.tookMs)}`}.`];
  }
}

/** Keeps each job's first post true. */
export class Acknowledgments {
  /** The keys of the sessions that the owner has, or waits to have, in a terminal. */
  readonly held = new Set<string>();
  readonly #progress = new Map<number, string[]>();
  readonly #shown = new Map<number, { job: Job; lines: string; words: string }>();

  constructor(
    private readonly outbox: Outbox,
    private readonly requests: Requests,
  ) {}

  /** Where each of the live jobs stands. They are oldest first, which is the order in which they run. */
  standings(live: Job[]): Map<number, Standing> {
    const [inCheckout, inTasks] = [live.filter(({ task }) => !task), live.filter(({ task }) => task)];
    return new Map([...this.#standingsAmong(inCheckout), ...this.#standingsAmong(inTasks)]);
  }

  #standingsAmong(live: Job[]): Map<number, Standing> {
    const standings = new Map<number, Standing>();
    const lines = new Map<string, Standing[]>();
    let inLine = 0;
    for (const job of live.toSorted((a, b) => Number(b.state === 'running') - Number(a.state === 'running'))) {
      const [request] = job.awaiting ? this.requests.openFor(job.id) : [];
      if (request && job.state === 'parked' && !undelivered(job).length) {
        standings.set(job.id, { is: 'parked', request });
        continue;
      }
      if (job.state !== 'running' && this.held.has(job.sessionKey)) {
        standings.set(job.id, { is: 'queued', held: true });
        continue;
      }
      const line = lines.get(job.sessionKey) ?? [];
      const slot = line.length ? 0 : lines.size;
      const ahead = job.state === 'running' ? 0 : line.length || (slot >= MAX_TURNS ? inLine : 0);
      const own: Standing = request
        ? { is: 'asking', request }
        : { is: 'working', progress: this.#progress.get(job.id) ?? [] };
      const standing: Standing = ahead ? { is: 'queued', ahead, behindApproval: line[0]?.is === 'asking' } : own;
      standings.set(job.id, standing);
      line.push(standing);
      lines.set(job.sessionKey, line);
      inLine++;
    }
    return standings;
  }

  /** Edits the acknowledgments that no longer say what is so. */
  refresh(live: Job[]): void {
    const standings = this.standings(live);
    for (const job of live) this.show(job, standings.get(job.id) as Standing);
  }

  setProgress(job: Job, lines: string[]): void {
    this.#progress.set(job.id, lines);
  }

  show(job: Job, standing: Standing): void {
    const [shown, lines] = [this.#shown.get(job.id), `${standing.is} ${linesFor(standing)}`];
    // Each step of a long queue changes only a few of its jobs, and a job that has changed is a new object.
    if (!job.acknowledgment || (shown?.job === job && shown.lines === lines)) return;
    const post = acknowledgment(job, standing);
    const words = post.blocks.map((block) => block.text).join();
    const progress = standing.is === 'working' && standing.progress.length > 0;
    // One that has not gone out yet is simply replaced, unless that would put "done" above its answer.
    const mayReplace = standing.is !== 'ended' && !progress;
    if (shown?.words !== words && !(mayReplace && this.outbox.replace(job.acknowledgment, post))) {
      this.outbox.edit(job.acknowledgment, () => post, { passing: progress });
    }
    this.#shown.set(job.id, { job, lines, words });
    if (standing.is !== 'working') this.#progress.delete(job.id);
    if (standing.is === 'ended') this.#shown.delete(job.id);
  }
}
