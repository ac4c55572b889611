import lockfile from 'proper-lockfile';
import writeFileAtomic from 'write-file-atomic';
import { tenantOfLink } from '../config/channel-link.ts';
import {
  type Config,
  type ConfigEdit,
  channelIn,
  editableConfigText,
  editConfigText,
  parseConfig,
  parseConfigText,
} from '../config/config.ts';
import { checkedAs } from '../config/parse.ts';
import type { Project } from '../config/project.ts';
import { fields } from '../config/schema.ts';
import { isUserId, userIdFrom } from '../gateway/ids.ts';
import { Problem } from '../runtime/problem.ts';
import { type Channel, NOTES_ID } from '../teams/address.ts';

export interface SetupOptions {
  name?: string;
  link?: string;
  teamId?: string;
  channelId?: string;
  approver?: string[];
  chat?: string[];
  yes?: boolean;
  bot?: boolean;
  socket?: boolean;
  appId?: string;
  tenantId?: string;
}

/** A link also names the channel's tenant. */
export type LinkedChannel = Channel & { tenantId?: string };

export interface SetupAnswers {
  name?: string;
  channel?: LinkedChannel;
  /** Chats to add to those on file, by their ids. */
  chats?: string[];
  /** Everyone who may approve, the owner included. Undefined leaves the config as it is. */
  approvers?: string[];
  bot?: { appId: string; tenantId: string; connection?: 'https' | 'socket' };
}

export const nameFrom = (typed: unknown): string => checkedAs('The name', fields.name, typed);
export const channelFrom = (pasted: string): LinkedChannel => ({
  ...checkedAs('The link', fields.channelLink, pasted),
  tenantId: tenantOfLink(pasted),
});

/** Addresses as people type them, or as Outlook copies them: `Ravi Menon <ravi@contoso.example>; …`. */
export function peopleFrom(typed: string): string[] {
  return typed.split(/[;\n]/).flatMap((entry) => {
    const idsIn = (text: string): string[] => (text.match(/[^\s<>,"]+/g) ?? []).map(userIdFrom);
    // Only what stands before an address in brackets may be a name.
    const strict = entry.replace(/(?<=^|>)[^<>]*(?=<)/g, (name) => ` ${idsIn(name).filter(isUserId).join(' ')} `);
    const ids = idsIn(strict);
    if (ids.every(isUserId)) return ids;
    throw new Problem(
      `"${entry.trim()}" is neither a mail address nor a user's id.`,
      'Give one such as ravi@contoso.example.',
    );
  });
}

export function answersIn({ name, link, teamId, channelId, chat }: SetupOptions): SetupAnswers {
  const answers: SetupAnswers = {};
  if (name !== undefined) answers.name = nameFrom(name);
  if (chat) answers.chats = chat.map((one) => checkedAs('--chat', fields.chatLink, one));
  if (link !== undefined) answers.channel = channelFrom(link);
  if (teamId !== undefined || channelId !== undefined) {
    answers.channel = {
      teamId: checkedAs('--team-id', fields.id, teamId),
      channelId: checkedAs('--channel-id', fields.channelId, channelId),
    };
  }
  return answers;
}

/** The name, channel and bot that the file already holds, where they are usable. */
export function answersOnFile(text: string): SetupAnswers {
  const { federationName, teamsConfig } = parseConfigText(text);
  const name = fields.name.safeParse(federationName).data;
  return { name, bot: Object(teamsConfig).bot, channel: channelIn(teamsConfig) };
}

/** The file's text with these answers in it, and the config that it would be. */
export function withAnswers(text: string, root: string, answers: SetupAnswers): { text: string; config: Config } {
  const changes: ConfigEdit[] = [
    [['federationName'], answers.name],
    [['teamsConfig', 'teamId'], answers.channel?.teamId],
    [['teamsConfig', 'channelId'], answers.channel?.channelId],
    [['teamsConfig', 'tenantId'], answers.channel?.tenantId],
    [['teamsConfig', 'chats'], answers.chats && withChats(text, answers.chats)],
    [['teamsConfig', 'approvers'], answers.approvers],
    [['teamsConfig', 'bot'], answers.bot],
  ];
  const given = changes.filter(([, value]) => value !== undefined);
  const edited = editConfigText(text, given);
  return { text: edited, config: parseConfig(parseConfigText(edited), root) };
}

/** The file's own entries stay as they were written. */
function withChats(text: string, added: string[]): unknown[] {
  const listed: unknown[] = [Object(parseConfigText(text).teamsConfig).chats ?? []].flat();
  const ids = listed.map((one) => fields.chatLink.safeParse(one).data);
  const fresh = [...new Set(added)].filter((id) => !ids.includes(id));
  return [...listed, ...fresh.map((id) => (id === NOTES_ID ? 'notes' : id))];
}

/** Read anew, since the federation may have written the file while we asked. */
export async function saveAnswers(project: Project, answers: SetupAnswers): Promise<void> {
  const release = await lockfile.lock(project.config, { realpath: false, retries: 4 });
  try {
    const before = editableConfigText(project.config);
    const { text } = withAnswers(before, project.root, answers);
    if (text !== before) await writeFileAtomic(project.config, text);
  } finally {
    await release();
  }
}

/** Who will be able to do what, in a sentence each. */
export function describeAccess(
  { name, allow, permissions, chats }: Config,
  approvers: string[],
  bot: boolean,
): string[] {
  const who =
    allow === 'members'
      ? `everyone in the channel ${chats.length ? 'or a listed chat ' : ''}who belongs to your organisation, but no guests`
      : [...(bot ? [] : ['you']), ...allow].join(', ');
  const calls = {
    ask: approvers.length
      ? `Commands and edits wait for a yes from ${approvers.join(' or ')}.`
      : 'A bot has no default approver, so commands and edits are refused. Use --approver, or teamsConfig.approvers.',
    allow: 'Its commands and edits run on this machine WITHOUT approval (teamsConfig.permissions).',
    deny: 'Its commands and edits are all refused (teamsConfig.permissions).',
  };
  return [
    `Who can instruct @${name}: ${who}.`,
    'It can read this project, and answer with what it reads.',
    calls[permissions],
  ];
}
