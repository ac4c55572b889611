import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import { LruMap } from '../../runtime/cache.ts';
import { DAY, MINUTE } from '../../runtime/time.ts';
import { type Address, addressKey } from '../address.ts';
import { TeamsError } from '../errors.ts';
import { checkedImage } from '../image.ts';
import type { Author, Message, Person } from '../message.ts';
import type { Part } from '../post.ts';
import type { Batch, Image, Listener, Receipt, Teams } from '../teams.ts';
import { composeHtml, mentionText } from '../text/compose.ts';
import { readBody } from '../text/read.ts';
import type { GraphClient } from './client.ts';
import { createdAt, oldestFirst, toMessage } from './convert.ts';
import { Directory } from './directory.ts';
import { isDeleted, messagesPath, readBack, readThread } from './messages.ts';
import { poll } from './poll.ts';

const KEPT_THREADS = 250;
/** The sender chooses the link and we read it with the owner's rights, so it may lead nowhere but into a message. */
const HOSTED_CONTENT =
  /^\/(teams|chats)(\/([\w:@.-]|%3a|%40)+)+\/hostedContents\/([\w=+-]|%3d|%2b|%2f)+\/(\$|%24)value$/i;

/** Teams as the signed-in user sees it, through Microsoft Graph. */
export class GraphTeams implements Teams {
  readonly source = this;
  readonly sender = this;
  readonly directory = this;
  readonly #directory: Directory;
  /** The threads that changed last, so that a turn starts without another read. */
  readonly #threads = new LruMap<Message[]>(KEPT_THREADS);

  constructor(private readonly graph: GraphClient) {
    this.#directory = new Directory(graph);
  }

  listen(listener: Listener, signal: AbortSignal): Promise<void> {
    const hear = (batch: Batch): Promise<void> => {
      this.#keepThreads(batch);
      return listener.hear(batch);
    };
    return poll(this.graph, { ...listener, hear }, signal);
  }

  now(): number {
    return this.graph.now();
  }

  async ready(signal: AbortSignal): Promise<void> {
    await this.graph.tokens.get();
    await this.graph.writable(signal);
  }

  async post(address: Address, part: Part): Promise<Receipt> {
    const raw = await this.graph.post<ChatMessage>(
      messagesPath(address),
      payloadOf(part),
      `post in the ${address.kind}`,
    );
    return receiptOf(raw);
  }

  edit(address: Address, messageId: string, part: Part): Promise<void> {
    return this.graph.patch(
      `${messagesPath(address)}/${encodeURIComponent(messageId)}`,
      payloadOf(part),
      'edit a post',
    );
  }

  async find(address: Address, part: Part, ageMs: number): Promise<Receipt | 'absent'> {
    const me = await this.me();
    const since = (): number => this.now() - ageMs - MINUTE;
    const words = readBody(part.html, 'html').text;
    const found = (await readBack(this.graph, address, since)).find((raw) => {
      const { author, signature, text } = toMessage(raw, address);
      if (author?.id !== me.id) return false;
      return part.signature ? signature?.key === part.signature.key : text === words && createdAt(raw) > since();
    });
    return found ? receiptOf(found) : 'absent';
  }

  isDeleted(thread: Address): Promise<boolean | 'unknowable'> {
    return isDeleted(this.graph, thread);
  }

  async thread(address: Address): Promise<Message[]> {
    const kept = this.#threads.get(addressKey(address));
    if (kept) return kept;
    const messages = await readThread(this.graph, address, address.kind === 'chat' ? this.now() - DAY : 0);
    return messages
      .filter((raw) => !raw.deletedDateTime)
      .sort(oldestFirst)
      .map((raw) => toMessage(raw, address));
  }

  async image(src: string): Promise<Image> {
    const { body, type } = await this.#hostedContent(src, 'read an image');
    const supported = /^image\/(png|jpeg|gif|webp)\b/.test(type);
    return checkedImage(Buffer.from(body), supported ? type.replace(/;.*/, '') : undefined);
  }

  async snippet(src: string): Promise<string> {
    return new TextDecoder().decode((await this.#hostedContent(src, 'read a code snippet')).body);
  }

  me(): Promise<Person> {
    return this.#directory.me();
  }

  person(idOrAddress: string): Promise<Person | null> {
    return this.#directory.person(idOrAddress);
  }

  isMember(author: Author): Promise<boolean> {
    return this.#directory.isMember(author);
  }

  chatWith(userId: string): Promise<Address> {
    return this.#directory.chatWith(userId);
  }

  #hostedContent(src: string, doing: string): ReturnType<GraphClient['download']> {
    const path = this.graph.pathOf(src);
    if (!HOSTED_CONTENT.test(path)) throw new TeamsError('refused', 'It was not pasted.');
    return this.graph.download(path, { doing, allowances: ['read'] });
  }

  #keepThreads({ events }: Batch): void {
    const fresh = new Map<string, Message[]>();
    for (const event of events) {
      if (event.type !== 'message') continue;
      const key = addressKey(event.message.address);
      const thread = fresh.get(key) ?? [];
      thread.push(event.message);
      fresh.set(key, thread);
      this.#threads.set(key, thread);
    }
  }
}

const receiptOf = (raw: ChatMessage): Receipt => ({ id: raw.id ?? '', at: createdAt(raw) });

function payloadOf(part: Part): ChatMessage {
  const { html, mentions } = composeHtml(part, { reactions: true });
  return {
    body: { contentType: 'html', content: html },
    mentions: mentions.map((person, id) => ({
      id,
      mentionText: mentionText(person),
      mentioned: { user: { id: person.id, displayName: mentionText(person), userIdentityType: 'aadUser' } },
    })),
  };
}
