import * as z from 'zod';
import type { Person } from '../message.ts';
import type { Block, Part, RequestForm } from '../post.ts';
import { composeHtml, mentionText, REVISING } from '../text/compose.ts';
import { escapeHtml, visibleCode, visibleText } from '../text/escape.ts';
import { readBody } from '../text/read.ts';
import { renderBlocks } from '../text/render.ts';
import { signatureText } from '../text/signature.ts';
import { parseHtml } from '../text/tree.ts';
import { fileAttachment } from './files.ts';

/** A card goes alone: Teams would split it from any text, and then tell us neither message's id. */
export function activityOf(part: Part): Record<string, unknown> {
  const { request } = part.post;
  if (request && part.last) {
    const summary = request.outcome ?? (request.type === 'question' ? 'A question for you' : 'A request for approval');
    return { type: 'message', summary, attachments: [{ contentType: CARD_TYPE, content: cardOf(part, request) }] };
  }
  const file = fileAttachment(part);
  if (file && !part.picture) return { type: 'message', attachments: [file] };
  const { html, mentions } = composeHtml(part, { reactions: false });
  const quotes = part.quoted ? [{ type: 'quotedReply', quotedReply: { messageId: part.quoted } }] : [];
  const marker = part.quoted ? `<quoted messageId="${escapeHtml(part.quoted)}"/>` : '';
  return {
    type: 'message',
    ...(file && { attachments: [file] }),
    textFormat: 'xml',
    // `<codeblock>` and numbered mentions are Graph's own.
    text: marker + html.replace(/<(\/?)codeblock[^>]*>/g, '<$1pre>').replace(/<at id="\d+">/g, '<at>'),
    entities: [
      ...quotes,
      ...mentions.map((person) => ({
        type: 'mention',
        text: `<at>${escapeHtml(mentionText(person))}</at>`,
        mentioned: { id: person.id, name: mentionText(person) },
      })),
    ],
  };
}

export const CARD_TYPE = 'application/vnd.microsoft.card.adaptive';

type CardElement = Record<string, unknown>;

const BUTTONS = {
  approve: { title: 'Approve', style: 'positive' },
  turn: { title: 'Approve all for this instruction' },
  always: { title: 'Always allow this command' },
  apply: { title: 'Apply to the checkout' },
  reject: { title: 'Reject', style: 'destructive' },
  answer: { title: 'Send', style: 'positive' },
};
type Verb = keyof typeof BUTTONS;

const OFFERED: Record<RequestForm['type'], Verb[]> = {
  question: ['answer'],
  approval: ['approve', 'reject'],
  permission: ['approve', 'reject', 'turn'],
  command: ['approve', 'reject', 'turn', 'always'],
  review: ['approve', 'reject', 'apply'],
};

/** What Teams sends when one of the buttons is clicked. */
export const clickSchema = z.object({
  action: z.object({
    verb: z.enum(Object.keys(BUTTONS) as Verb[]),
    data: z.object({ code: z.string(), answer: z.string().trim().optional() }),
  }),
});

/** The last part of a request: with buttons while it is open, and then with its outcome. */
function cardOf({ offset, post, signature }: Part, { type, code, outcome, needsCode }: RequestForm): CardElement {
  const mentions = (outcome ? [] : (post.mentions ?? [])).map(mentionOf);
  const inWords = needsCode
    ? `with ${code} and then your answer`
    : `here. If several questions are open, start with ${code}`;
  const typed = type === 'question' ? inWords : `"approve ${code}" or "reject ${code}"`;
  const names = mentions.map(({ text }) => text).join(', ');
  const open = [
    { type: 'TextBlock', wrap: true, text: `${names ? `${names}: answer` : 'Answer'} below, or reply ${typed}.` },
    ...(type === 'review' ? lines(REVISING, {}) : []),
    ...(type === 'question'
      ? [{ type: 'Input.Text', id: 'answer', isMultiline: true, placeholder: 'Your answer' }]
      : []),
  ];
  return {
    type: 'AdaptiveCard',
    version: '1.4',
    msteams: { width: 'Full', entities: mentions },
    body: [
      ...blocksFrom(post.blocks, offset).flatMap(elementsOf),
      ...(outcome ? lines(outcome, { weight: 'Bolder' }) : open),
      ...(signature ? lines(signatureText(signature), { size: 'Small', isSubtle: true }) : []),
    ],
    actions: (outcome ? [] : OFFERED[type]).map((verb) => ({
      type: 'Action.Execute',
      verb,
      data: { code },
      ...BUTTONS[verb],
    })),
  };
}

/** The last line of one of our cards, which is its signature. */
export function lastLineOf(card: unknown): string {
  const inlines = (card as { body?: { inlines?: { text: string }[] }[] } | undefined)?.body?.at(-1)?.inlines;
  return inlines?.map(({ text }) => text).join('') ?? '';
}

/** A mention works only in a TextBlock, which reads Markdown, so the name keeps nothing that could be a mark. */
function mentionOf(person: Person): { type: 'mention'; text: string; mentioned: { id: string; name: string } } {
  const name = mentionText(person).replace(/[^\p{L}\p{M}\p{N}.,'’-]+/gu, ' ');
  return { type: 'mention', text: `<at>${name}</at>`, mentioned: { id: person.id, name } };
}

function elementsOf(block: Block, index: number, blocks: Block[]): CardElement[] {
  switch (block.type) {
    case 'text':
      return lines(visibleText(block.text), {}, blocks[index - 1]?.type === 'text');
    case 'heading':
      return lines(visibleText(block.text), { weight: 'Bolder', size: 'Medium' });
    case 'code':
      return [
        { type: 'Container', style: 'emphasis', items: lines(visibleCode(block.text), { fontType: 'Monospace' }) },
      ];
    default:
      return lines(readBody(renderBlocks([block]), 'html').text, {});
  }
}

/** The blocks that a request's earlier parts have not shown. One that they began keeps the rest of its text. */
function blocksFrom(blocks: Block[], offset: number): Block[] {
  return blocks.flatMap((block, index): Block[] => {
    if (renderBlocks(blocks.slice(0, index)).length >= offset) return [block];
    const rest = renderBlocks(blocks.slice(0, index + 1)).slice(offset);
    if (!rest) return [];
    // Markup cannot be cut at an offset into its HTML, so it is shown again.
    if (block.type === 'markdown' || block.type === 'html') return [block];
    const text = parseHtml(rest.replaceAll('<br>', '\n').replace(/<[^>]*>/g, '')).join('');
    return [{ ...block, text: text.replaceAll('\u00a0', ' ') }];
  });
}

/** A TextRun is never read as Markdown. It may still expand `{{DATE(…)}}` or `<at>`, so those are cut in two. */
function lines(text: string, style: CardElement, continues = false): CardElement[] {
  return text.split('\n').map((line, index) => ({
    type: 'RichTextBlock',
    ...((continues || index > 0) && { spacing: 'None' }),
    inlines: (line.replace(/^ +| {2,}|\t/g, keptSpace) || '\u00a0')
      .split(/(?<=\{)(?=\{)|(?<=<)(?=at\b)/i)
      .map((run) => ({ type: 'TextRun', text: run, ...style })),
  }));
}

const keptSpace = (space: string): string => '\u00a0'.repeat(space === '\t' ? 4 : space.length);
