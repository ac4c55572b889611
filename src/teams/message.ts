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

/** What a message carries besides its writer's own words. It never addresses us, and never answers a request. */
export interface Quote {
  /** Absent for a message that was quoted or forwarded. */
  kind?: 'card' | 'announcement' | 'snippet';
  /** Set for a quoted message, of which `text` is only Teams' preview. */
  messageId: string | null;
  author: string | null;
  /** The person who wrote the quoted or forwarded message, where Teams tells. */
  sender?: Author;
  /** For a snippet, its title: the code is at `src`. */
  text: string;
  src?: string;
  images?: string[];
}

/** A file that came with a message. Its sender chose both the name and the link. */
export interface SharedFile {
  name: string;
  url: string;
  /** The sender's id. */
  by: string;
  /** The link is signed, as those that a bot is given are, and needs nobody's rights. */
  signed?: boolean;
}

export interface Message extends Body {
  id: string;
  /** Its thread or chat. A root's thread id is its own id. */
  address: Address;
  /** Null for bots and system events. */
  author: Author | null;
  /** The bot, workflow or webhook that posted it. */
  app?: { name: string | null; onBehalfOf: Author | null };
  /** Times are epoch milliseconds on Teams' clock. */
  createdAt: number;
  editedAt: number | null;
  subject: string | null;
  quotes: Quote[];
  files?: SharedFile[];
  /** Names of what came along but cannot be read, such as a card of an unknown kind. */
  unreadable: string[];
}

/** A message that a person wrote. */
export type Written = Message & { author: Author };
