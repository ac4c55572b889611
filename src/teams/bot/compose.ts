import * as z from 'zod';
import type { Person } from '../message.ts';
import type { Part, RequestForm } from '../post.ts';
import { composeHtml, mentionText } from '../text/compose.ts';
import { escapeHtml } from '../text/escape.ts';
import { readBody } from '../text/read.ts';
import { signatureText } from '../text/signature.ts';
import { parseHtml } from '../text/tree.ts';

/** A card goes alone: Teams would split it from any text, and then tell us neither message's id. */
export function activityOf(part: Part): Record<string, unknown> {
  const { request } = part.post;
  if (request && part.last) {
    const summary = request.outcome ?? (request.type === 'question' ? 'A question for you' : 'A request for approval');
    return { type: 'message', summary, attachments: [{ contentType: CARD_TYPE, content: cardOf(part, request) }] };
  }
  const { html, mentions } = composeHtml(part, { reactions: false });
  return {
    type: 'message',
    textFormat: 'xml',
    // `<codeblock>` and numbered mentions are Graph's own.
    text: html.replace(/<(\/?)codeblock[^>]*>/g, '<$1pre>').replace(/<at id="\d+">/g, '<at>'),
    entities: mentions.map((person) => ({
      type: 'mention',
      text: `<at>${escapeHtml(mentionText(person))}</at>`,
      mentioned: { id: person.id, name: mentionText(person) },
    })),
  };
}

export const CARD_TYPE = 'application/vnd.microsoft.card.adaptive';

type CardElement = Record<string, unknown>;

const BUTTONS = {
  approve: { title: 'Approve', style: 'positive' },
  turn: { title: 'Approve all for this task' },
  always: { title: 'Always allow this command' },
  reject: { title: 'Reject', style: 'destructive' },
  answer: { title: 'Send', style: 'positive' },
};
type Verb = keyof typeof BUTTONS;

const OFFERED: Record<RequestForm['type'], Verb[]> = {
  question: ['answer'],
  approval: ['approve', 'reject'],
  permission: ['approve', 'reject', 'turn'],
  command: ['approve', 'reject', 'turn', 'always'],
};

/** What Teams sends when one of the buttons is clicked. */
export const clickSchema = z.object({
  action: z.object({
    verb: z.enum(Object.keys(BUTTONS) as Verb[]),
    data: z.object({ code: z.string(), answer: z.string().trim().optional() }),
  }),
});

/** The last part of a request: with buttons while it is open, and then with its outcome. */
function cardOf({ html, post, signature }: Part, { type, code, outcome, needsCode }: RequestForm): CardElement {
  const mentions = (outcome ? [] : (post.mentions ?? [])).map(mentionOf);
  const inWords = needsCode
    ? `with ${code} and then your answer`
    : `here. If several questions are open, start with ${code}`;
  const typed = type === 'question' ? inWords : `"approve ${code}" or "reject ${code}"`;
  const names = mentions.map(({ text }) => text).join(', ');
  const open = [
    { type: 'TextBlock', wrap: true, text: `${names ? `${names}: answer` : 'Answer'} below, or reply ${typed}.` },
    ...(type === 'question'
      ? [{ type: 'Input.Text', id: 'answer', isMultiline: true, placeholder: 'Your answer' }]
      : []),
  ];
  return {
    type: 'AdaptiveCard',
    version: '1.4',
    msteams: { width: 'Full', entities: mentions },
    body: [
      ...html.split(/(<codeblock.*?<\/codeblock>|<h[1-3]>.*?<\/h[1-3]>)/s).flatMap(elementsOf),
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

function elementsOf(html: string): CardElement[] {
  if (html.startsWith('<codeblock')) {
    const code = parseHtml(html.replaceAll('<br>', '\n').replace(/<[^>]*>/g, '')).join('');
    return [{ type: 'Container', style: 'emphasis', items: lines(code, { fontType: 'Monospace' }) }];
  }
  const heading = /^<h\d>/.test(html);
  const { text, signature } = readBody(heading ? html.replace(/<(\/?)h\d>/g, '<$1p>') : html, 'html');
  const whole = [text, signature && signatureText(signature)].filter(Boolean).join('\n');
  return whole ? lines(whole, heading ? { weight: 'Bolder', size: 'Medium' } : {}) : [];
}

/** A TextRun is never read as Markdown. It may still expand `{{DATE(…)}}` or `<at>`, so those are cut in two. */
function lines(text: string, style: CardElement): CardElement[] {
  return text.split('\n').map((line, index) => ({
    type: 'RichTextBlock',
    ...(index > 0 && { spacing: 'None' }),
    inlines: (line.replace(/^ +| {2,}|\t/g, keptSpace) || '\u00a0')
      .split(/(?<=\{)(?=\{)|(?<=<)(?=at\b)/i)
      .map((run) => ({ type: 'TextRun', text: run, ...style })),
  }));
}

const keptSpace = (space: string): string => '\u00a0'.repeat(space === '\t' ? 4 : space.length);
