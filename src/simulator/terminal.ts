import type { StoredMessage } from './conversation.ts';
import { type Markup, type MarkupElement, parseMarkup } from './markup.ts';
import { joinMentions } from './mentions.ts';
import type { Simulator } from './simulator.ts';

const BLOCK = /^(p|div|h\d|ul|ol|blockquote|pre|hr|table)$/;
/** What could move a terminal's cursor or reorder its text. */
const CONTROL = /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu;

/** A thread as a terminal can show it. */
export function threadAsText(sim: Simulator, root: StoredMessage): string {
  const messages = [root, ...sim.replies(root)].map((message) => {
    const author = `${message.from?.name ?? 'Someone'}${sim.posts.includes(message) ? '’s agent' : ''}`;
    const body = message.deletedAt === null ? blocks(parseMarkup(joinMentions(message))).join('\n\n') : '(deleted)';
    return `${author.replaceAll('\n', ' ')}:\n${indent(body, '  ')}`;
  });
  return messages.join('\n\n').replace(CONTROL, '').replaceAll('\u00a0', ' ');
}

function indent(text: string, prefix: string, firstPrefix = prefix): string {
  return text
    .split('\n')
    .map((line, index) => `${index ? prefix : firstPrefix}${line}`.trimEnd())
    .join('\n');
}

function blocks(nodes: Markup[]): string[] {
  const found = [''];
  let run: Markup[] = [];
  for (const node of nodes) {
    if (typeof node === 'string' || !BLOCK.test(node.tag)) run.push(node);
    else {
      found.push(inline(run).trim(), block(node));
      run = [];
    }
  }
  return [...found, inline(run).trim()].filter(Boolean);
}

function block(element: MarkupElement): string {
  const { tag, children, start = 1 } = element;
  if (tag === 'pre') return indent(inline(children, true), '    ');
  if (tag === 'table') return table(element);
  if (tag === 'hr') return '───';
  if (tag === 'ul' || tag === 'ol') {
    const items = elements(element).map((item, index) => {
      const marker = tag === 'ol' ? `${start + index}. ` : '• ';
      return indent(blocks(item.children).join('\n'), ' '.repeat(marker.length), marker);
    });
    return items.join('\n');
  }
  return indent(blocks(children).join('\n\n'), tag === 'blockquote' ? '> ' : '');
}

function inline(nodes: Markup[], verbatim = false): string {
  const pieces = nodes.map((node) => {
    if (typeof node === 'string') return verbatim ? node : node.replace(/[ \t\r\n]+/g, ' ');
    const text = inline(node.children, verbatim);
    if (node.tag === 'br') return '\n';
    if (node.tag === 'mark') return `@${text}`;
    if (node.tag === 'code' && !verbatim) return `\`${text}\``;
    return node.href && node.href !== text ? `${text} (${node.href})` : text;
  });
  return pieces.join('');
}

function elements(parent: MarkupElement): MarkupElement[] {
  return parent.children.filter((child) => typeof child !== 'string');
}

function table(element: MarkupElement): string {
  const rows = elements(element)
    .flatMap((child) => (child.tag === 'tr' ? child : elements(child)))
    .map((row) => elements(row).map((cell) => inline(cell.children).trim().replaceAll('\n', ' ')));
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, width(cell));
  }
  const rule = widths.map((columns) => '─'.repeat(columns));
  const padded = (cell: string, column: number): string => cell + ' '.repeat((widths[column] ?? 0) - width(cell));
  return rows
    .toSpliced(1, 0, rule)
    .map((row) => row.map(padded).join('  '))
    .join('\n');
}

/** Emoji and East Asian characters take two columns. */
function width(text: string): number {
  const wide = /\p{Emoji_Presentation}|\ufe0f|\p{sc=Han}|\p{sc=Hiragana}|\p{sc=Katakana}|\p{sc=Hangul}/u;
  return [...new Intl.Segmenter().segment(text)].reduce((sum, { segment }) => sum + (wide.test(segment) ? 2 : 1), 0);
}
