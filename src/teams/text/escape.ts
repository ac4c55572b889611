const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };
/** A tag cannot be split, so a link must fit in the smallest part. Longer addresses are shown as text. */
const MAX_HREF_LENGTH = 600;
/** Teams is reported to give a paragraph no margin. Its own editor parts two with an empty one. */
export const GAP = '<p>\u00a0</p>';
const CONTROL = /[^\P{Cc}\n\t]|\p{Cs}/gu;
const UNSEEN = /(?![\n\t ])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
export const LINK_SCHEME = /^(https?:\/\/|mailto:)/i;

/** Safe between tags and inside a double-quoted attribute. */
export function escapeHtml(text: string): string {
  return text.replace(/[&<>"]/g, (character) => ENTITIES[character] ?? character);
}

function reveal(character: string): string {
  const point = character.codePointAt(0) ?? 0;
  if (point < 0x20) return String.fromCodePoint(0x2400 + point);
  return `⟨U+${point.toString(16).toUpperCase().padStart(4, '0')}⟩`;
}

export const visibleText = (text: string): string => text.replaceAll('\r\n', '\n').replace(CONTROL, reveal);
/** People approve the code that they see, so nothing in it may hide or reorder the rest. */
export const visibleCode = (text: string): string => text.replace(UNSEEN, reveal);
export const inlineText = (text: string): string => escapeHtml(text.replace(CONTROL, reveal));

/** Teams collapses line breaks and runs of spaces, as a browser does. */
export function lines(text: string): string {
  return escapeHtml(visibleText(text))
    .replace(/^ +| {2,}/gm, (spaces) => '\u00a0'.repeat(spaces.length))
    .replaceAll('\n', '<br>');
}

export const isLanguage = (word: string): boolean => /^[\w+#-]{1,20}$/.test(word);

export function codeblock(text: string, language = ''): string {
  return `<codeblock class="${isLanguage(language) ? language : 'plaintext'}"><code>${lines(text)}</code></codeblock>`;
}

/** What goes before and after a link's label. The label is `bare` where it is the address itself. */
export function link(target: string, label: 'none' | 'bare' | 'own'): [string, string] {
  const href = escapeHtml(target);
  if (href === '') return ['', ''];
  if (href.length > MAX_HREF_LENGTH) return ['', label === 'bare' ? '' : ` (${href})`];
  return [`<a href="${href}">${label === 'none' ? href : ''}`, '</a>'];
}
