import { Problem } from '../../runtime/problem.ts';
import { codeblock, inlineText, LINK_SCHEME, lines, link } from './escape.ts';
import { type Element, type Node, parseHtml } from './tree.ts';

const BLOCK = /^(p|div|hr|pre|codeblock|blockquote|h[1-6]|[ou]l|li|table|t(head|body|foot|[rhd]))$/;
const MARKS = new Map(
  Object.entries({ b: 'strong', strong: 'strong', i: 'em', em: 'em', s: 's', del: 's', strike: 's' }),
);
const SCRIPTS = { sup: ['^', '⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻'], sub: ['_', '₀₁₂₃₄₅₆₇₈₉₊₋'] } as const;
/** A closing bracket belongs to it only where it has opened one. */
const WEB_ADDRESS = /(https?:\/\/[^\s<>"]*(?:[^\s<>".,;:!?')\]]|(?<=\/\/\S{1,500}\([^\s()]{0,200})\)))/i;
const MAX_COLUMNS = 20;
const MAX_DEPTH = 10;

/** HTML from a person or a model, written anew in the tags that posts use. Of any other tag, the text stays. */
export function allowedHtml(html: string): string {
  // Someone who writes neither `<p>` nor `<br>` means the line breaks that they type.
  return blocks(parseHtml(html), 0, /<br\b/i.test(html) ? ' ' : '<br>');
}

const isBlock = (node: Node): node is Element => typeof node !== 'string' && BLOCK.test(node.name);
const holdsBlock = (node: Node): node is Element =>
  typeof node !== 'string' && node.children.some((one) => isBlock(one) || holdsBlock(one));

/** The children of a list, table or row, without the space and the groups round them. */
function members(nodes: Node[]): Node[] {
  return nodes.flatMap((node) => {
    if (typeof node === 'string') return node.trim() ? node : [];
    return /^t(head|body|foot)$/.test(node.name) ? members(node.children) : node;
  });
}

/** Each stretch of text between blocks becomes a paragraph. `depth` counts the lists and quotes round them. */
function blocks(nodes: Node[], depth: number, newline = ' '): string {
  if (depth > MAX_DEPTH) throw new Problem(`The message's lists or quotes are nested over ${MAX_DEPTH} deep.`);
  let [html, run] = ['', ''];
  for (const node of nodes) {
    if (isBlock(node) || holdsBlock(node)) [html, run] = [html + wrapped('p', run) + block(node, depth, newline), ''];
    else run += inline([node], [], newline);
  }
  return html + wrapped('p', run);
}

function wrapped(name: string, html: string): string {
  const trimmed = html.replace(/^( |<br>)+|(?<! |<br>)( |<br>)+$/g, '');
  return trimmed && `<${name}>${trimmed}</${name}>`;
}

/** An item or a cell needs no paragraph round its first words. */
const tight = (node: Node, depth: number): string => blocks([node], depth).replace(/^<p>(.*?)<\/p>/s, '$1');

function block({ name, attributes, children }: Element, depth: number, newline: string): string {
  if (name === 'hr') return '<hr>';
  if (name === 'pre' || name === 'codeblock') return codeblock(verbatim(children).replace(/^\n|\n$/g, ''));
  if (name === 'blockquote') return wrapped(name, blocks(children, depth + 1));
  if (/^h\d$/.test(name)) return wrapped('h3', inline(children, [], ' '));
  if (name === 'table') return table(members(children), depth);
  if (name !== 'ul' && name !== 'ol') return blocks(children, depth, BLOCK.test(name) ? ' ' : newline);
  const start = name === 'ol' && /^\d{1,6}$/.exec(attributes.get('start') ?? '')?.[0];
  const items = members(children).map((item) => `<li>${tight(item, depth + 1)}</li>`);
  return `<${name}${start ? ` start="${start}"` : ''}>${items.join('')}</${name}>`;
}

/** A cell, and an empty one for each further column that it spans. */
function spanned(cell: Node): Node[] {
  const span = typeof cell === 'string' ? 1 : Number(cell.attributes.get('colspan')) || 1;
  return [cell, ...Array.from({ length: Math.min(span - 1, MAX_COLUMNS) }, () => '')];
}

/** The first row is the header, and every row is as long as the longest. */
function table(nodes: Node[], depth: number): string {
  const rows = nodes.map((row) => (isBlock(row) && row.name === 'tr' ? members(row.children).flatMap(spanned) : [row]));
  const length = Math.max(0, ...rows.map((cells) => cells.length));
  if (length > MAX_COLUMNS) throw new Problem(`The message has a table with over ${MAX_COLUMNS} columns.`);
  const [head, ...body] = rows.map((cells, index) => {
    const name = index ? 'td' : 'th';
    return `<tr>${Array.from({ length }, (_, at) => `<${name}>${tight(cells[at] ?? '', depth)}</${name}>`).join('')}</tr>`;
  });
  return length ? `<table><thead>${head}</thead>${wrapped('tbody', body.join(''))}</table>` : '';
}

/** `open` names the marks round these nodes, since none may stand inside its like. */
function inline(nodes: Node[], open: string[], newline: string): string {
  const pieces = nodes.map((node) => {
    if (typeof node === 'string') return words(node, open.includes('a'), newline);
    const { attributes, children } = node;
    const name = MARKS.get(node.name) ?? node.name;
    if (name === 'br') return '<br>';
    if (name === 'img') return inlineText(`[${attributes.get('alt') || 'image'}]`);
    if (name === 'code') return `<code>${lines(verbatim(children).replaceAll('\n', ' '))}</code>`;
    const inner = inline(children, [...open, name], newline);
    if (name === 'sup' || name === 'sub') return scripted(name, inner);
    if (isBlock(node)) return ` ${inner} `;
    if (open.includes(name)) return inner;
    if (name === 'a') return linked(inner, attributes.get('href')?.trim() ?? '', inner ? 'own' : 'none');
    return inner && MARKS.has(name) ? `<${name}>${inner}</${name}>` : inner;
  });
  return pieces.join('');
}

function words(text: string, inLink: boolean, newline: string): string {
  const parts = text.replace(newline === ' ' ? /[ \t\n]+/g : /[ \t]+/g, ' ').split(WEB_ADDRESS);
  const html = parts.map((part, index) =>
    index % 2 && !inLink ? linked(inlineText(part), part, 'bare') : inlineText(part),
  );
  return html.join('').replaceAll('\n', newline);
}

/** An address that leads to no web site or mailbox is shown as text. */
function linked(label: string, target: string, kind: Parameters<typeof link>[1]): string {
  const href = LINK_SCHEME.test(target) && URL.parse(target)?.href;
  if (href) return link(href, kind).join(label);
  return target && kind !== 'bare' ? `${label} (${inlineText(target.replace(/\s+/g, ' '))})` : label;
}

/** A post cannot raise or lower text, and 10⁶ must not become 106. */
function scripted(name: 'sup' | 'sub', html: string): string {
  const [sign, characters] = SCRIPTS[name];
  if (/^(st|nd|rd|th|[®™\s]*)$/.test(html)) return html;
  return /^[\d+-]+$/.test(html)
    ? html.replace(/./g, (one) => characters.charAt('0123456789+-'.indexOf(one)))
    : `${sign}(${html})`;
}

function verbatim(nodes: Node[]): string {
  const ending = (node: Element): string => (node.name === 'br' || isBlock(node) ? '\n' : '');
  return nodes.map((node) => (typeof node === 'string' ? node : verbatim(node.children) + ending(node))).join('');
}
