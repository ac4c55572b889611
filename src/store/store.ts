import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from '@photostructure/sqlite';
import { explain, Problem } from '../runtime/problem.ts';
import { SECOND, sleep } from '../runtime/time.ts';
import { FROM_FORMAT_1, MIGRATIONS } from './migrations.ts';

type Value = string | number | Uint8Array | null;

/** The database cannot be used. Only an `unwritable` one may recover, as when the disk has room again. */
export class StoreProblem extends Problem {
  constructor(
    readonly code: 'unwritable' | 'damaged' | 'newer',
    message: string,
    hint: string,
  ) {
    super(message, hint);
  }
}

const RETRY_MS = 5 * SECOND;
/** SQLite's primary result codes, as far as we tell them apart. */
const RESULT_CODES = { 5: 'BUSY', 8: 'READONLY', 10: 'IOERR', 11: 'CORRUPT', 13: 'FULL', 14: 'CANTOPEN', 26: 'NOTADB' };

export function sqliteCodeOf(error: unknown): string | undefined {
  return RESULT_CODES[(Number((error as { errcode?: number }).errcode) & 0xff) as keyof typeof RESULT_CODES];
}

export const databaseIn = (folder: string): string => join(folder, 'presence.db');

/** An SQLite database that only its owner can read, and that several processes may share. */
export class Database {
  /** Whoever keeps rows in memory reads them again when this changes. */
  rollbacks = 0;
  readonly #db: DatabaseSyncInstance;
  readonly #statements = new Map<string, StatementSyncInstance>();

  constructor(
    readonly path: string,
    setUp: string,
  ) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    // SQLite gives its journal files the mode of the database.
    if (path !== ':memory:' && !existsSync(path)) writeFileSync(path, '', { flag: 'a', mode: 0o600 });
    this.#db = this.#guard(() => new DatabaseSync(path, { timeout: 10_000 }));
    this.exec(`PRAGMA journal_mode = WAL; ${setUp}`);
  }

  get<Row>(sql: string, ...values: Value[]): Row | undefined {
    return this.#guard(() => this.#prepare(sql).get(...values) as Row | undefined);
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#guard(() => this.#prepare(sql).all(...values) as Row[]);
  }

  run(sql: string, ...values: Value[]): { changes: number; id: number } {
    const { changes, lastInsertRowid } = this.#guard(() => this.#prepare(sql).run(...values));
    return { changes: Number(changes), id: Number(lastInsertRowid) };
  }

  /** Gives the new row's id. */
  insert(table: string, row: Record<string, Value>): number {
    const columns = Object.keys(row);
    return this.run(`INSERT INTO ${table} (${columns}) VALUES (${columns.map(() => '?')})`, ...Object.values(row)).id;
  }

  update(table: string, id: number, changes: Partial<Record<string, Value>>, condition = '1'): void {
    const assignments = Object.keys(changes).map((column) => `${column} = ?`);
    this.run(
      `UPDATE ${table} SET ${assignments} WHERE id = ? AND ${condition}`,
      ...(Object.values(changes) as Value[]),
      id,
    );
  }

  /** All of `work` is stored, or none. Inside another transaction it joins that one. */
  transaction<T>(work: () => T): T {
    if (this.#db.isTransaction) return work();
    this.exec('BEGIN IMMEDIATE');
    try {
      const result = work();
      this.exec('COMMIT');
      return result;
    } catch (error) {
      this.rollbacks++;
      if (this.#db.isTransaction) this.exec('ROLLBACK');
      throw error;
    }
  }

  /** Changes whenever another connection has written. */
  othersVersion(): number {
    return this.get<{ data_version: number }>('PRAGMA data_version')?.data_version ?? 0;
  }

  /** Reads every page, so that damage shows before any work starts. */
  verify(): void {
    if (this.get<{ quick_check: string }>('PRAGMA quick_check(1)')?.quick_check !== 'ok') throw this.#damaged();
  }

  close(): void {
    this.#db.close();
  }

  exec(sql: string): void {
    this.#guard(() => this.#db.exec(sql));
  }

  #prepare(sql: string): StatementSyncInstance {
    const statement = this.#statements.get(sql) ?? this.#db.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #guard<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      const code = sqliteCodeOf(error);
      if (code === 'CORRUPT' || code === 'NOTADB') throw this.#damaged();
      if (!code || code === 'BUSY') throw error;
      throw new StoreProblem(
        'unwritable',
        `${this.path} cannot be written: ${explain(error)}.`,
        'Free some disk space, or make that folder writable. Nothing is lost meanwhile.',
      );
    }
  }

  #damaged(): StoreProblem {
    return new StoreProblem(
      'damaged',
      `${this.path} is damaged, and has been left as it is.`,
      `Restore it, or move ${dirname(this.path)} away and start again: acknowledged instructions will not run twice.`,
    );
  }
}

/** The records that the loops, and several processes, share. */
export class Store extends Database {
  /** Hears why work is held up, and null once it goes on. It may throw, to end the wait. */
  onUnwritable: (problem: StoreProblem | null) => void = (problem) => {
    if (problem) throw problem;
  };

  /** `inMemory` is for a folder that is removed afterwards: the driver keeps its files open, which Windows minds. */
  constructor(
    readonly folder: string,
    { inMemory = false, sharedWithFormat1 = false } = {},
  ) {
    super(inMemory ? ':memory:' : databaseIn(folder), 'PRAGMA synchronous = FULL; PRAGMA cache_size = -1000');
    const format = (): number => this.get<{ user_version: number }>('PRAGMA user_version')?.user_version ?? 0;
    // The table lasts for as long as a program of format 1 may write here.
    const hasNotes = (): boolean => Boolean(this.get("SELECT 1 FROM sqlite_schema WHERE name = 'notes'"));
    if (format() === MIGRATIONS.length && !hasNotes()) return;
    this.transaction(() => {
      if (format() > MIGRATIONS.length)
        throw new StoreProblem('newer', `${this.path} was written by a newer Teams Presence.`, 'Upgrade this one.');
      for (const migration of MIGRATIONS.slice(format())) this.exec(migration);
      if (hasNotes()) this.exec(sharedWithFormat1 ? FROM_FORMAT_1 : `${FROM_FORMAT_1}; DROP TABLE notes`);
      this.exec(`PRAGMA user_version = ${MIGRATIONS.length}`);
    });
  }

  /** A transaction for what exists only in memory, such as a finished answer. */
  whenWritable<T>(work: () => T): Promise<T> {
    return this.outlasting(() => this.transaction(work));
  }

  /** Runs `work` again for as long as it fails on a full or read-only disk. */
  async outlasting<T>(work: () => T | Promise<T>): Promise<T> {
    for (let waited = false; ; waited = true) {
      try {
        if (waited) {
          // A small write shows whether there is room again.
          this.exec(`PRAGMA user_version = ${MIGRATIONS.length}`);
          this.onUnwritable(null);
        }
        return await work();
      } catch (error) {
        if (!(error instanceof StoreProblem && error.code === 'unwritable')) throw error;
        this.onUnwritable(error);
        await sleep(RETRY_MS);
      }
    }
  }
}
