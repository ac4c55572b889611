/** Scripts in which a handle can touch the words around it. Korean attaches its particles to a name. */
const UNSPACED = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar', 'Tibetan']
  .map((script) => `\\p{scx=${script}}`)
  .join('');
/** A character that would make the handle part of a longer word. Emoji end in a mark, which is not one. */
const WORD = `(?:(?![${UNSPACED}\\ufe0f\\u20e3])[\\p{L}\\p{N}\\p{M}])`;
const URL_PATTERN = '(?:://|\\bwww\\.)[!-~]*';
const SETTING_OFF = /[\s,:;，：；、–—]/;

/** Matches the handle as group 1. It matches URLs too, so that a handle inside one is passed over. */
function handlePattern(name: string): RegExp {
  const spellings = (['NFC', 'NFD'] as const).map((form) =>
    name
      .normalize(form)
      .trim()
      .replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')
      .replace(/\s+/g, '\\s+'),
  );
  const before = `(?<!${WORD}[_+-]?|[/\\\\@])`;
  const after = `(?!${WORD}|[-_./@]${WORD})`;
  return new RegExp(`${URL_PATTERN}|${before}([@＠](?:${spellings.join('|')}))${after}`, 'giu');
}

/** By name. Building one takes longer than reading a message. */
const patterns = new Map<string, RegExp>();

function firstHandle(text: string, name: string): RegExpExecArray | null {
  if (!/[@＠]/.test(text)) return null;
  const pattern = patterns.get(name) ?? handlePattern(name);
  patterns.set(name, pattern);
  pattern.lastIndex = 0;
  let match = pattern.exec(text);
  while (match && !match[1]) match = pattern.exec(text);
  return match;
}

/** Whether `@name` stands in the text as a word of its own. */
export function isAddressed(prose: string, name: string): boolean {
  return firstHandle(prose, name) !== null;
}

/** The text without the first handle and the punctuation that sets it off. Later ones are part of what was said. */
export function withoutHandle(text: string, name: string): string {
  const handle = firstHandle(text, name);
  if (!handle) return text.trim();
  let start = handle.index;
  let end = start + handle[0].length;
  while (SETTING_OFF.test(text.charAt(start - 1))) start--;
  while (SETTING_OFF.test(text.charAt(end))) end++;
  const [before, after] = [text.slice(0, start), text.slice(end)];
  if (before === '') return after.replace(/^(?:[.!?。！？]+|-+)(?:\s|$)/, '').trim();
  const gap = text.slice(start, end).includes('\n') ? '\n' : /^[.!?。！？]+(?:\s|$)/.test(after) ? '' : ' ';
  return (before + gap + after).trim();
}

export function opensWithHandle(text: string, name: string): boolean {
  return firstHandle(text.trimStart(), name)?.index === 0;
}

/** The text without a handle that opens it, and with every other character as written. */
export function afterHandle(text: string, name: string): string {
  const handle = firstHandle(text, name);
  return handle?.index === 0 ? text.slice(handle[0].length).replace(/^[\s,:;，：；、–—]+/, '') : text;
}
