import type { StoredMessage } from '../conversation.ts';
import type { Person } from '../directory.ts';

export type Payload = Record<string, unknown>;

/** Graph drops trailing zeros, so its timestamps do not sort as text. */
export function timestamp(at: number | null): string | null {
  return at === null ? null : new Date(at).toISOString().replace(/\.?0*Z$/, 'Z');
}

/** Guests and people from other tenants can be `aadUser` too, so the type gives nobody away. */
function identity(person: Person, displayName: string | null): Payload {
  const user = { id: person.id, displayName, userIdentityType: 'aadUser', tenantId: person.tenantId };
  return { application: null, device: null, user };
}

export function messagePayload(message: StoredMessage): Payload {
  const { id, threadId, from } = message;
  const { place } = message.conversation;
  const channel = place.kind === 'channel' ? { teamId: place.teamId, channelId: place.channelId } : null;
  return {
    id,
    replyToId: id === threadId ? null : threadId,
    etag: String(message.modifiedAt),
    messageType: 'message',
    createdDateTime: timestamp(message.createdAt),
    lastModifiedDateTime: timestamp(message.modifiedAt),
    lastEditedDateTime: timestamp(message.editedAt),
    deletedDateTime: timestamp(message.deletedAt),
    subject: message.subject ?? null,
    summary: null,
    chatId: place.kind === 'chat' ? place.chatId : null,
    importance: 'normal',
    locale: 'en-us',
    webUrl:
      channel &&
      `https://teams.microsoft.com/l/message/${encodeURIComponent(channel.channelId)}/${id}` +
        `?groupId=${channel.teamId}&parentMessageId=${threadId}`,
    policyViolation: null,
    eventDetail: null,
    from: from && identity(from, from.name),
    body: { contentType: 'html', content: message.html },
    channelIdentity: channel,
    attachments: message.attachments ?? [],
    mentions: message.mentions,
    reactions: message.reactions.map((reaction) => ({
      reactionType: reaction.emoji,
      createdDateTime: timestamp(reaction.at),
      user: identity(reaction.from, null),
    })),
    ...message.raw,
    ...(message.deletedAt !== null && {
      body: { contentType: 'html', content: '' },
      attachments: [],
      mentions: [],
      reactions: [],
    }),
  };
}

const PREVIEW_LENGTH = 200;

/** A quote is an attachment that holds the start of the message, and a marker for it in the body. */
export function quoteOf({ id, text, from }: StoredMessage): { marker: string; attachment: Payload } {
  const messageSender = from && identity(from, from.name);
  const content = JSON.stringify({ messageId: id, messagePreview: text.slice(0, PREVIEW_LENGTH), messageSender });
  return {
    marker: `<attachment id="${id}"></attachment>`,
    attachment: { id, contentType: 'messageReference', content },
  };
}

export function collection(value: Payload[], nextLink?: string): Payload {
  return { '@odata.count': value.length, '@odata.nextLink': nextLink, value };
}
