import type { Log } from '../daemon/log.ts';
import { explain } from '../runtime/problem.ts';
import { SECOND } from '../runtime/time.ts';
import type { Store } from '../store/store.ts';
import { asTeamsError, TeamsError } from '../teams/errors.ts';
import { type Part, type Post, type PostFile, text } from '../teams/post.ts';
import type { Sender } from '../teams/teams.ts';
import { isText } from './files.ts';
import type { Outbox } from './outbox.ts';
import { type Draft, PENDING, type PostRow } from './rows.ts';

/** An upload is given up after this many failures, since its thread's answer waits behind it. */
const UPLOAD_ATTEMPTS = 4;
const UPLOAD_GAP_MS = 5 * SECOND;
/** A text file up to this size is shown as code where it cannot be attached. */
const MAX_CODE_BYTES = 6000;

/** Readies a post's file before the courier sends the post, and words the post anew if Teams does not take the file. */
export class FilePlacer {
  /** How often each post's upload has failed. */
  readonly #failures = new Map<number, number>();

  constructor(
    private readonly store: Store,
    private readonly outbox: Outbox,
    private readonly sender: Sender,
    private readonly log: Log,
  ) {}

  /** Resolves to how long the row should rest. */
  async place(row: PostRow, draft: Draft, file: PostFile): Promise<number> {
    const content = this.outbox.files.get(file.key)?.content;
    const placed = content
      ? await this.sender.place(draft.address, file, content).catch(asTeamsError)
      : new TeamsError('gone', 'I no longer have it.');
    if (placed instanceof TeamsError) {
      // No other post could go out meanwhile either.
      if (['unsent', 'throttled'].includes(placed.failure)) return placed.retryAfterMs ?? UPLOAD_GAP_MS;
      const failures = (this.#failures.get(row.id) ?? 0) + 1;
      this.#failures.set(row.id, failures);
      const mayPass = !placed.lasting || placed.failure === 'signed-out';
      if (mayPass && failures < UPLOAD_ATTEMPTS) return placed.retryAfterMs ?? failures * UPLOAD_GAP_MS;
      this.giveUp(row, draft, file, placed);
    } else this.#rewrite(row, draft, { ...draft.post, file: { ...file, placed } });
    this.#failures.delete(row.id);
    return 0;
  }

  giveUp(row: PostRow, draft: Draft, { key, name }: PostFile, error: TeamsError): void {
    this.log(`Post ${row.id} goes without its file: ${error.message}`);
    const { files } = this.outbox;
    this.store.transaction(() => {
      this.#rewrite(row, draft, withoutFile(name, files.get(key)?.content, this.outbox.mask(explain(error))));
      files.forget(key);
    });
  }

  withPicture(part: Part): Part {
    const { key = '', placed } = part.post.file ?? {};
    if (placed?.as !== 'picture') return part;
    const base64 = this.outbox.files.get(key)?.content.toString('base64') ?? '';
    return { ...part, picture: { type: placed.type, base64 } };
  }

  #rewrite(row: PostRow, draft: Draft, post: Post): void {
    this.store.update('posts', row.id, { state: 'waiting', draft: JSON.stringify({ ...draft, post }) }, PENDING);
    this.outbox.changed.ring();
  }
}

/** What is posted in place of a file that Teams does not take. */
function withoutFile(name: string, content: Buffer | undefined, why: string): Post {
  if (!content || content.length > MAX_CODE_BYTES || !isText(content))
    return { kind: 'notice', blocks: [text(`⚠️ I could not attach ${name}. ${why}`)] };
  const code = { type: 'code' as const, text: content.toString().replace(/\r?\n$/, '') };
  return { kind: 'notice', blocks: [text(`📎 ${name}`), code, text(`I could not attach it as a file. ${why}`)] };
}

/**
 * What is sent after a post that may or may not have arrived. A bot's file card can never be looked for, so words take
 * its place, which are true either way. An offer that did arrive can still be accepted.
 */
export function toResend(post: Post): Post {
  const { file } = post;
  if (!file || !(file.accepted || file.placed?.as === 'consent')) return post;
  const words = file.accepted
    ? `📎 ${file.accepted.name} is in your OneDrive: ${file.accepted.url}`
    : `📎 Teams did not confirm my offer of ${file.name}. If you do not see it above, ask me for the file again.`;
  return { ...post, blocks: [text(words)], file: { ...file, cardTried: true } };
}
