import { HOUR } from '../runtime/time.ts';
import { count, duration } from '../runtime/words.ts';
import type { Store } from '../store/store.ts';
import { Denial } from './attempt.ts';

/** Counts one post to a person or channel, across all processes, or refuses it. Call it in the post's transaction. */
export function spendQuota(store: Store, target: string, hourlyLimit: number): void {
  const now = Date.now();
  // An entry far in the future comes from a clock that has since been set back.
  store.run('DELETE FROM quota WHERE target = ? AND abs(spent_at - ?) >= ?', target, now, HOUR);
  const oldest = store.get<{ spent_at: number }>(
    'SELECT spent_at FROM quota WHERE target = ? ORDER BY spent_at DESC LIMIT 1 OFFSET ?',
    target,
    hourlyLimit - 1,
  );
  if (oldest) {
    throw new Denial(
      `This target has had ${count(hourlyLimit, 'message')} in the last hour, which is MSTEAMS_MAX_MESSAGES_PER_HOUR.`,
      `Try again in ${duration(oldest.spent_at + HOUR - now)}.`,
    );
  }
  store.run('INSERT INTO quota VALUES (?, ?)', target, now);
}
