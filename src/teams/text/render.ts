import MarkdownIt, { type Token } from 'markdown-it';
import type { Block } from '../post.ts';
import { asWritten } from './as-written.ts';
import { escapeHtml } from './escape.ts';

export { escapeHtml };

/** markdown-it silently drops what is nested deeper than this. */
const MAX_NESTING = 40;
/** A tag cannot be split, so a link must fit in the smallest part. Longer addresses are shown as text. */
const MAX_HREF_LENGTH = 600;
/** Teams is reported to give a paragraph no margin. Its own editor parts two with an empty one. */
const GAP = '<p>\u00a0</p>';
const CONTROL = /[^\P{Cc}\n\t]|\p{Cs}/gu;
const UNSEEN = /(?![\n\t ])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

// Link definitions stay text: one that is never used would vanish.
const markdown = new MarkdownIt({ linkify: true, maxNesting: MAX_NESTING }).disable('reference');
// `README.md` and `setup.py` are not web sites.
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
markdown.validateLink = (url: string): boolean => /^(https?:\/\/|mailto:)/i.test(url);
markdown.normalizeLinkText = (url: string): string => url;
markdown.use(asWritten);

/** HTML that shows all of the blocks, and that can neither mention anyone nor make Teams fetch anything. */
export function renderBlocks(blocks: Block[]): string {
  return blocks.reduce((html, block, index) => {
    const next = renderBlock(block);
    // Our own text blocks are lines, which stay together.
    const apart = block.type === 'markdown' || blocks[index - 1]?.type === 'markdown';
    return html + (apart && html.endsWith('</p>') && next.startsWith('<p>') ? GAP : '') + next;
  }, '');
}

function renderBlock(block: Block): string {
  switch (block.type) {
    case 'text':
      return `<p>${lines(block.text)}</p>`;
    case 'heading':
      return `<h3>${lines(block.text)}</h3>`;
    case 'code':
      // People approve what they see here, so nothing in it may hide or reorder the rest.
      return codeblock(block.text.replace(UNSEEN, reveal), block.language);
    case 'markdown': {
      const tokens = markdown.parse(block.text, {});
      if (tokens.some((token) => token.level >= MAX_NESTING - 1)) return codeblock(block.text);
      return tokens.map(renderToken).join('').replaceAll('</p><p>', `</p>${GAP}<p>`);
    }
  }
}

function reveal(character: string): string {
  const point = character.codePointAt(0) ?? 0;
  if (point < 0x20) return String.fromCodePoint(0x2400 + point);
  return `⟨U+${point.toString(16).toUpperCase().padStart(4, '0')}⟩`;
}

/** Teams collapses line breaks and runs of spaces, as a browser does. */
function lines(text: string): string {
  return escapeHtml(text.replaceAll('\r\n', '\n').replace(CONTROL, reveal))
    .replace(/^ +| {2,}/gm, (spaces) => '\u00a0'.repeat(spaces.length))
    .replaceAll('\n', '<br>');
}

const isLanguage = (word: string): boolean => /^[\w+#-]{1,20}$/.test(word);

function codeblock(text: string, language = ''): string {
  return `<codeblock class="${isLanguage(language) ? language : 'plaintext'}"><code>${lines(text)}</code></codeblock>`;
}

function renderToken(token: Token): string {
  if (token.hidden) return '';
  if (token.type === 'inline') return renderInline(token.children ?? []);
  if (token.type === 'fence' || token.type === 'code_block') {
    const info = token.info.trim();
    const caption = info && !isLanguage(info) ? `<p>${lines(info)}</p>` : '';
    return caption + codeblock(token.content.replace(/\n$/, ''), info);
  }
  // Teams has three sizes of heading.
  const name = token.tag.replace(/h[4-6]/, 'h3');
  const start = token.attrGet('start');
  return token.nesting < 0 ? `</${name}>` : `<${name}${start === null ? '' : ` start="${start}"`}>`;
}

function renderInline(tokens: Token[]): string {
  const depths = new Map<string, number>();
  const linkEnds: string[] = [];
  const pieces = tokens.map((token, index) => {
    switch (token.type) {
      case 'softbreak':
      case 'hardbreak':
        return '<br>';
      case 'code_inline':
        return `<code>${lines(token.content)}</code>`;
      case 'image':
        return lines(`![${token.content}](${token.attrGet('src')})${title(token)}`);
      case 'link_open': {
        const [start, end] = link(token, tokens[index + 1]?.type === 'link_close');
        linkEnds.push(end);
        return start;
      }
      case 'link_close':
        return linkEnds.pop();
    }
    if (token.nesting === 0) return escapeHtml(token.content.replace(CONTROL, reveal));
    // Bold inside bold looks no different, and would let the nesting grow without limit.
    const depth = (depths.get(token.tag) ?? 0) + token.nesting;
    depths.set(token.tag, depth);
    if (token.nesting > 0) return depth === 1 ? `<${token.tag}>` : '';
    return depth === 0 ? `</${token.tag}>` : '';
  });
  return pieces.join('');
}

function title(token: Token): string {
  const text = token.attrGet('title');
  return text ? ` (${text})` : '';
}

/** What goes before and after a link's label. */
function link(token: Token, unlabelled: boolean): [string, string] {
  const href = escapeHtml(String(token.attrGet('href')));
  const note = escapeHtml(title(token).replace(CONTROL, reveal));
  if (href === '') return ['', note];
  if (href.length > MAX_HREF_LENGTH) return ['', token.info === 'auto' ? '' : ` (${href})${note}`];
  return [`<a href="${href}">${unlabelled ? href : ''}`, `</a>${note}`];
}
