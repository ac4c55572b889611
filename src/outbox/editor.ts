import type { Log } from '../daemon/log.ts';
import { MINUTE } from '../runtime/time.ts';
import { asTeamsError, type TeamsError } from '../teams/errors.ts';
import type { Sender } from '../teams/teams.ts';
import type { NotFound } from './not-found.ts';
import { partAt } from './parts.ts';
import { LOOK_GAP_MS, SIGN_IN_WAIT, type Wait } from './retry-policy.ts';
import type { Draft, Edit, PostRow } from './rows.ts';

/** Consent to edit may be given at any time. */
const PAUSE_MS = 15 * MINUTE;

/** Changes posts that have been sent. An edit is safe to repeat, and is given up where Teams does not allow it. */
export class Editor {
  /** When Teams last forbade an edit in each conversation. */
  readonly #refusedAt = new Map<string, number>();
  /** Whether an edit waits for a sign-in. */
  #signedOut = false;

  constructor(
    private readonly sender: Sender,
    private readonly notFound: NotFound,
    private readonly log: Log,
    private readonly onHealth: (error: Error | null) => void,
  ) {}

  /** Resolves to the wait before the next try, or to nothing once the edit is made or given up. */
  async send(row: PostRow, draft: Draft): Promise<Wait | undefined> {
    const edit: Edit = JSON.parse(row.edit ?? '');
    const mayEdit = performance.now() - (this.#refusedAt.get(row.conversation) ?? -Infinity) > PAUSE_MS;
    try {
      if (mayEdit) await this.sender.edit(draft.address, row.message_id ?? '', partAt(row, draft, edit.post).part);
    } catch (thrown) {
      const error = asTeamsError(thrown);
      this.log(`Post ${row.id} was not edited: ${error.message}`);
      if (error.failure === 'forbidden') this.#refusedAt.set(row.conversation, performance.now());
      const wait = !edit.passing && (await this.#waitAfter(error, row, draft));
      if (wait) return wait;
    }
    if (this.#signedOut) this.onHealth(null);
    this.#signedOut = false;
    this.notFound.forget(row);
    return undefined;
  }

  async #waitAfter(error: TeamsError, row: PostRow, draft: Draft): Promise<Wait | undefined> {
    if (error.failure === 'signed-out') {
      this.#signedOut = true;
      this.onHealth(error);
      return SIGN_IN_WAIT;
    }
    if (!error.lasting) return { action: 'wait', ms: LOOK_GAP_MS, everything: false };
    // A 404 may pass. But the post may also be deleted in a thread that is not, so the tries are counted.
    if (error.failure !== 'gone' || !this.notFound.hasTriesLeft(row)) return undefined;
    const retry = await this.notFound.verify(row, draft);
    return retry.action === 'wait' ? retry : undefined;
  }
}
