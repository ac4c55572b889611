import { Problem } from '../runtime/problem.ts';
import type { Block } from '../teams/post.ts';
import { type Element, type Node, parseHtml } from '../teams/text/tree.ts';
import { asHtml } from './tags.ts';

const BLOCK = /^(p|div|hr|pre|blockquote|h[1-6]|[ou]l|li|table|t[rhd])$/;
const ALIASES: Record<string, string> = { b: 'strong', i: 'em', del: 's', strike: 's', codeblock: 'pre' };
const MARKS: Record<string, string> = { strong: '**', em: '_', s: '~~' };
const SCRIPTS = { sup: ['^', '⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻'], sub: ['_', '₀₁₂₃₄₅₆₇₈₉₊₋'] } as const;
const LINE_BREAK: Element = { name: 'br', attributes: new Map(), children: [] };
const MAX_COLUMNS = 20;
const MAX_DEPTH = 10;
const BREAK = '\\\n';
const WEB_ADDRESS = /(https?:\/\/[^\s<>"]*[^\s<>".,;:!?')\]])/i;

/**
 * A message, in HTML or plain text, as a block for the one renderer that all posts pass. Readers of Teams messages
 * drop emphasis and escape nothing, so `__init__.py` would not survive them.
 */
export function blockOf(message: string): Block {
  const html = asHtml(message);
  if (html === null) return { type: 'text', text: message };
  const nodes = parseHtml(html);
  return { type: 'markdown', text: blocks(tidy(/<br\b/i.test(html) ? nodes : withBreaks(nodes), [])).join('\n\n') };
}

/** Someone who writes neither `<p>` nor `<br>` means the line breaks that they type. */
function withBreaks(nodes: Node[]): Node[] {
  return nodes.flatMap((node): Node[] => {
    if (typeof node === 'string')
      return node
        .split(/(\n)/)
        .filter(Boolean)
        .map((part) => (part === '\n' ? LINE_BREAK : part));
    return [BLOCK.test(node.name) ? node : { ...node, children: withBreaks(node.children) }];
  });
}

/** Markdown cannot raise or lower text, and 10⁶ must not become 106. */
function scripted(name: 'sup' | 'sub', children: Node[]): Node[] {
  const [sign, characters] = SCRIPTS[name];
  const text = verbatim(children);
  if (/^(st|nd|rd|th|[®™\s]*)$/.test(text)) return children;
  if (/^[\d+-]+$/.test(text)) return [text.replace(/./g, (one) => characters.charAt('0123456789+-'.indexOf(one)))];
  return [`${sign}(`, ...children, ')'];
}

const isBlock = (node: Node): node is Element => typeof node !== 'string' && BLOCK.test(node.name);

/** Leaves only what Markdown can say: no mark that is empty, round a block, inside its like or next to it. */
function tidy(nodes: Node[], open: string[]): Node[] {
  if (open.filter((name) => /^([ou]l|blockquote)$/.test(name)).length > MAX_DEPTH) {
    throw new Problem(`The message's lists or quotes are nested over ${MAX_DEPTH} deep.`);
  }
  return merged(
    nodes.flatMap((node): Node[] => {
      if (typeof node === 'string' || node.name === 'br') return [node];
      if (node.name === 'img') return [`[${node.attributes.get('alt') || 'image'}]`];
      const name = ALIASES[node.name] ?? node.name;
      const children = tidy(node.children, [...open, name]);
      if (name === 'sup' || name === 'sub') return scripted(name, children);
      const isInline = (name in MARKS || name === 'code' || name === 'a') && !open.includes(name);
      const stays = BLOCK.test(name) || (isInline && (children.length || name === 'a') && !children.some(isBlock));
      return stays ? [{ ...node, name, children }] : children;
    }),
  );
}

function merged(nodes: Node[]): Node[] {
  const result: Node[] = [];
  for (const node of nodes) {
    const last = result.at(-1);
    if (typeof node === 'string' && typeof last === 'string') result[result.length - 1] = last + node;
    else if (typeof node === 'object' && typeof last === 'object' && last.name === node.name && isMark(node)) {
      last.children = merged([...last.children, ...node.children]);
    } else result.push(node);
  }
  return result;
}

const isMark = ({ name }: Element): boolean => name in MARKS || name === 'code';

function blocks(nodes: Node[]): string[] {
  const runs: (Element | Node[])[] = [];
  for (const node of nodes) {
    const last = runs.at(-1);
    if (isBlock(node)) runs.push(node);
    else if (Array.isArray(last)) last.push(node);
    else runs.push([node]);
  }
  return runs.flatMap((run) => (Array.isArray(run) ? [paragraph(run)] : block(run))).filter(Boolean);
}

function block({ name, attributes, children }: Element): string[] {
  if (name === 'hr') return ['***'];
  if (name === 'pre') return [fenced(verbatim(children).replace(/^\n|\n$/g, ''), 3, '\n')];
  if (name === 'blockquote') return [blocks(children).join('\n\n').replace(/^/gm, '> ')];
  if (/^h\d$/.test(name)) return [`### ${oneLine(children)}`];
  if (name === 'table') return [table(children)];
  if (name !== 'ul' && name !== 'ol') return blocks(children);
  const start = Number(/^\d{1,6}$/.exec(attributes.get('start') ?? '')?.[0] ?? 1);
  const items = content(children).map((item, index) => {
    const marker = name === 'ol' ? `${start + index}. ` : '- ';
    const text = blocks([item]).join('\n\n');
    return marker + text.replaceAll('\n', '\n'.padEnd(marker.length + 1));
  });
  return [items.join('\n')];
}

const content = (nodes: Node[]): Node[] => nodes.filter((node) => typeof node !== 'string' || node.trim());

function table(nodes: Node[]): string {
  const rows = content(nodes).map((row) => (isBlock(row) ? content(row.children) : [row]));
  const columns = Math.max(0, ...rows.map((cells) => cells.length));
  if (columns > MAX_COLUMNS) throw new Problem(`The message has a table with over ${MAX_COLUMNS} columns.`);
  const lines = rows.map((cells) =>
    Array.from({ length: columns }, (_, index) => oneLine(cells.slice(index, index + 1)).replaceAll('|', '\\|')),
  );
  lines.splice(1, 0, new Array(columns).fill('-'));
  return columns ? lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n') : '';
}

const paragraph = (nodes: Node[]): string => inline(nodes).replace(/^(&#32;|\\\n)+|(&#32;|\\\n)+$/g, '');
const oneLine = (nodes: Node[]): string => paragraph(nodes).replaceAll(BREAK, '&#32;');

function inline(nodes: Node[], linked = false): string {
  const pieces = nodes.map((node) => {
    if (typeof node === 'string') {
      const parts = node.replace(/[ \t\n]+/g, ' ').split(WEB_ADDRESS);
      return parts.map((part, index) => (index % 2 && !linked ? `<${part}>` : literal(part))).join('');
    }
    if (node.name === 'br') return BREAK;
    if (node.name === 'code') return fenced(verbatim(node.children).replaceAll('\n', ' '), 1, ' ');
    const inner = inline(node.children, linked || node.name === 'a');
    if (node.name === 'a') return link(inner, node.attributes.get('href')?.trim() ?? '');
    const mark = MARKS[node.name];
    // A mark that starts a line cannot close.
    return mark ? mark + inner.replace(/\n$/, '\n&#32;') + mark : `&#32;${inner}&#32;`;
  });
  return pieces.join('');
}

/** With an entity at each end, a mark beside the text counts whatever letter or space it touches. */
const literal = (text: string): string =>
  text.replace(/^.|.$|[!-/:-@[-`{-~]/gsu, (character) => `&#${character.codePointAt(0)};`);

function link(label: string, target: string): string {
  if (/^(https?:\/\/|mailto:)/i.test(target)) return `[${label}](<${literal(target.replace(/[\t\n]/g, ''))}>)`;
  return target ? label + literal(` (${target.replace(/\s+/g, ' ')})`) : label;
}

function verbatim(nodes: Node[]): string {
  const ending = (node: Element): string => (node.name === 'br' || isBlock(node) ? '\n' : '');
  return nodes.map((node) => (typeof node === 'string' ? node : verbatim(node.children) + ending(node))).join('');
}

function fenced(code: string, least: number, gap: string): string {
  const fence = '`'.repeat(Math.max(least, ...(code.match(/`+/g) ?? []).map((run) => run.length + 1)));
  return fence + gap + code + gap + fence;
}
