import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import { type Address, conversationOf } from '../address.ts';
import { failedAs } from '../errors.ts';
import type { Call, GraphClient, Page } from './client.ts';
import { createdAt } from './convert.ts';

export const PAGE_SIZE = 50;

/** The collection that holds an address's messages, and takes posts to it. */
export function messagesPath(address: Address): string {
  if (address.kind === 'chat') return `/chats/${encodeURIComponent(address.chatId)}/messages`;
  const roots = `/teams/${encodeURIComponent(address.teamId)}/channels/${encodeURIComponent(address.channelId)}/messages`;
  return address.threadId ? `${roots}/${encodeURIComponent(address.threadId)}/replies` : roots;
}

/** Listing a conversation draws on its allowance. Any other read draws on the user's too. */
export function reading(address: Address): Call {
  const conversation = conversationOf(address);
  return address.kind === 'channel' && address.threadId
    ? { doing: 'read the thread', allowances: ['read', conversation] }
    : { doing: `read the ${address.kind}`, allowances: [conversation] };
}

/** The replies in a thread, the roots in a channel or the messages in a chat, back to `since` at least. */
export async function readBack(graph: GraphClient, address: Address, since: () => number): Promise<ChatMessage[]> {
  const messages: ChatMessage[] = [];
  const order = address.kind === 'chat' ? '&$orderby=createdDateTime%20desc' : '';
  let path: string | undefined = `${messagesPath(address)}?$top=${PAGE_SIZE}${order}`;
  while (path) {
    const page: Page<ChatMessage> = await graph.get(path, reading(address));
    messages.push(...page.value);
    const times = page.value.map(createdAt);
    // Newest first is usual, but not promised: stop early only on a page that shows it.
    const descending = times.length > 1 && times.every((time, index) => time <= (times[index - 1] ?? time));
    if (descending && Math.min(...times) < since()) break;
    path = page['@odata.nextLink'] && graph.pathOf(page['@odata.nextLink']);
  }
  return messages;
}

/** As `readBack`, and with a thread's root. */
export async function readThread(graph: GraphClient, address: Address, since: number): Promise<ChatMessage[]> {
  const replies = await readBack(graph, address, () => since);
  if (address.kind === 'chat') return replies;
  return [await readRoot(graph, address), ...replies];
}

/** A 404 also comes in passing, and for every call with another tenant's token. So the channel must read first. */
export async function isDeleted(graph: GraphClient, thread: Address): Promise<boolean | 'unknowable'> {
  if (thread.kind === 'chat' || !thread.threadId) return 'unknowable';
  const channel = { ...thread, threadId: undefined };
  await graph.get(`${messagesPath(channel)}?$top=1`, reading(channel));
  return readRoot(graph, thread).then(
    (root) => Boolean(root.deletedDateTime),
    (error: unknown) => {
      if (failedAs(error, 'gone')) return true;
      throw error;
    },
  );
}

function readRoot(graph: GraphClient, thread: Address): Promise<ChatMessage> {
  return graph.get(messagesPath(thread).replace(/\/replies$/, ''), reading(thread));
}
