import type { Config } from '../../config/config.ts';
import type { Store } from '../../store/store.ts';
import { type Address, addressKey, conversationOf } from '../../teams/address.ts';
import type { Job } from './jobs.ts';

/** Which of the agent's sessions each channel, chat, thread or task carries on. */
export class Sessions {
  constructor(
    private readonly store: Store,
    private readonly per: Config['sessions'],
  ) {}

  /** The session that a job asked for now belongs to. Jobs asked before a `new` keep the earlier generation. */
  at(address: Address, task?: { id: number }): Pick<Job, 'sessionKey' | 'generation'> {
    // Never the same for two channels, so that one channel's context cannot reach another.
    const usual = this.per === 'thread' ? addressKey(address) : conversationOf(address);
    const sessionKey = task ? `task ${task.id}` : usual;
    const row = this.store.get<{ next: number }>(
      'SELECT next_generation AS next FROM sessions WHERE key = ?',
      sessionKey,
    );
    return { sessionKey, generation: row?.next ?? 0 };
  }

  /** The agent's session to carry on, or null for a new one. */
  idOf({ sessionKey, generation }: Pick<Job, 'sessionKey' | 'generation'>): string | null {
    const sql = 'SELECT id FROM sessions WHERE key = ? AND generation = ?';
    return this.store.get<{ id: string | null }>(sql, sessionKey, generation)?.id ?? null;
  }

  keep({ sessionKey, generation, conversation, askedAt }: Job, sessionId: string): void {
    this.store.run(
      `INSERT INTO sessions VALUES (?, ?, ?, ?, ?)
       ON CONFLICT DO UPDATE SET id = excluded.id, generation = excluded.generation, used_at = excluded.used_at
       WHERE excluded.generation >= generation`,
      ...[sessionKey, sessionId, generation, generation, askedAt],
    );
    this.#noteThread(sessionKey, conversation);
  }

  startAfresh(address: Address, now: number, task?: { id: number }): void {
    const { sessionKey } = this.at(address, task);
    this.store.run(
      `INSERT INTO sessions (key, next_generation, used_at) VALUES (?, 1, ?)
       ON CONFLICT DO UPDATE SET next_generation = next_generation + 1, used_at = excluded.used_at`,
      ...[sessionKey, now],
    );
    this.#noteThread(sessionKey, conversationOf(address));
  }

  /** A channel's one session is kept however long it rests. */
  prune(before: number): void {
    this.store.run('DELETE FROM sessions WHERE used_at < ? AND key IN thread_sessions', before);
  }

  #noteThread(sessionKey: string, conversation: string): void {
    if (sessionKey !== conversation) this.store.run('INSERT OR IGNORE INTO thread_sessions VALUES (?)', sessionKey);
  }
}
