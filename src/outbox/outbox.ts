import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { Bell, DAY } from '../runtime/time.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Store } from '../store/store.ts';
import { type Address, addressKey, conversationOf } from '../teams/address.ts';
import type { Message } from '../teams/message.ts';
import { type Post, type PostFile, type PostKind, text } from '../teams/post.ts';
import { RENDERING } from '../teams/text/render.ts';
import { digest } from '../teams/text/signature.ts';
import { PostFiles } from './files.ts';
import { keyOf } from './parts.ts';
import { Claim, type Draft, type Edit, MAX_PART_BYTES, PENDING, type PostRow } from './rows.ts';

export interface PostOptions {
  /** The id of the message that it answers. */
  about?: string;
  /** Of the posts that share this key, only the first is kept. */
  once?: string;
  /** For text that its reader will forward as their own. */
  unsigned?: boolean;
  /** Its caller waits for the result, so it fails at once where a person must act first, and is never resent blind. */
  failFast?: boolean;
  ifThreadDeleted?: Draft['ifThreadDeleted'];
}

export interface Delivery {
  state: PostRow['state'];
  /** Of its last part, once sent. */
  messageId: string | null;
  sentAt: number | null;
  /** The latest failure, with its hint. */
  error: string | null;
  /** Some of its parts have gone out, and more are to come. */
  partlySent: boolean;
  /** A part may stand twice or, if the post was dropped, may have arrived after all. */
  doubted: boolean;
}

const KEEP_MS = 30 * DAY;
/** A failure goes first, since a stop has only moments for its notices. An answer can be long, so it goes last. */
const URGENCY: Partial<Record<PostKind, number>> = { failure: 2, answer: 0 };

/** Posts on their way out. Adding one only stores it; a `Courier` delivers. */
export class Outbox {
  /** Rung whenever a post is added or moves on. */
  readonly changed = new Bell();
  readonly claim: Claim;
  readonly files: PostFiles;

  constructor(
    private readonly store: Store,
    private readonly secrets: Secrets,
    private readonly name: string,
  ) {
    this.claim = new Claim(store.folder);
    this.files = new PostFiles(store);
  }

  add(address: Address, post: Post, options: PostOptions = {}): number {
    const uid = options.once ? `${addressKey(address)} ${options.once}` : randomUUID();
    const earlier = this.store.get<{ id: number }>('SELECT id FROM posts WHERE uid = ?', uid);
    if (earlier) return earlier.id;
    const draft: Draft = {
      address,
      post: this.#masked(post),
      rendering: RENDERING,
      signer: options.unsigned ? null : this.name,
      about: options.about ?? null,
      failFast: options.failFast ?? false,
      addedAt: Date.now(),
      ifThreadDeleted: options.ifThreadDeleted,
    };
    const id = this.store.insert('posts', {
      uid,
      conversation: conversationOf(address),
      lane: addressKey(address),
      address: JSON.stringify(address),
      kind: post.kind,
      urgent: URGENCY[post.kind] ?? 1,
      draft: JSON.stringify(draft),
      owner: this.claim.owner,
      max_bytes: MAX_PART_BYTES,
      touched_at: Date.now(),
    });
    for (const block of post.blocks) {
      if ('file' in block && block.file)
        this.addFile(address, block.file.name, Buffer.from(this.mask(block.file.text)));
    }
    this.changed.ring();
    return id;
  }

  /** A post that carries one file. The caller has masked the content. */
  addFile(
    address: Address,
    name: string,
    content: Buffer,
    { once = randomUUID(), accepted }: Pick<PostOptions, 'once'> & Pick<PostFile, 'accepted'> = {},
  ): number {
    const file = { key: digest(`${addressKey(address)} ${once}`), name, size: content.length, accepted };
    return this.store.transaction(() => {
      const id = this.add(address, { kind: 'notice', blocks: [text(`📎 ${name}`)], file }, { once });
      if (this.delivery(id).state === 'waiting') this.files.keep(file.key, id, content);
      return id;
    });
  }

  /** Takes a person's answer to the offer of a file. It counts once, and only in the offer's own conversation. */
  answerOffer(conversation: string, key: string, accepted: PostFile['accepted']): void {
    this.store.transaction(() => {
      const offer = this.files.get(key);
      const row = offer && this.#row(offer.post);
      if (!offer || row?.conversation !== conversation) return;
      const { address, post }: Draft = JSON.parse(row.draft);
      if (post.file?.placed?.as !== 'consent') return;
      const blocks = [text(`📎 ${post.file.name} was ${accepted ? 'accepted' : 'declined'}.`)];
      this.files.forget(key);
      this.edit(row.id, () => ({ kind: 'notice', blocks }));
      if (accepted) this.addFile(address, post.file.name, offer.content, { accepted });
    });
  }

  /** A post as it now stands to be sent, or was. */
  stored(id: number): Post | undefined {
    const row = this.#row(id);
    return row && (JSON.parse(row.draft) as Draft).post;
  }

