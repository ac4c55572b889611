import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync, type StatementSyncInstance } from '@photostructure/sqlite';
import { codeOf } from '../runtime/problem.ts';
import { SECOND, sleep } from '../runtime/time.ts';

/** One rate limit. Times are on this machine's clock, which all of its processes read alike. */
interface Allowance {
  /** When the next call that has no place in the line yet may go. */
  nextAt: number;
  /** Until when the service has told us to wait. */
  heldUntil: number;
  changedAt: number;
}

const UNUSED: Allowance = { nextAt: 0, heldUntil: 0, changedAt: 0 };

/** Spaces calls so that each allowance, named by a key, keeps within its limit, also across processes. */
export class Pacer {
  #ledger: Ledger | undefined;

  constructor(
    /** After `burst` calls at once, one each `gapMs`. */
    private readonly limit: { gapMs: number; burst: number },
    /** Pacers that name the same file share their allowances. */
    private readonly file = ':memory:',
  ) {}

  /** How long a call on these allowances would have to wait. */
  delayMs(keys: string[]): number {
    return this.#using((ledger) => Math.max(0, ...keys.map((key) => ledger.get(key).nextAt - Date.now())));
  }

  async free(keys: string[], signal?: AbortSignal): Promise<void> {
    for (let ms = this.delayMs(keys); ms > 0 && !signal?.aborted; ms = this.delayMs(keys)) await sleep(ms, signal);
  }

  /** Takes the next place in line, and waits for it. A hold that comes meanwhile sends it to the back. */
  async take(keys: string[]): Promise<void> {
    const { gapMs, burst } = this.limit;
    while (keys.length) {
      const waitMs = this.#using((ledger) =>
        ledger.change(keys, (now, all) => {
          const at = Math.max(now, ...all.map(({ nextAt }) => nextAt));
          for (const one of all) one.nextAt = Math.max(one.nextAt, at - (burst - 1) * gapMs) + gapMs;
          return at - now;
        }),
      );
      if (!waitMs) return;
      await sleep(waitMs);
      if (this.#using((ledger) => keys.every((key) => ledger.get(key).heldUntil <= Date.now()))) return;
    }
  }

  hold(key: string, ms: number): void {
    this.#using((ledger) =>
      ledger.change([key], (now, [allowance = { ...UNUSED }]) => {
        allowance.heldUntil = Math.max(allowance.heldUntil, now + ms);
        allowance.nextAt = Math.max(allowance.nextAt, allowance.heldUntil);
      }),
    );
  }

  /** A full or read-only disk must not stop the calls, so from then on this process paces itself alone. */
  #using<T>(work: (ledger: Ledger) => T): T {
    try {
      this.#ledger ??= new Ledger(this.file);
      return work(this.#ledger);
    } catch (error) {
      if (!codeOf(error)) throw error;
      this.#ledger = new Ledger(':memory:');
      return work(this.#ledger);
    }
  }
}

class Ledger {
  readonly #db: InstanceType<typeof DatabaseSync>;
  readonly #read: StatementSyncInstance;
  readonly #write: StatementSyncInstance;

  constructor(file: string) {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    this.#db = new DatabaseSync(file, { timeout: SECOND });
    this.#db.exec(`
      PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
      CREATE TABLE IF NOT EXISTS allowances (key TEXT PRIMARY KEY, nextAt, heldUntil, changedAt) WITHOUT ROWID;
      DELETE FROM allowances WHERE nextAt < ${Date.now()}`);
    this.#read = this.#db.prepare('SELECT * FROM allowances WHERE key = ?');
    this.#write = this.#db.prepare('INSERT OR REPLACE INTO allowances VALUES (?, ?, ?, ?)');
  }

  /** What was written in the future comes from a clock that has since been set back. */
  get(key: string): Allowance {
    const row = this.#read.get(key) as Allowance | undefined;
    return row && row.changedAt <= Date.now() + SECOND ? row : { ...UNUSED };
  }

  change<T>(keys: string[], change: (now: number, allowances: Allowance[]) => T): T {
    this.#db.exec('BEGIN IMMEDIATE');
    try {
      const allowances = new Map(keys.map((key) => [key, this.get(key)]));
      const result = change(Date.now(), [...allowances.values()]);
      for (const [key, { nextAt, heldUntil }] of allowances) this.#write.run(key, nextAt, heldUntil, Date.now());
      return result;
    } finally {
      if (this.#db.isTransaction) this.#db.exec('COMMIT');
    }
  }
}
