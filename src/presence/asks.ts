import type { Config } from '../config/config.ts';
import type { Outbox } from '../outbox/outbox.ts';
import { DAY } from '../runtime/time.ts';
import type { Store } from '../store/store.ts';
import type { Channel } from '../teams/address.ts';
import type { Teams } from '../teams/teams.ts';
import { ownerOf } from './inbound/access.ts';
import { inputFrom } from './inbound/commands.ts';
import type { Queue } from './jobs/queue.ts';

/** What the daemon made of an ask. */
export type Receipt = { job: number } | { refusal: string };

interface Parts {
  config: Config;
  store: Store;
  outbox: Outbox;
  queue: Queue;
  teams: Pick<Teams, 'source' | 'directory'>;
}

/** Leaves an instruction for the daemon, which alone writes jobs. */
export const leaveAsk = (store: Store, words: string): number =>
  store.insert('asks', { words: JSON.stringify(words), left_at: Date.now() });

export const hasReceipt = (store: Store, id: number): boolean =>
  Boolean(store.get('SELECT 1 FROM asks WHERE id = ? AND receipt IS NOT NULL', id));

/** Removes an ask. If that gives no receipt, the daemon has not taken it, and never will. */
export function collectAsk(store: Store, id: number): Receipt | null {
  const row = store.get<{ receipt: string | null }>('DELETE FROM asks WHERE id = ? RETURNING receipt', id);
  return JSON.parse(row?.receipt ?? 'null');
}

/** Turns the waiting asks into the owner's jobs, each in a new thread of the main channel. */
export async function takeAsks({ config, store, outbox, queue, teams }: Parts): Promise<void> {
  const waiting = (): { id: number; words: string; left_at: number }[] =>
    store.all('SELECT * FROM asks WHERE receipt IS NULL ORDER BY id');
  if (!waiting().length) return;
  const owner = await ownerOf(config, teams.directory);

  function take(words: string, leftAt: number): Receipt {
    if (typeof owner === 'string') return { refusal: owner };
    const wanted = {
      origin: { type: 'command-line' as const },
      asker: owner,
      address: { kind: 'channel' as const, ...(config.channels[0] as Channel) },
      input: inputFrom(words, config.name, outbox),
      askedAt: teams.source.now() - Math.max(0, Date.now() - leftAt),
    };
    const refusal = queue.refusalOf(wanted);
    return refusal ? { refusal } : { job: queue.submit(wanted).id };
  }
  await store.whenWritable(() => {
    // A command that was killed has not collected its receipt.
    store.run('DELETE FROM asks WHERE receipt IS NOT NULL AND left_at < ?', Date.now() - DAY);
    for (const { id, words, left_at } of waiting())
      store.update('asks', id, { receipt: JSON.stringify(take(JSON.parse(words), left_at)) });
  });
}
