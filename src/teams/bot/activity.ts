import * as z from 'zod';
import type { Address, Channel } from '../address.ts';
import { cardIn, fileIn, nameOf } from '../attachment.ts';
import type { Author, Body, Message, Quote } from '../message.ts';
import type { TeamsEvent } from '../teams.ts';
import { escapeHtml } from '../text/escape.ts';
import { readBody } from '../text/read.ts';
import type { BotRegistration } from './connector.ts';

/** Teams, among the Bot Framework's channels. */
export const CHANNEL = 'msteams';

const text = z.string().nullish();
const withId = z.object({ id: text }).nullish();

/** What we use of a Bot Framework activity. */
export const activitySchema = z.object({
  type: z.string(),
  id: text,
  name: text,
  timestamp: text,
  channelId: text,
  serviceUrl: z.string(),
  replyToId: text,
  text,
  from: z.object({ id: text, name: text, aadObjectId: text }).nullish(),
  recipient: withId,
  conversation: z.object({ id: z.string(), conversationType: text, tenantId: text }),
  channelData: z
    .object({ tenant: withId, team: z.object({ aadGroupId: text }).nullish(), eventType: text, subject: text })
    .nullish(),
  entities: z
    .array(
      z.object({
        type: text,
        text,
        mentioned: z.object({ id: text, name: text }).nullish(),
        quotedReply: z.object({ messageId: text, senderName: text, preview: text }).nullish(),
      }),
    )
    .nullish(),
  attachments: z
    .array(z.object({ contentType: text, contentUrl: text, name: text, content: z.unknown().optional() }))
    .nullish(),
  reactionsAdded: z.array(z.object({ type: text })).nullish(),
  value: z.unknown().optional(),
});

export type Activity = z.output<typeof activitySchema>;

/** A Teams message's id is the time of its creation, which Graph reports too. An activity's timestamp is a little later. */
export function timeIn(messageId: string): number | undefined {
  return /^\d{13}$/.test(messageId) ? Number(messageId) : undefined;
}

/** Who we are, and where we listen. */
export interface Us {
  name: string;
  channels: Channel[];
}

export function accountOf({ appId }: BotRegistration, { name }: Us): { id: string; name: string } {
  return { id: `28:${appId}`, name };
}

const MENTION = /<span [^>]*schema\.skype\.com\/Mention[^>]*>([^<]*)<\/span>|<at>([^<]*)<\/at>/g;
const REPLY = /<blockquote [^>]*schema\.skype\.com\/Reply[^>]*>.*?<\/blockquote>/gs;
const QUOTED = /<quoted messageId="([^"]*)" ?\/>/g;

/** 👍 under both its names, ✅, and 👎. */
const VERDICT = /^(like|yes|2705_whiteheavycheckmark|no)(-tone\d)?$/;

const words = (html = ''): string => readBody(html, 'html').text;

/** Why an activity is not for us, whichever way it came, in words for the log. Empty if it is. */
export function objectionToSender({ channelId, conversation, channelData }: Activity, tenantId: string): string {
  // In the Bot Framework's other channels, such as Web Chat, the sender can claim any tenant and user.
  if (channelId !== CHANNEL) return 'it did not come through Teams';
  const tenants = [channelData?.tenant?.id, conversation.tenantId].flatMap((id) => id?.toLowerCase() ?? []);
  return tenants.length > 0 && tenants.every((id) => id === tenantId) ? '' : 'it is not from teamsConfig.bot.tenantId';
}

/** A thread's conversation id is `<channel>;messageid=<root>`, in Graph's own ids. */
export function addressOf({ conversation, channelData, id }: Activity, { channels }: Us): Address {
  const [channelId = '', root] = conversation.id.split(';messageid=');
  if (conversation.conversationType === 'groupChat') return { kind: 'chat', chatId: conversation.id, shared: true };
  if (!root && conversation.conversationType !== 'channel') return { kind: 'chat', chatId: conversation.id };
  const teamId = channels.find((one) => one.channelId === channelId)?.teamId ?? channelData?.team?.aadGroupId ?? '';
  return { kind: 'channel', teamId, channelId, threadId: root ?? id ?? '' };
}

/** Null for other bots, and for people whom Entra does not know. */
export function authorOf({ from }: Activity): Author | null {
  if (!from?.aadObjectId || from.id?.startsWith('28:')) return null;
  return { id: from.aadObjectId.toLowerCase(), name: from.name || null, external: false, tenantId: null };
}

