import { readFileSync } from 'node:fs';
import { closest } from 'fastest-levenshtein';
import type * as z from 'zod';
import { codeOf, explain, Problem } from '../runtime/problem.ts';
import { splitCommand } from './command-line.ts';
import { CONFIG_FILE, gettingStarted, type Project } from './project.ts';
import { configSchema, teamsConfigSchema } from './schema.ts';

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

export function readConfigFile(path: string): unknown {
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path)));
  } catch (error) {
    if (codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA') {
      throw new Problem(`${CONFIG_FILE} is not UTF-8 (Windows PowerShell writes UTF-16).`, 'Save it as UTF-8.');
    }
    throw new Problem(`${CONFIG_FILE} cannot be read as JSON: ${explain(error)}.`);
  }
}

export function parseConfig(json: unknown, root: string): Config {
  const parsed = configSchema.safeParse(json, { reportInput: true });
  if (!parsed.success) throw new Problem(`${CONFIG_FILE}: ${parsed.error.issues.map(describeIssue).join(' ')}`);
  const { federationName, copilotCommand, teamsConfig } = parsed.data;
  const { teamId, channelId, agentCommand, ...settings } = teamsConfig;
  if (PLACEHOLDER.test(teamId) || PLACEHOLDER.test(channelId)) {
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

function describeIssue(issue: z.core.$ZodIssue): string {
  const path = issue.path.join('.') || 'the file';
  if (issue.code === 'unrecognized_keys' && path === 'teamsConfig') {
    const known = Object.keys(teamsConfigSchema.shape);
    return issue.keys.map((key) => `${path}.${key} is not a setting: did you mean ${closest(key, known)}?`).join(' ');
  }
  if (issue.input === undefined && issue.code === 'invalid_type') return `${path} is missing.`;
  return issue.message.startsWith('must') ? `${path} ${issue.message}.` : `${path}: ${issue.message}.`;
}
