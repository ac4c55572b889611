import MarkdownIt, { type Token } from 'markdown-it';
import type { Block } from '../post.ts';
import { allowedHtml } from './allow-list.ts';
import { asWritten } from './as-written.ts';
import { codeblock, GAP, inlineText, isLanguage, LINK_SCHEME, lines, link, visibleCode } from './escape.ts';

/** markdown-it silently drops what is nested deeper than this. */
const MAX_NESTING = 40;

// Link definitions stay text: one that is never used would vanish.
const markdown = new MarkdownIt({ linkify: true, maxNesting: MAX_NESTING }).disable('reference');
// `README.md` and `setup.py` are not web sites.
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
markdown.validateLink = (url: string): boolean => LINK_SCHEME.test(url);
markdown.normalizeLinkText = (url: string): string => url;
markdown.use(asWritten);

/**
 * A half-sent post stands at an offset into its HTML, so it must be finished in the rendering that it began in.
 * Rendering 1 had strict Markdown, and no gaps between paragraphs. Rendering 2 kept fewer paths and stars as written.
 */
export const RENDERING = 3;

/** HTML that shows all of the blocks, and that can neither mention anyone nor make Teams fetch anything. */
export function renderBlocks(blocks: Block[], rendering = RENDERING): string {
  const gap = rendering === 1 ? '' : GAP;
  return blocks.reduce((html, block, index) => {
    const next = renderBlock(block, rendering).replaceAll('</p><p>', `</p>${gap}<p>`);
    // Our own text blocks are lines, which stay together.
    const apart = block.type === 'markdown' || blocks[index - 1]?.type === 'markdown';
    return html + (apart && html.endsWith('</p>') && next.startsWith('<p>') ? gap : '') + next;
  }, '');
}

function renderBlock(block: Block, rendering: number): string {
  switch (block.type) {
    case 'text':
      return `<p>${lines(block.text)}</p>`;
    case 'heading':
      return `<h3>${lines(block.text)}</h3>`;
    case 'code':
      return codeblock(visibleCode(block.text), block.language);
    case 'html':
      return allowedHtml(block.text);
    case 'markdown': {
      const tokens = markdown.parse(block.text, { rendering });
      const tooDeep = tokens.some((token) => token.level >= MAX_NESTING - 1);
      return tooDeep ? codeblock(block.text) : tokens.map(renderToken).join('');
    }
  }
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
        const label = tokens[index + 1]?.type === 'link_close' ? 'none' : token.info === 'auto' ? 'bare' : 'own';
        const [start, end] = link(String(token.attrGet('href')), label);
        linkEnds.push(end + inlineText(title(token)));
        return start;
      }
      case 'link_close':
        return linkEnds.pop();
    }
    if (token.nesting === 0) return inlineText(token.content);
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
