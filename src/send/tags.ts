const KNOWN =
  'p|div|span|font|br|hr|b|strong|i|em|u|s|del|strike|sub|sup|mark|small|a|at|img|code|pre|codeblock|blockquote|h[1-6]|[ou]l|li|table|t(?:head|body|foot|[rhd])|html|body';
const TAG = new RegExp(`<(/?)(${KNOWN})(?:\\s+[\\w:-]+\\s*=[^<>]*|\\s*/?)>`, 'gi');
/** A parser would swallow whatever follows one of these, as in `List<String>` or `<dana@example.com>`. */
const BRACKET = /<(?!!--[^<>]*-->|!doctype html>)/gi;
/** A parser would read the `&reg` of `?id=1&region=eu` as ®. */
const AMPERSAND = /&(?!#?\w{1,32};)/g;
const EMPTY = /^(br|hr|img)$/;
const END_IS_OPTIONAL = /^(p|li|t(head|body|foot|[rhd]))$/;

interface Tag {
  name: string;
  closes: boolean;
  at: number;
  /** The characters on either side. */
  before: string;
  after: string;
}

/**
 * The message as HTML in which only its real tags are tags, or null if it has none. People write of `<b>` and
 * `--env <code>`, so a tag counts once it is closed, and one that HTML leaves open only beside such proof.
 */
export function asHtml(message: string): string | null {
  const tags = [...message.matchAll(TAG)].map(
    ({ 0: whole, 1: slash, 2: name = '', index: at }): Tag => ({
      name: name.toLowerCase(),
      closes: slash === '/',
      at,
      before: message.charAt(at - 1),
      after: message.charAt(at + whole.length),
    }),
  );
  const closed = pairsAmong(tags, !message.startsWith('<'));
  if (!closed.length && !tags.some(provesHtml)) return null;
  const real = new Set([...closed, ...tags.filter(needsNoEnd)].map(({ at }) => at));
  return message
    .replace(BRACKET, (bracket, at: number) => (real.has(at) ? bracket : '&lt;'))
    .replace(AMPERSAND, '&amp;');
}

/** Prose also names pairs: "between <b> and </b>", or in backticks. */
function pairsAmong(tags: Tag[], isProse: boolean): Tag[] {
  const open: Record<string, Tag[]> = {};
  return tags.flatMap((tag) => {
    open[tag.name] ??= [];
    if (!tag.closes) open[tag.name]?.push(tag);
    const start = tag.closes && open[tag.name]?.pop();
    if (!start) return [];
    const isNamed = start.before === '`' || (start.before === ' ' && start.after === ' ' && tag.before === ' ');
    return isProse && isNamed ? [] : [start, tag];
  });
}

/** As in `Hi,<br>bye` and `<p>Hi`, where the tag stands as no word would. */
function provesHtml({ name, closes, at, before, after }: Tag): boolean {
  if (closes) return false;
  return name === 'br' ? /[^\s`'"“‘(/]/.test(before) : name === 'p' && at === 0 && /\S/.test(after);
}

function needsNoEnd({ name, closes, before, after }: Tag): boolean {
  const standsAsWord = before === ' ' && /[ .,;:?]/.test(after);
  return !closes && (EMPTY.test(name) || (END_IS_OPTIONAL.test(name) && !standsAsWord));
}
