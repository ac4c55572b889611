import { resolve } from 'node:path';
import type { Permission } from '../../agent/agent.ts';
import type { NewRequest } from '../../requests/requests.ts';
import { pathWithin } from '../../runtime/files.ts';
import { count, shorten } from '../../runtime/words.ts';
import { type Block, text } from '../../teams/post.ts';
import type { Diff } from '../../workspace/diff.ts';
import type { CheckoutStatus } from '../../workspace/git.ts';
import { keepForOwner } from './answer.ts';

interface Place {
  folder: string;
  /** Where a diff that is too long to show is kept. */
  state: string;
  changes?: CheckoutStatus | null;
  /** In a task with no sandbox. `diff` is what it has changed, unless that is nothing or has been shown. */
  edits?: { diff: Diff | null };
}

const MAX_DIFF = { lines: 120, characters: 8000 };
/** Each line of a hunk starts with a mark, so a file's content cannot pass for this. */
const FILE_HEADER = /^diff --git .*\n(?:[a-z].*\n)*--- (.*)\n\+\+\+ (.*)\n/gm;

/** How a tool call is put to the approvers. A command is always shown whole. */
export function requestFor(
  permission: Permission,
  place: Place,
  mask: (text: string) => string,
): Pick<NewRequest, 'type' | 'blocks' | 'summary'> {
  const detail = mask(permission.detail);
  const code = (language?: string): Block => ({ type: 'code', text: detail, language });
  const where = whereIn(place.changes);
  // A standing approval would not count in a task that has edits, so none is offered there.
  const type = permission.kind === 'command' && !place.edits ? 'command' : 'permission';
  switch (permission.kind) {
    case 'command':
    case 'commandText': {
      const diff = place.edits?.diff;
      const edits = diff
        ? [text('It would run with my changes so far:'), ...diffBlocks(diff, 'Reply "diff" for more.')]
        : [];
      return {
        type,
        summary: shorten(detail, 80),
        blocks: [text(`🔐 May I run this?${where}`), code('bash'), ...edits],
      };
    }
    case 'edit': {
      const path = mask(
        permission.path
          .split(', ')
          .map((one) => shownPath(place.folder, one))
          .join(', '),
      );
      return {
        type,
        summary: `Change ${shorten(path, 80)}`,
        blocks: [text(`🔐 May I change ${path}?${where}`), ...editBlocks(detail, place)],
      };
    }
    case 'read':
      return { type, summary: `Read ${shorten(detail, 80)}`, blocks: [text('🔐 May I read this?'), code()] };
    case 'other': {
      const title = mask(permission.title);
      return { type, summary: shorten(title, 80), blocks: [text(`🔐 May I use this tool: ${title}?`), code('json')] };
    }
  }
}

function whereIn(changes: Place['changes']): string {
  if (!changes) return '';
  const files = changes.uncommitted ? count(changes.uncommitted, 'uncommitted file') : 'no uncommitted files';
  return ` The checkout is on ${changes.branch ?? 'no branch'}, with ${files}.`;
}

/** A path outside the folder stays as it is, so that it stands out. */
const shownPath = (folder: string, path: string): string => pathWithin(folder, resolve(folder, path)) ?? path;

/** A task's diff. `more` says how to see what is left out. */
export function diffBlocks({ text: shown, omittedLines, omittedFiles, whole }: Diff, more: string): Block[] {
  const blocks: Block[] = shown ? [{ type: 'code', text: shown, language: 'diff' }] : [];
  const files = omittedFiles ? `, among them all of ${count(omittedFiles, 'file')}` : '';
  if (omittedLines || omittedFiles)
    blocks.push({
      type: 'text',
      text: `✂️ This leaves out ${count(omittedLines, 'changed line')}${files}. ${more}`,
      ...(whole && { file: { name: 'change.diff', text: whole } }),
    });
  return blocks;
}

function editBlocks(diff: string, { folder, state }: Place): Block[] {
  const several = (diff.match(FILE_HEADER)?.length ?? 0) > 1;
  const tidy = diff
    .replace(FILE_HEADER, (_, before: string, after: string) => {
      const path = (after.endsWith('dev/null') ? before : after).replace(/^[ab]\//, '');
      return several ? `=== ${path.replace(`${folder.replace(/^\//, '')}/`, '')}\n` : '';
    })
    .replace(/^\n+|\n+$/g, '');
  const lines = tidy.split('\n');
  const start = lines.slice(0, MAX_DIFF.lines).join('\n').slice(0, MAX_DIFF.characters);
  const block: Block = { type: 'code', text: start, language: 'diff' };
  if (start.length === tidy.length) return [block];
  const rest = count(lines.length - start.split('\n').length + 1, 'line');
  return [
    block,
    text(`✂️ The last ${rest} of ${lines.length} are not shown in full. ${keepForOwner(diff, 'the whole diff', state)}`),
  ];
}
