import { MINUTE, SECOND } from '../../runtime/time.ts';

const LIVE_MS = 2 * SECOND;
const STAYS_LIVE_MS = 3 * MINUTE;

/** The time from one poll to the next: short in a live conversation, then rising to the idle interval. */
export function pollDelayMs(quietMs: number, intervalMs: number): number {
  return Math.min(intervalMs, LIVE_MS + Math.max(0, quietMs - STAYS_LIVE_MS) / 10);
}
