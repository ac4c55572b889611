import type { Body } from '../message.ts';
import { parseSignature } from './signature.ts';
import { type Element, type Node, parseHtml, TOO_DEEP } from './tree.ts';

interface ReadState {
  /** Leave out all but the writer's own words. */
  prose: boolean;
  /** A bot activity's text has no markup but `<at>`, so its line breaks are real. */
  literalSpace: boolean;
  mentioned: Map<string, string>;
  images: string[];
}

/** Marks the edge of a block. Adjacent edges make one line break, where each `<br>` makes its own. */
const EDGE = '\r';
/** These mark the edges of a mention, each beside a number for whom it means. Unicode keeps these two out of all text. */
const [OPEN, CLOSE] = ['\ufdd0', '\ufdd1'];
const BLOCKS = new Set([
  'p',
  'div',
  'li',
  'tr',
  'caption',
  'section',
  'figure',
  'dl',
  'dt',
  'dd',
  'details',
  'summary',
]);
/** What stands in prose for the parts that are not the writer's own words. */
const CODE_PLACEHOLDER = '[code]';
const QUOTE_PLACEHOLDER = '[quote]';
const NOT_PROSE = new Map([
  ['code', CODE_PLACEHOLDER],
  ['pre', block(CODE_PLACEHOLDER)],
  ['codeblock', block(CODE_PLACEHOLDER)],
  ['blockquote', block(QUOTE_PLACEHOLDER)],
  [TOO_DEEP, block(QUOTE_PLACEHOLDER)],
]);

/** `mentioned` maps the id of an `<at>` to the id of whom it mentions. */
export function readBody(content: string, contentType: 'html' | 'text', mentioned = new Map<string, string>()): Body {
  const source = content.replace(/\r\n?/g, '\n');
  const images: string[] = [];
  let text = source;
  let prose = source;
  if (contentType === 'html') {
    const nodes = parseHtml(source);
    const literalSpace = !/<(?!\/?at\b)/i.test(source);
    text = setOffMentions(layOut(readAll(nodes, { prose: false, literalSpace, mentioned, images })));
    prose = setOffMentions(layOut(readAll(nodes, { prose: true, literalSpace, mentioned, images: [] })));
  }
  [text, prose] = [finish(text), finish(prose)];
  // Typed markup is still in place, so that a stray fence in one of our posts cannot hide its signature.
  const signature = lastLine(text) === lastLine(prose) ? parseSignature(lastLine(text)) : null;
  if (signature) [text, prose] = [withoutLastLine(text), withoutLastLine(prose)];
  return { text, prose: withoutTypedMarkup(prose), images, signature };
}

const finish = (text: string): string => text.replaceAll('\u00a0', ' ').trim();
const lastLine = (text: string): string => text.slice(text.lastIndexOf('\n') + 1);
const withoutLastLine = (text: string): string => text.slice(0, text.lastIndexOf('\n') + 1).trimEnd();

function block(text: string): string {
  return EDGE + text + EDGE;
}

/** Spaces that must outlive HTML's collapsing are no-break spaces until the end. */
const fixed = (text: string): string => text.replaceAll(' ', '\u00a0');

/** Collapses space as a browser does, and turns edges into line breaks. */
function layOut(text: string): string {
  return text
    .split(EDGE)
    .map((run) => run.replace(/ +/g, ' ').replace(/^ | $/gm, ''))
    .filter((run) => run !== '')
    .map((run) => run.replace(/\n$/, '').replace(/^\u00a0$/gm, ''))
    .join('\n');
}

