import { MINUTE, SECOND } from './time.ts';

/** A map that keeps only the entries that were set last. */
export class LruMap<Value> extends Map<string, Value> {
  constructor(private readonly limit: number) {
    super();
  }

  override set(key: string, value: Value): this {
    this.delete(key);
    if (this.size >= this.limit) this.delete(this.keys().next().value as string);
    return super.set(key, value);
  }
}

const KEEP_MS = 15 * MINUTE;
/** A "not found" may be a passing 404. */
const KEEP_NULL_MS = 10 * SECOND;

/** A look-up whose answers are kept for a while. Failures are not kept. */
export function cached<T>(lookUp: (key: string) => Promise<T>): (key: string) => Promise<T> {
  const answers = new Map<string, { answer: Promise<T>; at: number; keepMs: number }>();
  return (key) => {
    const known = answers.get(key);
    if (known && Math.abs(Date.now() - known.at) < known.keepMs) return known.answer;
    const entry = { answer: lookUp(key), at: Date.now(), keepMs: KEEP_MS };
    answers.set(key, entry);
    entry.answer.then(
      (value) => {
        if (value === null) entry.keepMs = KEEP_NULL_MS;
      },
      () => answers.delete(key),
    );
    return entry.answer;
  };
}
