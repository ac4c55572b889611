import type {
  ChatMessage,
  ChatMessageAttachment,
  ChatMessageMention,
  Identity,
  IdentitySet,
} from '@microsoft/microsoft-graph-types';
import { LruMap } from '../../runtime/cache.ts';
import { tryJson } from '../../runtime/files.ts';
import { type Address, addressKey } from '../address.ts';
import { cardIn, fileIn, nameOf } from '../attachment.ts';
import type { Author, Message, Quote } from '../message.ts';
import type { Receipt, TeamsEvent } from '../teams.ts';
import { readBody } from '../text/read.ts';

/** Timestamps drop trailing zeros, so they are never compared as text. */
export const createdAt = (raw: ChatMessage): number => Date.parse(raw.createdDateTime ?? '') || 0;

export const modifiedAt = (raw: ChatMessage): number => Date.parse(raw.lastModifiedDateTime ?? '') || createdAt(raw);

export const editedAt = (raw: ChatMessage): number | null =>
  raw.lastEditedDateTime ? Date.parse(raw.lastEditedDateTime) : null;

export const receiptOf = (raw: ChatMessage): Receipt => ({ id: raw.id ?? '', at: createdAt(raw) });

export function toMessage(raw: ChatMessage, address: Address): Message {
  const mentioned = new Map(raw.mentions?.map((one) => [String(one.id), whomOf(one)]));
  const attachments = raw.attachments ?? [];
  const quotes = attachments.map((one) => quoteIn(one) ?? cardIn(one));
  const ordinary = (raw.messageType ?? 'message') === 'message';
  const author = ordinary ? authorOf(raw.from) : null;
  const files = attachments.map((one) => fileIn(one, author?.id));
  const application = ordinary && !raw.from?.user && raw.from?.application;
  const { onBehalfOf } = raw as { onBehalfOf?: IdentitySet | null };
  // Even a plain-text body marks the place of each attachment with a tag.
  const content = attachments.reduce((rest, { id }) => rest.replace(markerOf(id), ''), raw.body?.content ?? '');
  return {
    ...(raw.body?.contentType === 'text' ? readBody(content, 'text') : readBody(content, 'html', mentioned)),
    id: raw.id ?? '',
    address,
    author,
    ...(application && { app: { name: application.displayName || null, onBehalfOf: authorOf(onBehalfOf) } }),
    createdAt: createdAt(raw),
    editedAt: editedAt(raw),
    subject: raw.subject || null,
    quotes: quotes.flatMap((quote) => quote ?? []),
    ...(files.some(Boolean) && { files: files.flatMap((file) => file ?? []) }),
    unreadable: [
      ...attachments.filter((_, index) => !quotes[index] && !files[index]).map(nameOf),
      ...lostInForwards(attachments),
    ],
  };
}

const markerOf = (id: string | null | undefined): string => `<attachment id="${id}"></attachment>`;

/** Only the id is the same in each entry of a name: its `displayName` is one word. */
function whomOf({ mentioned }: ChatMessageMention): string {
  const { user, application, conversation, tag } = (mentioned ?? {}) as Record<string, Identity | null>;
  return (user ?? application ?? conversation ?? tag)?.id ?? '';
}

/** Changes whenever the message does. */
export const versionOf = (raw: ChatMessage): string =>
  `${raw.id} ${raw.etag} ${raw.lastModifiedDateTime} ${raw.deletedDateTime}`;

/** By thread, then by version. A growing thread comes whole each time, and only what changed is parsed again. */
const converted = new LruMap<Map<string, TeamsEvent>>(20);

export function toEvents(thread: ChatMessage[], address: Address): TeamsEvent[] {
  const before = converted.get(addressKey(address));
  const toEvent = (raw: ChatMessage): TeamsEvent =>
    raw.deletedDateTime
      ? { type: 'deletion', messageId: raw.id ?? '' }
      : { type: 'message', message: toMessage(raw, address) };
  const events = new Map(thread.map((raw) => [versionOf(raw), before?.get(versionOf(raw)) ?? toEvent(raw)]));
  converted.set(addressKey(address), events);
  return [...events.values()];
}

/** Each 👍, ✅ and 👎 on a message, in any skin tone. */
export function verdictsOn(raw: ChatMessage): TeamsEvent[] {
  return (raw.reactions ?? []).flatMap((reaction): TeamsEvent[] => {
    const approve = /^(👍|✅|like$)/.test(reaction.reactionType ?? '');
    const user = reaction.user?.user;
    if (!user?.id || !(approve || reaction.reactionType?.startsWith('👎'))) return [];
    const by = { id: user.id.toLowerCase(), name: user.displayName ?? null };
    const at = Date.parse(reaction.createdDateTime ?? '');
    return [{ type: 'verdict', messageId: raw.id ?? '', by, approve, scope: 'once', at }];
  });
}

function authorOf(from: IdentitySet | null | undefined): Author | null {
  const user: { id?: string | null; displayName?: string | null; userIdentityType?: string; tenantId?: string } =
    from?.user ?? {};
  if (!user.id) return null;
  return {
    id: user.id.toLowerCase(),
    name: user.displayName || null,
    external: (user.userIdentityType ?? 'aadUser') !== 'aadUser',
    tenantId: user.tenantId?.toLowerCase() ?? null,
  };
}

interface MessageReference {
  messageId?: string;
  messagePreview?: string;
  messageSender?: IdentitySet;
  originalMessageContent?: string;
  originalMessageSender?: IdentitySet;
}

function referenceIn({ contentType, content }: ChatMessageAttachment): MessageReference | undefined {
  return /^(forwardedM|m)essageReference$/.test(contentType ?? '') ? (tryJson(content) as MessageReference) : undefined;
}

function quoteIn(attachment: ChatMessageAttachment): Quote | null {
  const reference = referenceIn(attachment);
  if (!reference) return null;
  const sender = reference.messageSender ?? reference.originalMessageSender;
  const { text, images } = readBody(reference.originalMessageContent ?? '', 'html');
  return {
    messageId: reference.messageId ?? null,
    author: (sender?.user ?? sender?.application)?.displayName ?? null,
    sender: authorOf(sender) ?? undefined,
    text: reference.messagePreview ?? text,
    images,
  };
}

/** A forward's HTML can mark attachments that did not come along. */
function lostInForwards(attachments: ChatMessageAttachment[]): string[] {
  return attachments
    .flatMap((one) => [...(referenceIn(one)?.originalMessageContent ?? '').matchAll(/<attachment id="([^"]*)"/g)])
    .filter(([, marked]) => !attachments.some(({ id }) => id === marked))
    .map(() => 'an attachment of the forwarded message');
}
