import { readFileSync } from 'node:fs';
import { codeOf } from './problem.ts';

export function readIfPresent(path: string): string | null {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return null;
    throw error;
  }
}

/** The parsed text, or undefined if it is not JSON. */
export function tryJson(text: string | null | undefined): unknown {
  try {
    return JSON.parse(text ?? '');
  } catch {
    return undefined;
  }
}
