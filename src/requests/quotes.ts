import type { Store } from '../store/store.ts';
import { conversationOf } from '../teams/address.ts';
import type { Message } from '../teams/message.ts';

const JOBS = `
  WITH quoted(id) AS (SELECT value FROM json_each(?)),
  ours AS (
    SELECT id, draft ->> 'about' AS about FROM posts WHERE conversation = ?
    AND (message_id IN quoted OR id IN (SELECT post FROM parts WHERE message_id IN quoted))),
  named(id) AS (SELECT id FROM quoted UNION SELECT about FROM ours)
  SELECT id FROM jobs WHERE conversation = ? AND (
    message_id IN named OR origin ->> '$.source.id' IN named
    OR acknowledgment IN (SELECT id FROM ours) OR ending IN (SELECT id FROM ours)
    OR id IN (SELECT job FROM requests WHERE post IN (SELECT id FROM ours))
    OR EXISTS (SELECT 1 FROM json_each(remarks) WHERE value ->> '$.message.id' IN named))`;

export const quotedIds = ({ quotes }: Message): string[] => quotes.flatMap(({ messageId }) => messageId ?? []);

/**
 * A chat has no threads, so a quote stands in for one. These are the jobs that a message belongs to: it is, or it
 * quotes, their instruction, a correction of that, or a post of ours about either.
 */
export function jobsQuotedBy(store: Store, message: Message): number[] {
  const conversation = conversationOf(message.address);
  const ids = JSON.stringify([message.id, ...quotedIds(message)]);
  return store.all<{ id: number }>(JOBS, ids, conversation, conversation).map(({ id }) => id);
}
