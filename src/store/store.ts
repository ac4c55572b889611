import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from '@photostructure/sqlite';
import { explain, Problem } from '../runtime/problem.ts';
import { MIGRATIONS } from './migrations.ts';

type Value = string | number | null;

/** The database cannot be used, so nothing can safely go on. */
export class StoreProblem extends Problem {}

export const databaseIn = (folder: string): string => join(folder, 'presence.db');

/** The SQLite database that the loops, and several processes, share. */
export class Store {
  /** Whoever keeps rows in memory reads them again when this changes. */
  rollbacks = 0;
  readonly #db: DatabaseSyncInstance;
  readonly #statements = new Map<string, StatementSyncInstance>();

  constructor(readonly folder: string) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    // SQLite gives its journal files the mode of the database.
    writeFileSync(databaseIn(folder), '', { flag: 'a', mode: 0o600 });
    writeFileSync(join(folder, '.gitignore'), '*\n');
    this.#db = this.#guard(() => new DatabaseSync(databaseIn(folder), { timeout: 10_000 }));
    this.#exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -1000');
    if (this.#format() !== MIGRATIONS.length) this.transaction(() => this.#migrate());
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

  /** All of `work` is stored, or none. Inside another transaction it joins that one. */
  transaction<T>(work: () => T): T {
    if (this.#db.isTransaction) return work();
    this.#exec('BEGIN IMMEDIATE');
    try {
      const result = work();
      this.#exec('COMMIT');
      return result;
    } catch (error) {
      this.rollbacks++;
      if (this.#db.isTransaction) this.#exec('ROLLBACK');
      throw error;
    }
  }

  /** A transaction for what exists only in memory, such as a finished answer. */
  async whenWritable<T>(work: () => T): Promise<T> {
    return this.transaction(work);
  }

  /** A small value kept under a name. */
  note<T>(key: string): T | undefined {
    const row = this.get<{ value: string }>('SELECT value FROM notes WHERE key = ?', key);
    return row && JSON.parse(row.value);
  }

  setNote(key: string, value: unknown): void {
    this.run('INSERT OR REPLACE INTO notes VALUES (?, ?)', key, JSON.stringify(value));
  }

  /** Reads every page, so that damage shows before any work starts. */
  verify(): void {
    if (this.get<{ quick_check: string }>('PRAGMA quick_check(1)')?.quick_check !== 'ok') throw this.#damaged();
  }

  close(): void {
    this.#db.close();
  }

  #format(): number {
    return this.get<{ user_version: number }>('PRAGMA user_version')?.user_version ?? 0;
  }

  #migrate(): void {
    if (this.#format() > MIGRATIONS.length) {
      throw new StoreProblem(`${databaseIn(this.folder)} was written by a newer Teams Presence.`, 'Upgrade this one.');
    }
    for (const migration of MIGRATIONS.slice(this.#format())) this.#exec(migration);
    this.#exec(`PRAGMA user_version = ${MIGRATIONS.length}`);
  }

  #exec(sql: string): void {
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
      const cause = explain(error);
      if (/malformed|not a database/.test(cause)) throw this.#damaged();
      if (!/disk is full|disk I\/O|unable to open|readonly/.test(cause)) throw error;
      throw new StoreProblem(
        `${databaseIn(this.folder)} cannot be written: ${cause}.`,
        'Free some disk space or mend its permissions, then start again. Nothing is lost meanwhile.',
      );
    }
  }

  #damaged(): StoreProblem {
    return new StoreProblem(
      `${databaseIn(this.folder)} is damaged, and has been left as it is.`,
      `Restore it, or move ${this.folder} away and start again: acknowledged instructions will not run twice.`,
    );
  }
}
