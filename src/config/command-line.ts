import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { Problem } from '../runtime/problem.ts';

/** A configured command as program and arguments. Quotes group words; backslashes are plain, as in Windows paths. */
export function splitCommand(command: string | string[], root: string): string[] {
  if (Array.isArray(command)) return command;
  // A bare path with spaces, as people paste it.
  if (/^\S*[\\/]/.test(command) && statSync(resolve(root, command), { throwIfNoEntry: false })?.isFile()) {
    return [command];
  }
  const words: string[] = command.match(/(?:"[^"]*"|(?<![^\s=])'[^']*'|[^\s"])+|"/g) ?? [];
  if (words.includes('"')) throw new Problem(`The command ${command} has a quotation mark that is never closed.`);
  return words.map((word) => word.replace(/"([^"]*)"|(?<![^=])'([^']*)'/g, '$1$2'));
}
