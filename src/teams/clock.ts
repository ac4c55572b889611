import { SECOND } from '../runtime/time.ts';

/** Teams' clock, as its last response showed it: up to a second behind. Ours may be wrong, and may be set at any time. */
export class TeamsClock {
  #skewMs = 0;
  /** The wall clock less the monotonic one, at the last response. */
  #offsetMs = Number.NaN;

  now(): number {
    return Date.now() + this.#skewMs;
  }

  /** False after our clock was set or the machine slept. Only another response tells which it was. */
  get trusted(): boolean {
    return Math.abs(Date.now() - performance.now() - this.#offsetMs) < 30 * SECOND;
  }

  observe(response: Response): void {
    const date = Date.parse(response.headers.get('date') ?? '');
    if (!response.ok) return;
    if (date) this.#skewMs = date - Date.now();
    this.#offsetMs = Date.now() - performance.now();
  }
}
