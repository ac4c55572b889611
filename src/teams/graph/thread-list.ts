import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import { createdAt, modifiedAt } from './convert.ts';

export type Root = ChatMessage & { 'replies@odata.count'?: number; 'replies@odata.nextLink'?: string };

/** How many threads every round of the sweep covers. */
export const HORIZON = 500;
/** So many threads are cheap enough to read at every poll. */
const SMALL_PAGE = 5;
const INLINE_REPLIES = 200;

/** A thread's place in the list, with the times that could explain it. */
export interface Entry {
  id: string;
  createdAt: number;
  /** The root's last change, which a reaction counts as. */
  rootAt: number;
  activeAt: number;
}

export function entryOf(root: Root): Entry {
  const rootAt = modifiedAt(root);
  const activeAt = Math.max(rootAt, ...(root.replies ?? []).map(createdAt));
  return { id: root.id ?? '', createdAt: createdAt(root), rootAt, activeAt };
}

/** Whether replies are seen to move threads up. A list that fits both orders shows nothing. */
export function showsActivityOrder(entries: Entry[]): boolean {
  let votes = 0;
  for (const [index, lower] of entries.entries()) {
    const upper = entries[index - 1] ?? lower;
    // A reply that is late or deleted leaves a thread out of place, so one exception proves nothing.
    if (upper.activeAt < lower.activeAt) votes--;
    else if (upper.rootAt < lower.createdAt) votes++;
  }
  return votes > 0;
}

/** Whether a small page ends in a thread that has neither news after `newestAt` nor moved up for unseen news. */
export function endsInOldNews(page: Entry[], before: Entry[], newestAt: number): boolean {
  const last = page.at(-1);
  return (
    last !== undefined && last.activeAt <= newestAt && before.slice(0, page.length).some(({ id }) => id === last.id)
  );
}

/**
 * How many threads a small page asks for. `changed` threads had news at the last poll, and `places` are those of the
 * busy watched threads. One of these that lies deep is cheaper to read by itself, but several would have to take turns.
 */
export function smallPageSize(newsComesFirst: boolean, changed: number, places: number[]): number {
  const deep = places.filter((place) => place >= SMALL_PAGE);
  const deepest = Math.max(-1, ...(deep.length > 1 ? places : places.filter((place) => place < SMALL_PAGE)));
  if (newsComesFirst) return Math.max(1, deepest + 1, changed && changed + 2);
  return Math.max(SMALL_PAGE, deepest + 2, changed + 2);
}

/** Whether a root came with all its replies. The link and the count are sometimes both missing from a cut thread. */
export function inlineReplies(root: Root): 'all' | 'cut' | 'unknown' {
  const inline = root.replies?.length ?? 0;
  const count = root['replies@odata.count'];
  if ('replies@odata.nextLink' in root || inline >= INLINE_REPLIES || (count ?? inline) !== inline) return 'cut';
  return count === undefined && inline > 0 ? 'unknown' : 'all';
}

/** A page of the list, and how many threads come before it. */
export interface Bookmark {
  path: string;
  depth: number;
}

/** Goes round the pages that polls do not reach. Each round takes in one more page from beyond the horizon. */
export class Sweep {
  /** Where the last full poll stopped, if not at the end of the list. */
  start: Bookmark | null = null;
  #next: Bookmark | null = null;
  #beyond: Bookmark | null = null;

  get next(): Bookmark | null {
    return this.#next ?? this.start;
  }

  /** `following` is null at the end of the list, and after a link that Graph no longer takes. */
  advance(from: Bookmark, following: Bookmark | null, toTheEnd: boolean): void {
    if (following === from) return;
    if (from === this.#beyond) [this.#beyond, this.#next] = [following, null];
    else if (!following || following.depth < HORIZON) this.#next = following;
    else if (toTheEnd) this.#next = this.#beyond ??= following;
    else this.#next = null;
  }
}
