import { createHash } from 'node:crypto';
import { realpath, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Problem } from '../runtime/problem.ts';
import { MINUTE } from '../runtime/time.ts';
import { entriesOf, git, gitBytes } from './git.ts';

export interface ProjectFolders {
  root: string;
  /** The folder, outside the project, that holds what we store for it. */
  state: string;
}

/** A file as git stores it. */
export interface GitEntry {
  mode: string;
  id: string;
}

export interface Difference {
  path: string;
  before: GitEntry | null;
  after: GitEntry | null;
}

export const LINK_MODE = '120000';

/** The owner's choices for their own index, which would make ours incomplete. */
const PLAIN_INDEX = ['sparseCheckout', 'splitIndex', 'untrackedCache', 'ignoreStat', 'safecrlf'];

const NO_PROMPTS = {
  GIT_ASKPASS: '',
  GCM_INTERACTIVE: 'never',
  // ssh then asks a program that fails, and never the terminal.
  SSH_ASKPASS: 'false',
  SSH_ASKPASS_REQUIRE: 'force',
};

/** Where all of a task's files are. */
export function taskFolder(project: ProjectFolders, name: string): string {
  if (!/^\w[\w-]{0,79}$/.test(name)) throw new Problem("A task's name takes only letters, digits, - and _.");
  return resolve(project.state, 'worktrees', name);
}

/**
 * The owner's repository, as we use it on the host. Git is always told where the repository is, so it never reads a
 * `.git` that the agent could write. No content filter runs, as one may start a script from the folder being read.
 */
export class HostRepository {
  private constructor(
    /** The top of the files that commands work on. */
    readonly top: string,
    readonly commonDir: string,
    /** What the names of our refs start with. Several projects can share one repository. */
    readonly refs: string,
    /** The names of the content filters that the owner has set up. */
    readonly filters: string[],
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  static async open({ root, state }: ProjectFolders): Promise<HostRepository> {
    const [places, keys] = await Promise.all([
      git(root, ['rev-parse', '--path-format=absolute', '--show-toplevel', '--git-dir', '--git-common-dir']),
      git(root, ['config', '--list', '--name-only', '-z']),
    ]);
    const [top = '', gitDir, commonDir = ''] = await Promise.all(places.split('\n').map((path) => realpath(path)));
    const filters = [...new Set(entriesOf(keys).flatMap((key) => /^filter\.(.+)\.\w+$/.exec(key)?.[1] ?? []))];
    const settings = [
      // A worktree lies deeper than the checkout, and Windows limits a path's length.
      ['core.longpaths', 'true'],
      // One for each processor.
      ['checkout.workers', '0'],
      ...PLAIN_INDEX.map((key) => [`core.${key}`, 'false']),
      ...filters.flatMap((name) => ['clean', 'smudge', 'process', 'required'].map((k) => [`filter.${name}.${k}`, ''])),
    ];
    const env: NodeJS.ProcessEnv = { ...NO_PROMPTS, GIT_DIR: gitDir, GIT_WORK_TREE: top };
    let count = Number(process.env.GIT_CONFIG_COUNT ?? 0);
    for (const [key, value] of settings) {
      env[`GIT_CONFIG_KEY_${count}`] = key;
      env[`GIT_CONFIG_VALUE_${count}`] = value;
      env.GIT_CONFIG_COUNT = String(++count);
    }
    const id = createHash('sha256').update(resolve(state)).digest('hex').slice(0, 8);
    return new HostRepository(top, commonDir, `refs/presence/${id}`, filters, env);
  }

  /** The same repository with an index of our own, for the files in `top`. */
  withIndex(index: string, top = this.top, more: NodeJS.ProcessEnv = {}): HostRepository {
    const env = { ...this.env, ...more, GIT_INDEX_FILE: index, GIT_WORK_TREE: top };
    return new HostRepository(top, this.commonDir, this.refs, this.filters, env);
  }

  git(args: string[], input?: string, env?: NodeJS.ProcessEnv): Promise<string> {
    return git(this.top, args, { input, env: { ...this.env, ...env }, deadlineMs: 5 * MINUTE });
  }

  bytes(args: string[], input?: string): Promise<Buffer> {
    return gitBytes(this.top, args, { input, env: this.env, deadlineMs: 5 * MINUTE });
  }

  /** Null if it fails, which is how some commands say "no" or "none". */
  ask(args: string[]): Promise<string | null> {
    return this.git(args).catch(() => null);
  }

  async lines(args: string[]): Promise<string[]> {
    return (await this.git(args)).split('\n').filter(Boolean);
  }

  /** Only we write our refs and a task's branch, so a lock on one was left by a git that was killed. */
  async updateRef(ref: string, ...args: string[]): Promise<void> {
    await rm(join(this.commonDir, `${ref}.lock`), { force: true });
    await this.git(['update-ref', ref, ...args]);
  }

  /** `origin`, or else the first. */
  async remote(): Promise<string | undefined> {
    const remotes = await this.lines(['remote']);
    return remotes.includes('origin') ? 'origin' : remotes[0];
  }

  /** With `renames`, a moved file is one difference, under its new path. */
  async differences(from: string, to: string, { renames = false } = {}): Promise<Difference[]> {
    const output = await this.git(['diff-tree', '-r', '-z', renames ? '-M' : '--no-renames', from, to]);
    const entry = (mode = '', id = ''): GitEntry | null => (Number(mode) ? { mode, id } : null);
    return Array.from(output.matchAll(/:(\d+) (\d+) (\w+) (\w+) (?:R\d+\0[^\0]+|\w)\0([^\0]+)\0/g), (row) => ({
      path: row[5] ?? '',
      before: entry(row[1], row[3]),
      after: entry(row[2], row[4]),
    }));
  }
}
