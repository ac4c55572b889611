import { type ChildProcessWithoutNullStreams, type SpawnOptionsWithoutStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { win32 } from 'node:path';
import { text } from 'node:stream/consumers';
import crossSpawn from 'cross-spawn';
import { within } from './time.ts';

export interface Exit {
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Starts a program with piped streams and no console window. A failure to start arrives as an `error` event. */
export function startProgram(
  [program = '', ...args]: string[],
  options: SpawnOptionsWithoutStdio,
): ChildProcessWithoutNullStreams {
  if (process.platform !== 'win32') return spawn(program, args, options);
  // Or else cmd.exe looks in the working directory for what a batch file starts, such as `node` in npm's copilot.cmd.
  const env = { ...(options.env ?? process.env), NoDefaultCurrentDirectoryInExePath: '1' };
  const file = windowsProgram(program, env, existsSync);
  // Nothing can exist below a file, so this fails with ENOENT, as a missing program does elsewhere.
  if (!file) return spawn(win32.join(process.execPath, program), args, options);
  return crossSpawn(file, args, { ...options, env, windowsHide: true }) as ChildProcessWithoutNullStreams;
}

/** Runs a program to its end. Null if it had to be ended at the deadline. Throws ENOENT if it is not installed. */
export async function runProgram(
  argv: string[],
  deadlineMs: number,
  options: SpawnOptionsWithoutStdio = {},
): Promise<Exit | null> {
  const child = startProgram(argv, options);
  child.stdin.on('error', () => undefined).end();
  const ended = await within(deadlineMs, Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)]));
  if (ended) return { code: child.exitCode, stdout: ended[1], stderr: ended[2] };
  child.kill();
  return null;
}

/**
 * The file that a program's name stands for on Windows: a path as it is, and a bare name from PATH only.
 * Windows itself tries the working directory first, where a cloned project or the agent may have put any file.
 */
export function windowsProgram(
  name: string,
  env: NodeJS.ProcessEnv,
  exists: (path: string) => boolean,
): string | undefined {
  if (/[\\/:]/.test(name)) return name;
  const listIn = (variable: string): string[] | undefined =>
    Object.entries(env)
      .find(([key]) => key.toUpperCase() === variable)?.[1]
      ?.replaceAll('"', '')
      .split(';')
      .filter(Boolean);
  const endings = listIn('PATHEXT') ?? ['.COM', '.EXE', '.BAT', '.CMD'];
  // Beside `copilot.cmd`, npm puts a `copilot` for Unix shells.
  const names = [...(name.includes('.') ? [name] : []), ...endings.map((ending) => name + ending)];
  return listIn('PATH')
    ?.filter((folder) => win32.isAbsolute(folder))
    .flatMap((folder) => names.map((file) => win32.join(folder, file)))
    .find(exists);
}
