import { type Span, secretShapes } from './shapes.ts';
import { type FoundSecret, isStock } from './values.ts';

const MASK = '[secret]';
/** A shorter value also turns up inside ordinary words, so it is masked only where it stands alone. */
const DISTINCTIVE_LENGTH = 8;
/** Values are looked up by their first characters, so that their number adds nothing to the cost. Shorter ones are not masked. */
const PREFIX = 4;
/** The key before a value, as a file or a sentence has it. */
const KEY_BEFORE =
  /([\w.-]+)["'`*\]]{0,3}(?: {0,20}[:=>|]{1,2} {0,20}| is (?:set to )?|,?\s{1,20}"?value"?[:=] ?)["'`*]{0,3}$/;
const ESCAPE = /\\([!-/:-@[-`{-~])|%([0-7][\da-f])|&#x([\da-f]{1,4});|&#(\d{1,4});|&(amp|lt|gt|quot|apos);/gi;
const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

/** Replaces the values that it has learnt, and whatever has the shape of a secret. */
export class Masker {
  /** Each spelling, with the keys that it must stand beside, or null if it is masked anywhere. */
  readonly #spellings = new Map<string, string[] | null>();
  readonly #lengths = new Map<number, Set<number>>();

  learn({ value, key }: FoundSecret): void {
    const keys = this.#spellings.get(value);
    if (keys === null || value.trim().length < PREFIX) return;
    if (key) {
      this.#add(value, [...new Set([...(keys ?? []), key.toLowerCase()])]);
      return;
    }
    const bytes = Buffer.from(value);
    const spellings = [
      value,
      unescaped(value).text,
      encodeURIComponent(bytes.toString()),
      JSON.stringify(value).slice(1, -1),
      bytes.toString('base64'),
      bytes.toString('base64url'),
      // As `echo "$VALUE" | base64` prints it.
      Buffer.from(`${value}\n`).toString('base64'),
    ];
    for (const spelling of spellings) this.#add(spelling, null);
  }

  mask(text: string): string {
    const spans = [...this.#spans(text)];
    const plain = unescaped(text);
    if (plain.text !== text) {
      for (const [start, end] of this.#spans(plain.text)) spans.push([plain.origin(start), plain.origin(end)]);
    }
    let masked = '';
    let position = 0;
    for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
      if (start >= position) masked += text.slice(position, start) + MASK;
      position = Math.max(position, end);
    }
    return masked + text.slice(position);
  }

  /** Whether a text holds a secret. Unlike `mask`, it lets a stock value such as `postgres:postgres@` pass. */
  finds(text: string): boolean {
    const isKnown = (one: string, span: Span): boolean => this.#isSecretAt(one, ...span);
    return [text, unescaped(text).text].some((one) =>
      this.#spans(one).some((span) => isKnown(one, span) || !isStock(one, span)),
    );
  }

  #add(spelling: string, keys: string[] | null): void {
    // A copy, as a slice would keep the whole text that it was cut from in memory.
    this.#spellings.set(structuredClone(spelling), keys);
    let prefix = 0;
    for (let index = 0; index < PREFIX; index++) prefix = shifted(prefix, spelling.charCodeAt(index));
    this.#lengths.set(prefix, (this.#lengths.get(prefix) ?? new Set<number>()).add(spelling.length));
  }

  #spans(text: string): Span[] {
    const spans = [...secretShapes(text)];
    let prefix = 0;
    for (let index = 0; index < text.length && this.#lengths.size > 0; index++) {
      prefix = shifted(prefix, text.charCodeAt(index));
      const lengths = this.#lengths.get(prefix);
      if (!lengths) continue;
      const start = index + 1 - PREFIX;
      for (const length of lengths)
        if (this.#isSecretAt(text, start, start + length)) spans.push([start, start + length]);
    }
    return spans;
  }

  #isSecretAt(text: string, start: number, end: number): boolean {
    const keys = this.#spellings.get(text.slice(start, end));
    if (keys === undefined) return false;
    const insideWord = /[a-z\d]/i.test(text.charAt(start - 1) + text.charAt(end));
    if (keys === null) return end - start >= DISTINCTIVE_LENGTH || !insideWord;
    const key = KEY_BEFORE.exec(text.slice(Math.max(0, start - 120), start))?.[1] ?? '';
    return !insideWord && keys.includes(key.toLowerCase());
  }
}

/** The last `PREFIX` characters as one small integer, seven bits of each. */
const shifted = (prefix: number, code: number): number => ((prefix << 7) | (code & 0x7f)) & 0xfffffff;

/** The text with its Markdown, URL and HTML escapes undone, and the way back to positions in the original. */
function unescaped(source: string): { text: string; origin: (position: number) => number } {
  const origins: number[] = [];
  let next = 0;
  const text = source.replace(ESCAPE, (match, escaped, percent, hex, decimal, entity, index: number): string => {
    while (next <= index) origins.push(next++);
    next = index + match.length;
    if (escaped || entity) return escaped ?? ENTITIES[entity.toLowerCase()];
    return String.fromCharCode(decimal ? Number(decimal) : Number.parseInt(percent ?? hex, 16));
  });
  return { text, origin: (position) => origins[position] ?? next + position - origins.length };
}
