import type { Store } from '../store/store.ts';
import type { Message } from '../teams/message.ts';

export interface Mark {
  at: number;
  messageId: string;
}

/** How far a conversation has been heard. */
export interface Cursor {
  /** Nothing written or edited up to here is new. Above it, every id is kept. */
  floor: number;
  /** The newest message so far. It only steers paging. */
  watermark: number;
  watermarkId: string;
  /** When this database first heard the conversation. */
  openedAt: number;
}

export const writtenAt = (message: Message): number => Math.max(message.createdAt, message.editedAt ?? 0);

export function cursorOf(store: Store, conversation: string): Cursor | undefined {
  // Format 1 could raise the floor by a wrong clock, but never the watermark.
  return store.get(
    'SELECT min(floor, watermark) AS floor, watermark, watermark_id AS watermarkId, opened_at AS openedAt FROM cursors WHERE conversation = ?',
    conversation,
  );
}

export function saveCursor(store: Store, conversation: string, cursor: Cursor): void {
  const { floor, watermark, watermarkId, openedAt } = cursor;
  store.run(
    'INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?, ?)',
    conversation,
    floor,
    watermark,
    watermarkId,
    openedAt,
  );
}

/**
 * `new`: unseen, or edited since we passed it over. `reworded`: edited since we took it.
 * `past`: unseen, and below the floor. `known`: nothing to do.
 */
export type Novelty = 'new' | 'reworded' | 'past' | 'known';

export function noveltyOf(store: Store, conversation: string, message: Message, floor: number): Novelty {
  const seen = store.get<{ at: number; taken: number }>(
    'SELECT written_at AS at, taken FROM seen WHERE conversation = ? AND message_id = ?',
    ...[conversation, message.id],
  );
  if (!seen) return writtenAt(message) > floor ? 'new' : 'past';
  if (writtenAt(message) <= seen.at) return 'known';
  return seen.taken ? 'reworded' : 'new';
}

export function markSeen(store: Store, conversation: string, message: Message, taken: boolean): void {
  store.run(
    'INSERT OR REPLACE INTO seen VALUES (?, ?, ?, ?)',
    conversation,
    message.id,
    writtenAt(message),
    Number(taken),
  );
}

/** Forgets only messages that were not for us, below a floor that rises with them. An edit can bring any other back. */
export function pruneSeen(store: Store, conversation: string, before: number): void {
  store.run('UPDATE cursors SET floor = max(floor, ?) WHERE conversation = ?', before, conversation);
  store.run('DELETE FROM seen WHERE conversation = ? AND written_at <= ? AND NOT taken', conversation, before);
}
