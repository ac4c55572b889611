import { claimsOf } from './tokens.ts';

const GROUPS = ['Group.Read.All', 'Group.ReadWrite.All'];
const DIRECTORY = ['User.Read.All', 'User.ReadWrite.All', 'Directory.Read.All', 'Directory.AccessAsUser.All'];

/** What each feature needs: the least delegated scopes, each with the broader ones that Graph takes in its place. */
export const FEATURES = {
  channel: {
    purpose: 'read a channel and answer in it',
    scopes: {
      'ChannelMessage.Read.All': GROUPS,
      'ChannelMessage.Send': ['Group.ReadWrite.All'],
      'User.ReadBasic.All': DIRECTORY,
    },
  },
  edit: {
    purpose: 'show progress by editing its own posts',
    scopes: { 'ChannelMessage.ReadWrite': ['Group.ReadWrite.All'] },
  },
  chat: {
    purpose: 'use chats, also for the gateway and send',
    scopes: {
      'Chat.Create': ['Chat.ReadWrite'],
      'Chat.Read': ['Chat.ReadWrite'],
      'ChatMessage.Send': ['Chat.ReadWrite', 'Group.ReadWrite.All'],
      'User.ReadBasic.All': DIRECTORY,
    },
  },
  files: {
    purpose: 'read attached files, and attach files that are not pictures',
    scopes: { 'Files.ReadWrite.All': ['Sites.ReadWrite.All'] },
  },
  list: {
    purpose: 'list teams and channels in setup',
    scopes: { 'Team.ReadBasic.All': DIRECTORY, 'Channel.ReadBasic.All': GROUPS },
  },
};

export type Feature = keyof typeof FEATURES;

/** What a sign-in asks for. */
export function scopesFor(features: Feature[]): string[] {
  return [...new Set(['User.Read', ...features.flatMap((feature) => Object.keys(FEATURES[feature].scopes))])];
}

export function missingScopes(feature: Feature, token: string): string[] {
  const held = claimsOf(token).scp?.split(' ') ?? [];
  return Object.entries(FEATURES[feature].scopes)
    .filter(([least, broader]) => ![least, ...broader].some((scope) => held.includes(scope)))
    .map(([least]) => least);
}
