import { appendFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Project } from '../config/project.ts';
import { readIfPresent } from '../runtime/files.ts';

const OURS = ['/teams-watermark.json*', '/presence.pid', '/presence.log*', '/presence/'];

/** `.squad/` is the federation's and is often committed. Our files in it must not be. */
export function keepOutOfGit(project: Project): void {
  const file = join(dirname(project.state), '.gitignore');
  const present = readIfPresent(file);
  const lines = new Set(present?.split(/\r?\n/));
  const missing = [...(present === null ? ['/.gitignore'] : []), ...OURS].filter((line) => !lines.has(line));
  if (missing.length) appendFileSync(file, `${present && !present.endsWith('\n') ? '\n' : ''}${missing.join('\n')}\n`);
}
