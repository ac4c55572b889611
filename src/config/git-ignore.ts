import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { readIfPresent } from '../runtime/files.ts';

/** Keeps our files out of git in a folder that also holds other people's. A `.gitignore` that we create hides itself. */
export function ignoreInGit(folder: string, patterns: string[]): void {
  const file = join(folder, '.gitignore');
  const present = readIfPresent(file);
  const lines = new Set(present?.split(/\r?\n/));
  const missing = [...(present === null ? ['/.gitignore'] : []), ...patterns].filter((line) => !lines.has(line));
  if (missing.length) appendFileSync(file, `${present && !present.endsWith('\n') ? '\n' : ''}${missing.join('\n')}\n`);
}
