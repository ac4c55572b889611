import { MINUTE } from './time.ts';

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

/** A look-up whose answers are kept for a while. Failures are not kept. */
export function cached<T>(lookUp: (key: string) => Promise<T>): (key: string) => Promise<T> {
  const answers = new Map<string, { answer: Promise<T>; at: number }>();
  return (key) => {
    const known = answers.get(key);
    if (known && Math.abs(Date.now() - known.at) < KEEP_MS) return known.answer;
    const answer = lookUp(key);
    answers.set(key, { answer, at: Date.now() });
    answer.catch(() => answers.delete(key));
    return answer;
  };
}
