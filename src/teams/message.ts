import type { Address } from './address.ts';
import type { Signature } from './post.ts';

export interface Person {
  /** The Entra object id, in lower case. */
  id: string;
  name: string | null;
}

export interface Author extends Person {
  /** Teams itself marks them as from outside. False proves nothing: guests can look like members. */
  external: boolean;
  tenantId: string | null;
}

/** What a message's HTML says. */
export interface Body {
  /** What the person saw, as Markdown-like text with no escapes added. A mention reads `@Name`. */
  text: string;
  /** Only their own words: no code, quotations, link targets or formatting marks. Addressing looks here. */
  prose: string;
  /** The `src` of each pasted image. */
  images: string[];
  /** Set when the message ends as a presence's posts do. It is left out of `text` and `prose`. */
  signature: Signature | null;
}

/** A message that was quoted or forwarded. */
export interface Quote {
  messageId: string | null;
  author: string | null;
  text: string;
}

export interface Message extends Body {
  id: string;
  /** Its thread or chat. A root's thread id is its own id. */
  address: Address;
  /** Null for bots and system events. */
  author: Author | null;
  /** Times are epoch milliseconds on Teams' clock. */
  createdAt: number;
  editedAt: number | null;
  subject: string | null;
  quotes: Quote[];
  /** Names of what came along but cannot be read, such as shared files. */
  unreadable: string[];
}

/** A message that a person wrote. */
export type Written = Message & { author: Author };
