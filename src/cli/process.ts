import { setMaxListeners } from 'node:events';

/** Aborts on Ctrl-C, a closed terminal or a polite kill. */
export function stopOnSignals(): AbortController {
  const stop = new AbortController();
  // Each channel and socket waits on it, so more than ten listeners are no leak.
  setMaxListeners(0, stop.signal);
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop.abort());
  return stop;
}

const detached = process.env.TEAMS_PRESENCE_DETACHED !== undefined;
// The agent's commands must not inherit it.
delete process.env.TEAMS_PRESENCE_DETACHED;

/** Tells the process that started us in the background how that went. False if there is none to tell. */
export async function tellStarter(message: { listening: string } | { failed: string }): Promise<boolean> {
  if (!detached || !process.connected) return false;
  await new Promise((resolve) => process.send?.(message, resolve));
  return true;
}
