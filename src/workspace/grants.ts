import { createHash } from 'node:crypto';
import type { Store } from '../store/store.ts';

/** A command that an approver has allowed from now on. */
export interface Grant {
  id: number;
  /** With its secrets masked. */
  command: string;
  by: string;
  grantedAt: number;
}

/** How one of a job's tool calls was decided. */
export interface Decision {
  /** The command, or what else was asked for, with its secrets masked. */
  asked: string;
  allowed: boolean;
  /** A person, or null where the config or silence decided. */
  by: string | null;
  how: 'once' | 'turn' | 'always' | 'config' | 'unanswered' | 'read-only' | 'pattern' | 'task' | 'sandbox';
  /** The entries of `allowCommands` that covered it. */
  patterns?: string[];
}

const digestOf = (command: string): string => createHash('sha256').update(command).digest('hex');

const SELECT = "SELECT id, detail ->> 'command' AS command, detail ->> 'by' AS by, granted_at AS grantedAt FROM grants";

export function grant(store: Store, command: string, shown: Pick<Grant, 'command' | 'by'>, now: number): void {
  const sql = 'INSERT OR REPLACE INTO grants (digest, detail, granted_at) VALUES (?, ?, ?)';
  store.run(sql, digestOf(command), JSON.stringify(shown), now);
}

export function grantFor(store: Store, command: string): Grant | undefined {
  return store.get(`${SELECT} WHERE digest = ?`, digestOf(command));
}

export const listGrants = (store: Store): Grant[] => store.all(`${SELECT} ORDER BY id`);

/** Returns how many were revoked. */
export function revoke(store: Store, id: number | 'all'): number {
  return store.run("DELETE FROM grants WHERE ? IN (id, 'all')", id).changes;
}

export function recordDecision(store: Store, job: number, decision: Decision): void {
  store.run('INSERT INTO decisions VALUES (?, ?)', job, JSON.stringify(decision));
}

export function decisionsOf(store: Store, job: number): Decision[] {
  return store
    .all<{ detail: string }>('SELECT detail FROM decisions WHERE job = ? ORDER BY rowid', job)
    .map(({ detail }) => JSON.parse(detail));
}
