import { SECOND, sleep } from '../runtime/time.ts';
import { type Failure, failedAs } from '../teams/errors.ts';

/** MCP clients give up after a minute, and delivery has a wait of its own. */
const TIMEOUT_MS = 25 * SECOND;

/** Repeats work that is safe to repeat while it fails in one of these ways. Out of time, it throws the last failure. */
export async function withRetries<T>(
  work: (leftMs: number) => Promise<T>,
  failures: Failure[],
  { signal, leastRestMs = 0 }: { signal?: AbortSignal; leastRestMs?: number },
): Promise<T> {
  const end = performance.now() + TIMEOUT_MS;
  for (;;) {
    try {
      return await work(end - performance.now());
    } catch (error) {
      if (!failedAs(error, ...failures)) throw error;
      const restMs = Math.max(leastRestMs, error.retryAfterMs ?? 2 * SECOND);
      if (performance.now() + restMs > end) throw error;
      await sleep(restMs, signal);
    }
  }
}
