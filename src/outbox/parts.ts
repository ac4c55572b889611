import type { Part, Post } from '../teams/post.ts';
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
  return { part: { post, html, offset, last: next === null, signature: signature || null }, next };
}
