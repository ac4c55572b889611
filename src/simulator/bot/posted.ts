import { z } from 'zod';
import type { NewMessage } from '../conversation.ts';
import { HttpError } from '../graph/request.ts';
import { escapeHtml, rewriteHtml } from '../html.ts';

const CARD = 'application/vnd.microsoft.card.adaptive';

const styled = { size: z.string().optional(), weight: z.string().optional(), isSubtle: z.boolean().optional() };
const mention = z.object({
  type: z.literal('mention'),
  text: z.string(),
  mentioned: z.object({ id: z.string(), name: z.string() }),
});
const run = z.strictObject({
  type: z.literal('TextRun'),
  text: z.string(),
  fontType: z.string().optional(),
  ...styled,
});
const line = z.strictObject({
  type: z.literal('RichTextBlock'),
  spacing: z.string().optional(),
  inlines: z.array(run),
});
const element = z.discriminatedUnion('type', [
  line,
  z.strictObject({ type: z.literal('TextBlock'), text: z.string(), wrap: z.boolean(), ...styled }),
  z.strictObject({ type: z.literal('Container'), style: z.string(), items: z.array(line) }),
  z.looseObject({ type: z.literal('Input.Text'), id: z.string() }),
]);
const cardSchema = z.object({
  type: z.literal('AdaptiveCard'),
  version: z.enum(['1.4', '1.5']),
  msteams: z.object({ width: z.string().optional(), entities: z.array(mention) }).optional(),
  body: z.array(element),
  actions: z
    .array(
      z.looseObject({
        type: z.literal('Action.Execute'),
        title: z.string(),
        verb: z.string(),
        data: z.looseObject({}),
      }),
    )
    .max(6),
});

const quotedReply = z.object({ type: z.literal('quotedReply'), quotedReply: z.object({ messageId: z.string() }) });

const activitySchema = z.object({
  type: z.literal('message'),
  text: z.string().default(''),
  textFormat: z.enum(['xml', 'markdown', 'plain']).default('markdown'),
  entities: z.array(z.union([mention, quotedReply])).default([]),
  attachments: z.array(z.object({ contentType: z.literal(CARD), content: cardSchema })).default([]),
});

const offerSchema = z.object({
  contentType: z.literal('application/vnd.microsoft.teams.card.file.consent'),
  name: z.string(),
  content: z.object({
    description: z.string(),
    sizeInBytes: z.int().positive(),
    acceptContext: z.unknown(),
    declineContext: z.unknown(),
  }),
});
const fileSchema = z.object({
  contentType: z.literal('application/vnd.microsoft.teams.card.file.info'),
  name: z.string(),
  contentUrl: z.url(),
  content: z.object({ uniqueId: z.string(), fileType: z.string() }),
});
const pictureSchema = z.object({
  contentType: z.enum(['image/png', 'image/jpeg', 'image/gif']),
  contentUrl: z.string().startsWith('data:image/'),
});
const withFile = z.looseObject({ attachments: z.tuple([z.union([offerSchema, fileSchema, pictureSchema])]) });

export type Offer = z.infer<typeof offerSchema>;
export type Card = z.infer<typeof cardSchema>;

export interface Posted extends Required<Pick<NewMessage, 'html' | 'mentions' | 'attachments'>> {
  card?: Card;
  /** The id of the message that it quotes. */
  quoted?: string;
  offer?: Offer;
  picture?: { bytes: Uint8Array; type: string };
  personalOnly?: boolean;
  /** Graph shows a card as an attachment and none of its words. */
  graphBody?: { contentType: 'html'; content: string };
}

/** What Teams keeps of an activity that a bot sends, if the connector accepts it. `html` is what a reader sees. */
export function readActivity(json: unknown, maxBytes: number): Posted {
  const { data } = withFile.safeParse(json);
  if (!data) return readWords(json, maxBytes);
  const [file] = data.attachments;
  if ('name' in file) {
    if (data.text) throw new HttpError(400, 'An activity must make exactly one message.', { code: 'BadSyntax' });
    const offer = 'contentUrl' in file ? undefined : file;
    return { html: `<p>${escapeHtml(file.name)}</p>`, mentions: [], attachments: [file], offer, personalOnly: true };
  }
  // A picture has a limit of its own, and does not count towards the message's.
  const bytes = Buffer.from(file.contentUrl.split(',')[1] ?? '', 'base64');
  if (bytes.length > 1 << 20) throw new HttpError(413, 'Message size too large.', { code: 'MessageSizeTooBig' });
  return { ...readWords({ ...data, attachments: [] }, maxBytes), picture: { bytes, type: file.contentType } };
}

function readWords(json: unknown, maxBytes: number): Posted {
  if (JSON.stringify(json ?? null).length * 2 > maxBytes) {
    throw new HttpError(413, 'Message size too large.', { code: 'MessageSizeTooBig' });
  }
  const parsed = activitySchema.safeParse(json);
  if (!parsed.success) throw new HttpError(400, z.prettifyError(parsed.error), { code: 'BadSyntax' });
  const { text, textFormat, entities, attachments } = parsed.data;
  if (attachments.length + Number(text !== '') !== 1) {
    throw new HttpError(400, 'An activity must make exactly one message.', { code: 'BadSyntax' });
  }
  const card = attachments[0]?.content;
  if (!card && (textFormat !== 'xml' || text.includes('<codeblock'))) {
    throw new HttpError(400, "Only a bot's subset of HTML is simulated.", { code: 'BadSyntax' });
  }
  const listed = card?.msteams?.entities ?? entities.filter((one) => one.type === 'mention');
  const quoted = entities.find((one) => one.type === 'quotedReply')?.quotedReply.messageId;
  if (quoted !== /<quoted messageId="([^"]*)"\/>/.exec(text)?.[1]) {
    throw new HttpError(400, 'A quote is not in both the text and the entities.', { code: 'BadArgument' });
  }
  const mentioning = card ? card.body.map((one) => (one.type === 'TextBlock' ? one.text : '')).join() : text;
  if (listed.some((one) => !mentioning.includes(one.text))) {
    throw new HttpError(400, 'A mention is not in the text.', { code: 'BadArgument' });
  }
  const mentions = listed.map(({ mentioned: { id, name } }, index) => ({
    id: index,
    mentionText: name,
    mentioned: { user: { id, displayName: name } },
  }));
  if (!card) return { html: rewriteHtml(text.replace(/<quoted [^>]*>/, '')), mentions, attachments: [], quoted };
  return {
    html: card.body.map(shown).join(''),
    mentions,
    attachments: [{ id: 'card', contentType: CARD, content: JSON.stringify(card) }],
    card,
    graphBody: { contentType: 'html', content: '<attachment id="card"></attachment>' },
  };
}

/** Like Teams, it reads marks in a TextBlock, and date functions in a TextRun too. */
function shown(one: z.infer<typeof element>): string {
  const dated = (text: string): string => escapeHtml(text.replace(/\{\{(DATE|TIME)\(.*?\)\}\}/g, 'a date'));
  if (one.type === 'Input.Text') return '';
  if (one.type === 'Container') return one.items.map(shown).join('');
  if (one.type === 'TextBlock') return `<p>${dated(one.text.replace(/<\/?at>|[*_]|\]\(.*?\)|\[/g, ''))}</p>`;
  return `<p>${one.inlines.map(({ text }) => dated(text)).join('')}</p>`;
}
