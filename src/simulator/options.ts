export type Droppable = 'small-print' | 'empty-paragraphs' | 'code-blocks' | 'tables' | 'pictures' | 'card-content';

/** The simulator's limits, and a switch for each behaviour of Graph that its users report both ways. */
export interface SimulatorOptions {
  /** The clock behind every timestamp, rate limit and expiry, in epoch milliseconds. */
  now: () => number;
  order: 'activity' | 'creation';
  throttle: boolean;
  /** Counted as UTF-16. */
  maxBytes: number;
  inlineReplies: number;
  /** Threads that were cut short carry no link and no count. */
  omitRepliesLink: boolean;
  /** No thread carries a count of its replies. */
  omitRepliesCount: boolean;
  shortPages: boolean;
  /** Whether Group.ReadWrite.All, which is all that az's token has, may read a channel. */
  azReadsChannels: boolean;
  /** Whether it may edit and delete there. */
  azChangesPosts: boolean;
  /** `unmarked`: the message is emptied, and its `deletedDateTime` stays null. */
  deletion: 'tombstone' | 'absent' | 'unmarked';
  /** How Graph answers a post over `maxBytes`. `cut`: it takes the post, and keeps only the start. */
  tooBig: 413 | 400 | 'cut';
  /** What Teams drops from a post, besides the markup that it does not know. */
  drops: Droppable[];
  /** `named`: a 👍 is listed under its older name, "like". */
  reactions: 'emoji' | 'named' | 'unlisted';
  ids: 'times' | 'opaque';
}

export const defaultOptions: SimulatorOptions = {
  now: () => Date.now(),
  order: 'activity',
  throttle: true,
  maxBytes: 80_000,
  inlineReplies: 200,
  omitRepliesLink: false,
  omitRepliesCount: false,
  shortPages: false,
  azReadsChannels: true,
  azChangesPosts: true,
  deletion: 'tombstone',
  tooBig: 413,
  drops: [],
  reactions: 'emoji',
  ids: 'times',
};
