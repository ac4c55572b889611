import { Bell, DAY } from '../../runtime/time.ts';
import type { Store } from '../../store/store.ts';
import type { TeamsEvent } from '../teams.ts';

export interface Arrival {
  conversation: string;
  event: TeamsEvent;
}

/** Teams redelivers within minutes. */
const KEEP_KEYS_MS = DAY;

/** What Teams has pushed: on disk before Teams is told so, and until it has been heard. */
export class Inbox {
  readonly changed = new Bell();

  constructor(private readonly store: Store) {}

  /** A key that has been here before is a redelivery, and changes nothing. */
  add(key: string, arrival: Arrival): void {
    const sql = 'INSERT OR IGNORE INTO inbox (key, payload, received_at) VALUES (?, ?, ?)';
    if (this.store.run(sql, key, JSON.stringify(arrival), Date.now()).changes) this.changed.ring();
  }

  /** Oldest first. */
  pending(): (Arrival & { id: number })[] {
    return this.store
      .all<{ id: number; payload: string }>('SELECT id, payload FROM inbox WHERE payload IS NOT NULL ORDER BY id')
      .map(({ id, payload }) => ({ id, ...JSON.parse(payload) }));
  }

  heard(ids: number[]): void {
    this.store.run('UPDATE inbox SET payload = NULL WHERE id IN (SELECT value FROM json_each(?))', JSON.stringify(ids));
  }

  prune(): void {
    this.store.run('DELETE FROM inbox WHERE payload IS NULL AND received_at < ?', Date.now() - KEEP_KEYS_MS);
  }
}
