import { parseDocument } from 'htmlparser2';
import { escapeHtml } from './html.ts';

/** A message's HTML as a tree that holds nothing but known tags, text and web links. */
export type Markup = string | MarkupElement;

export interface MarkupElement {
  tag: string;
  children: Markup[];
  href?: string;
  start?: number;
}

const SHOWN = new Set('p div h1 h2 h3 ul ol li blockquote pre hr br table thead tbody tr th td'.split(' '));
for (const tag of 'b strong i em u s code a mark small'.split(' ')) SHOWN.add(tag);
const RENAMED: Record<string, string> = { codeblock: 'pre', at: 'mark' };

export function parseMarkup(html: string): Markup[] {
  return parseDocument(html).children.flatMap(convert);
}

function convert(node: ReturnType<typeof parseDocument>['children'][number]): Markup[] {
  if (node.type === 'text') return [node.data];
  if (node.type !== 'tag') return [];
  const { alt, href = '', start, style = '' } = node.attribs;
  const children = node.children.flatMap(convert);
  if (node.name === 'emoji') return [alt ?? '', ...children];
  if (node.name === 'img') return [`[${alt || 'image'}]`];
  const tag = node.name === 'span' && /font-size:[^;]*small/.test(style) ? 'small' : (RENAMED[node.name] ?? node.name);
  if (!SHOWN.has(tag)) return children;
  if (tag === 'a') return /^(https?:\/\/|mailto:)/i.test(href) ? [{ tag, href, children }] : children;
  return [{ tag, children, start: start ? Number(start) : undefined }];
}

/** What a Teams client makes of typing: it all stays text, except that backticks mark code. */
export function typedToHtml(text: string): string {
  const pieces = text.replace(/\r\n?/g, '\n').split(/^```[\w+#-]*\n(.*?)\n```$/ms);
  return pieces
    .map((piece, index) => {
      if (index % 2) return `<codeblock class="plaintext"><code>${lines(piece)}</code></codeblock>`;
      const prose = piece.replace(/^\s*\n/, '').trimEnd();
      return prose && `<p>${lines(prose).replace(/(?<!`)`([^`<]+)`(?!`)/g, '<code>$1</code>')}</p>`;
    })
    .join('');
}

function lines(text: string): string {
  return escapeHtml(text)
    .replace(/^ +| {2,}/gm, (spaces) => '&nbsp;'.repeat(spaces.length))
    .replaceAll('\n', '<br>');
}
