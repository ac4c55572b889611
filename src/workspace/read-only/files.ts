import assert from 'node:assert';
import { lstat, readdir, realpath, stat } from 'node:fs/promises';
import { isAbsolute, join, resolve, sep } from 'node:path';
import { pathWithin } from '../../runtime/files.ts';
import type { Secrets } from '../../secrets/secrets.ts';
import type { Argument } from '../shell.ts';

/** Where a command would run. Every check in this folder throws unless it has shown that the command only reads. */
export interface Place {
  /** The workspace and the shell's folder, as real paths. */
  root: string;
  cwd: string;
  attached?: string;
  secrets: Secrets;
  env: NodeJS.ProcessEnv;
  windows: boolean;
  /** Output may go to a terminal, for which git starts a pager. */
  terminal?: boolean;
  /** An earlier command of the line may create files. */
  changing?: boolean;
  /** Aborts when the check has taken too long. */
  signal: AbortSignal;
}

/** The check of one program. `piped`: its input is another command's output. */
export type ProgramCheck = (args: Argument[], place: Place, piped: boolean) => Promise<unknown>;

const AT_ONCE = 32;
const SURVEY_FROM = 1000;
const GIT_FOLDER = /(?:^|\/)\.git(?:\/|$)/i;

/** Not normalised, since `link/..` is the parent of the link's target. */
export const pathFrom = (folder: string, path: string): string => (isAbsolute(path) ? path : folder + sep + path);

export const exists = (path: string): Promise<boolean> => lstat(path).then(Boolean, () => false);

/** Where a path leads, which must be in the workspace. Null if nothing is there. */
export async function inside(path: string, { root, cwd, windows }: Place): Promise<string | null> {
  // PowerShell has drives such as `env:`, and Windows would contact the server in `//server/share`.
  assert(!windows || !/^[\\/]{2}|:/.test(path.replace(/^[a-z]:[\\/]/i, '')), 'not a plain path');
  // These lead elsewhere for each process that looks.
  assert(
    !/(?:^|\/)(?:proc\/+(?:\.\/+)*(?:thread-)?self|dev\/+(?:\.\/+)*(?:fd|stdin))\b/.test(path),
    'not a plain path',
  );
  const full = pathFrom(cwd, path);
  const real = await realpath(full).catch(() => null);
  assert(pathWithin(root, real ?? full) !== null, `${path} is outside the workspace`);
  assert(real !== null || !(path.split(/[\\/]/).includes('..') || (await exists(full))), `${path} leads nowhere`);
  return real;
}

/** Whether a path names the folder of a thread's attached files, or one of them, plainly and through no link. */
export async function isAttached(path: string, folder: string | undefined): Promise<boolean> {
  const top = folder && (await realpath(folder).catch(() => null));
  // Only a path that is in there as written is looked up.
  return Boolean(top && pathWithin(top, path) !== null && (await realpath(path).catch(() => null)) === path);
}

/** Each path may be printed: it is an ordinary file of the workspace, a folder, or missing. */
export async function assertPrintable(paths: string[], place: Place): Promise<void> {
  await forEach(paths, place, async (path) => {
    assert(path !== '-', 'reads its input');
    if (await isAttached(path, place.attached)) return;
    const real = await inside(path, place);
    assert(real !== null || !place.changing, `${path} is not there yet`);
    if (real === null) return;
    const stats = await stat(real);
    assert(stats.isFile() || stats.isDirectory(), `${path} is a pipe or a device`);
    assert(!GIT_FOLDER.test(pathWithin(place.root, real) ?? ''), `${path} may hold a secret from history`);
    assert(!(await place.secrets.isSecretFile(real)), `${path} holds a secret`);
    const given = pathFrom(place.cwd, path);
    assert(given === real || !(await place.secrets.isSecretFile(given)), `${path} holds a secret`);
  });
}

const surveys = new WeakMap<AbortSignal, Promise<Set<string>>>();

/** The same for files that are not read through a link, nor pipes. Many are quicker to judge by one survey. */
export async function assertFilesPrintable(paths: string[], place: Place): Promise<void> {
  const { root, cwd, secrets, signal } = place;
  if (paths.length < SURVEY_FROM) return assertPrintable(paths, place);
  const survey =
    surveys.get(signal) ?? secrets.survey().then(({ open }) => new Set(open.map((name) => join(root, name))));
  surveys.set(signal, survey);
  const open = await survey;
  const isOpen = (path: string): boolean => !/\.\.|\.git[\\/]/i.test(path) && open.has(resolve(cwd, path));
  return assertPrintable(
    paths.filter((path) => !isOpen(path)),
    place,
  );
}

export async function forEach<T>(items: T[], { signal }: Place, check: (item: T) => Promise<unknown>): Promise<void> {
  for (let start = 0; start < items.length; start += AT_ONCE) {
    signal.throwIfAborted();
    await Promise.all(items.slice(start, start + AT_ONCE).map(check));
  }
}

/** A test for names by a glob of `*` and `?`, in which `*` also stands for slashes. */
export function wildcard(glob: string): (name: string) => boolean {
  // More stars could take a regular expression very long.
  assert(!/[[\\]/.test(glob) && glob.split('*').length <= 4, `${glob} is not a simple glob`);
  const source = glob
    .replace(/[$()+.\]^{|}]/g, '\\$&')
    .replaceAll('*', '.*')
    .replaceAll('?', '.');
  const pattern = new RegExp(`^${source}$`, 'su');
  return (name) => {
    // To a program, `?` is one byte or one character, depending on its locale.
    assert(!glob.includes('?') || /^[ -~]*$/.test(name), `${glob} may or may not match ${name}`);
    return pattern.test(name);
  };
}

/** The arguments as the program gets them. Only those that a glob has produced are still marked as one. */
export async function expanded(args: Argument[], place: Place): Promise<Argument[]> {
  const lists = await Promise.all(
    args.map(async ({ value, isGlob }) => {
      const found = isGlob ? await matchesOf(value, place) : [];
      assert(!found.some((path) => path.startsWith('-')), 'a file would be taken for an option');
      return found.length > 0 ? found.map((path) => ({ value: path, isGlob })) : [{ value, isGlob: false }];
    }),
  );
  return lists.flat();
}

async function matchesOf(glob: string, place: Place): Promise<string[]> {
  const [, folder = '', name = '', rest = ''] = /^((?:[^*?]*\/)?)([^/]*)(.*)$/s.exec(glob) ?? [];
  if (!/[*?]/.test(name)) return (await exists(pathFrom(place.cwd, glob))) ? [glob] : [];
  place.signal.throwIfAborted();
  const real = await inside(folder || '.', place);
  if (real === null || !(await stat(real)).isDirectory()) return [];
  // Before version 5.2, bash matches `..` with `.*`.
  const names = ['.', '..', ...(await readdir(real))]
    .filter((one) => name.startsWith('.') || !one.startsWith('.'))
    .filter(wildcard(name));
  assert(!names.some((one) => /[*?]/.test(one)), 'a name looks like a glob');
  return (await Promise.all(names.map((one) => matchesOf(folder + one + rest, place)))).flat();
}
