import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { formerStateOf, type Project, registerProject, userFolders } from '../config/project.ts';
import { settle, tryLock } from './lock.ts';
import { databaseIn, Store } from './store.ts';

/** A project's store, or with no project the user's own. */
export function openStore(project: Project | null): Store {
  if (!project) return new Store(userFolders().data);
  if (project.scratch) return new Store(project.state, { inMemory: true });
  registerProject(project);
  const former = formerStateOf(project.root);
  const stays =
    !existsSync(databaseIn(project.state)) && existsSync(databaseIn(former)) && !move(former, project.state);
  return new Store(stays ? former : project.state, { sharedWithFormat1: stays });
}

/** Reads a store, without making one where there is none. */
export function readStore<T>(project: Project | null, read: (store: Store) => T): T | undefined {
  const folders = project ? [project.state, formerStateOf(project.root)] : [userFolders().data];
  if (!folders.some((folder) => existsSync(databaseIn(folder)))) return undefined;
  const store = openStore(project);
  try {
    return read(store);
  } finally {
    store.close();
  }
}

/** Takes a database out of the work tree. False while another process has it open: it is then shared where it is. */
function move(from: string, to: string): boolean {
  const release = tryLock(`${databaseIn(to)}.moving`, 10_000);
  try {
    if (existsSync(databaseIn(to))) return true;
    if (!release || !settle(databaseIn(from))) return false;
    const copy = `${databaseIn(to)}.new`;
    writeFileSync(copy, readFileSync(databaseIn(from)), { mode: 0o600, flush: true });
    renameSync(copy, databaseIn(to));
    rmSync(from, { recursive: true, force: true, maxRetries: 3 });
    return true;
  } finally {
    release?.();
  }
}
