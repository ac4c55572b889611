import { closest } from 'fastest-levenshtein';
import type * as z from 'zod';
import { Problem } from '../runtime/problem.ts';
import { splitCommand } from './command-line.ts';
import { editableConfigText, parseConfigText, readConfigText } from './config-file.ts';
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
  const { federationName, copilotCommand, teamsConfig } = checked(configSchema, json);
  const { teamId, channelId, agentCommand, ...settings } = teamsConfig;
  if (isExample(teamsConfig)) {
    throw new Problem(`${CONFIG_FILE} still holds the example's team and channel ids.`, gettingStarted());
  }
  const channels = new Map([{ teamId, channelId }, ...settings.channels].map((one) => [one.channelId, one]));
  return {
    ...settings,
    name: federationName,
    channels: [...channels.values()],
    agent: { argv: splitCommand(agentCommand ?? copilotCommand, root), isCopilot: !agentCommand },
  };
}

/** Only how to sign in: the rest of the file may still be waiting for `setup`. */
export function loadSignIn(project: Project): Pick<Config, 'auth' | 'tenantId'> {
  return checked(signInSchema, parseConfigText(editableConfigText(project.config))).teamsConfig;
}

function isExample(teamsConfig: unknown): boolean {
  const { teamId, channelId } = Object(teamsConfig);
  return PLACEHOLDER.test(teamId) || PLACEHOLDER.test(channelId);
}

function checked<Schema extends z.ZodType>(schema: Schema, json: unknown): z.output<Schema> {
  const parsed = schema.safeParse(json, { reportInput: true });
  if (parsed.success) return parsed.data;
  throw new Problem(`${CONFIG_FILE}: ${parsed.error.issues.map(describeIssue).join(' ')}`);
}

/** A command-line option or a typed answer, held to the same rule as the key that it stands for. */
export function checkedAs<Schema extends z.ZodType>(label: string, schema: Schema, value: unknown): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new Problem(`${label} ${value === undefined ? 'is missing' : parsed.error.issues[0]?.message}.`);
}

function describeIssue(issue: z.core.$ZodIssue): string {
  const path = issue.path.join('.') || 'the file';
  if (issue.code === 'unrecognized_keys' && path === 'teamsConfig') {
    const known = Object.keys(teamsConfigSchema.shape);
    return issue.keys.map((key) => `${path}.${key} is not a setting: did you mean ${closest(key, known)}?`).join(' ');
  }
  if (issue.input === undefined && issue.code === 'invalid_type') return `${path} is missing.`;
  return issue.message.startsWith('must') ? `${path} ${issue.message}.` : `${path}: ${issue.message}.`;
}
