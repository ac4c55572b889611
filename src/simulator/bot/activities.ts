import type { StoredMessage } from '../conversation.ts';
import type { Person } from '../directory.ts';
import { plainText } from '../html.ts';
import { accountOf } from './connector.ts';

export type Activity = Record<string, unknown>;

export interface ActivitySender {
  appId: string;
  tenantId: string;
  serviceUrl: string;
}

interface StoredAttachment {
  contentType: string;
  content?: unknown;
}

interface Reference {
  messageId?: string;
  messagePreview?: string;
  messageSender?: { user?: { displayName?: string } };
  originalMessageContent?: string;
}

const AT = /<at id="(\d+)">(.*?)<\/at>/g;
/** An activity is stamped a moment after the message that Graph shows. */
const LAG_MS = 30;

/** What every activity about a message, or in its thread, has. */
export function envelope(
  sender: ActivitySender,
  { conversation, threadId }: StoredMessage,
  from: Person,
  at: number,
): Activity {
  const { place } = conversation;
  const tenant = { id: sender.tenantId };
  return {
    timestamp: new Date(at + LAG_MS).toISOString(),
    channelId: 'msteams',
    serviceUrl: sender.serviceUrl,
    from: accountOf(from),
    recipient: { id: `28:${sender.appId}` },
    conversation: {
      id: place.kind === 'chat' ? place.chatId : `${place.channelId};messageid=${threadId}`,
      conversationType: place.kind === 'channel' ? 'channel' : place.chatId.startsWith('a:') ? 'personal' : 'groupChat',
      tenantId: tenant.id,
    },
    // A team is named by its General channel here, and not by its id in Graph.
    channelData:
      place.kind === 'chat' ? { tenant } : { tenant, team: { id: place.channelId }, channel: { id: place.channelId } },
  };
}

/** A bot gets a card as an object, and quotes and forwards in other ways than as attachments. */
function forBot(attachment: StoredAttachment): StoredAttachment[] {
  const { contentType, content } = attachment;
  if (contentType.endsWith('essageReference')) return [];
  return [{ ...attachment, content: typeof content === 'string' ? JSON.parse(content) : content }];
}

/** A message as it now stands: new, edited or deleted. */
export function messageActivity(sender: ActivitySender, message: StoredMessage, from: Person): Activity {
  const { id, createdAt, editedAt, deletedAt, html } = message;
  const base = envelope(sender, message, from, deletedAt ?? editedAt ?? createdAt);
  const change = (type: string, eventType: string): Activity => ({
    type,
    channelData: { ...(base.channelData as object), eventType },
  });
  if (deletedAt) return { ...base, id, ...change('messageDelete', 'softDeleteMessage') };
  const attachments = (message.attachments ?? []) as StoredAttachment[];
  const referred = (type: string): Reference[] =>
    attachments.filter(({ contentType }) => contentType === type).map(({ content }) => JSON.parse(String(content)));
  const quotes = referred('messageReference');
  const forwards = referred('forwardedMessageReference').map(
    (one) => `<blockquote itemtype="http://schema.skype.com/Forward">${one.originalMessageContent}</blockquote>`,
  );
  const content = [html, ...forwards]
    .join('')
    .replace(AT, '<span itemtype="http://schema.skype.com/Mention" itemscope="" itemid="$1">$2</span>');
  return {
    ...base,
    id,
    ...(editedAt ? change('messageUpdate', 'editMessage') : { type: 'message' }),
    textFormat: 'plain',
    text:
      quotes.map(({ messageId }) => `<quoted messageId="${messageId}"/>`).join('') +
      plainText(html.replace(AT, '&lt;at&gt;$2&lt;/at&gt;')),
    attachments: [...attachments.flatMap(forBot), { contentType: 'text/html', content }],
    entities: [
      ...message.mentions.map(({ mentionText, mentioned }) => ({
        type: 'mention',
        text: `<at>${mentionText}</at>`,
        mentioned: { id: mentioned.user ? `29:${mentioned.user.id}` : `28:${sender.appId}`, name: mentionText },
      })),
      ...quotes.map(({ messageId, messagePreview, messageSender }) => ({
        type: 'quotedReply',
        quotedReply: { messageId, senderName: messageSender?.user?.displayName, preview: messagePreview },
      })),
      { type: 'clientInfo', locale: 'en-US' },
    ],
  };
}