  /** Changes a post in place, if Teams lets us. Edits go out only when no post waits, and a newer one replaces an older. */
  edit(id: number, change: (original: Post) => Post, { passing = false } = {}): void {
    const row = this.#row(id);
    if (!row || row.state === 'dropped') return;
    const original = (JSON.parse(row.draft) as Draft).post;
    const edit: Edit = { post: this.#masked(change(original)), passing };
    if (!row.edited && isDeepStrictEqual(edit.post, original)) return;
    this.store.run(
      "UPDATE posts SET edit = ?, edited = 1, owner = iif(state = 'sent', ?, owner) WHERE id = ?",
      JSON.stringify(edit),
      this.claim.owner,
      id,
    );
    this.changed.ring();
  }

  /** Changes a post that has never been tried. False if it is too late for that. */
  replace(id: number, post: Post): boolean {
    const row = this.#row(id);
    if (row?.state !== 'waiting' || row.error || row.doubted || row.edit) return false;
    this.store.update('posts', id, { draft: JSON.stringify({ ...JSON.parse(row.draft), post: this.#masked(post) }) });
    return true;
  }

  /** Takes back a post of which nothing has gone out or, with `rest`, whatever has not. */
  withdraw(id: number, { rest = false } = {}): boolean {
    const unsent = rest ? PENDING : "state = 'waiting' AND position = 0";
    return this.store.run(`UPDATE posts SET state = 'dropped', edit = NULL WHERE id = ? AND ${unsent}`, id).changes > 0;
  }

  delivery(id: number): Delivery {
    const row = this.store.get<Omit<PostRow, 'draft'>>(
      'SELECT state, message_id, sent_at, error, doubted, position FROM posts WHERE id = ?',
      id,
    );
    return {
      state: row?.state ?? 'dropped',
      messageId: row?.message_id ?? null,
      sentAt: row?.sent_at ?? null,
      error: row?.error ? JSON.parse(row.error) : null,
      partlySent: Boolean(row?.position) && ['waiting', 'sending'].includes(row?.state ?? ''),
      doubted: Boolean(row?.doubted),
    };
  }

  /** Waits until a post is sent or dropped. On abort it gives the state so far. */
  async outcome(id: number, signal: AbortSignal): Promise<Delivery> {
    for (;;) {
      const delivery = this.delivery(id);
      if (delivery.state === 'sent' || delivery.state === 'dropped' || signal.aborted) return delivery;
      await this.changed.wait(250, signal);
    }
  }

  /** Waits until this process has nothing left to deliver. */
  async drained(signal: AbortSignal): Promise<void> {
    const posts = `SELECT 1 FROM posts WHERE ${PENDING} AND owner = ?`;
    const edits = 'SELECT 1 FROM posts WHERE edit IS NOT NULL AND owner = ?';
    while (!signal.aborted && [posts, edits].some((sql) => this.store.get(sql, this.claim.owner))) {
      await this.changed.wait(250, signal);
    }
  }

  /** Whether a presence wrote this message. A person's message that ends in a paste of one of our posts is theirs. */
  wrote({ id, address, signature }: Message): boolean {
    // Should Teams ever drop the signature, we must still not obey our own posts.
    if (!signature && this.posted(conversationOf(address), id)) return true;
    if (!signature) return false;
    return !this.store.get('SELECT 1 FROM parts WHERE key = ? AND message_id NOT IN (?, ?)', signature.key, id, '');
  }

  /** Whether Teams gave this id to one of our posts. */
  posted(conversation: string, messageId: string): boolean {
    const sql = 'SELECT 1 FROM parts JOIN posts ON posts.id = post WHERE parts.message_id = ? AND conversation = ?';
    return Boolean(this.store.get(sql, messageId, conversation));
  }

  /** Whether a part with this key went out from this database. */
  sent(key: string): boolean {
    return Boolean(this.store.get('SELECT 1 FROM parts WHERE key = ?', key));
  }

  /** After a database is restored, a waiting post may stand in its thread already. The courier then finds it there. */
  unconfirmIfShown(conversation: string, keys: Set<string>): void {
    // The plus keeps SQLite to the pending posts, of which there are few.
    const sql = `SELECT id, uid, position FROM posts WHERE ${PENDING} AND +conversation = ? AND owner != ?`;
    for (const row of this.store.all<PostRow>(sql, conversation, this.claim.owner)) {
      if (keys.has(keyOf(row))) this.store.run("UPDATE posts SET state = 'sending' WHERE id = ?", row.id);
    }
  }

  /** Where in a conversation we posted last, newest first, and how long ago. */
  latest(conversation: string, limit: number): { address: Address; ageMs: number }[] {
    // With a bound limit, SQLite would plan this anew at each call.
    const sql = `SELECT address, touched_at FROM posts WHERE conversation = ? ORDER BY touched_at DESC LIMIT ${limit}`;
    return this.store
      .all<{ address: string; touched_at: number }>(sql, conversation)
      .map((row) => ({ address: JSON.parse(row.address), ageMs: Math.abs(Date.now() - row.touched_at) }));
  }

  prune(): void {
    this.store.run(`DELETE FROM posts WHERE NOT ${PENDING} AND touched_at < ?`, Date.now() - KEEP_MS);
    this.files.prune();
  }

  /** Mask text before shortening it, or half a secret gets through. */
  mask(text: string): string {
    return this.secrets.mask(text);
  }

  #masked(post: Post): Post {
    return {
      ...post,
      blocks: post.blocks.map((block) => ({
        ...block,
        text: this.mask(block.text),
        ...('file' in block && { file: undefined }),
      })),
    };
  }

  #row(id: number): PostRow | undefined {
    return this.store.get<PostRow>('SELECT * FROM posts WHERE id = ?', id);
  }
}
