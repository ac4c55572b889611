import { existsSync, readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { applyEdits, modify } from 'jsonc-parser';
import type * as z from 'zod';
import { explain, Problem } from '../runtime/problem.ts';
import { count } from '../runtime/words.ts';
import { checkedAs, decodeText, parseJson } from './parse.ts';
import { CONFIG_FILE, gettingStarted, type Project } from './project.ts';
import { configSchema, signInSchema, teamsConfigSchema } from './schema.ts';

type TeamsConfig = z.output<typeof teamsConfigSchema>;

export interface Config extends Omit<TeamsConfig, 'teamId' | 'channelId' | 'agentCommand'> {
  name: string;
  /** Every channel, the main one first. */
  channels: TeamsConfig['channels'];
  agent: { argv: string[]; isCopilot: boolean };
}

const PLACEHOLDER = /^00000000-0000-0000-0000-000000000000$|^19:your-channel-id@/;

export function loadConfig(project: Project): Config {
  return parseConfig(readConfigFile(project.config), project.root);
}

/** Null where the file names no channel yet: it has no `teamsConfig`, or the example's ids. */
export function loadConfigIfSetUp(project: Project): Config | null {
  const json = readConfigFile(project.config);
  return json.teamsConfig === undefined || isExample(json.teamsConfig) ? null : parseConfig(json, project.root);
}

export function readConfigFile(path: string): Record<string, unknown> {
  return parseConfigText(readConfigText(path));
}

export function parseConfig(json: unknown, root: string): Config {
  const { federationName, copilotCommand, teamsConfig } = checkedAs(CONFIG_FILE, configSchema, json);
  const { teamId, channelId, agentCommand, ...settings } = teamsConfig;
  if (isExample(teamsConfig)) {
    throw new Problem(`${CONFIG_FILE} still holds the example's team and channel ids.`, gettingStarted());
  }
  const channels = new Map([{ teamId, channelId }, ...settings.channels].map((one) => [one.channelId, one]));
  return {
    ...settings,
    name: federationName,
    channels: [...channels.values()],
    chats: [...new Set(settings.chats)],
    agent: { argv: splitCommand(agentCommand ?? copilotCommand, root), isCopilot: !agentCommand },
  };
}

/** Where the daemon listens, such as "1 channel and 2 chats". */
export function placesOf({ channels, chats }: Config): string {
  return count(channels.length, 'channel') + (chats.length ? ` and ${count(chats.length, 'chat')}` : '');
}

export const allowsTasks = ({ tasks, permissions }: Pick<Config, 'tasks' | 'permissions'>): boolean =>
  tasks !== false && permissions !== 'deny';

/** Only how to sign in: the rest of the file may still be waiting for `setup`. */
export function loadSignIn(project: Project): Pick<Config, 'auth' | 'tenantId'> {
  return checkedAs(CONFIG_FILE, signInSchema, parseConfigText(editableConfigText(project.config))).teamsConfig;
}

/** The main channel, where the file names one that can be used. */
export function channelIn(teamsConfig: unknown): Config['channels'][number] | undefined {
  const { teamId, channelId } = Object(teamsConfig);
  const { data } = teamsConfigSchema.pick({ teamId: true, channelId: true }).safeParse({ teamId, channelId });
  return isExample(data) ? undefined : data;
}

/** How Copilot is started, whatever the rest of the file holds. */
export function loadCopilotCommand({ config, root }: Project): string[] {
  const schema = configSchema.pick({ copilotCommand: true });
  return splitCommand(checkedAs(CONFIG_FILE, schema, readConfigFile(config)).copilotCommand, root);
}

function isExample(teamsConfig: unknown): boolean {
  const { teamId, channelId } = Object(teamsConfig);
  return PLACEHOLDER.test(teamId) || PLACEHOLDER.test(channelId);
}

/** A configured command as program and arguments. Quotes group words; backslashes are plain, as in Windows paths. */
function splitCommand(command: string | string[], root: string): string[] {
  if (Array.isArray(command)) return command;
  // A bare path with spaces, as people paste it.
  if (/^\S*[\\/]/.test(command) && statSync(resolve(root, command), { throwIfNoEntry: false })?.isFile()) {
    return [command];
  }
  const words: string[] = command.match(/(?:"[^"]*"|(?<![^\s=])'[^']*'|[^\s"])+|"/g) ?? [];
  if (words.includes('"')) throw new Problem(`The command ${command} has a quotation mark that is never closed.`);
  return words.map((word) => word.replace(/"([^"]*)"|(?<![^=])'([^']*)'/g, '$1$2'));
}

/** A key's path, and its new value. Undefined removes the key. */
export type ConfigEdit = [path: string[], value: unknown];

export function readConfigText(path: string): string {
  try {
    return decodeText(CONFIG_FILE, readFileSync(path));
  } catch (error) {
    throw error instanceof Problem ? error : new Problem(`${CONFIG_FILE} cannot be read: ${explain(error)}.`);
  }
}

/** The text that setup starts from. A file that was only just created counts as none. */
export function editableConfigText(path: string): string {
  const text = existsSync(path) ? readConfigText(path) : '';
  return text.trim() ? text : '{}\n';
}

/** Strict JSON, since the federation reads the same file. */
export function parseConfigText(text: string): Record<string, unknown> {
  // Of a key that is set twice, JSON would take the last in silence, and that may be the looser `allow`.
  const json = parseJson(CONFIG_FILE, text, { disallowComments: true }, Object.keys(configSchema.shape));
  if (json?.constructor === Object) return json as Record<string, unknown>;
  throw new Problem(`${CONFIG_FILE} must hold one JSON object, in { and }.`);
}

/** The text with these changes, and the rest as it was written. */
export function editConfigText(text: string, changes: ConfigEdit[]): string {
  const indent = text.match(/^[ \t]+(?=")/m)?.[0] ?? '  ';
  const formattingOptions = { insertSpaces: !indent.includes('\t'), tabSize: indent.length };
  return changes.reduce((edited, [path, value]) => {
    return applyEdits(edited, modify(edited, path, value, { formattingOptions }));
  }, text);
}
