import { MINUTE, SECOND, sleep } from '../runtime/time.ts';
import { Database } from '../store/store.ts';

const SCHEMA =
  'PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS allowances (key PRIMARY KEY, nextAt, heldUntil, changedAt)';
const READ = 'SELECT * FROM allowances WHERE key = ?';
const WRITE = 'INSERT OR REPLACE INTO allowances VALUES (?, ?, ?, ?)';

/** One rate limit. Times are on this machine's clock, which all of its processes read alike. */
interface Allowance {
  /** When the next call that has no place in the line yet may go, and until when the service has told us to wait. */
  nextAt: number;
  heldUntil: number;
}

/** Spaces calls so that each allowance, named by a key, keeps within its limit, also across processes. */
export class Pacer {
  #db: Database | undefined;

  constructor(
    /** After `burst` calls at once, one each `gapMs`. */
    private readonly limit: { gapMs: number; burst: number },
    /** Pacers that name the same file share their allowances. */
    private file = ':memory:',
  ) {}

  /** How long a call on these allowances would have to wait. */
  delayMs(keys: string[]): number {
    return this.#with(keys, (all, now) => Math.max(0, ...all.map(({ nextAt }) => nextAt - now)));
  }

  async free(keys: string[], signal?: AbortSignal): Promise<void> {
    for (let ms = this.delayMs(keys); ms > 0 && !signal?.aborted; ms = this.delayMs(keys)) await sleep(ms, signal);
  }

  /** Takes the next place in line, and waits for it. A hold that comes meanwhile sends it to the back. */
  async take(keys: string[]): Promise<void> {
    const { gapMs, burst } = this.limit;
    do {
      const waitMs = this.#with(keys, (all, now) => {
        const at = Math.max(now, ...all.map(({ nextAt }) => nextAt));
        for (const one of all) one.nextAt = Math.max(one.nextAt, at - (burst - 1) * gapMs) + gapMs;
        return at - now;
      });
      if (!waitMs) return;
      await sleep(waitMs);
    } while (this.#with(keys, (all, now) => all.some(({ heldUntil }) => heldUntil > now)));
  }

  hold(key: string, ms: number): void {
    this.#with([key], (all, now) => {
      for (const one of all) one.heldUntil = Math.max(one.heldUntil, now + ms);
      for (const one of all) one.nextAt = Math.max(one.nextAt, one.heldUntil);
    });
  }

  /** Reads the allowances, and stores them as `work` leaves them. */
  #with<T>(keys: string[], work: (allowances: Allowance[], now: number) => T): T {
    try {
      this.#db ??= new Database(this.file, SCHEMA);
      const db = this.#db;
      return db.transaction(() => {
        const now = Date.now();
        // What was written in the future comes from a clock that has since been set back.
        db.run('DELETE FROM allowances WHERE nextAt < ? OR changedAt > ?', now - MINUTE, now + SECOND);
        const all = keys.map((key) => ({ key, nextAt: 0, heldUntil: 0, ...db.get<Allowance>(READ, key) }));
        const result = work(all, now);
        for (const { key, nextAt, heldUntil } of all) db.run(WRITE, key, nextAt, heldUntil, now);
        return result;
      });
    } catch (error) {
      if (this.file === ':memory:') throw error;
      // A full or read-only disk must not stop the calls, so from here on this process paces itself alone.
      [this.file, this.#db] = [':memory:', undefined];
      return this.#with(keys, work);
    }
  }
}
