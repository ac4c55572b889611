import { addressKey } from '../../teams/address.ts';
import type { Message, Written } from '../../teams/message.ts';
import { digest } from '../../teams/text/signature.ts';

const EARLIER_ACKNOWLEDGMENT = /^👋 Got it, .*Working on:/;
const INTRODUCTION = /^👋\s*([^\n]{1,60}) is online\b.*@\1/su;

/** What the posts in a batch show of work already taken, whatever the database says. */
export class PriorPosts {
  /** The posts that are signed with our name. */
  readonly ours: Message[];
  readonly #byAbout = new Map<string, Message[]>();
  /** The earlier program's unsigned posts, and the roots that it took. */
  readonly #earlier = new Set<string>();

  /** `messages` are oldest first. */
  constructor(
    private readonly messages: Message[],
    name: string,
  ) {
    this.ours = messages.filter(({ signature }) => signature?.name.toLowerCase() === name.toLowerCase());
    for (const post of this.ours) {
      const about = post.signature?.about;
      if (about) this.#byAbout.set(about, [...(this.#byAbout.get(about) ?? []), post]);
    }
    const awaitingResult = new Map<string, string | undefined>();
    for (const { id, signature, address, author, prose } of messages) {
      if (signature || address.kind !== 'channel') continue;
      const thread = addressKey(address);
      if (address.threadId !== id && EARLIER_ACKNOWLEDGMENT.test(prose)) {
        this.#earlier.add(id).add(address.threadId ?? '');
        awaitingResult.set(thread, author?.id);
      } else if (author && awaitingResult.get(thread) === author.id && awaitingResult.delete(thread)) {
        this.#earlier.add(id);
      }
    }
  }

  /** Our posts that answer a message. */
  about(messageId: string): Message[] {
    return (this.#byAbout.size && this.#byAbout.get(digest(messageId))) || [];
  }

  /** Whether a message is an unsigned introduction, or was written or run by the earlier program. */
  isInert(message: Message, openedAt: number): boolean {
    return INTRODUCTION.test(message.prose) || (this.#earlier.has(message.id) && message.createdAt < openedAt);
  }

  /** Whether a signed message is a person's, who pasted a presence's post under their own words. */
  isPaste({ id, address, signature, text, createdAt }: Written): boolean {
    if (!signature || !text.includes('\n')) return false;
    const isOriginal = (one: Message): boolean =>
      one.id !== id && one.signature?.key === signature.key && one.createdAt < createdAt && one.text !== text;
    if (this.messages.some(isOriginal)) return true;
    // A presence's post either answers a message of its own thread, or starts with its mark.
    if (!signature.about) return /^@/.test(text) && signature.kind !== 'answer';
    const thread = this.messages.filter((one) => addressKey(one.address) === addressKey(address)).map((one) => one.id);
    if (address.kind === 'channel' && address.threadId) thread.push(address.threadId);
    return !thread.some((other) => digest(other) === signature.about);
  }
}
