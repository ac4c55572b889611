import type { ChildProcessWithoutNullStreams, SpawnOptionsWithoutStdio } from 'node:child_process';
import spawn from 'cross-spawn';

/** Starts a program with piped streams and no console window. A failure to start arrives as an `error` event. */
export function startProgram(
  [program = '', ...args]: string[],
  options: SpawnOptionsWithoutStdio,
): ChildProcessWithoutNullStreams {
  return spawn(program, args, { ...options, windowsHide: true }) as ChildProcessWithoutNullStreams;
}
