import { existsSync } from 'node:fs';
import { DatabaseSync } from '@photostructure/sqlite';
import { explain, Problem } from '../runtime/problem.ts';
import { sqliteCodeOf } from './store.ts';

/**
 * Takes a lock that the system frees the moment its holder dies, and never while it sleeps.
 * Returns its release, or null if another holds it. Keep the release: the lock lasts only while it is reachable.
 */
export function tryLock(path: string, timeoutMs = 0): (() => void) | null {
  return holding(path, timeoutMs, 'PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
}

/** Only reads, so that two who look at the same moment do not take each other for the holder. */
export function isLocked(path: string): boolean {
  return existsSync(path) && !succeeds(path, 'PRAGMA schema_version');
}

/** Folds a database's journal into its one file. False if another process has it open. */
export const settle = (path: string): boolean => succeeds(path, 'PRAGMA journal_mode = DELETE');

function succeeds(path: string, sql: string): boolean {
  const release = holding(path, 0, sql);
  release?.();
  return Boolean(release);
}

function holding(path: string, timeoutMs: number, sql: string): (() => void) | null {
  const db = new DatabaseSync(path, { timeout: timeoutMs });
  try {
    db.exec(sql);
    return () => db.close();
  } catch (error) {
    db.close();
    if (sqliteCodeOf(error) === 'BUSY') return null;
    throw new Problem(`${path} cannot be used: ${explain(error)}.`, 'Check that its disk is writable and has room.');
  }
}
