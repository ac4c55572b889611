import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { parse } from 'dotenv';
import { secretsRoot } from '../config/project.ts';
import { readIfPresent } from '../runtime/files.ts';
import { Problem } from '../runtime/problem.ts';
import { Secrets } from '../secrets/secrets.ts';
import { DEFAULT_AUDIT_PATH } from './audit.ts';
import { channelAmong, channelFrom, entriesOf, type NamedChannel, userIdFrom } from './ids.ts';

type Variables = Record<string, string | undefined>;

export interface GatewaySettings {
  users: string[];
  channels: NamedChannel[];
  /** Where a request goes when the person's chat cannot be used. */
  fallback: NamedChannel | null;
  dryRun: boolean;
  auditPath: string;
  /** How many posts one person or channel gets in an hour. */
  hourlyLimit: number;
  secret: string | null;
  requireSecret: boolean;
  quiet: boolean;
}

/** The text of `.env` in the working folder. */
function readDotenv(): string {
  // Python projects often give their virtual environment this name.
  if (statSync('.env', { throwIfNoEntry: false })?.isDirectory()) return '';
  const text = readIfPresent('.env') ?? '';
  if (text.includes('\0'))
    throw new Problem('.env is not UTF-8 (Windows PowerShell writes UTF-16).', 'Save it as UTF-8.');
  return text;
}

/** The environment over `.env`, with names in any case. The process's own environment is left alone. */
export function readVariables(): Variables {
  const all = [...Object.entries(parse(readDotenv())), ...Object.entries(process.env)];
  return Object.fromEntries(all.map(([name, value]) => [name.toUpperCase(), value?.trim()]));
}

/** `.env` counts also in a home folder, which is not searched. */
export async function watchSecrets(stop: AbortSignal): Promise<Secrets> {
  const secrets = Secrets.watching(secretsRoot(), process.env, stop);
  await secrets.holdsSecret('.env', readDotenv());
  return secrets;
}

export function parseSettings(variables: Variables): GatewaySettings {
  const channels = entriesOf(variables.MSTEAMS_ALLOWED_CHANNEL_IDS ?? '').map(channelFrom);
  const pasted = variables.MSTEAMS_FALLBACK_CHANNEL_ID;
  const fallback = pasted ? channelAmong(channels, pasted) : null;
  if (fallback === undefined)
    throw new Problem('MSTEAMS_FALLBACK_CHANNEL_ID must also be in MSTEAMS_ALLOWED_CHANNEL_IDS.');
  const limit = variables.MSTEAMS_MAX_MESSAGES_PER_HOUR || '30';
  if (!/^[1-9]\d{0,8}$/.test(limit)) {
    throw new Problem(`MSTEAMS_MAX_MESSAGES_PER_HOUR must be a whole number, 1 or more, not "${limit}".`);
  }
  return {
    users: entriesOf(variables.MSTEAMS_ALLOWED_USER_IDS ?? '').map(userIdFrom),
    channels,
    fallback,
    dryRun: isOn(variables, 'MSTEAMS_NOTIFICATION_DRY_RUN'),
    auditPath: resolve((variables.MSTEAMS_AUDIT_LOG_PATH || DEFAULT_AUDIT_PATH).replace(/^~(?=[\\/])/, homedir)),
    hourlyLimit: Number(limit),
    secret: variables.MSTEAMS_INBOUND_SHARED_SECRET || null,
    requireSecret: isOn(variables, 'MSTEAMS_REQUIRE_INBOUND_AUTH'),
    quiet: /^(error|critical)$/i.test(variables.LOG_LEVEL ?? ''),
  };
}

/** A safeguard is on until it is plainly switched off. */
function isOn(variables: Variables, name: string): boolean {
  const value = variables[name] || 'true';
  if (/^(true|t|yes|y|on|1)$/i.test(value)) return true;
  if (/^(false|f|no|n|off|0)$/i.test(value)) return false;
  throw new Problem(`${name} must be true or false, not "${value}".`);
}
