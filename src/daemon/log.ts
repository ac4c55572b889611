import { appendFileSync, renameSync, statSync } from 'node:fs';
import { codeOf } from '../runtime/problem.ts';
import { printable } from '../runtime/words.ts';

/** Takes one line. Callers pass ids and causes, never what people or agents wrote. */
export type Log = (line: string) => void;

const MAX_BYTES = 2 << 20;
const MAX_LINE = 2000;

/** A log that keeps its current file and one before it. */
export function fileLog(path: string, mask: (text: string) => string, echo?: Log): Log {
  return (line) => {
    const entry = `${new Date().toISOString()} ${printable(mask(line).slice(0, MAX_LINE)).replaceAll('\n', ' ')}`;
    echo?.(entry);
    try {
      if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) > MAX_BYTES) renameSync(path, `${path}.1`);
      appendFileSync(path, `${entry}\n`, { mode: 0o600 });
    } catch (error) {
      // Work goes on without a log. A full disk stops it at the database, with a hint.
      echo?.(`The log cannot be written: ${codeOf(error)}`);
    }
  };
}
