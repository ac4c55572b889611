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
  deletion: 'tombstone' | 'absent';
  /** Real milliseconds before each request is served. */
  latencyMs: number;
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
  deletion: 'tombstone',
  latencyMs: 0,
};
