import type { Courier } from '../outbox/courier.ts';
import type { Outbox } from '../outbox/outbox.ts';
import { Problem } from '../runtime/problem.ts';
import { SECOND, sleep } from '../runtime/time.ts';
import { NOTES } from '../teams/graph/directory.ts';
import type { Block } from '../teams/post.ts';

/** The user's own notes: the only place that `send` can post to. */
export interface Notes {
  /** Gives the message's id, if Teams names one. What is `forwardable` carries no signature. */
  post(block: Block, options: { forwardable: boolean }): Promise<string | null>;
  close(): Promise<void>;
}

export const MAY_HAVE_ARRIVED = 'It may have arrived: look in your notes before you send it again.';

/** A failure after which the message may stand in the notes all the same. */
export class Unconfirmed extends Problem {
  readonly code = 'unconfirmed';
  override readonly hint = MAY_HAVE_ARRIVED;
}

/** Long enough for a call to time out, and for the look in the chat that follows it. */
const TIMEOUT_MS = 75 * SECOND;

/** The outbox must be this run's alone, or another process would deliver what this one gave up. */
export function graphNotes(core: { outbox: Outbox; courier: Courier; close(): void }, signal: AbortSignal): Notes {
  const { outbox, courier } = core;
  return {
    async post(block, { forwardable }) {
      if (forwardable && outbox.mask(block.text) !== block.text) {
        throw new Problem('The message holds a value that became secret during its review.', 'Send it again.');
      }
      const id = outbox.add(NOTES, { kind: 'notice', blocks: [block] }, { unsigned: forwardable, failFast: true });
      const done = new AbortController();
      const waiting = Promise.race([outbox.outcome(id, done.signal), sleep(TIMEOUT_MS, signal)]).finally(() => {
        done.abort();
        outbox.withdraw(id);
      });
      // A call in flight is let finish, so that the record says what happened.
      await courier.during(waiting, { graceMs: TIMEOUT_MS });

      const { state, messageId, error, doubted } = outbox.delivery(id);
      if (state === 'sent') return messageId;
      const cause = error ?? (signal.aborted ? 'The run was interrupted.' : 'Teams did not take the message in time.');
      throw state === 'sending' || doubted ? new Unconfirmed(cause) : new Problem(cause);
    },
    close: async () => core.close(),
  };
}
