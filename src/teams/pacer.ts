import { sleep } from '../runtime/time.ts';

/** Spaces calls so that each allowance, named by a key, keeps within its limit. */
export class Pacer {
  readonly #freeAt = new Map<string, number>();

  constructor(private readonly gapMs: number) {}

  /** How long a call on these allowances would have to wait. */
  delayMs(keys: string[]): number {
    return Math.max(0, ...keys.map((key) => (this.#freeAt.get(key) ?? 0) - performance.now()));
  }

  async free(keys: string[], signal?: AbortSignal): Promise<void> {
    while (this.delayMs(keys) > 0 && !signal?.aborted) await sleep(this.delayMs(keys), signal);
  }

  /** Waits for the allowances, and uses them. */
  async take(keys: string[]): Promise<void> {
    while (this.delayMs(keys) > 0) await this.free(keys);
    for (const key of keys) this.hold(key, this.gapMs);
  }

  hold(key: string, ms: number): void {
    this.#freeAt.set(key, Math.max(this.#freeAt.get(key) ?? 0, performance.now() + ms));
  }
}
