import { readFileSync } from 'node:fs';
import { isAbsolute, relative, sep } from 'node:path';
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

/** The path from a folder to what is in it, with forward slashes, or null for what is elsewhere. */
export function pathWithin(folder: string, path: string): string | null {
  const inner = relative(folder, path).replaceAll(sep, '/');
  return isAbsolute(inner) || `${inner}/`.startsWith('../') ? null : inner;
}
