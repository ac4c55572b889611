import { type Address, isShared } from '../teams/address.ts';
import { failedAs } from '../teams/errors.ts';
import type { Part, Post } from '../teams/post.ts';
import type { Receipt, Sender } from '../teams/teams.ts';
import { renderBlocks } from '../teams/text/render.ts';
import { digest } from '../teams/text/signature.ts';
import { sliceAt } from '../teams/text/split.ts';
import type { Draft, PostRow } from './rows.ts';

export interface Cut {
  part: Part;
  /** Where the part after it begins. */
  next: number | null;
}

export const keyOf = ({ uid, position }: PostRow): string => digest(`${uid} ${position}`);

/** A long post is rendered once, not once for each part. */
let rendered: { draft: string; whole: string } | null = null;

/** The part of a post that its row stands at. With `edited`, the same part of that new version. */
export function partAt(row: PostRow, draft: Draft, edited?: Post): Cut {
  const post = edited ?? draft.post;
  const whole =
    !edited && rendered?.draft === row.draft ? rendered.whole : renderBlocks(post.blocks, draft.rendering ?? 1);
  // A post that has shrunk to its closing line has no more parts.
  const offset = post.blocks.length ? row.position : 0;
  const { html, next } = sliceAt(whole, offset, row.max_bytes);
  if (!edited && next !== null) rendered = { draft: row.draft, whole };
  else if (rendered?.draft === row.draft) rendered = null;

  const signature = draft.signer && {
    name: draft.signer,
    kind: post.kind,
    key: keyOf(row),
    about: draft.about && digest(draft.about),
  };
  // An acknowledgment repeats the instruction itself, and an edit would lose its quote.
  const quotes = isShared(draft.address) && !offset && !edited && post.kind !== 'acknowledgment';
  const quoted = (quotes && draft.about) || undefined;
  return { part: { post, html, offset, last: next === null, quoted, signature: signature || null }, next };
}

/** A quote that Teams refuses, as of a deleted message, must not cost the post. */
export function postPart(sender: Sender, address: Address, part: Part): Promise<Receipt> {
  return sender.post(address, part).catch((error: unknown) => {
    if (!part.quoted || !failedAs(error, 'gone', 'refused', 'forbidden')) throw error;
    return sender.post(address, { ...part, quoted: undefined });
  });
}
