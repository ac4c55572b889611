import { mkdirSync, unlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { readIfPresent, tryJson } from '../../runtime/files.ts';
import { listProcesses } from '../../runtime/processes.ts';
import { keepDetached } from './detached.ts';
import { type CopilotHome, leadsTo, link } from './home.ts';

/** One of our sessions, linked into the owner's own Copilot home so that their terminal can open it. */
export interface Loan {
  sessionId: string;
  folder: string;
  link: string;
  since: string;
}

interface StoredEvent {
  type: string;
  id: string;
  timestamp: string;
}

/**
 * What was said and done. Every other event may restore a setting when the session is loaded: allow-all, plan mode, a
 * model, a limit, a custom agent, an approval. A change of folder stays, so that Copilot tells its model of the way back.
 */
const CONVERSATION =
  /^(user\.message|abort|(assistant|tool)\..*|system\.notification|subagent\.(started|completed|failed)|skill\.context_delivered.*|session\.(compaction_.*|truncation|context_(changed|cleared)|binary_asset))$/;

export const eventsOf = ({ folder }: Loan): string => join(folder, 'events.jsonl');

export function loanOf(home: CopilotHome, sessionId: string): Loan {
  const folder = join(home.sessions, sessionId);
  return {
    sessionId,
    folder,
    link: join(home.owners, basename(home.sessions), sessionId),
    since: new Date().toISOString(),
  };
}

export function lend(loan: Loan): void {
  mkdirSync(dirname(loan.link), { recursive: true, mode: 0o700 });
  link(loan.folder, loan.link);
}

export const resumeFlag = ({ sessionId }: Loan): string => `--resume=${sessionId}`;

/** Copilot may outlive whatever started it, npm's launcher included, and writes to the session as it ends. */
export async function isOpen(loan: Loan): Promise<boolean> {
  return (await listProcesses().catch(() => [])).some(({ command }) => command.includes(resumeFlag(loan)));
}

/** Keeps the conversation that was had in the terminal, and none of its settings. It can be done again after a kill. */
export function takeBack(loan: Loan): void {
  if (leadsTo(loan.link, loan.folder)) unlinkSync(loan.link);
  keepDetached(loan.folder);
  const lines = readIfPresent(eventsOf(loan))?.split('\n');
  if (!lines) return;
  const kept: string[] = [];
  let parentId: string | null = null;
  for (const line of lines) {
    // A terminal that was killed may have left half a line.
    const event = tryJson(line) as StoredEvent | undefined;
    const isOlder = event && event.timestamp < loan.since;
    if (!event || !(isOlder || CONVERSATION.test(event.type))) continue;
    kept.push(`${isOlder ? line : JSON.stringify({ ...event, parentId })}\n`);
    parentId = event.id;
  }
  writeFileAtomic.sync(eventsOf(loan), kept.join(''));
}
