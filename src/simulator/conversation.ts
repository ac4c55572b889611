import type { Person } from './directory.ts';
import { plainText } from './html.ts';
import { Timeline } from './timeline.ts';

export interface Channel {
  teamId: string;
  channelId: string;
}

export interface ChannelPlace extends Channel {
  kind: 'channel';
  name: string;
  teamName: string;
}

export interface ChatPlace {
  kind: 'chat';
  chatId: string;
  members: Person[];
  createdAt: number;
}

type Place = ChannelPlace | ChatPlace;

export interface Mention {
  id: number;
  mentionText: string;
  mentioned: Partial<Record<'user' | 'application', { id: string; displayName?: string | null } | null>>;
}

export interface NewMessage {
  html: string;
  /** Null for bots and system events. */
  from: Person | null;
  createdAt: number;
  /** Graph leaves the message out until then. */
  visibleAt: number;
  root?: StoredMessage;
  subject?: string | null;
  mentions?: Mention[];
  attachments?: unknown[];
  /** Fields that replace the simulator's own in Graph's payload. */
  raw?: Record<string, unknown>;
}

export interface StoredMessage extends Omit<NewMessage, 'root'> {
  id: string;
  /** A root's thread id is its own id. */
  threadId: string;
  readonly text: string;
  mentions: Mention[];
  modifiedAt: number;
  editedAt: number | null;
  deletedAt: number | null;
  /** Earlier versions of its HTML, oldest first. */
  edits: string[];
  reactions: { emoji: string; from: Person; at: number }[];
  /** Not enumerable, so that printing a message does not print its whole channel. */
  readonly conversation: Conversation;
}

/** The messages of one channel or chat. */
export class Conversation<P extends Place = Place> {
  readonly byCreation = new Timeline<StoredMessage>();
  readonly byActivity = new Timeline<StoredMessage>();
  private readonly byId = new Map<string, StoredMessage>();
  private readonly replies = new Map<string, Timeline<StoredMessage>>();
  private lastId = 0;

  constructor(readonly place: P) {}

  /** Where Graph serves these messages, below its version. */
  get path(): string {
    const place: Place = this.place;
    return place.kind === 'chat'
      ? `/chats/${place.chatId}/messages`
      : `/teams/${place.teamId}/channels/${place.channelId}/messages`;
  }

  find(id: string): StoredMessage | undefined {
    return this.byId.get(id);
  }

  repliesTo(root: StoredMessage): Timeline<StoredMessage> {
    const replies = this.replies.get(root.threadId) ?? new Timeline();
    this.replies.set(root.threadId, replies);
    return replies;
  }

  /** Roots and replies, oldest first. */
  all(): StoredMessage[] {
    return [...this.byId.values()].sort((a, b) => a.createdAt - b.createdAt);
  }

  add({ root, ...draft }: NewMessage, leastId = draft.createdAt): StoredMessage {
    this.lastId = Math.max(this.lastId + 1, leastId);
    const id = String(this.lastId);
    const message: StoredMessage = {
      ...draft,
      id,
      threadId: root?.threadId ?? id,
      get text() {
        return plainText(this.html);
      },
      mentions: draft.mentions ?? [],
      modifiedAt: draft.createdAt,
      editedAt: null,
      deletedAt: null,
      edits: [],
      reactions: [],
      conversation: this,
    };
    Object.defineProperty(message, 'conversation', { enumerable: false });
    this.byId.set(id, message);
    (root ? this.repliesTo(root) : this.byCreation).advance(message, [draft.createdAt, this.lastId]);
    this.bump(this.byId.get(message.threadId) ?? message, draft.createdAt);
    return message;
  }

  /** Changing a reply moves neither its root's timestamp nor its thread. */
  touch(message: StoredMessage, at: number): void {
    message.modifiedAt = Math.max(at, message.modifiedAt + 1);
    if (message.id === message.threadId) this.bump(message, message.modifiedAt);
  }

  private bump(root: StoredMessage, at: number): void {
    this.byActivity.advance(root, [at, Number(root.id)]);
  }
}
