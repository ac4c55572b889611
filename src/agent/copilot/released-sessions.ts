import { createReadStream } from 'node:fs';
import { cp, readdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { codeOf, explain, Problem } from '../../runtime/problem.ts';

/** How version 0.1.0 began each prompt. The first one is among a session's first few events. */
const OUR_PROMPT = /^\{"type":"user\.message","data":\{"content":"You are [^"]+, a colleague in Microsoft Teams, /;
const HEAD_BYTES = 256 * 1024;

/** Version 0.1.0 kept the channel's sessions among the owner's, where `copilot --continue` opens them. */
export async function adoptSessions(owners: string, ours: string): Promise<void> {
  const entries = await readdir(owners, { withFileTypes: true }).catch(() => []);
  // A link is a session of ours that the owner has in a terminal.
  for (const { name: id } of entries.filter((entry) => entry.isDirectory())) {
    if (!(await isOurs(join(owners, id)).catch(() => false))) continue;
    await move(join(owners, id), join(ours, id)).catch((error: unknown) => {
      // Another project's daemon has just moved it.
      if (codeOf(error) === 'ENOENT') return;
      const message = `The channel's session ${id} cannot be moved out of ${owners}: ${explain(error)}`;
      throw new Problem(message, 'Close any Copilot or earlier daemon that has it open, and start again.');
    });
  }
}

async function isOurs(session: string): Promise<boolean> {
  if (/^client_name: github\/cli\s*$/m.test(await readFile(join(session, 'workspace.yaml'), 'utf8'))) return false;
  const head = await text(createReadStream(join(session, 'events.jsonl'), { end: HEAD_BYTES }));
  return OUR_PROMPT.test(head.slice(head.indexOf('{"type":"user.message"')));
}

async function move(from: string, to: string): Promise<void> {
  try {
    await rename(from, to);
  } catch (error) {
    if (codeOf(error) !== 'EXDEV') throw error;
    await cp(from, to, { recursive: true });
    await rm(from, { recursive: true });
  }
}
