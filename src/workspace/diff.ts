import { printable } from '../runtime/words.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Change } from './change.ts';
import { type Contents, contentsOf } from './change-contents.ts';
import { escapeGlob } from './git.ts';
import { HostRepository, type ProjectFolders } from './host-repository.ts';
import type { Worktree } from './worktree.ts';

/** How many characters of a diff stand in a review or a request. */
export const POSTED_DIFF = 6000;

/** A change as people read it, with no secret in it. */
export interface Diff {
  text: string;
  /** The added and removed lines that it lacks, and the files that it never names. */
  omittedLines: number;
  omittedFiles: number;
  /** All of it, for a file, where `text` is cut. */
  whole?: string;
}

/** Each file takes a git process. */
const MAX_WHOLE = { files: 300, characters: 2_000_000 };

/** As `diffOf`, and with the whole diff unless that is vast. */
export async function diffWithWhole(
  project: ProjectFolders,
  worktree: Worktree,
  change: Change,
  secrets: Secrets,
  maxCharacters: number,
): Promise<Diff> {
  const isCut = ({ omittedLines, omittedFiles }: Diff): boolean => omittedLines + omittedFiles > 0;
  const shown = await diffOf(project, worktree, change, secrets, maxCharacters);
  if (!isCut(shown) || change.files.length > MAX_WHOLE.files) return shown;
  const whole = await diffOf(project, worktree, change, secrets, MAX_WHOLE.characters);
  if (whole.text === shown.text) return shown;
  const note = isCut(whole) ? `(${whole.omittedLines} changed lines are not shown)\n` : '';
  return { ...shown, whole: `${whole.text}\n${note}` };
}

export async function diffOf(
  project: ProjectFolders,
  worktree: Worktree,
  change: Change,
  secrets: Secrets,
  maxCharacters: number,
): Promise<Diff> {
  const repository = await HostRepository.open(project);
  const differences = await repository.differences(worktree.base, change.commit);
  await secrets.refresh();

  async function linesOf({ path, before, after, binary }: Contents): Promise<string[]> {
    if (before === null || after === null) return ['(too large to show)'];
    if (binary) return ['(binary)'];
    for (const text of [before, after]) {
      if (await isSecretText(path, text, secrets)) return ['(not shown, as it holds a secret)'];
    }
    // The second pattern is for a file that became a folder, or the reverse.
    const only = [`:(literal)${path}`, `:(exclude,glob)${escapeGlob(path)}/**`];
    const options = ['-p', '--text', '--no-ext-diff', '--no-textconv', '--no-renames'];
    const patch = await repository.git(['diff-tree', ...options, worktree.base, change.commit, '--', ...only]);
    return patch
      .replace(/(?<=^|\n)diff --git .*\n(?:[^@].*(?:\n|$))*/g, notesIn)
      .split(/\r?\n/)
      .filter(Boolean);
  }

  let text = '';
  let omittedLines = change.files.reduce((sum, { added, removed }) => sum + added + removed, 0);
  let omittedFiles = differences.length;
  files: for await (const contents of contentsOf(repository, differences)) {
    const title = `=== ${contents.path.replaceAll('\n', ' ')}`;
    for (const [index, line] of [title, ...(await linesOf(contents))].entries()) {
      const shown = `${printable(line.charAt(0) + secrets.mask(line.slice(1)))}\n`;
      if (text.length + shown.length > maxCharacters) break files;
      text += shown;
      if (index === 0) omittedFiles--;
      if (/^[+-]/.test(line)) omittedLines--;
    }
  }
  return { text: text.replace(/\n$/, ''), omittedLines: Math.max(0, omittedLines), omittedFiles };
}

/** Of git's header for a file, only what the title does not say. */
const notesIn = (header: string): string =>
  (header.match(/^(new|old|deleted) .*/gm) ?? [])
    .map((note) => `(${note.replace('file mode 100644', 'file')})\n`)
    .join('');

/** Whether a diff of it could show a secret that masking its lines one by one would miss. */
async function isSecretText(path: string, text: string, secrets: Secrets): Promise<boolean> {
  if (text === '') return false;
  return (await secrets.holdsSecret(path, text)) || secrets.mask(text).split('\n').length !== text.split('\n').length;
}
