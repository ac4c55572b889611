import type { Store } from './store.ts';

/** The daemon's own few settings. */
interface Settings {
  /** The model that an approver has chosen. */
  model: string;
  /** The config's `approvers` that the open requests go by. */
  approvers: string[] | null;
}

export function readSetting<K extends keyof Settings>(store: Store, key: K): Settings[K] | undefined {
  const row = store.get<{ value: string }>('SELECT value FROM settings WHERE key = ?', key);
  return row && JSON.parse(row.value);
}

/** Undefined removes it. */
export function writeSetting<K extends keyof Settings>(store: Store, key: K, value: Settings[K] | undefined): void {
  if (value === undefined) store.run('DELETE FROM settings WHERE key = ?', key);
  else store.run('INSERT OR REPLACE INTO settings VALUES (?, ?)', key, JSON.stringify(value));
}
