import * as z from 'zod';
import { Problem } from '../runtime/problem.ts';
import { figure } from '../runtime/words.ts';
import { type Block, text } from '../teams/post.ts';
import { readBody } from '../teams/text/read.ts';
import { renderBlocks } from '../teams/text/render.ts';
import { asHtml } from './tags.ts';

/** Well inside one Teams message, in any script. */
const MAX_CHARACTERS = 20_000;
/** These reorder text, or spell out words that a model reads and a person cannot see. Some flags are made of them. */
const HIDDEN = /(🏴[\u{e0061}-\u{e007a}]{4,6}\u{e007f})|[\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;

export type Mask = (text: string) => string;

const words = (max: number): z.ZodString =>
  z
    .string('must be text')
    .trim()
    .min(1, 'is empty')
    .max(max, `is over the limit of ${figure(max)} characters`);

export const requestShape = words(MAX_CHARACTERS);

/** A draft as a person or a model wrote it. */
export const proposalShape = z.object({ to: words(200), message: words(MAX_CHARACTERS), reason: words(1000) });
export type Proposal = z.output<typeof proposalShape>;

/** A draft in the form in which it is both reviewed and sent. */
export interface NoteDraft {
  readonly to: string;
  readonly reason: string;
  readonly block: Block;
  /** What `block` renders to. */
  readonly html: string;
}

export function cleanText(value: string, mask: Mask): string {
  return mask(value.replace(/\r\n?/g, '\n').replace(HIDDEN, '$1').replaceAll('\0', '\ufffd'));
}

/** A link's address holds a mask in its encoded form. */
const masksIn = (value: string): number => value.split(/\[secret\]|%5Bsecret%5D/).length;

export function prepare({ to, message, reason }: Proposal, mask: Mask): NoteDraft {
  const written = cleanText(message, mask);
  const markup = asHtml(written);
  // The outbox masks what it is given, and must find nothing left to change.
  const block: Block = { type: markup === null ? 'text' : 'html', text: mask(markup ?? written) };
  const html = renderBlocks([block]);
  const shown = readBody(html, 'html').text;
  if (!shown) throw new Problem('The message has no text.');
  if (html.length > MAX_CHARACTERS) {
    throw new Problem(`As HTML, the message is over the limit of ${figure(MAX_CHARACTERS)} characters.`);
  }
  if (masksIn(mask(shown)) > masksIn(shown) || cleanText(html, String) !== html) {
    throw new Problem("The message's markup hides a secret or invisible characters.", 'Take them out.');
  }
  const line = (value: string): string => cleanText(value, mask).replace(/\s+/g, ' ');
  return { to: line(to), reason: line(reason), block, html };
}

/** A second note says whom the first is for, so that the first can be forwarded as it stands. */
export function labelOf({ to, reason }: NoteDraft): Block {
  return text(`⬆️ For ${to}: forward the message above.\nReason: ${reason}`);
}
