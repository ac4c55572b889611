import type { ChatMessage, ChatMessageAttachment, IdentitySet } from '@microsoft/microsoft-graph-types';
import { tryJson } from '../../runtime/files.ts';
import { type Address, addressKey } from '../address.ts';
import type { Author, Message, Quote } from '../message.ts';
import { Recent } from '../recent.ts';
import type { TeamsEvent } from '../teams.ts';
import { readBody } from '../text/read.ts';

/** Timestamps drop trailing zeros, so they are never compared as text. */
export const createdAt = (raw: ChatMessage): number => Date.parse(raw.createdDateTime ?? '') || 0;

export const oldestFirst = (a: ChatMessage, b: ChatMessage): number => createdAt(a) - createdAt(b);

export function toMessage(raw: ChatMessage, address: Address): Message {
  const mentioned = new Map(raw.mentions?.map((one) => [String(one.id), JSON.stringify(one.mentioned)]));
  const attachments = raw.attachments ?? [];
  return {
    ...readBody(raw.body?.content ?? '', raw.body?.contentType === 'text' ? 'text' : 'html', mentioned),
    id: raw.id ?? '',
    address,
    author: (raw.messageType ?? 'message') === 'message' ? authorOf(raw) : null,
    createdAt: createdAt(raw),
    editedAt: raw.lastEditedDateTime ? Date.parse(raw.lastEditedDateTime) : null,
    subject: raw.subject || null,
    quotes: attachments.flatMap((one) => quoteIn(one) ?? []),
    unreadable: attachments.filter((one) => !quoteIn(one)).map((one) => one.name || 'a card'),
  };
}

/** Changes whenever the message does. */
export const versionOf = (raw: ChatMessage): string =>
  `${raw.id} ${raw.etag} ${raw.lastModifiedDateTime} ${raw.deletedDateTime}`;

/** By thread, then by version. A growing thread comes whole each time, and only what changed is parsed again. */
const converted = new Recent<Map<string, TeamsEvent>>(20);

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

/** Each 👍 and 👎 on a message, in any skin tone. */
export function verdictsOn(raw: ChatMessage): TeamsEvent[] {
  return (raw.reactions ?? []).flatMap((reaction): TeamsEvent[] => {
    const approve = /^(👍|like$)/.test(reaction.reactionType ?? '');
    const user = reaction.user?.user;
    if (!user?.id || !(approve || reaction.reactionType?.startsWith('👎'))) return [];
    const by = { id: user.id.toLowerCase(), name: user.displayName ?? null };
    const at = Date.parse(reaction.createdDateTime ?? '');
    return [{ type: 'verdict', messageId: raw.id ?? '', by, approve, reach: 'once', at }];
  });
}

function authorOf(raw: ChatMessage): Author | null {
  const user: { id?: string | null; displayName?: string | null; userIdentityType?: string; tenantId?: string } =
    raw.from?.user ?? {};
  if (!user.id) return null;
  return {
    id: user.id.toLowerCase(),
    name: user.displayName || null,
    external: (user.userIdentityType ?? 'aadUser') !== 'aadUser',
    tenantId: user.tenantId?.toLowerCase() ?? null,
  };
}

interface Reference {
  messageId?: string;
  messagePreview?: string;
  messageSender?: IdentitySet;
  originalMessageContent?: string;
  originalMessageSender?: IdentitySet;
}

function quoteIn(attachment: ChatMessageAttachment): Quote | null {
  if (!/^(forwardedM|m)essageReference$/.test(attachment.contentType ?? '')) return null;
  const reference = tryJson(attachment.content) as Reference | undefined;
  if (!reference) return null;
  const sender = reference.messageSender ?? reference.originalMessageSender;
  return {
    messageId: reference.messageId ?? null,
    author: (sender?.user ?? sender?.application)?.displayName ?? null,
    text: reference.messagePreview ?? readBody(reference.originalMessageContent ?? '', 'html').text,
  };
}
