import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { pathWithin } from '../runtime/files.ts';
import { entriesOf } from './git.ts';
import type { HostRepository } from './host-repository.ts';

/** Tools write to these, so each worktree makes its own. */
const CACHES = new Set(['.cache', '.tmp', '.vite', '.vite-temp', '.vitest']);

/**
 * The owner's ignored `node_modules` folders, as paths from the repository's top. A Python environment is left out:
 * it names the owner's sources by absolute path, so a task's tests would run the wrong code.
 */
export async function installedDependencies(repository: HostRepository): Promise<string[]> {
  const listing = ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'];
  return entriesOf(await repository.git(listing))
    .map((path) => path.replace(/\/$/, ''))
    .filter((path) => /(^|\/)node_modules$/.test(path) && existsSync(join(repository.top, path)));
}

/** Makes each a real folder in the worktree, since tools write there, with a link per package. Gives those it made. */
export function linkDependencies(paths: string[], checkout: string, worktree: string): string[] {
  function mirror(from: string, to: string, isBin = false): void {
    mkdirSync(to);
    for (const entry of readdirSync(from, { withFileTypes: true })) {
      const [source, copy] = [join(from, entry.name), join(to, entry.name)];
      if (CACHES.has(entry.name) || entry.name === '.gitignore') continue;
      if (entry.isFile()) copyFileSync(source, copy);
      else if (entry.isDirectory() && /^(@|\.bin$)/.test(entry.name)) mirror(source, copy, entry.name === '.bin');
      else if (isBin && entry.isSymbolicLink()) symlinkSync(readlinkSync(source), copy);
      else if (existsSync(source)) link(entry.isSymbolicLink() ? ownCopyOf(source) : source, copy, source);
    }
  }

  /** A workspace's package is a link to sources, and the worktree has its own. */
  function ownCopyOf(source: string): string {
    const target = realpathSync.native(source);
    const inner = pathWithin(checkout, target);
    return inner === null || inner.split('/').includes('node_modules') ? target : join(worktree, inner);
  }

  const wanted = paths.filter((path) => {
    const parent = dirname(join(worktree, path));
    // The base may lack the package, have a link in its place, or track the folder itself.
    return (
      existsSync(parent) && realpathSync.native(parent) === parent && !readdirSync(parent).includes('node_modules')
    );
  });
  for (const path of wanted) {
    mirror(realpathSync.native(join(checkout, path)), join(worktree, path));
    writeFileSync(join(worktree, path, '.gitignore'), '*\n');
  }
  return wanted;
}

/** Windows lets everybody make a junction, but not a symbolic link. */
function link(target: string, path: string, like: string): void {
  symlinkSync(target, path, statSync(like).isDirectory() ? 'junction' : 'file');
}
