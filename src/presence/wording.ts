import type { Permission, Progress } from '../agent/agent.ts';
import type { Config } from '../config/config.ts';
import type { Request } from '../requests/request.ts';
import { count, duration, shorten } from '../runtime/words.ts';
import type { Person } from '../teams/message.ts';
import { type Block, type Post, text } from '../teams/post.ts';
import type { Ending, Job } from './jobs/jobs.ts';

/** From "Jane Doe", "Doe, Jane" or "Dr. Jane Doe (Contractor)". */
function firstName(person: Person): string | undefined {
  const [before = '', after = ''] = (person.name ?? '').replace(/\(.*?\)/g, '').split(',');
  const given = /^\s*((jr|sr|phd|md|i{2,3})\.?\s*)?$/i.test(after) ? before : after;
  return given.split(/\s+/).find((word) => /\p{L}/u.test(word) && !/^(dr|mr|mrs|ms|prof)\.?$/i.test(word));
}

export function acknowledgment({ asker, input: { summary } }: Job, ahead: number): Post {
  const name = firstName(asker);
  const blocks = [text(`👋 Got it${name ? `, ${name}` : ''}. Working on: ${summary.replace(/[.…]+$/, '')}…`)];
  if (ahead) blocks.push(text(`It is queued behind ${count(ahead, 'other instruction')}.`));
  return { kind: 'acknowledgment', blocks };
}

const STEP_MARKS = { completed: '✅', in_progress: '▶️', pending: '◻️' };
const MAX_PLAN_STEPS = 12;

/** `mask` comes before any shortening. */
export function progressLines({ plan, step }: Progress, mask: (text: string) => string): string[] {
  const first = Math.max(
    0,
    Math.min(plan.findIndex(({ status }) => status !== 'completed') - 2, plan.length - MAX_PLAN_STEPS),
  );
  const lines = plan
    .slice(first, first + MAX_PLAN_STEPS)
    .map((one) => `${STEP_MARKS[one.status]} ${shorten(mask(one.text), 120)}`);
  return step ? [...lines, `Now: ${shorten(mask(step), 120)}`] : lines;
}

const FINAL_STATES: Record<Ending, string> = {
  done: '✅ Done',
  failed: '❌ Failed',
  rejected: '🛑 Stopped',
  cancelled: '🛑 Cancelled',
  interrupted: '❌ Interrupted',
  skipped: '❌ Not run',
};

export function finalState(job: Job, ending: Ending, now: number): string {
  return `${FINAL_STATES[ending]} after ${duration(now - (job.startedAt ?? now))}.`;
}

export function reply(words: string): Post {
  return { kind: 'reply', blocks: [text(words)] };
}

export function failure(words: string, asker: Person, ...more: Block[]): Post {
  return { kind: 'failure', blocks: [text(`❌ ${words}`), ...more], mentions: [asker] };
}

export function retryHint(name: string): Block {
  return text(`Reply "@${name} retry" here to run it again.`);
}

/** What a model refuses, such as an image, stays in the session and may fail every later turn. */
export function freshStartHint(name: string): Block {
  return text(`If it keeps failing, write "@${name} new" first. I then forget our conversation and its images.`);
}

export function permissionBlocks(permission: Permission): Block[] {
  const code = (language?: string): Block => ({ type: 'code', text: permission.detail, language });
  switch (permission.kind) {
    case 'command':
    case 'commandText':
      return [text('🔐 May I run this?'), code('bash')];
    case 'edit':
      return [text(`🔐 May I change ${permission.path}?`), code('diff')];
    case 'read':
      return [text('🔐 May I read this?'), code()];
    case 'other':
      return [text(`🔐 May I use this tool: ${permission.title}?`), code('json')];
  }
}

const MAX_LISTED = 10;

/** `live` are the jobs of one conversation: its readers may not be members of the others. */
export function statusOf(live: Job[], requestsOf: (job: Job) => Request[], now: number): Post {
  const line = ({ input, asker }: Job): string => `${input.summary} (${asker.name ?? 'no name'})`;
  const lines = live
    .filter(({ state }) => state === 'running')
    .map((job) => {
      const approval = requestsOf(job).length ? ', waiting for an approval' : '';
      return `▶️ Running for ${duration(now - (job.startedAt ?? 0))}${approval}: ${line(job)}`;
    });
  const waiting = live.filter(({ state }) => state === 'queued');
  lines.push(...waiting.slice(0, MAX_LISTED).map((job) => `⏳ Waiting: ${line(job)}`));
  if (waiting.length > MAX_LISTED) lines.push(`…and ${count(waiting.length - MAX_LISTED, 'more instruction')}.`);
  return reply(lines.join('\n') || 'I am idle: nothing is running or waiting here.');
}

export function help({ name, sessions, permissions }: Config): Post {
  const approval = {
    ask: ' I ask for approval before I run or change anything.',
    allow: '',
    deny: ' I can read, but not run or change anything.',
  };
  const commands = [
    '- **status**: what I am doing, and what is waiting',
    '- **cancel**: stop the instruction in this thread',
    '- **retry**: run the instruction here again, if it did not finish',
    `- **new**: forget our earlier conversation in this ${sessions === 'thread' ? 'thread' : 'channel'}`,
  ];
  return {
    kind: 'reply',
    blocks: [
      text(`Write @${name} and an instruction, and I will answer in its thread.${approval[permissions]}`),
      text(`I also know these, after @${name}:`),
      { type: 'markdown', text: commands.join('\n') },
      text('Edit a waiting instruction to change it, or delete it to withdraw it.'),
    ],
  };
}
