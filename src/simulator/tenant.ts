import { EventEmitter } from 'node:events';
import {
  type Channel,
  type ChannelPlace,
  type ChatPlace,
  Conversation,
  type NewMessage,
  type StoredMessage,
} from './conversation.ts';
import { Directory, guid, type Person } from './directory.ts';
import { Drives } from './drives.ts';
import type { SimulatorOptions } from './options.ts';

export const NOTES = '48:notes';
/** Stands in an image's address until the message that holds it has an id. */
const UNSENT = '/v1.0/unsent/hostedContents/';

/** Everything that Teams holds, and what people can do to it. */
export class Tenant {
  readonly directory = new Directory();
  readonly drives = new Drives();
  readonly channels = new Map<string, Conversation<ChannelPlace>>();
  readonly chats = new Map<string, Conversation<ChatPlace>>();
  readonly images = new Map<string, { bytes: Uint8Array; type: string }>();
  /** The messages that were created through Graph. */
  readonly posts: StoredMessage[] = [];
  readonly events = new EventEmitter<{ change: [StoredMessage] }>().setMaxListeners(0);
  origin = '';

  constructor(readonly options: SimulatorOptions) {}

  now(): number {
    return Math.floor(this.options.now());
  }

  addChannel(details: Partial<ChannelPlace> = {}): Channel {
    const count = this.channels.size;
    const {
      teamId = guid('team'),
      channelId = `19:${guid(`channel${count}`).replaceAll('-', '')}@thread.tacv2`,
      name = count === 0 ? 'General' : `Channel ${count + 1}`,
      teamName = 'Engineering',
    } = details;
    this.channels.set(channelId, new Conversation({ kind: 'channel', teamId, channelId, name, teamName }));
    return { teamId, channelId };
  }

  /** The two people's chat, which is created if need be. */
  chatBetween(members: Person[]): Conversation<ChatPlace> {
    const ids = members.map((member) => member.id).sort();
    const chatId = `19:${ids.join('_')}@unq.gbl.spaces`;
    return this.openChat(chatId, chatId, members);
  }

  addGroupChat(members: Person[]): Conversation<ChatPlace> {
    const chatId = `19:${guid(`chat${this.chats.size}`).replaceAll('-', '')}@thread.v2`;
    return this.openChat(chatId, chatId, members);
  }

  /** Everyone's chat with themselves has the same id. */
  chat(chatId: string, user: Person): Conversation<ChatPlace> | undefined {
    return chatId === NOTES ? this.openChat(`${NOTES}/${user.id}`, NOTES, [user]) : this.chats.get(chatId);
  }

  addImage(bytes: Uint8Array, type: string): string {
    const id = Buffer.from(`id=${guid(`image${this.images.size}`)}`).toString('base64url');
    this.images.set(id, { bytes, type });
    return `${this.origin}${UNSENT}${id}/$value`;
  }

  add(conversation: Conversation, draft: NewMessage, through: 'graph' | 'teams'): StoredMessage {
    const message = conversation.add(draft, this.options.ids === 'times' ? draft.createdAt : 0);
    message.html = withImagePaths(message, message.html);
    message.attachments &&= JSON.parse(withImagePaths(message, JSON.stringify(message.attachments)));
    if (through === 'graph') this.posts.push(message);
    this.events.emit('change', message);
    return message;
  }

  edit(message: StoredMessage, html: string): void {
    message.edits.push(message.html);
    message.html = withImagePaths(message, html);
    message.editedAt = this.now();
    this.changed(message);
  }

  remove(message: StoredMessage): void {
    if (this.options.deletion === 'unmarked') message.html = '';
    else message.deletedAt = this.now();
    this.changed(message);
  }

  react(message: StoredMessage, picked: string, from: Person, on: boolean): void {
    const { reactions } = this.options;
    const emoji = reactions === 'named' && picked === '👍' ? 'like' : picked;
    message.reactions = message.reactions.filter((reaction) => reaction.emoji !== emoji || reaction.from !== from);
    if (on && reactions !== 'unlisted') message.reactions.push({ emoji, from, at: this.now() });
    this.changed(message);
  }

  /** Whether Graph shows the message yet, or still. */
  shows(message: StoredMessage): boolean {
    return message.visibleAt <= this.now() && (message.deletedAt === null || this.options.deletion === 'tombstone');
  }

  private changed(message: StoredMessage): void {
    message.conversation.touch(message, this.now());
    this.events.emit('change', message);
  }

  private openChat(key: string, chatId: string, members: Person[]): Conversation<ChatPlace> {
    const chat = this.chats.get(key) ?? new Conversation({ kind: 'chat', chatId, members, createdAt: this.now() });
    this.chats.set(key, chat);
    return chat;
  }
}

export function messagePath({ conversation, id, threadId }: StoredMessage): string {
  return `${conversation.path}/${threadId}${id === threadId ? '' : `/replies/${id}`}`;
}

function withImagePaths(message: StoredMessage, html: string): string {
  return html.replaceAll(UNSENT, `/v1.0${messagePath(message)}/hostedContents/`);
}
