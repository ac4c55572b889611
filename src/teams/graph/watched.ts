import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import { addressKey } from '../address.ts';
import { failedAs, TeamsError } from '../errors.ts';
import type { TeamsEvent, Watch } from '../teams.ts';
import type { GraphClient } from './client.ts';
import { toEvents, verdictsOn } from './convert.ts';
import { isDeleted, readThread } from './messages.ts';

/** The reactions to a watch's messages, and the deletion of those that a whole read no longer shows. */
export function watchedEvents(watch: Watch, messages: ChatMessage[]): TeamsEvent[] {
  return watch.messageIds.flatMap((messageId): TeamsEvent[] => {
    const raw = messages.find((one) => one.id === messageId);
    return raw && !raw.deletedDateTime ? verdictsOn(raw) : [{ type: 'deletion', messageId }];
  });
}

/** Reads one watched thread or chat through its own endpoint. */
export async function readWatched(graph: GraphClient, watch: Watch): Promise<TeamsEvent[]> {
  const messages = await readThread(graph, watch.address, watch.since).catch(async (error: unknown) => {
    if (!failedAs(error, 'gone')) throw error;
    if (await isDeleted(graph, watch.address)) return [];
    throw new TeamsError('unconfirmed', error.message);
  });
  return [...toEvents(messages, watch.address), ...watchedEvents(watch, messages)];
}

/** One watch for each thread or chat, so that each is read once. */
export function mergeWatches(watches: Watch[]): Watch[] {
  const merged = new Map<string, Watch>();
  for (const { address, messageIds, since } of watches) {
    const watch = merged.get(addressKey(address)) ?? { address, messageIds: [], since };
    watch.messageIds.push(...messageIds);
    watch.since = Math.min(watch.since, since);
    merged.set(addressKey(address), watch);
  }
  return [...merged.values()];
}
