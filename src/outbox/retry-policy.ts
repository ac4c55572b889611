import { DAY, MINUTE, SECOND } from '../runtime/time.ts';
import type { TeamsError } from '../teams/errors.ts';
import { text } from '../teams/post.ts';
import type { Draft } from './rows.ts';

/** `everything`: no other post would fare better meanwhile. `passing`: not worth telling the owner yet. */
export interface Wait {
  action: 'wait';
  ms: number;
  everything: boolean;
  passing?: boolean;
}

export type Retry =
  | { action: 'drop' }
  /** It may have arrived: look in the thread first. */
  | { action: 'look' }
  /** Its thread may be deleted, or the 404 may pass. */
  | { action: 'verify' }
  | Wait
  | { action: 'shrink'; maxBytes: number }
  | { action: 'rewrite'; draft: Draft; fromStart: boolean };

/** Long enough for an administrator to grant a missing scope. */
const FORBIDDEN_TIMEOUT_MS = 7 * DAY;
export const LOOK_GAP_MS = 5 * SECOND;
/** Until we look again whether the user has signed in. */
export const SIGN_IN_WAIT: Wait = { action: 'wait', ms: 15 * SECOND, everything: true };
const MIN_PART_BYTES = 2000;
/** Graph's code for a post that is too big is not documented, so a plain refusal above its older limit counts too. */
const OLDER_LIMIT_BYTES = 24_000;

/** How long a caller waits to hear what became of its post. After that it has been told that the post is retried. */
export const DELIVERY_MS = 20 * SECOND;

export const isAwaited = (draft: Draft): boolean =>
  draft.failFast && Math.abs(Date.now() - draft.addedAt) < DELIVERY_MS;
const isOld = (draft: Draft): boolean => Date.now() - draft.addedAt > FORBIDDEN_TIMEOUT_MS;

/** The one place that decides what becomes of a post that failed. */
export function retryPolicy(error: TeamsError, draft: Draft, partBytes: number): Retry {
  const { failure } = error;
  if (failure === 'unconfirmed') return { action: 'look' };
  if (failure === 'gone') return isAwaited(draft) || isOld(draft) ? { action: 'drop' } : { action: 'verify' };
  // The transport holds its next write for as long as Teams asked.
  if (failure === 'throttled') return { action: 'wait', ms: 0, everything: true };
  if (failure === 'unsent') return { action: 'wait', ms: 5 * SECOND, everything: true };
  if (failure === 'too-big' || failure === 'refused') {
    if (partBytes > (failure === 'too-big' ? MIN_PART_BYTES : OLDER_LIMIT_BYTES)) {
      return { action: 'shrink', maxBytes: Math.max(MIN_PART_BYTES, Math.floor(partBytes * 0.6)) };
    }
    const { post } = draft;
    if (post.mentions?.length) {
      return { action: 'rewrite', draft: { ...draft, post: { ...post, mentions: [] } }, fromStart: false };
    }
    if (draft.failFast || post.kind !== 'answer') return { action: 'drop' };
    const blocks = [text(`❌ I finished, but Teams would not take my answer. ${error.message}`)];
    return { action: 'rewrite', draft: { ...draft, post: { kind: 'failure', blocks } }, fromStart: true };
  }
  // A request that cannot be shown would hold its turn, and the queue, for good.
  const hopeless = draft.post.kind === 'request' || isOld(draft);
  if (isAwaited(draft) || (failure === 'forbidden' && hopeless)) return { action: 'drop' };
  return failure === 'forbidden' ? { action: 'wait', ms: MINUTE, everything: false } : SIGN_IN_WAIT;
}
