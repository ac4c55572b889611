import type { StoredMessage } from '../conversation.ts';
import type { Person } from '../directory.ts';
import { plainText } from '../html.ts';
import { accountOf } from './connector.ts';

export type Activity = Record<string, unknown>;

export interface Sender {
  appId: string;
  tenantId: string;
  serviceUrl: string;
}

const AT = /<at id="(\d+)">(.*?)<\/at>/g;
/** An activity is stamped a moment after the message that Graph shows. */
const LAG_MS = 30;

/** What every activity about a message, or in its thread, has. */
export function envelope(
  sender: Sender,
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
      conversationType: place.kind === 'chat' ? 'personal' : 'channel',
      tenantId: tenant.id,
    },
    // A team is named by its General channel here, and not by its id in Graph.
    channelData:
      place.kind === 'chat' ? { tenant } : { tenant, team: { id: place.channelId }, channel: { id: place.channelId } },
  };
}

/** A message as it now stands: new, edited or deleted. */
export function messageActivity(sender: Sender, message: StoredMessage, from: Person): Activity {
  const { id, createdAt, editedAt, deletedAt, html } = message;
  const base = envelope(sender, message, from, deletedAt ?? editedAt ?? createdAt);
  const change = (type: string, eventType: string): Activity => ({
    type,
    channelData: { ...(base.channelData as object), eventType },
  });
  if (deletedAt) return { ...base, id, ...change('messageDelete', 'softDeleteMessage') };
  const content = html.replace(
    AT,
    '<span itemtype="http://schema.skype.com/Mention" itemscope="" itemid="$1">$2</span>',
  );
  return {
    ...base,
    id,
    ...(editedAt ? change('messageUpdate', 'editMessage') : { type: 'message' }),
    textFormat: 'plain',
    text: plainText(html.replace(AT, '&lt;at&gt;$2&lt;/at&gt;')),
    attachments: [...(message.attachments ?? []), { contentType: 'text/html', content }],
    entities: [
      ...message.mentions.map(({ mentionText, mentioned }) => ({
        type: 'mention',
        text: `<at>${mentionText}</at>`,
        mentioned: { id: mentioned.user ? `29:${mentioned.user.id}` : `28:${sender.appId}`, name: mentionText },
      })),
      { type: 'clientInfo', locale: 'en-US' },
    ],
  };
}
