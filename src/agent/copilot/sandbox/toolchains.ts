import { existsSync, realpathSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { pathWithin } from '../../../runtime/files.ts';

/** Copilot grants these by itself. */
const SYSTEM = /^\/(usr\/)?s?bin$/;
/** What a `bin` or `shims` needs beside it. Never the whole parent, `etc` or `share`, which hold tokens and people's data. */
const SIBLINGS = 'lib lib64 libexec include pkg versions version installs plugins tools Cellar opt'.split(' ');

/** The folders of programs on PATH, and Node's own, with what those need. None lies in or above a `closed` folder. */
export function toolchains(env: NodeJS.ProcessEnv, closed: string[]): { programs: string[]; libraries: string[] } {
  const home = homedir();
  const isOpen = (path: string): boolean =>
    existsSync(path) &&
    [home, tmpdir(), ...closed].every((folder) => pathWithin(realpathSync(path), real(folder)) === null) &&
    closed.every((folder) => pathWithin(real(folder), realpathSync(path)) === null);
  const listed = [...(env.PATH ?? '').split(delimiter), dirname(process.execPath)].filter(isAbsolute).filter(isOpen);
  // A version manager may put a link on PATH.
  const programs = [...new Set(listed.flatMap((path) => [path, real(path)]))].filter((path) => !SYSTEM.test(path));
  const prefixes = programs
    .filter((path) => /^(bin|shims)$/.test(basename(path)))
    .map(dirname)
    .filter((prefix) => real(prefix) !== real(home));
  const rustup = ['toolchains', 'settings.toml'].map((name) => join(env.RUSTUP_HOME ?? join(home, '.rustup'), name));
  const libraries = [...prefixes.flatMap((prefix) => SIBLINGS.map((name) => join(prefix, name))), ...rustup];
  return { programs, libraries: [...new Set(libraries)].filter(isOpen) };
}

const PRELOAD =
  /(?:^|\s+)(?:-r|--require|--import|--(?:experimental[-_])?loader)(?:=|\s+)(?:"(?:\\.|[^"\\])*"|[^\s"])+/g;

/** A debugger or a monitor has Node load its files first. A sandbox cannot read them, so no Node would start there. */
export const withoutPreloads = (nodeOptions?: string): string | undefined =>
  nodeOptions?.replace(PRELOAD, '').trim() || undefined;

const real = (path: string): string => (existsSync(path) ? realpathSync(path) : path);
