import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import type { HttpReply } from '../../runtime/http-client.ts';
import { DAY, MINUTE } from '../../runtime/time.ts';
import { type Address, conversationOf } from '../address.ts';
import { checkedImage } from '../attachment.ts';
import { failedAs, TeamsError } from '../errors.ts';
import type { HttpCall } from '../http.ts';
import type { Message } from '../message.ts';
import type { Image, Receipt } from '../teams.ts';
import type { GraphClient } from './client.ts';
import { createdAt, receiptOf, toMessage } from './convert.ts';

export const PAGE_SIZE = 50;
/** The sender chooses the link and we read it with the owner's rights, so it may lead nowhere but into a message. */
const HOSTED_CONTENT =
  /^\/(teams|chats)(\/([\w:@.-]|%3a|%40)+)+\/hostedContents\/([\w=+-]|%3d|%2b|%2f)+\/(\$|%24)value$/i;

/** The collection that holds an address's messages, and takes posts to it. */
export function messagesPath(address: Address): string {
  if (address.kind === 'chat') return `/chats/${encodeURIComponent(address.chatId)}/messages`;
  const roots = `/teams/${encodeURIComponent(address.teamId)}/channels/${encodeURIComponent(address.channelId)}/messages`;
  return address.threadId ? `${roots}/${encodeURIComponent(address.threadId)}/replies` : roots;
}

/** Listing a conversation draws on its allowance. Any other read draws on the user's too. */
export function reading(address: Address): HttpCall {
  const conversation = conversationOf(address);
  return address.kind === 'channel' && address.threadId
    ? { doing: 'read the thread', allowances: ['read', conversation] }
    : { doing: `read the ${address.kind}`, allowances: [conversation] };
}

/** The replies in a thread, the roots in a channel or the messages in a chat, back to `since` at least. */
function readBack(graph: GraphClient, address: Address, since: () => number): Promise<ChatMessage[]> {
  const order = address.kind === 'chat' ? '&$orderby=createdDateTime%20desc' : '';
  return graph.list<ChatMessage>(`${messagesPath(address)}?$top=${PAGE_SIZE}${order}`, reading(address), (page) => {
    const times = page.map(createdAt);
    // Newest first is usual, but not promised: stop early only on a page that shows it.
    const descending = times.length > 1 && times.every((time, index) => time <= (times[index - 1] ?? time));
    return descending && Math.min(...times) < since();
  });
}

/** As `readBack`, and with a thread's root, which is read unless it is given. */
export async function readThread(
  graph: GraphClient,
  address: Address,
  since: number,
  root?: ChatMessage,
): Promise<ChatMessage[]> {
  const replies = await readBack(graph, address, () => since);
  if (address.kind === 'chat') return replies;
  return [root ?? (await readMessage(graph, address)), ...replies];
}

/** Fails unless a channel or chat can be read. */
export function tryReading(graph: Pick<GraphClient, 'get'>, address: Address, doing?: string): Promise<unknown> {
  return graph.get(`${messagesPath(address)}?$top=1`, { ...reading(address), ...(doing && { doing }) });
}

/** A 404 also comes in passing, and for every call with another tenant's token. So the channel must read first. */
export async function isDeleted(graph: GraphClient, thread: Address): Promise<boolean | 'unknowable'> {
  if (thread.kind === 'chat' || !thread.threadId) return 'unknowable';
  await tryReading(graph, { ...thread, threadId: undefined });
  return readMessage(graph, thread).then(
    (root) => Boolean(root.deletedDateTime),
    (error: unknown) => {
      if (failedAs(error, 'gone')) return true;
      throw error;
    },
  );
}

/** One message of a thread or chat. With no id, the thread's root. */
export function readMessage(graph: GraphClient, address: Address, id?: string): Promise<ChatMessage> {
  const path = messagesPath(address);
  const isRoot = !id || (address.kind === 'channel' && address.threadId === id);
  return graph.get(isRoot ? path.replace(/\/replies$/, '') : `${path}/${encodeURIComponent(id)}`, reading(address));
}

/** A thread's root and replies, or a chat's last day, oldest first. */
export async function messagesIn(graph: GraphClient, address: Address): Promise<Message[]> {
  const messages = await readThread(graph, address, address.kind === 'chat' ? graph.now() - DAY : 0);
  return messages
    .filter((raw) => !raw.deletedDateTime)
    .sort((a, b) => createdAt(a) - createdAt(b))
    .map((raw) => toMessage(raw, address));
}

/** Looks for a post of ours that may have been made `ageMs` ago. `since` is the earliest that it can be dated. */
export async function findPost(
  graph: GraphClient,
  address: Address,
  ageMs: number,
  matches: (raw: ChatMessage, since: number) => boolean,
): Promise<Receipt | 'absent'> {
  const since = (): number => graph.now() - ageMs - MINUTE;
  const found = (await readBack(graph, address, since)).find((raw) => matches(raw, since()));
  return found ? receiptOf(found) : 'absent';
}

export async function readImage(graph: GraphClient, src: string): Promise<Image> {
  const { headers, body } = await hostedContent(graph, src, 'read an image');
  const format = /^image\/(png|jpeg|gif|webp)\b/.exec(headers['content-type'] ?? '')?.[1];
  return checkedImage(body, format);
}

export async function readSnippet(graph: GraphClient, src: string): Promise<string> {
  return new TextDecoder().decode((await hostedContent(graph, src, 'read a code snippet')).body);
}

function hostedContent(graph: GraphClient, src: string, doing: string): Promise<HttpReply> {
  const path = graph.pathOf(src);
  if (!HOSTED_CONTENT.test(path)) throw new TeamsError('refused', 'It was not pasted.');
  return graph.download(path, { doing, allowances: ['read'] });
}
