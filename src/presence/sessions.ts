import type { Config } from '../config/config.ts';
import type { Store } from '../store/store.ts';
import { type Address, addressKey, conversationOf } from '../teams/address.ts';
import type { Job } from './jobs.ts';

/** Never the same for two channels, so that one channel's context cannot reach another. */
export function sessionKeyOf(address: Address, sessions: Config['sessions']): string {
  return sessions === 'thread' ? addressKey(address) : conversationOf(address);
}

/** The generation that a job asked for now belongs to. Jobs asked before a `new` keep the earlier session. */
export function generationOf(store: Store, key: string): number {
  return store.get<{ next: number }>('SELECT next_generation AS next FROM sessions WHERE key = ?', key)?.next ?? 0;
}

export function startAfresh(store: Store, key: string, now: number): void {
  store.run(
    `INSERT INTO sessions (key, next_generation, used_at) VALUES (?, 1, ?)
     ON CONFLICT DO UPDATE SET next_generation = next_generation + 1, used_at = excluded.used_at`,
    ...[key, now],
  );
}

/** The agent's session to carry on, or null for a new one. */
export function sessionIdOf(store: Store, key: string, generation = generationOf(store, key)): string | null {
  const sql = 'SELECT id FROM sessions WHERE key = ? AND generation = ?';
  return store.get<{ id: string | null }>(sql, key, generation)?.id ?? null;
}

export function keepSession(store: Store, job: Job, sessionId: string): void {
  store.run(
    `INSERT INTO sessions VALUES (?, ?, ?, ?, ?)
     ON CONFLICT DO UPDATE SET id = excluded.id, generation = excluded.generation, used_at = excluded.used_at`,
    ...[job.sessionKey, sessionId, job.generation, job.generation, job.askedAt],
  );
}

/** A channel's one session is kept however long it rests. */
export function pruneThreadSessions(store: Store, before: number): void {
  store.run("DELETE FROM sessions WHERE used_at < ? AND key LIKE '%;%'", before);
}
