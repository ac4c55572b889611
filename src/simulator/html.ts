import { parseDocument } from 'htmlparser2';
import type { Droppable } from './options.ts';

type HtmlNode = ReturnType<typeof parseDocument>['children'][number];

const BLOCKS = new Set('p div h1 h2 h3 ul ol li blockquote pre codeblock table thead tbody tr hr'.split(' '));
const INLINE = new Set('span b strong i em u s code a br th td img at emoji attachment'.split(' '));
const VOID = new Set(['br', 'hr', 'img']);
const ATTRIBUTES: Record<string, string[]> = {
  a: ['href', 'title'],
  img: ['src', 'alt', 'width', 'height'],
  ol: ['start'],
  at: ['id'],
  attachment: ['id'],
  emoji: ['id', 'alt', 'title'],
  codeblock: ['class'],
};
const KEPT_STYLE = /^(color|background-color|font-size|text-align):/;

export function escapeHtml(text: string): string {
  return text
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replaceAll('"', '&quot;')
    .replaceAll('\u00a0', '&nbsp;');
}

/** Teams stores its own rendering of a post: comments, unknown tags and unknown attributes do not survive. */
export function rewriteHtml(html: string): string {
  return parseDocument(html).children.map(rewrite).join('').trim();
}

const DROPPED: Partial<Record<Droppable, RegExp>> = {
  'small-print': /<span style="font-size[^>]*>.*?<\/span>/g,
  'empty-paragraphs': /<p>&nbsp;<\/p>/g,
  'code-blocks': /<\/?(codeblock|pre|code)\b[^>]*>/g,
  tables: /<\/?(table|thead|tbody|tr|th|td)\b[^>]*>/g,
  pictures: /<img [^>]*>/g,
};

/** Rewritten HTML, as a Teams that is stricter still would keep it. */
export function without(drops: Droppable[], html: string): string {
  return drops.flatMap((drop) => DROPPED[drop] ?? []).reduce((rest, pattern) => rest.replace(pattern, ''), html);
}

function rewrite(node: HtmlNode): string {
  if (node.type === 'text') return escapeHtml(node.data);
  if (node.type !== 'tag') return '';
  const { name, attribs } = node;
  const inner = node.children.map(rewrite).join('');
  if (!BLOCKS.has(name) && !INLINE.has(name)) return inner;
  const element = `<${name}${keptAttributes(name, attribs)}>${VOID.has(name) ? '' : `${inner}</${name}>`}`;
  return BLOCKS.has(name) && node.next?.type === 'tag' ? `${element}\n` : element;
}

function keptAttributes(tag: string, attributes: Record<string, string>): string {
  const kept = Object.entries(attributes).filter(([name]) => ATTRIBUTES[tag]?.includes(name));
  const style = (attributes.style ?? '')
    .split(';')
    .map((rule) => rule.trim().replace(/\s*:\s*/, ':'))
    .filter((rule) => KEPT_STYLE.test(rule));
  if (style.length > 0) kept.push(['style', style.join('; ')]);
  return kept.map(([name, value]) => ` ${name}="${escapeHtml(value)}"`).join('');
}

/** What a reader sees: a line for each block, a tab between cells, and white space kept only in code blocks. */
export function plainText(html: string): string {
  let text = '';
  let lineIsOpen = false;
  const write = (piece: string): void => {
    text += piece;
    if (piece) lineIsOpen = !piece.endsWith('\n');
  };
  const endLine = (): void => write(lineIsOpen ? '\n' : '');
  const visit = (node: HtmlNode, verbatim: boolean): void => {
    if (node.type === 'text') {
      write(verbatim ? node.data : node.data.replace(/[ \t\r\n]+/g, (_, at) => (at || lineIsOpen ? ' ' : '')));
    }
    if (node.type !== 'tag') return;
    if (BLOCKS.has(node.name)) endLine();
    if (node.name === 'br') write('\n');
    if (node.name === 'emoji') write(node.attribs.alt ?? '');
    if (/^t[hd]$/.test(node.name) && node.prev && lineIsOpen) write('\t');
    for (const child of node.children) visit(child, verbatim || node.name === 'pre' || node.name === 'codeblock');
    if (BLOCKS.has(node.name)) endLine();
  };
  for (const node of parseDocument(html).children) visit(node, false);
  return text.replaceAll('\u00a0', ' ').trimEnd();
}
