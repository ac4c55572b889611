import type { Person } from './message.ts';

/** `answer`, `failure` and `reply` end an instruction; the others do not. */
export type PostKind = 'acknowledgment' | 'answer' | 'failure' | 'reply' | 'request' | 'notice';

export type Block =
  /** Shown exactly as written, line breaks included. `file`: what was too long to show, for a post of its own after this one. */
  | { type: 'text' | 'heading'; text: string; file?: { name: string; text: string } }
  /** As a person or a model wrote it. Rendering makes it safe. */
  | { type: 'markdown' | 'html'; text: string }
  | { type: 'code'; text: string; language?: string };

/** What a transport needs to show how a request is answered, or how it was. */
export interface RequestForm {
  /** A `permission` is an approval that also takes "all"; a `command` takes "always" too; a `review` takes "apply". */
  type: 'question' | 'approval' | 'permission' | 'command' | 'review';
  code: string;
  /** A question whose answer must start with the code. */
  needsCode?: boolean;
  /** Once it is closed: a sentence such as "Approved by Dana." */
  outcome?: string;
}

/** How a transport shows a file: in the post, as a link to where it was put, or as an offer that must be accepted first. */
export type Placement =
  { as: 'picture'; type: string } | { as: 'link'; id: string; url: string; name: string } | { as: 'consent' };

export interface PostFile {
  /** Lower-case letters and digits, under which its content is stored. */
  key: string;
  name: string;
  size: number;
  /** Where the person who accepted it wants it. */
  accepted?: { uploadUrl: string; id: string; url: string; name: string };
  placed?: Placement;
  /** A bot's card for it may have arrived, and is not sent again. */
  cardTried?: boolean;
}

/** What a post means. Each transport renders it. */
export interface Post {
  kind: PostKind;
  blocks: Block[];
  mentions?: Person[];
  request?: RequestForm;
  file?: PostFile;
}

/** The last line of every post: it tells people that an agent wrote it, and programs which post it is. */
export interface Signature {
  name: string;
  kind: PostKind;
  /** Lower-case letters and digits, unique to this part of this post. */
  key: string;
  /** A digest, in the same alphabet, of the id of the message that it answers. */
  about: string | null;
}

/** As much of a post as fits in one Teams message. */
export interface Part {
  post: Post;
  /** This part's share of the post's blocks, as safe HTML. */
  html: string;
  /** Where it begins in the HTML of the whole post. */
  offset: number;
  last: boolean;
  /** The id of the message to quote above it, where there is no thread to show what it answers. */
  quoted?: string;
  /** The post's file, if that is a picture. */
  picture?: { type: string; base64: string };
  /** Null for text that its reader will forward as their own. */
  signature: Signature | null;
}

export const text = (value: string): Block => ({ type: 'text', text: value });
