export interface Channel {
  teamId: string;
  channelId: string;
}

/** The signed-in user's chat with themselves. */
export const NOTES_ID = '48:notes';

/** Where a post goes: a channel (as a new thread), a thread in it, or a chat. */
export type Address =
  (Channel & { kind: 'channel'; threadId?: string }) | { kind: 'chat'; chatId: string; shared?: boolean };

/** Whether it is a chat in which not all is meant for us: a listed one, or a bot's group chat. */
export const isShared = (address: Address): boolean => address.kind === 'chat' && address.shared === true;

/** Whether it is someone's chat with our bot alone. */
export const isPersonal = (address: Address): boolean => address.kind === 'chat' && !address.shared;

/** The channel or chat. Message ids are unique only within it. */
export function conversationOf(address: Address): string {
  return address.kind === 'chat' ? address.chatId : address.channelId;
}

/** Equal for two addresses exactly when they name the same thread, chat or channel. */
export function addressKey(address: Address): string {
  return address.kind === 'channel' && address.threadId
    ? `${address.channelId};${address.threadId}`
    : conversationOf(address);
}

/** Opens the thread or chat in Teams. The id that a bot has for a personal chat opens nothing. */
export function linkTo(address: Address): string | undefined {
  const id = encodeURIComponent(conversationOf(address));
  if (address.kind === 'chat') {
    return address.chatId.startsWith('a:') ? undefined : `https://teams.microsoft.com/l/chat/${id}/conversations`;
  }
  const { teamId, threadId } = address;
  return `https://teams.microsoft.com/l/message/${id}/${threadId}?groupId=${teamId}&parentMessageId=${threadId}`;
}
