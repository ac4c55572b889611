import { addressKey } from '../teams/address.ts';
import type { Message } from '../teams/message.ts';
import { digest } from '../teams/text/signature.ts';

const EARLIER_ACKNOWLEDGMENT = /^👋 Got it, .*Working on:/;
const INTRODUCTION = /^👋\s*([^\n]{1,60}) is online\b.*@\1/su;

/** What the posts in a batch show of work already taken, whatever the database says. */
export class Traces {
  /** The posts signed with our name, by the digest of the message that they answer. */
  readonly #posts = new Map<string, Message[]>();
  /** The earlier program's unsigned posts, and the roots that it took. */
  readonly #earlier = new Set<string>();

  /** `messages` are oldest first. */
  constructor(messages: Message[], name: string) {
    const awaitingResult = new Map<string, string | undefined>();
    for (const message of messages) {
      const { signature, address, author } = message;
      if (signature?.about && signature.name.toLowerCase() === name.toLowerCase()) {
        this.#posts.set(signature.about, [...(this.#posts.get(signature.about) ?? []), message]);
      }
      if (signature || address.kind !== 'channel') continue;
      const thread = addressKey(address);
      if (address.threadId !== message.id && EARLIER_ACKNOWLEDGMENT.test(message.prose)) {
        this.#earlier.add(message.id).add(address.threadId ?? '');
        awaitingResult.set(thread, author?.id);
      } else if (author && awaitingResult.get(thread) === author.id && awaitingResult.delete(thread)) {
        this.#earlier.add(message.id);
      }
    }
  }

  /** The signed posts that answer a message. */
  about(message: Message): Message[] {
    return (this.#posts.size && this.#posts.get(digest(message.id))) || [];
  }

  /** Whether a message is an unsigned introduction, or was written or run by the earlier program. */
  isInert(message: Message, openedAt: number): boolean {
    return INTRODUCTION.test(message.prose) || (this.#earlier.has(message.id) && message.createdAt < openedAt);
  }
}
