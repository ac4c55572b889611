import type { Address } from '../teams/address.ts';
import type { Post } from '../teams/post.ts';

/** Teams takes about 100 KB and advises 80. The rest is room for mentions and the signature. */
export const MAX_PART_BYTES = 76_000;

export const PENDING = "state IN ('waiting', 'sending')";

export interface Draft {
  address: Address;
  post: Post;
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
