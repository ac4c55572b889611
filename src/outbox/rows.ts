import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { MINUTE } from '../runtime/time.ts';
import { isLocked, tryLock } from '../store/lock.ts';
import type { Address } from '../teams/address.ts';
import type { Post } from '../teams/post.ts';

/** Teams takes about 100 KB and advises 80. The rest is room for mentions and the signature. */
export const MAX_PART_BYTES = 76_000;

export const PENDING = "state IN ('waiting', 'sending')";

export interface Draft {
  address: Address;
  post: Post;
  /** Of its HTML, which `position` counts in. Format 1 stored none. */
  rendering?: number;
  signer: string | null;
  /** The id of the message that it answers. */
  about: string | null;
  failFast: boolean;
  addedAt: number;
  /** What leads the post, and whom it calls, if its thread is deleted and it must open another. */
  ifThreadDeleted?: Pick<Post, 'blocks' | 'mentions'>;
}

export interface Edit {
  post: Post;
  /** Progress, which is worth nothing late. */
  passing: boolean;
}

export interface PostRow {
  id: number;
  uid: string;
  conversation: string;
  draft: string;
  /** `sending` is stored before the call goes out, so a row found in that state may or may not have arrived. */
  state: 'waiting' | 'sending' | 'sent' | 'dropped';
  /** Where the part that is next, or was last, begins. */
  position: number;
  max_bytes: number;
  /** A part was sent again, or given up, after a doubt. */
  doubted: number;
  message_id: string | null;
  /** On Teams' clock. */
  sent_at: number | null;
  error: string | null;
  edit: string | null;
  edited: number;
  /** When it was added, or its latest part was about to go out, on our clock. */
  touched_at: number;
}

/** This process's name on the posts that it will deliver, and a lock that proves to the others that it lives. */
export class Claim {
  readonly owner = randomUUID();
  readonly #folder: string;
  readonly #release: (() => void) | null;

  constructor(storeFolder: string) {
    this.#folder = join(storeFolder, 'claims');
    mkdirSync(this.#folder, { recursive: true });
    for (const owner of readdirSync(this.#folder)) {
      // A very new file may be one that its process is about to lock.
      const made = statSync(join(this.#folder, owner), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
      if (Date.now() - made > MINUTE && !this.isAlive(owner)) rmSync(join(this.#folder, owner), { force: true });
    }
    this.#release = tryLock(join(this.#folder, this.owner), 1000);
  }

  isAlive(owner: string): boolean {
    return isLocked(join(this.#folder, owner));
  }

  release(): void {
    this.#release?.();
    rmSync(join(this.#folder, this.owner), { force: true });
  }
}