/** What an activity means to us, if anything. `at` is when it happened. */
export function eventOf(activity: Activity, us: Us, at: number): TeamsEvent | null {
  const { type, id, replyToId, channelData, conversation, reactionsAdded } = activity;
  const by = authorOf(activity);
  if (type === 'messageDelete' && id) return { type: 'deletion', messageId: id };
  if (type === 'messageReaction' && replyToId && by) {
    const thumb = reactionsAdded?.map((one) => one.type ?? '').find((kind) => VERDICT.test(kind));
    if (!thumb) return null;
    return { type: 'verdict', messageId: replyToId, by, approve: !thumb.startsWith('no'), scope: 'once', at };
  }
  const edited = type === 'messageUpdate' && channelData?.eventType === 'editMessage';
  if (!id || !(type === 'message' || edited)) return null;
  const message: Message = {
    ...contentOf(activity, us),
    id,
    address: addressOf(activity, us),
    author: by,
    createdAt: Math.min(timeIn(id) ?? at, at),
    editedAt: edited ? at : null,
    subject: channelData?.subject || null,
  };
  return { type: 'message', message, direct: ['personal', 'groupChat'].includes(conversation.conversationType ?? '') };
}

function contentOf(activity: Activity, { name }: Us): Body & Pick<Message, 'quotes' | 'files' | 'unreadable'> {
  const attachments = activity.attachments ?? [];
  const rich = attachments.find(({ contentType }) => contentType === 'text/html');
  const images = attachments.filter(({ contentType, contentUrl }) => contentUrl && contentType?.startsWith('image/'));
  const others = attachments.filter((one) => one !== rich && !images.includes(one));
  const cards = others.map(cardIn);
  const files = others.map((one) => fileIn(one, authorOf(activity)?.id));
  const replies = (activity.entities ?? []).flatMap(({ quotedReply }) => quotedReply ?? []);
  const plain = (activity.text ?? '').replace(QUOTED, (tag, id) =>
    replies.some((one) => one.messageId === id) ? '' : tag,
  );
  // Only the HTML shows what is code or a quotation. In the plain text, nothing but a mention is markup.
  const source =
    typeof rich?.content === 'string'
      ? rich.content
      : escapeHtml(plain).replace(/&lt;at&gt;(.*?)&lt;\/at&gt;/g, '<at>$1</at>');

  const mentions = (activity.entities ?? []).filter(({ type }) => type === 'mention');
  const mentioned = new Map(mentions.map((one, index) => [String(index), one.mentioned?.id ?? '']));
  const labels: (string | null)[] = mentions.map(({ text }) => words(text?.replace(/<\/?at>/g, '')));
  const tagged = source.replace(REPLY, '').replace(MENTION, (_tag, inSpan?: string, inAt?: string) => {
    const label = inSpan ?? inAt ?? '';
    // Two names can share a word, so each entry serves one tag.
    const index = labels.indexOf(words(label));
    if (index >= 0) labels[index] = null;
    return `<at id="${index}">${label}</at>`;
  });
  const isBot = (index: string): boolean => mentioned.get(index) === activity.recipient?.id;
  const named = withOurHandle(tagged, isBot, name);
  // A mention that Teams vouches for counts, even in a form that we do not recognise.
  const missed = named === tagged && [...mentioned.keys()].some(isBot);

  const body = readBody(missed ? `<at>${escapeHtml(name)}</at> ${named}` : named, 'html', mentioned);
  // A quote can come twice: in the HTML, and as an entity.
  const inHtml = (source.match(REPLY) ?? []).map(quoteOf);
  const inEntities = replies
    .filter((one) => !inHtml.some(({ messageId }) => messageId === one.messageId))
    .map(
      (one): Quote => ({ messageId: one.messageId ?? null, author: one.senderName ?? null, text: one.preview ?? '' }),
    );

  return {
    ...body,
    // A pasted image is an attachment too, which the bot may fetch. One inside a forward may be in the HTML alone.
    images: [...images.map(({ contentUrl }) => contentUrl ?? ''), ...body.images.slice(images.length)],
    quotes: [...inHtml, ...inEntities, ...cards.flatMap((card) => card ?? [])],
    ...(files.some(Boolean) && { files: files.flatMap((file) => file ?? []) }),
    unreadable: others.filter((_, index) => !cards[index] && !files[index]).map(nameOf),
  };
}

function quoteOf(html: string): Quote {
  return {
    messageId: /^<blockquote [^>]*itemid="([^"]+)"/.exec(html)?.[1] ?? null,
    author: words(/<strong[^>]*>(.*?)<\/strong>/s.exec(html)?.[1]) || null,
    text: words(/<p [^>]*itemprop="preview"[^>]*>(.*)/s.exec(html)?.[1] ?? html),
  };
}

/** Teams gives each word of a name its own tag. */
const RUN = /<at id="bot"><\/at>(?:(?:\s|&nbsp;)*<at id="bot"><\/at>)*/g;

/** Makes each mention of the bot read as our handle, whatever Teams calls the bot. */
export function withOurHandle(html: string, isBot: (atId: string) => boolean, name: string): string {
  return html
    .replace(/<at id="([^"]*)">[^<]*<\/at>/g, (tag, id: string) => (isBot(id) ? '<at id="bot"></at>' : tag))
    .replace(RUN, () => `<at>${escapeHtml(name)}</at>`);
}
