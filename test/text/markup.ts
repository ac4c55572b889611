import fc from 'fast-check';
import { DomUtils, parseDocument } from 'htmlparser2';
import { expect } from 'vitest';
import { renderBlocks } from '../../src/teams/text/render.ts';

export const markdown = (text) => renderBlocks([{ type: 'markdown', text }]);

/** What a reader sees, by a parser other than ours. */
export const shown = (html) =>
  DomUtils.textContent(parseDocument(html.replaceAll('<br>', '\n'))).replaceAll('\u00a0', ' ');

const PLAIN_TAGS = 'p|h[1-3]|strong|em|s|code|ul|ol|li|blockquote|table|thead|tbody|tr|th|td|br|hr';
const SAFE_TAG = new RegExp(
  `^<(${PLAIN_TAGS}|ol start="\\d+"|codeblock class="[\\w+#-]+"|a href="(https?://|mailto:)[^"]*")>$`,
  'i',
);

export function expectSafeAndWellFormed(html) {
  const open = [];
  const faults = [];
  for (const [tag, closing, name] of html.matchAll(/<(\/?)(\w*)[^<>]*>?/g)) {
    if (closing ? open.pop() !== name : !SAFE_TAG.test(tag)) faults.push(tag);
    if (!closing && !/^[bh]r$/.test(name)) open.push(name);
  }
  expect([...faults, ...open]).toEqual([]);
  expect(html).not.toMatch(/&(?!(amp|lt|gt|quot);)|\p{Cs}/u);
}

const SYNTAX = [
  ...['\n', '\n\n', ' ', '\n> ', '> ', '\n- ', '- ', '\n  - ', '\n1. ', '\n# ', '\n---\n', '\n```', '\n    '],
  ...['*', '**', '_', '~~', '`', '|', '\n|a|b|\n|-|-|\n', '[', ']', '![', '](', ')', ' "', '"', ']: ', '\\', '&'],
  ...['](https://a.example/', '](javascript:', ' https://a.example/', '<script>', '<at id="0">', '<', '👩‍👩‍👧', '語'],
];

/** Markdown-like noise with numbered words in it, such as `w12w`. */
export const noisyMarkdown = (maxLength) =>
  fc
    .array(fc.oneof(fc.constantFrom(...SYNTAX), fc.constant(null)), { maxLength, size: 'max' })
    .map((pieces) => pieces.map((piece, index) => piece ?? `w${index}w`).join(''));
