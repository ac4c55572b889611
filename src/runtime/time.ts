import { once } from 'node:events';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** Wakes whoever waits for a change. */
export class Bell {
  readonly #waiters = new Set<() => void>();

  ring(): void {
    for (const wake of this.#waiters) wake();
  }

  /** Resolves at the next ring, after `ms`, or on abort, whichever comes first. */
  wait(ms: number, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#waiters.delete(wake);
        signal?.removeEventListener('abort', wake);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      this.#waiters.add(wake);
      signal?.addEventListener('abort', wake);
    });
  }
}

/** Resolves after `ms`, or early on abort. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Bell().wait(ms, signal);
}

/** What `work` gives, or undefined once `ms` have passed. The work itself goes on. */
export async function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  const timer = new Bell();
  try {
    return await Promise.race([work, timer.wait(ms).then(() => undefined)]);
  } finally {
    timer.ring();
  }
}

export function aborted(signal: AbortSignal): Promise<unknown> {
  return signal.aborted ? Promise.resolve() : once(signal, 'abort');
}

/** A signal that aborts after `ms`, or when the caller cancels. */
export function deadlineSignal(ms: number, cancelled: AbortSignal): AbortSignal {
  // On Node 20, AbortSignal.any lets the signal of AbortSignal.timeout be collected before it fires.
  const late = new AbortController();
  setTimeout(() => late.abort(), ms).unref();
  return AbortSignal.any([late.signal, cancelled]);
}

/** Work that runs beside a loop. If any of it fails, the loop ends with that error at its next `check`. */
export class SideWork {
  #failure: { error: unknown } | undefined;

  /** Resolves when the work has ended, either way. */
  async add(work: Promise<unknown>): Promise<void> {
    await work.catch((error: unknown) => {
      this.#failure ??= { error };
    });
  }

  check(): void {
    if (this.#failure) throw this.#failure.error;
  }
}
