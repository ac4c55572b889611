import { existsSync } from 'node:fs';
import type { Project } from '../config/project.ts';
import { databaseIn, Store } from '../store/store.ts';

/** Reads a project's database, without making one where there is none. */
export function fromRecords<T>(project: Project, read: (store: Store) => T): T | undefined {
  if (!existsSync(databaseIn(project.state))) return undefined;
  const store = new Store(project.state);
  try {
    return read(store);
  } finally {
    store.close();
  }
}
