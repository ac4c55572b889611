import type { SimulatorOptions } from '../options.ts';
import { Refusal } from './refusal.ts';

const PER_SECOND = 0.83;
const BURST = 2;

/** Graph's one request a second, as a token bucket for each key. */
export class Throttle {
  private readonly buckets = new Map<string, { tokens: number; at: number }>();

  constructor(private readonly options: SimulatorOptions) {}

  spend(keys: string[]): void {
    if (!this.options.throttle) return;
    const lowest = Math.min(...keys.map((key) => this.take(key)));
    if (lowest >= 0) return;
    throw new Refusal(429, 'Please retry again later.', { retryAfter: Math.ceil((1 - lowest) / PER_SECOND) });
  }

  /** A refused call counts too, so a client that keeps trying stays refused. */
  private take(key: string): number {
    const at = this.options.now();
    const last = this.buckets.get(key) ?? { tokens: BURST, at };
    const refilled = Math.min(BURST, last.tokens + (Math.max(0, at - last.at) / 1000) * PER_SECOND);
    const tokens = Math.max(-BURST, refilled - 1);
    this.buckets.set(key, { tokens, at });
    return tokens;
  }
}
