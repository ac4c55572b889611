import { isUtf8 } from 'node:buffer';
import { DAY } from '../runtime/time.ts';
import type { Store } from '../store/store.ts';
import { PENDING } from './rows.ts';

/** How long a person has to accept a file that a bot offers. */
const OFFER_MS = 7 * DAY;

/** The content of the files that posts carry. It is stored with its post, and kept until Teams has it. */
export class PostFiles {
  constructor(private readonly store: Store) {}

  keep(key: string, post: number, content: Buffer): void {
    this.store.run('INSERT OR REPLACE INTO files VALUES (?, ?, ?)', key, post, content);
  }

  get(key: string): { post: number; content: Buffer } | undefined {
    const row = this.store.get<{ post: number; content: Uint8Array }>('SELECT * FROM files WHERE key = ?', key);
    return row && { post: row.post, content: Buffer.from(row.content) };
  }

  forget(key: string): void {
    this.store.run('DELETE FROM files WHERE key = ?', key);
  }

  prune(): void {
    this.store.run(
      `DELETE FROM files WHERE NOT EXISTS (
         SELECT 1 FROM posts WHERE id = files.post AND (${PENDING} OR (state = 'sent' AND touched_at > ?)))`,
      Date.now() - OFFER_MS,
    );
  }
}

export const isText = (content: Buffer): boolean => isUtf8(content) && !content.includes(0);
