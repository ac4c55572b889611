import { stripVTControlCharacters } from 'node:util';
import type { CommandResult } from '../../agent/copilot/sandbox/process.ts';
import { DAY } from '../../runtime/time.ts';
import { count, printable, shorten } from '../../runtime/words.ts';
import type { Person } from '../../teams/message.ts';
import { type Block, text } from '../../teams/post.ts';
import type { Change } from '../../workspace/change.ts';
import type { Diff } from '../../workspace/diff.ts';
import { diffBlocks } from '../jobs/request-post.ts';
import type { TurnParts } from '../jobs/turn.ts';
import type { Review, Task } from './tasks.ts';

/** How long a review, and a task that nobody touches, stay open. */
export const LAPSE_MS = 7 * DAY;

/** The project's check as we ran it, or why we did not. */
export type CheckResult = (CommandResult & { command: string }) | 'none' | 'no-sandbox';

const MAX_FILES = 20;
const MAX_OUTPUT = 1500;

/** Puts a change to the approvers, in the place of the task's earlier review. */
export function openReview(parts: TurnParts, task: Task, review: Review, responders: Person[], blocks: Block[]): void {
  const { requests, queue, teams } = parts;
  voidReview(parts, task);
  const { id } = requests.open({
    type: 'review',
    requester: { type: 'review' },
    summary: review.title,
    address: task.address,
    responders,
    mayReject: [task.asker],
    blocks,
    expiresAt: teams.source.now() + LAPSE_MS,
  });
  queue.tasks.addStep(task, { type: 'review', request: id, review });
}

export function voidReview({ queue, requests }: TurnParts, task: Task): void {
  const open = queue.tasks.openReview(task);
  if (open) requests.close(open.request, 'void');
}

/** What a task has delivered, and what neither a discard nor a later edit takes back. Empty if nothing. */
export function whatStays({ published, applied }: Task): string {
  const lines = [
    published && `What was approved before stays on ${published.branch}.`,
    applied && 'What was applied stays in my owner’s working tree, until "undo" takes it back.',
  ];
  return lines.filter(Boolean).join(' ');
}

/** The agent is asked to open with a line that can stand as a commit's subject. */
export function titleIn(said: string): { title?: string; rest: string } {
  const [, first = '', rest = ''] = /^\s*([^\n]*)\n*(.*)/s.exec(said) ?? [];
  const title = first
    .trim()
    .replace(/^#+\s+|^\*\*(?=.*\*\*$)|(?<=^\*\*.*)\*\*$/g, '')
    .replace(/\.$/, '');
  return /^[\p{L}\p{N}`].{8,79}$/u.test(title) && !/[:?!]$/.test(title) ? { title, rest } : { rest: said };
}

interface Shown {
  said: Block[];
  check: CheckResult;
  diff: Diff;
  remote: string | undefined;
  mask(text: string): string;
}

/** Our own findings come after the agent's words, so that those cannot pass for them. */
export function reviewBlocks(task: Task, review: Review, { said, check, diff, remote, mask }: Shown): Block[] {
  return [
    text(`🔍 ${review.title}`),
    ...said,
    ...changeBlocks(review.change, mask),
    ...checkBlocks(check, mask),
    ...diffBlocks(diff, 'Reply "diff" for more.'),
    ...review.change.warnings.map((warning) => text(`⚠️ ${warning}`)),
    text(whatYesDoes(task, review, remote)),
  ];
}

export function changeBlocks({ files }: Change, mask: Shown['mask']): Block[] {
  const sum = (key: 'added' | 'removed'): number => files.reduce((total, file) => total + file[key], 0);
  const lines = files.slice(0, MAX_FILES).map(({ path, added, removed, binary }) => {
    return `${shorten(printable(mask(path)), 200)}  ${binary ? 'binary' : `+${added} −${removed}`}`;
  });
  if (files.length > MAX_FILES) lines.push(`…and ${count(files.length - MAX_FILES, 'more file')}`);
  return [text([`${count(files.length, 'file')} changed, +${sum('added')} −${sum('removed')}`, ...lines].join('\n'))];
}

function checkBlocks(check: CheckResult, mask: Shown['mask']): Block[] {
  if (check === 'none') return [text('➖ I did not check it myself, as teamsConfig.tasks.check is not set.')];
  if (check === 'no-sandbox') return [text('➖ I did not run the check, as there is no sandbox to run it in.')];
  if (check.exitCode === 0) return [text(`✅ The check passed: ${check.command}`)];
  return [text(`❌ The check ${howItFailed(check)}: ${check.command}`), ...outputBlocks(check, mask)];
}

export const howItFailed = ({ exitCode }: CommandResult): string =>
  exitCode === null ? 'did not finish' : `failed with exit code ${exitCode}`;

export function outputBlocks({ output }: CommandResult, mask: Shown['mask']): Block[] {
  const end = mask(stripVTControlCharacters(output)).trim().slice(-MAX_OUTPUT);
  return end ? [{ type: 'code', text: end.replace(/^\p{Cs}/u, '') }] : [];
}

function whatYesDoes({ published, worktree }: Task, { branch }: Review, remote: string | undefined): string {
  const commits = `A yes commits this on the branch ${branch}`;
  if (!remote) return `${commits}.`;
  if (published?.opened) return `${commits}, and so updates its pull request, or opens another if that is closed.`;
  const proposes = worktree?.baseBranch ? `, and proposes it for ${worktree.baseBranch}` : '';
  return `${commits}, pushes that to ${remote}${proposes}.`;
}
