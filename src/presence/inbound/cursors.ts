import writeFileAtomic from 'write-file-atomic';
import type { Project } from '../../config/project.ts';
import { readIfPresent, tryJson } from '../../runtime/files.ts';
import { Problem } from '../../runtime/problem.ts';
import { DAY } from '../../runtime/time.ts';
import type { Store } from '../../store/store.ts';
import { addressKey, conversationOf } from '../../teams/address.ts';
import type { Message } from '../../teams/message.ts';

export interface Mark {
  at: number;
  messageId: string;
}

/** How far a conversation has been heard. */
export interface StoredCursor {
  /** Nothing written or edited up to here is new. Above it, every id is kept. */
  floor: number;
  /** The newest message so far. */
  watermark: number;
  watermarkId: string;
  /** When this database first heard the conversation. */
  openedAt: number;
}

/**
 * `new`: unseen, or edited since we passed it over. `edited`: changed since we took it.
 * `past`: unseen, and below the floor. `known`: seen as it is.
 */
export type SeenState = 'new' | 'edited' | 'past' | 'known';

const KEEP_IDS_MS = 30 * DAY;

export const writtenAt = (message: Pick<Message, 'createdAt' | 'editedAt'>): number =>
  Math.max(message.createdAt, message.editedAt ?? 0);

/** What has been heard in each conversation. */
export class Cursors {
  constructor(private readonly store: Store) {}

  get isEmpty(): boolean {
    return !this.store.get('SELECT 1 FROM cursors');
  }

  get(conversation: string): StoredCursor | undefined {
    // Format 1 could raise the floor by a wrong clock, but never the watermark.
    const columns = 'min(floor, watermark) AS floor, watermark, watermark_id AS watermarkId, opened_at AS openedAt';
    return this.store.get(`SELECT ${columns} FROM cursors WHERE conversation = ?`, conversation);
  }

  save(conversation: string, { floor, watermark, watermarkId, openedAt }: StoredCursor): void {
    const values = [conversation, floor, watermark, watermarkId, openedAt];
    this.store.run('INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?, ?)', ...values);
  }

  stateOf(message: Message, floor: number): SeenState {
    const seen = this.store.get<{ at: number; taken: number }>(
      'SELECT written_at AS at, taken FROM seen WHERE conversation = ? AND message_id = ?',
      ...[conversationOf(message.address), message.id],
    );
    if (!seen) return writtenAt(message) > floor ? 'new' : 'past';
    // A push and Graph may date one message a little apart.
    if (!message.editedAt || writtenAt(message) <= seen.at) return 'known';
    return seen.taken ? 'edited' : 'new';
  }

  hasSeen(conversation: string, message: Pick<Message, 'id' | 'createdAt' | 'editedAt'>): boolean {
    const sql = 'SELECT 1 FROM seen WHERE conversation = ? AND message_id = ? AND written_at >= ?';
    return Boolean(this.store.get(sql, conversation, message.id, writtenAt(message)));
  }

  markSeen(message: Message, taken: boolean): void {
    const values = [conversationOf(message.address), message.id, writtenAt(message), Number(taken)];
    this.store.run('INSERT OR REPLACE INTO seen VALUES (?, ?, ?, ?)', ...values);
  }

  /** The seen messages that were written after a new one of `instructions` in their thread, and so came out of order. */
  readBefore(instructions: Message[], messages: Message[], floor: number): Message[] {
    const since = new Map<string, number>();
    for (const one of instructions.filter((message) => this.stateOf(message, floor) === 'new')) {
      since.set(addressKey(one.address), Math.min(writtenAt(one), since.get(addressKey(one.address)) ?? Infinity));
    }
    return messages.filter(
      (one) => one.createdAt > (since.get(addressKey(one.address)) ?? Infinity) && this.stateOf(one, floor) === 'known',
    );
  }

  /** Makes a message new again. */
  reconsider({ address, id }: Message, evenIfTaken: boolean): void {
    const sql = 'DELETE FROM seen WHERE conversation = ? AND message_id = ? AND (? OR NOT taken)';
    this.store.run(sql, conversationOf(address), id, Number(evenIfTaken));
  }

  /**
   * Forgets the old messages that were not for us. The others stay, since an edit can bring one back at any time.
   * Age counts from the newest message, so that no clock of ours can move the floor.
   */
  prune(conversation: string): void {
    const before = (this.get(conversation)?.watermark ?? 0) - KEEP_IDS_MS;
    this.store.run('UPDATE cursors SET floor = max(floor, ?) WHERE conversation = ?', before, conversation);
    this.store.run('DELETE FROM seen WHERE conversation = ? AND written_at <= ? AND NOT taken', conversation, before);
  }
}

/** The main channel's watermark file. It is read only where the database has no cursor of its own. */
export function readWatermark(project: Project): Mark | null {
  const content = readIfPresent(project.watermark);
  if (content === null) return null;
  const file = tryJson(content) as { lastSeenTimestamp?: string; lastSeenMessageId?: string } | null | undefined;
  const at = Date.parse(file?.lastSeenTimestamp ?? '');
  if (at >= 0) return { at, messageId: file?.lastSeenMessageId ?? '' };
  throw new Problem(
    `${project.watermark} is torn or empty, and there is no database to tell which instructions have run.`,
    'Write {"lastSeenTimestamp": "<ISO time>"} in it to carry on from then, or delete it to start from now.',
  );
}

export function writeWatermark(project: Project, { at, messageId }: Mark): Promise<void> {
  const file = { lastSeenTimestamp: new Date(at).toISOString(), lastSeenMessageId: messageId };
  return writeFileAtomic(project.watermark, `${JSON.stringify(file, null, 2)}\n`);
}
