import { readBody } from './read.ts';

type Part = Record<string, unknown>;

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
const partsOf = (value: unknown): Part[] => [value].flat().filter((one): one is Part => Object(one) === one);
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
    const shown = partsOf(value).filter(({ isVisible, id }) => isVisible !== false || toggled.has(id));
    return shown.flatMap((part) => [
      ...ownLines(part),
      ...partsOf(part.rows).map((row) => {
        const cells = partsOf(row.cells).map((cell) => joined(lines(cell, depth + 1)).replaceAll('\n', ' '));
        return `| ${cells.join(' | ')} |`;
      }),
      ...[...ADAPTIVE_CHILDREN, 'selectAction'].flatMap((key) => lines(part[key], depth + 1)),
    ]);
  }
  return joined(lines(card, 0));
}

function ownLines(part: Part): string[] {
  switch (part.type) {
    case 'RichTextBlock':
      return [[part.inlines].flat().map(textRun).join('')];
    case 'FactSet':
      return partsOf(part.facts).map(({ title, value }) => fact(textOf(title), textOf(value)));
    case 'CodeBlock':
      return [textOf(part.codeSnippet)];
    case 'Image':
      return [textOf(part.altText) && `[image: ${textOf(part.altText)}]`];
    case 'Action.OpenUrl':
      return [link(textOf(part.title), textOf(part.url))];
    default:
      // A card writes a mention as a tag in its Markdown.
      return [textOf(part.text).replace(/<at>([^<]*)<\/at>/g, '@$1')];
  }
}

function textRun(inline: unknown): string {
  const [run] = partsOf(inline);
  if (!run) return textOf(inline);
  return link(textOf(run.text), textOf(partsOf(run.selectAction)[0]?.url)) || textOf(run.text);
}

function descendants(value: unknown, depth: number): Part[] {
  if (depth > MAX_DEPTH) return [];
  return partsOf(value).flatMap((part) => [part, ...Object.values(part).flatMap((one) => descendants(one, depth + 1))]);
}

function toggleTargets({ targetElements = [] }: Part): unknown[] {
  return [targetElements].flat().map((target) => partsOf(target)[0]?.elementId ?? target);
}

/** What a card of the older kinds shows. A connector card's summary is shown only in notifications. */
export function olderCardText(card: unknown): string {
  return joined(olderLines(card, 0));
}

function olderLines(value: unknown, depth: number): string[] {
  if (depth > MAX_DEPTH) return [];
  return partsOf(value).flatMap((part) => {
    const kind = textOf(part['@type'] ?? part.type).toLowerCase();
    const label = markupOf(part.name ?? part.key ?? part.title);
    if (kind === 'openurl') return link(label, textOf(part.value));
    if (kind === 'openuri') return link(label, textOf(partsOf(part.targets)[0]?.uri));
    if (kind === 'viewaction') return link(label, textOf([part.target].flat()[0]));
    return [
      ...OLDER_TEXTS.map((key) => markupOf(part[key])),
      ...OLDER_CHILDREN.flatMap((key) => {
        if (key === 'facts')
          return partsOf(part.facts).map((one) => fact(markupOf(one.name ?? one.key), markupOf(one.value)));
        const isAction = key !== 'sections' && key !== 'items';
        return olderLines(isAction ? partsOf(part[key]).filter(opensLink) : part[key], depth + 1);
      }),
    ];
  });
}

const opensLink = (action: Part): boolean => /^(openur[il]|viewaction)$/i.test(textOf(action['@type'] ?? action.type));

/** These cards take HTML or Markdown. Without a tag of HTML's, `List<T>` and line breaks are meant as written. */
function markupOf(value: unknown): string {
  const text = textOf(value);
  const isHtml = /<\/[a-z]\w*>|<(br|hr|img)\b/i.test(text);
  return readBody(isHtml ? text.replace(/\n\s*\n/g, '<br>') : text, isHtml ? 'html' : 'text').text;
}
