import { requireKnownProject } from '../config/project.ts';
import { readIfPresent } from '../runtime/files.ts';
import { sleep } from '../runtime/time.ts';
import { stopOnSignals } from './process.ts';

export async function logs({ follow, lines }: { follow?: boolean; lines: number }): Promise<void> {
  const { log } = requireKnownProject();
  let shown = readIfPresent(log) ?? '';
  const tail = `${readIfPresent(`${log}.1`) ?? ''}${shown}`.split('\n').slice(-lines - 1);
  process.stdout.write(tail.join('\n') || (follow ? '' : 'The log is empty.\n'));
  if (!follow) return;

  const { signal } = stopOnSignals();
  while (!signal.aborted) {
    await sleep(500, signal);
    const now = readIfPresent(log) ?? '';
    // After a rotation, the rest of what we were reading is in the older file.
    const whole = now.startsWith(shown) ? now : `${readIfPresent(`${log}.1`) ?? ''}${now}`;
    process.stdout.write(whole.startsWith(shown) ? whole.slice(shown.length) : now);
    shown = now;
  }
}
