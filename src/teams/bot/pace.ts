import { failedAs, throttleRestMs } from '../errors.ts';
import { Pacer } from '../pacer.ts';

/** Teams allows a thread 8 writes in 2 s and 60 in 30 s. A burst of 4 and then one each 600 ms stays within both. */
const GAP_MS = 600;
const BURST = 4;
const EVERYWHERE = 'everywhere';

/** Spaces the bot's writes only once a thread has had a burst of them, so that an acknowledgment never waits. */
export class WritePace {
  readonly #pacer = new Pacer(0);
  /** When each busy thread will have its whole burst back. */
  readonly #restedAt = new Map<string, number>();
  #throttles = 0;

  free(signal: AbortSignal): Promise<void> {
    return this.#pacer.free([EVERYWHERE], signal);
  }

  async write<T>(thread: string, call: () => Promise<T>): Promise<T> {
    await this.#pacer.free([EVERYWHERE, thread]);
    const now = performance.now();
    for (const [key, at] of this.#restedAt) if (at <= now) this.#restedAt.delete(key);
    const restedAt = (this.#restedAt.get(thread) ?? now) + GAP_MS;
    this.#restedAt.set(thread, restedAt);
    const waitMs = restedAt - now - (BURST - 1) * GAP_MS;
    if (waitMs > 0) this.#pacer.hold(thread, waitMs);
    try {
      const result = await call();
      this.#throttles = 0;
      return result;
    } catch (error) {
      if (failedAs(error, 'throttled')) this.#pacer.hold(EVERYWHERE, throttleRestMs(error, ++this.#throttles));
      throw error;
    }
  }
}
