import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { readIfPresent, tryJson } from '../../runtime/files.ts';
import { SECOND, sleep } from '../../runtime/time.ts';

/** Copilot's record of a detached command. Its wrapper writes the exit code beside the log. */
interface Lease {
  logPath: string;
  supervisor?: { pid: number };
}

const LOOK_MS = 5 * SECOND;
const UNFOLLOWED = 'I can no longer follow a command that I left running, so I will not report on it.';
const LEASE = '.lease.json';

function leasesIn(session: string): string[] {
  const folder = join(session, 'detached-shells');
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.filter((name) => name.endsWith(LEASE)).map((name) => join(folder, name));
}

/** A detached command outlives Copilot by only a minute, unless it has this mark. Loading its session removes the mark. */
export function keepDetached(session: string): void {
  for (const lease of leasesIn(session)) writeFileSync(`${lease.slice(0, -LEASE.length)}.keep`, '');
}

/** Gives what waits for a command's end in Copilot's place, and tells how it went, unless `stop` aborts first. */
export function followDetached(session: string, shellId: string, stop: AbortSignal): () => Promise<string | undefined> {
  // Read now, as the next process numbers its shells anew.
  const path = leasesIn(session).find((one) => basename(one, LEASE) === shellId);
  const lease = tryJson(path && readIfPresent(path)) as Lease | undefined;
  return async () => {
    if (!lease?.logPath) return UNFOLLOWED;
    const { logPath, supervisor } = lease;
    for (; !stop.aborted; await sleep(LOOK_MS, stop)) {
      const isGone = supervisor && !isAlive(supervisor.pid);
      const code = readIfPresent(logPath.replace(/log$/, 'exit'))?.trim();
      const how = code ? ` with exit code ${Number(code)}` : '';
      if (code || isGone) return `A command that I left running has ended${how}. Its output is in \`${logPath}\`.`;
    }
    return undefined;
  };
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
