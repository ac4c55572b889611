import { once } from 'node:events';
import { devNull } from 'node:os';
import { posix } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { Problem } from '../runtime/problem.ts';
import { startProgram } from '../runtime/spawn.ts';
import { SECOND, within } from '../runtime/time.ts';

/** Whoever can write a repository's config or hooks could otherwise have git start a program as the owner. */
export const GIT_OVERRIDES = ['core.fsmonitor=false', `core.hooksPath=${devNull}`, 'log.showSignature=false'];

interface GitOptions {
  input?: string;
  env?: NodeJS.ProcessEnv;
  deadlineMs?: number;
}

/**
 * Runs git on the host with no hooks, file monitor, pager or prompt, and gives its output. Throws if it fails.
 * Content filters still run. A caller that wants a diff adds `--no-ext-diff --no-textconv`.
 */
export async function gitBytes(folder: string, args: string[], options: GitOptions = {}): Promise<Buffer> {
  const { input, env, deadlineMs = 30 * SECOND } = options;
  const settings = GIT_OVERRIDES.flatMap((setting) => ['-c', setting]);
  const child = startProgram(['git', '--no-pager', '--no-optional-locks', ...settings, ...args], {
    cwd: folder,
    env: { ...process.env, GIT_TERMINAL_PROMPT: '0', ...env },
  });
  child.stdin.on('error', () => undefined).end(input);
  const ended = await within(deadlineMs, Promise.all([buffer(child.stdout), text(child.stderr), once(child, 'close')]));
  if (!ended) {
    child.kill();
    throw new Problem(`git ${args[0]} took too long, so I stopped it.`);
  }
  if (child.exitCode !== 0) throw new Problem(`git ${args[0]} failed: ${ended[1].trim()}`);
  return ended[0];
}

/** The same as text, without its last line break. */
export async function git(folder: string, args: string[], options?: GitOptions): Promise<string> {
  return (await gitBytes(folder, args, options)).toString().replace(/\n$/, '');
}

/** The entries that git prints with `-z`. */
export const entriesOf = (output: string): string[] => output.split('\0').slice(0, -1);

/** The input that git takes with `-z`. */
export const nulSeparated = (entries: string[]): string => entries.map((entry) => `${entry}\0`).join('');

/** The folders on the way to one of git's paths, outermost first. */
export const foldersOf = (path: string): string[] =>
  path.includes('/') ? [...foldersOf(posix.dirname(path)), posix.dirname(path)] : [];

export const escapeGlob = (path: string): string => path.replace(/[\\*?[]/g, '\\$&');

export const asLines = (entries: string[]): string => entries.map((entry) => `${entry}\n`).join('');

/** The texts that `git cat-file --batch` prints. Each follows a line that ends in its size. */
export function blobsOf(output: Buffer): string[] {
  const texts: string[] = [];
  for (let header = 0; header < output.length; ) {
    const start = output.indexOf('\n', header) + 1;
    const end = start + Number(output.toString('utf8', header, start).split(' ')[2]);
    texts.push(output.toString('utf8', start, end));
    header = end + 1;
  }
  return texts;
}

/** Whether the folder is in a work tree that has a commit. */
export async function isInGit(folder: string): Promise<boolean> {
  const answer = await git(folder, ['rev-parse', '--is-inside-work-tree', '--verify', 'HEAD^{commit}']).catch(() => '');
  return answer.startsWith('true');
}

export interface CheckoutStatus {
  /** Null while no branch is checked out. */
  branch: string | null;
  /** Files that are changed, staged or new, and not ignored. */
  uncommitted: number;
}

/** Null outside a repository, and where git is missing or fails. */
export async function changesIn(folder: string): Promise<CheckoutStatus | null> {
  const status = ['status', '--porcelain=v2', '--branch', '-z', '-uall', '--no-renames', '--ignore-submodules=dirty'];
  const output = await git(folder, [...status, '--', '.'], { deadlineMs: 5 * SECOND }).catch(() => null);
  if (output === null) return null;
  const entries = entriesOf(output);
  const head = entries.map((entry) => /^# branch\.head (.+)/.exec(entry)?.[1]).find(Boolean);
  return {
    branch: head && head !== '(detached)' ? head : null,
    uncommitted: entries.filter((entry) => !entry.startsWith('#')).length,
  };
}