/** Teams gives each word of a name its own tag, and a tag's edge ends a word even where no space was typed. */
function setOffMentions(text: string): string {
  return text
    .replace(/\ufdd1(\d+)\ufdd1[ \u00a0]*\ufdd0\1\ufdd0@/g, ' ')
    .replace(/(?<![\s\p{Ps}\p{Pi}"'~]|^)\ufdd0\d*\ufdd0/gu, ' ')
    .replace(/\ufdd1\d*\ufdd1(?=[-_./@]?[\p{L}\p{N}\p{M}])/gu, ' ')
    .replace(/([\ufdd0\ufdd1])\d*\1/g, '');
}

function mention({ attributes }: Element, label: string, { mentioned }: ReadState): string {
  const whom = mentioned.get(attributes.get('id') ?? '');
  const number = whom ? [...mentioned.values()].indexOf(whom) : '';
  return `${OPEN}${number}${OPEN}@${label.trim().replace(/^@/, '')}${CLOSE}${number}${CLOSE}`;
}

function readAll(nodes: Node[], state: ReadState): string {
  return nodes.map((node) => read(node, state)).join('');
}

function read(node: Node, state: ReadState): string {
  if (typeof node === 'string') return state.literalSpace ? fixed(node) : node.replace(/[\n\r]/g, ' ');
  const { name, attributes } = node;
  const placeholder = state.prose && NOT_PROSE.get(name);
  if (placeholder) return placeholder;
  const inner = (): string => readAll(node.children, state);
  switch (name) {
    case 'br':
      return '\n';
    case 'at':
      return mention(node, inner(), state);
    case 'emoji':
      return attributes.get('alt') || inner() || `:${attributes.get('title') ?? 'emoji'}:`;
    case 'customemoji':
      return `:${attributes.get('alt') ?? 'emoji'}:`;
    case 'img':
      return image(node, state);
    case 'script':
    case 'style':
      return '';
    case 'code':
    case 'pre':
    case 'codeblock':
      return code(node);
  }
  if (state.prose) return BLOCKS.has(name) || /^(h[1-6r]|t[dh]|[ou]l)$/.test(name) ? block(inner()) : inner();
  return formatted(node, state, inner);
}

/** Bold and italics get no marks: they would break up a handle or a file name that is partly styled. */
function formatted(node: Element, state: ReadState, inner: () => string): string {
  if (/^h[1-6]$/.test(node.name)) return block(`${'#'.repeat(Number(node.name[1]))} ${inner()}`);
  switch (node.name) {
    case 'a':
      return link(inner(), node.attributes.get('href'));
    case 's':
    case 'del':
    case 'strike':
      return `~~${inner()}~~`;
    case 'sup':
      return `^${inner()}`;
    case 'hr':
      return block('---');
    case 'blockquote':
      return block(`${layOut(inner()).trimEnd().replace(/^/gm, '> ')}\n\n`);
    case 'ul':
    case 'ol':
      return block(list(node, state));
    case 'table':
      return table(node, state);
    default:
      return BLOCKS.has(node.name) ? block(inner()) : inner();
  }
}

function image({ attributes }: Element, state: ReadState): string {
  if (attributes.get('itemtype')?.endsWith('/Emoji')) return attributes.get('alt') ?? '';
  const source = attributes.get('src');
  if (source) state.images.push(source);
  return '[image]';
}

function link(label: string, target: string | undefined): string {
  const shown = label.trim();
  if (!target || [shown, `${shown}/`, `mailto:${shown}`].includes(target)) return label;
  return shown ? `[${label}](${target})` : target;
}

function code(node: Element): string {
  const source = fixed(verbatim(node).replace(/\r+/g, '\n'));
  const longestRun = (source.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);
  if (node.name === 'code' && !source.includes('\n')) {
    const mark = '`'.repeat(longestRun + 1);
    return longestRun ? `${mark} ${source} ${mark}` : mark + source + mark;
  }
  const fence = '`'.repeat(Math.max(3, longestRun + 1));
  const style = node.attributes.get('class')?.toLowerCase() ?? '';
  const language = /^(?:language-)?(?!plaintext$)([\w+#]+)$/.exec(style)?.[1] ?? '';
  return block(`${fence}${language}\n${source.replace(/^\n|\n$/g, '')}\n${fence}`);
}

function verbatim(node: Node): string {
  if (typeof node === 'string') return node;
  if (node.name === 'br') return '\n';
  const text = node.attributes.get('alt') ?? node.children.map(verbatim).join('');
  return BLOCKS.has(node.name) ? block(text) : text;
}

function list(node: Element, state: ReadState): string {
  const start = Number.parseInt(node.attributes.get('start') ?? '', 10);
  let number = Number.isSafeInteger(start) ? start : 1;
  const items = node.children.map((child) => {
    const isItem = typeof child !== 'string' && child.name === 'li';
    const text = layOut(read(child, state)).trimEnd();
    if (!isItem && !text) return '';
    const marker = !isItem ? '  ' : node.name === 'ol' ? `${number++}. ` : '- ';
    return block(fixed(marker) + text.replaceAll('\n', fixed('\n'.padEnd(marker.length + 1))));
  });
  return items.join('');
}

function table(node: Element, state: ReadState): string {
  const lines = rows(node).map((row) =>
    (typeof row !== 'string' && row.name === 'tr' ? row.children.filter(isContent) : [row]).map((cell) =>
      layOut(read(cell, state)).replaceAll('\n', ' '),
    ),
  );
  if (lines[0]) lines.splice(1, 0, new Array(lines[0].length).fill('---'));
  return block(`${lines.map((cells) => `| ${cells.join(' | ')} |\n`).join('')}\n`);
}

const isContent = (node: Node): boolean => (typeof node === 'string' ? node.trim() !== '' : node.name !== 'colgroup');

function rows(node: Node): Node[] {
  const isGroup = typeof node !== 'string' && /^t(able|head|body|foot)$/.test(node.name);
  return isGroup ? node.children.filter(isContent).flatMap(rows) : [node];
}

interface CodeMark {
  start: number;
  end: number;
  closer: CodeMark | undefined;
  /** A fence that starts a line runs to the end of the message if it is never closed. */
  opensBlock: boolean;
}

/** Takes out the code and quotations that were typed as Markdown, and that Teams left as plain text. */
export function withoutTypedMarkup(text: string): string {
  let prose = '';
  let position = 0;
  for (const mark of codeMarks(text)) {
    if (mark.start < position || !(mark.closer || mark.opensBlock)) continue;
    prose += text.slice(position, mark.start) + CODE_PLACEHOLDER;
    position = mark.closer?.end ?? text.length;
  }
  return (prose + text.slice(position)).replace(/^ {0,3}>.*/gm, QUOTE_PLACEHOLDER);
}

/** Pairs the marks in one pass: searching ahead from each of them would be quadratic. */
function codeMarks(text: string): CodeMark[] {
  const marks: CodeMark[] = [];
  const latest = new Map<string, CodeMark>();
  let lineStart = 0;
  for (const { 0: run, index: start } of text.matchAll(/\n|`+|^~{3,}/gm)) {
    if (run === '\n') {
      lineStart = start + 1;
      continue;
    }
    const fence = run.length >= 3;
    const mark: CodeMark = {
      start,
      end: start + run.length,
      closer: undefined,
      opensBlock: fence && start === lineStart,
    };
    // A stray backtick must not swallow the lines below it.
    const kind = fence ? run : `${run}${lineStart}`;
    const previous = latest.get(kind);
    if (previous) previous.closer = mark;
    latest.set(kind, mark);
    marks.push(mark);
  }
  return marks;
}
