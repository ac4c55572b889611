/** Runs a wait with a signal that aborts after `ms`, or when the caller cancels. */
export async function withDeadline<T>(
  ms: number,
  cancelled: AbortSignal,
  wait: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  // On Node 20, AbortSignal.any lets the signal of AbortSignal.timeout be collected before it fires.
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), ms);
  try {
    return await wait(AbortSignal.any([late.signal, cancelled]));
  } finally {
    clearTimeout(timer);
  }
}
