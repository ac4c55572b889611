import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { userFolders } from '../../config/project.ts';
import { readIfPresent } from '../../runtime/files.ts';

/** A bot that setup registered. Microsoft's CLI writes the first three, and setup adds the others. */
export type SavedBot = Partial<Record<'CLIENT_ID' | 'CLIENT_SECRET' | 'TENANT_ID' | 'TEAMS_APP' | 'PROJECT', string>>;

/** Outside every project, so that neither git nor the agent comes across a secret. */
export const botsFolder = (): string => join(userFolders().data, 'bots');
export const botFile = (appId: string): string => join(botsFolder(), `${appId}.env`);

export const readBotFile = (file: string): SavedBot => parseEnv(readIfPresent(file) ?? '');

export function savedBots(): SavedBot[] {
  const names = existsSync(botsFolder()) ? readdirSync(botsFolder()) : [];
  return names.filter((name) => name.endsWith('.env')).map((name) => readBotFile(join(botsFolder(), name)));
}

let withheld: string | undefined;

/** The bot's client secret, if there is one: the environment's, or else the one that setup saved. */
export function botSecret(appId: string): string | undefined {
  return withheld || process.env.TEAMS_APP_PASSWORD?.trim() || readBotFile(botFile(appId)).CLIENT_SECRET;
}

/** Takes the secret out of our environment, so that nothing we start inherits it: a git hook may be the agent's work. */
export function withholdBotSecret(appId: string): void {
  withheld = botSecret(appId);
  delete process.env.TEAMS_APP_PASSWORD;
}
