import { SecretFiles } from './files.ts';
import { type Span, secretShapes } from './shapes.ts';
import { secretsOfFile, secretsOfVariable } from './values.ts';

const MASK = '[secret]';
/** A shorter value also turns up inside ordinary words, so it is masked only where it stands alone. */
const DISTINCTIVE_LENGTH = 8;
const ESCAPE = /\\([!-/:-@[-`{-~])|%([0-7][\da-f])|&#x([\da-f]{1,4});|&#(\d{1,4});|&(amp|lt|gt|quot|apos);/gi;
const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

/** Knows which of a project's files and which values are secret. A value once seen stays masked. */
export class Secrets {
  private readonly env: NodeJS.ProcessEnv;
  private readonly finder: SecretFiles | null;
  private readonly spellings = new Set<string>();
  private readonly seenVariables = new Map<string, string>();
  private found: string[] = [];

  constructor(root: string | null, env: NodeJS.ProcessEnv) {
    this.env = env;
    this.finder = root === null ? null : new SecretFiles(root, (text) => this.rememberAll(secretsOfFile(text)));
    this.refresh();
  }

  /** Resolves once the project has been searched. */
  static async scanned(root: string | null, env: NodeJS.ProcessEnv): Promise<Secrets> {
    return new Secrets(root, env);
  }

  /** Follows the project's files until `stop`. */
  static watching(root: string | null, env: NodeJS.ProcessEnv, stop: AbortSignal): Secrets {
    const secrets = new Secrets(root, env);
    const timer = setInterval(() => secrets.refresh(), 1000).unref();
    stop.addEventListener('abort', () => clearInterval(timer));
    return secrets;
  }

  /** Project-relative paths with forward slashes, sorted. */
  get files(): string[] {
    return this.found;
  }

  refresh(): void {
    this.found = this.finder?.find() ?? [];
    for (const [name, value = ''] of Object.entries(this.env)) {
      if (this.seenVariables.get(name) === value) continue;
      this.seenVariables.set(name, value);
      this.rememberAll(secretsOfVariable(name, value.trim(), false));
    }
  }

  remember(value: string): void {
    if (value.trim() === '') return;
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
    for (const spelling of spellings) this.spellings.add(spelling);
  }

  mask(text: string): string {
    const spans = [...this.spans(text)];
    const plain = unescaped(text);
    if (plain.text !== text) {
      for (const [start, end] of this.spans(plain.text)) spans.push([plain.origin(start), plain.origin(end)]);
    }
    let masked = '';
    let position = 0;
    for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
      if (start >= position) masked += text.slice(position, start) + MASK;
      position = Math.max(position, end);
    }
    return masked + text.slice(position);
  }

  private rememberAll(values: string[]): void {
    for (const value of values) this.remember(value);
  }

  private *spans(text: string): Generator<Span> {
    yield* secretShapes(text);
    for (const value of this.spellings) {
      for (let start = text.indexOf(value); start >= 0; start = text.indexOf(value, start + value.length)) {
        const end = start + value.length;
        const insideWord = /[a-z\d]/i.test(text.charAt(start - 1) + text.charAt(end));
        if (value.length >= DISTINCTIVE_LENGTH || !insideWord) yield [start, end];
      }
    }
  }
}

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
