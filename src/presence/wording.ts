import type { Progress } from '../agent/agent.ts';
import type { Config } from '../config/config.ts';
import type { Request } from '../requests/request.ts';
import { count, duration, shorten } from '../runtime/words.ts';
import type { Address } from '../teams/address.ts';
import type { Person } from '../teams/message.ts';
import { type Block, type Post, text } from '../teams/post.ts';
import { type Standing, whoAnswers } from './jobs/acknowledgments.ts';
import type { Job } from './jobs/jobs.ts';
import { describePersonUsage, type PersonUsage } from './jobs/usage.ts';
import { nextRunOf, type Schedule } from './schedules/schedules.ts';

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

/** For a turn that a refused tool call ended. */
export function stopped(why: string, asker: Person, ...more: Block[]): Post {
  return { kind: 'reply', blocks: [text(`🛑 ${why} I stopped there.`), ...more], mentions: [asker] };
}

const MAX_LISTED = 10;
const MAX_PEOPLE = 25;

/** `live` are the jobs of one conversation: its readers may not be members of the others. */
export function statusOf(live: Job[], standings: Map<number, Standing>, reviews: Request[], now: number): Post {
  const waiting = live.filter((job) => standings.get(job.id)?.is === 'queued');
  const lines = [...live.filter((job) => !waiting.includes(job)), ...waiting.slice(0, MAX_LISTED)].map((job) => {
    const standing = standings.get(job.id);
    const what = `${job.input.summary} (${job.asker.name ?? 'no name'}${job.task ? ', a task' : ''})`;
    const running = `▶️ Running for ${duration(now - (job.startedAt ?? now))}`;
    if (standing && 'held' in standing) return `⏳ Waiting, as my owner has its session open in a terminal: ${what}`;
    if (standing?.is === 'queued') return `⏳ Waiting: ${what}`;
    if (standing?.is !== 'parked' && standing?.is !== 'asking') return `${running}: ${what}`;
    const { request } = standing;
    const state = standing.is === 'parked' ? `⏸️ Parked for ${duration(now - request.createdAt)}` : running;
    return `${state}, waiting for an approval from ${whoAnswers(request)} (${request.code}): ${what}`;
  });
  if (waiting.length > MAX_LISTED) lines.push(`…and ${count(waiting.length - MAX_LISTED, 'more instruction')}.`);
  for (const one of reviews) {
    lines.push(
      `🔍 In review for ${duration(now - one.createdAt)}, waiting for ${whoAnswers(one)} (${one.code}): ${one.summary}`,
    );
  }
  return reply(lines.join('\n') || 'I am idle: nothing is running or waiting here.');
}

export function schedulesOf(schedules: Schedule[], name: string): Post {
  if (!schedules.length) return reply('There are no schedules here. Ask me to do something later, or regularly.');
  const lines = schedules.map((one) => {
    const when = one.cron ? `cron ${one.cron}, next on ${nextRunOf(one)}` : `once, on ${nextRunOf(one)}`;
    const state = {
      proposed: 'waits for an approval',
      active: when,
      paused: 'paused, as it kept failing: retry its last run, or ask for it anew',
    }[one.state];
    return `🗓️ ${one.code}: ${one.summary} (${one.creator.name ?? 'no name'}) · ${state}`;
  });
  return {
    kind: 'reply',
    blocks: [text(lines.join('\n')), text(`To remove one, write "@${name} unschedule <code>".`)],
  };
}

/** `within` gives what was used in so many days in one conversation: its readers may not be members of the others. */
export function usageIn(within: (days: number) => PersonUsage[], { dailyTurns }: Config, { kind }: Address): Post {
  const period = (title: string, people: PersonUsage[]): Block => {
    const more = people.length > MAX_PEOPLE ? [`…and ${count(people.length - MAX_PEOPLE, 'other')}.`] : [];
    const lines = people.length ? people.slice(0, MAX_PEOPLE).map(describePersonUsage) : ['Nothing.'];
    return text([title, ...lines, ...more].join('\n'));
  };
  const blocks = [
    period(`📊 In this ${kind}, in the last 24 hours:`, within(1)),
    period('In the last 30 days:', within(30)),
  ];
  if (dailyTurns !== undefined)
    blocks.push(text(`Everyone but the approvers has ${count(dailyTurns, 'instruction')} in 24 hours.`));
  return { kind: 'reply', blocks };
}

/** Why someone may not instruct, and whom they can ask. */
export function outsider({ allow }: Config, approvers: Person[]): Post {
  const why =
    allow === 'members'
      ? 'I work only for members of this organisation, in its channels'
      : 'I work only for a list of people';
  const whom = approvers.flatMap(({ name }) => name ?? []).join(' or ') || 'whoever runs me';
  return reply(
    `Sorry, I am not set up to take instructions from you: ${why}. Ask ${whom} to add you. ` +
      'I say this once a day, so your other messages today get no reply.',
  );
}

export function help({ name, sessions, permissions }: Config, hasTasks: boolean, inSharedChat: boolean): Post {
  const approval = {
    ask: ` I read and search freely${hasTasks ? '. I make a change in a worktree of my own, and put it up for review' : ', and ask for approval before I change anything'}.`,
    allow: '',
    deny: ' I can read, but not run or change anything.',
  };
  const ofTasks = [
    '- **task:** and what to change: make that change, and put it up for review',
    '- **diff**: what the task in this thread has changed',
    '- **undo**: take an applied change out of my owner’s working tree',
  ];
  const commands = [
    ...(hasTasks ? ofTasks : []),
    '- **status**: what I am doing, and what is waiting',
    `- **stop** or **cancel**: stop the work in this ${inSharedChat ? 'chat' : 'thread'}`,
    '- **retry**: run the instruction here again, if it did not finish',
    '- **schedules**: what I will do later or regularly. Just ask me for one, and **unschedule** removes it',
    '- **usage**: what each person has used, and **model**: which model I use',
    `- **new**: forget our earlier conversation in this ${inSharedChat ? 'chat' : sessions === 'thread' ? 'thread' : 'channel'}`,
  ];
  return {
    kind: 'reply',
    blocks: [
      text(
        `Write @${name} and an instruction, and I will answer ${inSharedChat ? 'here' : 'in its thread'}.${approval[permissions]}`,
      ),
      text(`I also know these, after @${name}:`),
      { type: 'markdown', text: commands.join('\n') },
      text(
        `To correct me while I work, ${inSharedChat ? 'quote the instruction or my post' : 'just reply in that thread'}. Delete an instruction to withdraw it.`,
      ),
    ],
  };
}
