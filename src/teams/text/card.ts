import { readBody } from './read.ts';

type CardNode = Record<string, unknown>;

const MAX_DEPTH = 32;
/** Where an element of an Adaptive Card keeps other elements. */
const ADAPTIVE_CHILDREN = ['body', 'items', 'columns', 'images', 'pages', 'card', 'actions'];
/** The same for the older kinds: connector, hero, thumbnail, list and receipt cards. */
const OLDER_CHILDREN = ['sections', 'items', 'facts', 'potentialAction', 'buttons', 'tap'];
const OLDER_TEXTS = [
  'title',
  'activityTitle',
  'subtitle',
  'activitySubtitle',
  'activityText',
  'text',
  'price',
  'total',
];

/** Anyone can post a card, and Teams checks little of it, so any field may hold anything. */
const nodesOf = (value: unknown): CardNode[] => [value].flat().filter((one): one is CardNode => Object(one) === one);
const textOf = (value: unknown): string => (typeof value === 'string' || typeof value === 'number' ? `${value}` : '');
const fact = (name: string, value: string): string => [name.replace(/:\s*$/, ''), value].filter(Boolean).join(': ');
const link = (label: string, url: string): string => url && (label ? `[${label}](${url})` : url);
const joined = (lines: string[]): string => lines.filter((line) => line.trim()).join('\n');

/** What an Adaptive Card shows: its text, facts, tables and links, but not the data that its buttons would send. */
export function adaptiveCardText(card: unknown): string {
  const toggled = new Set(descendants(card, 0).flatMap(toggleTargets));

  function lines(value: unknown, depth: number): string[] {
    if (depth > MAX_DEPTH) return [];
    // What no button reveals, the asker has not seen.
    const shown = nodesOf(value).filter(({ isVisible, id }) => isVisible !== false || toggled.has(id));
    return shown.flatMap((node) => [
      ...ownLines(node),
      ...nodesOf(node.rows).map((row) => {
        const cells = nodesOf(row.cells).map((cell) => joined(lines(cell, depth + 1)).replaceAll('\n', ' '));
        return `| ${cells.join(' | ')} |`;
      }),
      ...[...ADAPTIVE_CHILDREN, 'selectAction'].flatMap((key) => lines(node[key], depth + 1)),
    ]);
  }
  return joined(lines(card, 0));
}

function ownLines(node: CardNode): string[] {
  switch (node.type) {
    case 'RichTextBlock':
      return [[node.inlines].flat().map(textRun).join('')];
    case 'FactSet':
      return nodesOf(node.facts).map(({ title, value }) => fact(textOf(title), textOf(value)));
    case 'CodeBlock':
      return [textOf(node.codeSnippet)];
    case 'Image':
      return [textOf(node.altText) && `[image: ${textOf(node.altText)}]`];
    case 'Action.OpenUrl':
      return [link(textOf(node.title), textOf(node.url))];
    default:
      // A card writes a mention as a tag in its Markdown.
      return [textOf(node.text).replace(/<at>([^<]*)<\/at>/g, '@$1')];
  }
}

function textRun(inline: unknown): string {
  const [run] = nodesOf(inline);
  if (!run) return textOf(inline);
  return link(textOf(run.text), textOf(nodesOf(run.selectAction)[0]?.url)) || textOf(run.text);
}

function descendants(value: unknown, depth: number): CardNode[] {
  if (depth > MAX_DEPTH) return [];
  return nodesOf(value).flatMap((node) => [node, ...Object.values(node).flatMap((one) => descendants(one, depth + 1))]);
}

function toggleTargets({ targetElements = [] }: CardNode): unknown[] {
  return [targetElements].flat().map((target) => nodesOf(target)[0]?.elementId ?? target);
}

/** What a card of the older kinds shows. A connector card's summary is shown only in notifications. */
export function olderCardText(card: unknown): string {
  return joined(olderLines(card, 0));
}

function olderLines(value: unknown, depth: number): string[] {
  if (depth > MAX_DEPTH) return [];
  return nodesOf(value).flatMap((node) => {
    const kind = textOf(node['@type'] ?? node.type).toLowerCase();
    const label = markupOf(node.name ?? node.key ?? node.title);
    if (kind === 'openurl') return link(label, textOf(node.value));
    if (kind === 'openuri') return link(label, textOf(nodesOf(node.targets)[0]?.uri));
    if (kind === 'viewaction') return link(label, textOf([node.target].flat()[0]));
    return [
      ...OLDER_TEXTS.map((key) => markupOf(node[key])),
      ...OLDER_CHILDREN.flatMap((key) => {
        if (key === 'facts')
          return nodesOf(node.facts).map((one) => fact(markupOf(one.name ?? one.key), markupOf(one.value)));
        const isAction = key !== 'sections' && key !== 'items';
        return olderLines(isAction ? nodesOf(node[key]).filter(opensLink) : node[key], depth + 1);
      }),
    ];
  });
}

const opensLink = (action: CardNode): boolean =>
  /^(openur[il]|viewaction)$/i.test(textOf(action['@type'] ?? action.type));

/** These cards take HTML or Markdown. Without a tag of HTML's, `List<T>` and line breaks are meant as written. */
function markupOf(value: unknown): string {
  const text = textOf(value);
  const isHtml = /<\/[a-z]\w*>|<(br|hr|img)\b/i.test(text);
  return readBody(isHtml ? text.replace(/\n\s*\n/g, '<br>') : text, isHtml ? 'html' : 'text').text;
}
