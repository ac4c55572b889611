import { MINUTE } from '../runtime/time.ts';

const KEEP_MS = 15 * MINUTE;

/** A look-up whose answers are kept for a while. Failures are not kept. */
export function remembered<T>(lookUp: (key: string) => Promise<T>): (key: string) => Promise<T> {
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
