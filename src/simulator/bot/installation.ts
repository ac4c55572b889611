import { type ChatPlace, Conversation, type StoredMessage } from '../conversation.ts';
import type { Person } from '../directory.ts';
import { quoteOf } from '../graph/payload.ts';
import { HttpError } from '../graph/request.ts';
import { without } from '../html.ts';
import type { Simulator } from '../simulator.ts';
import type { Card, Offer, Posted } from './posted.ts';

/** A channel, a thread in it, or a chat. */
export type Spot = { channelId: string; root?: StoredMessage } | { chat: Conversation<ChatPlace> };

/** The bot as an app in the simulator's tenant: where it has been added, and what it has posted. */
export class Installation {
  /** Not its handle, as nothing makes people keep the two alike. */
  readonly displayName = 'Team Helper';
  readonly members: Person[];
  readonly channelIds: Set<string>;
  /** Whether the team has granted ChannelMessage.Read.Group, which opens its channels to the app's Graph token. */
  consented = true;
  /** Whether its group chats have granted ChatMessage.Read.Chat. Without that, it hears only its mentions there. */
  hearsChats = true;
  readonly cards = new WeakMap<StoredMessage, Card>();
  readonly offers = new WeakMap<StoredMessage, Offer>();
  readonly #posts = new WeakSet<StoredMessage>();
  /** Graph cannot see these. */
  readonly #chats = new Map<string, Conversation<ChatPlace>>();

  constructor(
    private readonly sim: Simulator,
    readonly appId: string,
  ) {
    this.members = Object.values(sim.people);
    this.channelIds = new Set([sim.channel.channelId]);
  }

  chatWith(person: Person): Conversation<ChatPlace> {
    const chatId = `a:1${Buffer.from(person.id).toString('base64url')}`;
    const place: ChatPlace = { kind: 'chat', chatId, members: [person], createdAt: this.sim.options.now() };
    const chat = this.#chats.get(chatId) ?? new Conversation(place);
    this.#chats.set(chatId, chat);
    return chat;
  }

  /** A new group chat of these people, to which the app has been added. */
  addGroupChat(members: Person[]): string {
    const chatId = this.sim.addGroupChat(members);
    this.#chats.set(chatId, this.sim.conversation(chatId) as Conversation<ChatPlace>);
    return chatId;
  }

  isIn(chatId: string): boolean {
    return this.#chats.has(chatId);
  }

  /** What a connector's conversation id names. */
  spot(conversationId: string): Spot {
    const chat = this.#chats.get(conversationId);
    if (chat) return { chat };
    const [channelId = '', rootId] = conversationId.split(';messageid=');
    if (!this.channelIds.has(channelId)) {
      throw new HttpError(403, 'The bot is not part of the conversation roster.', {
        code: 'BotNotInConversationRoster',
      });
    }
    if (!rootId) return { channelId };
    const root = this.sim.conversation(channelId).find(rootId);
    if (root?.threadId !== rootId)
      throw new HttpError(404, 'Conversation not found.', { code: 'ConversationNotFound' });
    return { channelId, root };
  }

  post(spot: Spot, posted: Posted): StoredMessage {
    const quoted = 'chat' in spot && posted.quoted ? spot.chat.find(posted.quoted) : undefined;
    if (posted.quoted && quoted?.deletedAt !== null) {
      throw new HttpError(400, 'The quoted message was not found.', { code: 'BadArgument' });
    }
    const { mentions, attachments, picture, personalOnly } = posted;
    if (personalOnly && !('chat' in spot))
      throw new HttpError(400, 'Files are for personal chats.', { code: 'BadArgument' });
    const image = picture ? `<img src="${this.sim.image(picture.bytes, picture.type)}">` : '';
    const html = without(this.sim.options.drops, posted.html + image);
    const application = { id: this.appId, displayName: this.displayName, applicationIdentityType: 'bot' };
    const message =
      'chat' in spot
        ? spot.chat.add({ html, from: null, createdAt: Math.floor(this.sim.options.now()), visibleAt: 0 })
        : this.sim.say(html, {
            from: { application, user: null },
            channel: { ...this.sim.channel, channelId: spot.channelId },
            ...{ thread: spot.root, mentions, attachments },
          });
    this.#keep(message, quoted ? { ...posted, attachments: [quoteOf(quoted).attachment] } : posted);
    this.#posts.add(message);
    this.sim.posts.push(message);
    return message;
  }

  edit(spot: Spot, id: string, posted: Posted): void {
    const message = ('chat' in spot ? spot.chat : spot.root?.conversation)?.find(id);
    if (!message || !this.#posts.has(message)) {
      throw new HttpError(404, 'The bot has no such post there.', { code: 'ActivityNotFoundInConversation' });
    }
    this.#keep(message, posted);
    this.sim.edit(message, without(this.sim.options.drops, posted.html));
  }

  #keep(message: StoredMessage, { mentions, attachments, card, offer, graphBody }: Posted): void {
    Object.assign(message, { mentions, attachments, raw: { ...message.raw, ...(graphBody && { body: graphBody }) } });
    if (card && this.sim.options.drops.includes('card-content')) message.attachments = [];
    if (offer) this.offers.set(message, offer);
    if (card) this.cards.set(message, card);
  }
}
