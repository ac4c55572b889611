import type { Address, Channel } from './address.ts';
import type { Author, Message, Person, SharedFile } from './message.ts';
import type { Part, Placement, PostFile } from './post.ts';

/** We take it that whatever is written shows in a list within this time. A post in doubt is sent again only after it. */
export const SHOWS_WITHIN_MS = 30_000;

/** How far a yes reaches: this call, the rest of this turn, or this command from now on. `apply`: a review's change goes into the checkout. */
export type ApprovalScope = 'once' | 'turn' | 'always' | 'apply';

export type TeamsEvent =
  /** A message, new or edited. It may be handed over again at any time. `direct`: in a chat that our bot is in. */
  { type: 'message'; message: Message; direct?: boolean } | { type: 'deletion'; messageId: string } | Verdict;

/** A reaction to, or a button on, one of our posts. */
export interface Verdict {
  type: 'verdict';
  messageId: string;
  by: Person;
  approve: boolean;
  scope: ApprovalScope;
  at: number;
  /** Typed into a question's card. */
  text?: string;
}

/** What happened in one channel or chat, oldest first. */
export interface Batch {
  conversation: string;
  events: TeamsEvent[];
  /** When it was read, on Teams' clock. */
  readAt: number;
  /** Everything written in watched threads before `readAt` has been handed over, so a silence is real. */
  complete: boolean;
  /** Pushed while a catch-up is still under way: it is stored and acknowledged, but no job starts on it. */
  early?: boolean;
}

/** A thread or chat whose news must not be missed. */
export interface Watch {
  address: Address;
  /** Messages whose reactions and deletion matter. */
  messageIds: string[];
  /** When the oldest of them was written. */
  since: number;
}

/** How far a channel has been heard, and below which nothing is new. */
export type Cursor = { watermark: number; floor: number };

export interface Listener {
  /** The channels and chats in which everything is heard. Elsewhere, only what is watched. */
  channels: Channel[];
  chats?: string[];
  /** The pace of an idle conversation, for a transport that polls. */
  intervalMs: number;
  /** Whether other apps' posts matter, which Teams never pushes to a bot. */
  hearsApps?(): boolean;
  /** Null at a channel's first start. */
  cursor(conversation: string): Cursor | null;
  /** Whether it has stored a message as it is, or posted it. A thread of only such messages need not be handed over. */
  knows?(conversation: string, message: Pick<Message, 'id' | 'createdAt' | 'editedAt'>): boolean;
  watches(): Watch[];
  /** How long a conversation has been quiet: 0 while something is going on. */
  quietMs(conversation: string): number;
  /** Resolves once the batch is stored. A rejection ends the listening. */
  hear(batch: Batch): Promise<void>;
  /** A read failed, and will be tried again. */
  trouble(conversation: string, error: Error): void;
}

export interface Receipt {
  id: string;
  at: number;
}

export interface Image {
  mimeType: string;
  base64: string;
}

/** What is written in Teams. */
export interface Source {
  listen(listener: Listener, signal: AbortSignal): Promise<void>;
  /** Teams' clock, which ours may differ from. */
  now(): number;
  /** A thread's root and replies, oldest first. */
  thread(address: Address): Promise<Message[]>;
  /** A pushed message as Graph shows it, if it does. Only there does a bot see the files of a channel or group chat. */
  reread?(address: Address, messageId: string): Promise<Message | undefined>;
  image(src: string): Promise<Image>;
  /** The code in a snippet. */
  snippet(src: string): Promise<string>;
  /** The content of a file, if its sender has shared it `where` they wrote. */
  file(file: SharedFile, where: Address): Promise<Buffer>;
}

export interface Sender {
  /** Resolves when a post or edit would go out at once. */
  ready(signal: AbortSignal): Promise<void>;
  /** Readies a file for its post, by uploading it if need be. It is safe to repeat. */
  place(address: Address, file: PostFile, content: Buffer): Promise<Placement>;
  /** Sends once, and never retries what may have arrived. */
  post(address: Address, part: Part): Promise<Receipt>;
  edit(address: Address, messageId: string, part: Part): Promise<void>;
  /** Looks for a part that may have been posted `ageMs` ago. */
  find(address: Address, part: Part, ageMs: number): Promise<Receipt | 'absent' | 'unknowable'>;
  /** Whether a thread is deleted. It fails while its channel cannot be read, as a 404 then proves nothing. */
  isDeleted(thread: Address): Promise<boolean | 'unknowable'>;
}

/** Who people are, and how to reach them. */
export interface Directory {
  /** The signed-in user, if there is one. */
  me(): Promise<Person | null>;
  /** Null if the directory knows nobody by this id or mail address. */
  person(idOrAddress: string): Promise<Person | null>;
  /** Whether they belong to our organisation, and not as a guest. */
  isMember(author: Author, where: Address): Promise<boolean>;
  /** The ids of the people in a chat. */
  membersOf(chatId: string): Promise<string[]>;
  chatWith(userId: string): Promise<Address>;
}

/** All that the product knows of Teams. Every call has a deadline of its own, and fails with a `TeamsError`. */
export interface Teams {
  source: Source;
  sender: Sender;
  directory: Directory;
}
