import type { Outbox } from '../outbox/outbox.ts';
import { Problem } from '../runtime/problem.ts';
import { MINUTE } from '../runtime/time.ts';
import type { Store } from '../store/store.ts';
import type { Channel } from '../teams/address.ts';
import { type Post, text } from '../teams/post.ts';

function introduction(name: string, maxAgeHours: number): Post {
  const blocks = [
    `👋 ${name} is online. I’m your AI leadership squad. Mention @${name} followed by an instruction and I’ll handle it.`,
    `I reply “Got it” within about a minute. If I don’t, I’m offline. Don’t send it again: when I’m back I pick up what is less than ${maxAgeHours} hours old. “@${name} help” lists the rest.`,
  ];
  return { kind: 'notice', blocks: blocks.map(text) };
}

/** Introduces this name in a channel, unless that has been done. Resolves to whether it was done now. */
export async function introduce(
  { store, outbox }: { store: Store; outbox: Outbox },
  channel: Channel,
  { name, maxAgeHours }: { name: string; maxAgeHours: number },
): Promise<boolean> {
  // Not the outbox's `once`: that forgets old posts, and would never try a refused one again.
  const key = [channel.channelId, name.toLowerCase()];
  const earlier = store.get<{ post: number; sent: number }>(
    'SELECT * FROM introductions WHERE channel = ? AND name = ?',
    ...key,
  );
  if (earlier?.sent) return false;
  const id =
    earlier && outbox.delivery(earlier.post).state !== 'dropped'
      ? earlier.post
      : outbox.add({ kind: 'channel', ...channel }, introduction(name, maxAgeHours), { failFast: true });
  const record = (sent: number): unknown =>
    store.run('INSERT OR REPLACE INTO introductions VALUES (?, ?, ?, ?)', ...key, id, sent);
  record(0);
  const { state, error } = await outbox.outcome(id, AbortSignal.timeout(2 * MINUTE));
  if (state !== 'sent') {
    const next = state === 'dropped' ? 'Run setup again once that is put right.' : 'It keeps trying.';
    throw new Problem(`The daemon is running, but the introduction has not been posted. ${error ?? ''}`.trim(), next);
  }
  record(1);
  return true;
}
