import { MINUTE } from '../runtime/time.ts';
import { asTeamsError } from '../teams/errors.ts';
import type { Sender } from '../teams/teams.ts';
import { LOOK_GAP_MS, type Retry } from './retry-policy.ts';
import type { Draft, PostRow } from './rows.ts';

/** Where a thread cannot be read, this many 404s show that it is deleted. */
const BLIND_ATTEMPTS = 3;
/** An edit, or a post that has nowhere else to go, is given up after this many 404s, which take about five minutes. */
const LAST_ATTEMPT = 10;

/** Tells a 404 that will pass from one that means a deleted thread. */
export class NotFound {
  /** How many 404s each post has had. */
  readonly #counts = new Map<number, number>();

  constructor(private readonly sender: Sender) {}

  /** What becomes of a post that has got one more. */
  async verify(row: PostRow, draft: Draft): Promise<Retry> {
    const attempts = (this.#counts.get(row.id) ?? 0) + 1;
    this.#counts.set(row.id, attempts);
    const deleted = await this.sender.isDeleted(draft.address).catch(asTeamsError);
    const limit = draft.address.kind === 'channel' && draft.address.threadId ? BLIND_ATTEMPTS : LAST_ATTEMPT;
    if (deleted !== true && (deleted !== 'unknowable' || attempts < limit)) {
      const ms = Math.min(MINUTE, attempts * LOOK_GAP_MS);
      return { action: 'wait', ms, everything: false, passing: attempts < BLIND_ATTEMPTS };
    }
    this.forget(row);
    return retryWithoutThread(draft);
  }

  hasTriesLeft(row: PostRow): boolean {
    return (this.#counts.get(row.id) ?? 0) < LAST_ATTEMPT;
  }

  forget(row: PostRow): void {
    this.#counts.delete(row.id);
  }
}

/** An ending whose thread is deleted opens a new one. Nothing else is worth saying there. */
function retryWithoutThread({ ifThreadDeleted, address, post, ...draft }: Draft): Retry {
  if (!ifThreadDeleted || address.kind !== 'channel') return { action: 'drop' };
  const moved = { ...post, blocks: [...ifThreadDeleted.blocks, ...post.blocks], mentions: ifThreadDeleted.mentions };
  const channel = { ...address, threadId: undefined };
  return { action: 'rewrite', draft: { ...draft, address: channel, about: null, post: moved }, fromStart: true };
}
