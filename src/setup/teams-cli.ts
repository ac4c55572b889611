import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import type { Config } from '../config/config.ts';
import { ignoreInGit, slugOf } from '../config/project.ts';
import { GUID } from '../config/schema.ts';
import { tryJson } from '../runtime/files.ts';
import { codeOf, Problem } from '../runtime/problem.ts';
import { runProgram, startProgram } from '../runtime/spawn.ts';
import { MINUTE } from '../runtime/time.ts';
import { shorten } from '../runtime/words.ts';
import { botFile, botsFolder, readBotFile, savedBots } from '../teams/auth/saved-bots.ts';
import { appManifest, iconAt, shortName } from './bot-package.ts';

const TEAMS = ['teams', '--disable-auto-update'];
const DEADLINE_MS = 5 * MINUTE;
const INSTALL = 'Install it with `npm install --global @microsoft/teams.cli@latest`, then run setup again.';

const guid = z.string().toLowerCase().regex(GUID);
const allowed = z.boolean().nullish();
const statusSchema = z.union([
  z.object({ loggedIn: z.literal(false) }),
  z.object({
    loggedIn: z.literal(true),
    username: z.string(),
    tenantId: guid,
    tdp: z.object({ sideloading: z.object({ tenant: allowed, user: allowed }).nullish() }).nullish(),
  }),
]);
const failureSchema = z.object({ error: z.object({ message: z.string(), suggestion: z.string().optional() }) });

/** Who is signed in to Microsoft's Teams CLI. */
export interface Account {
  username: string;
  tenantId: string;
  /** False only where the tenant is known to forbid it. */
  mayUpload: boolean;
}

/** A bot that setup has registered, with the Teams app that holds it. */
export interface RegisteredBot {
  appId: string;
  tenantId: string;
  teamsAppId: string;
}

/** Throws unless the CLI is there and knows socket mode. */
export async function requireCli(): Promise<void> {
  const exit = await runProgram(['teams', '--version'], MINUTE).catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT') throw error;
    throw new Problem("A bot is registered through Microsoft's Teams CLI, and `teams` is not on PATH.", INSTALL);
  });
  const version = exit?.stdout.match(/\d+\.\d+\.\d+/)?.[0];
  if (!version || version.localeCompare('3.1.0', 'en', { numeric: true }) < 0) {
    throw new Problem(`Socket mode needs Microsoft's Teams CLI 3.1.0 or later, not ${version ?? 'this one'}.`, INSTALL);
  }
}

export async function cliAccount(): Promise<Account | null> {
  const status = await teams(['status'], statusSchema, 'say who is signed in');
  if (!status.loggedIn) return null;
  const { username, tenantId, tdp } = status;
  const mayUpload = tdp?.sideloading?.tenant !== false && tdp?.sideloading?.user !== false;
  return { username: username.toLowerCase(), tenantId, mayUpload };
}

/** The CLI opens a browser, and says in the terminal what to do there. */
export async function cliLogin(output: NodeJS.WritableStream): Promise<void> {
  const child = startProgram([...TEAMS, 'login'], {});
  child.stdin.end();
  for (const stream of [child.stdout, child.stderr]) stream.pipe(output, { end: false });
  await once(child, 'close');
}

/** The bot that an earlier run registered for this project, so that an interrupted setup makes no second one. */
export function registeredFor(root: string, tenantId: string): RegisteredBot | undefined {
  const { CLIENT_ID, TEAMS_APP } =
    savedBots().find(({ PROJECT, TENANT_ID }) => PROJECT === slugOf(root) && TENANT_ID?.toLowerCase() === tenantId) ??
    {};
  return CLIENT_ID && TEAMS_APP ? { appId: CLIENT_ID.toLowerCase(), tenantId, teamsAppId: TEAMS_APP } : undefined;
}

/** Registers a bot in socket mode. The CLI writes the secret to the user's data folder, and it is never printed. */
export async function registerBot(root: string, name: string, tenantId: string): Promise<RegisteredBot> {
  mkdirSync(botsFolder(), { recursive: true, mode: 0o700 });
  // Some people keep their whole home folder in git.
  ignoreInGit(botsFolder(), ['*']);
  const file = botFile(`new-${randomUUID()}`);
  writeFileSync(file, '', { mode: 0o600 });
  try {
    const { botId, teamsAppId } = await teams(
      [
        ...['app', 'create', '--name', shortName(name), '--messaging-mode', 'socket', '--teams-managed'],
        ...['--color-icon', fileURLToPath(iconAt('color.png')), '--outline-icon', fileURLToPath(iconAt('outline.png'))],
        ...['--env', file],
      ],
      z.object({ botId: guid, teamsAppId: guid }),
      'register the bot',
    );
    appendFileSync(file, `\nTEAMS_APP=${teamsAppId}\nPROJECT=${slugOf(root)}\n`);
    renameSync(file, botFile(botId));
    return { appId: botId, tenantId, teamsAppId };
  } finally {
    if (existsSync(file) && !readBotFile(file).CLIENT_SECRET) rmSync(file);
  }
}

/** Puts our manifest in place of the CLI's own, which asks for no permission. */
export async function uploadManifest(config: Config, { appId, teamsAppId }: RegisteredBot): Promise<void> {
  const file = join(botsFolder(), `${appId}.json`);
  writeFileSync(file, JSON.stringify(appManifest(config, appId)));
  await teams(['app', 'manifest', 'upload', file, teamsAppId], z.object({}), "upload the app's manifest").finally(() =>
    rmSync(file),
  );
}

export const installLink = ({ teamsAppId, tenantId }: RegisteredBot): string =>
  `https://teams.microsoft.com/l/app/${teamsAppId}?installAppPackage=true&appTenantId=${tenantId}`;

async function teams<T>(args: string[], schema: z.ZodType<T>, doing: string): Promise<T> {
  const exit = await runProgram([...TEAMS, ...args, '--json'], DEADLINE_MS);
  const said = tryJson(exit?.stdout);
  const answer = exit?.code === 0 ? schema.safeParse(said).data : undefined;
  if (answer) return answer;
  const { message, suggestion } = failureSchema.safeParse(said).data?.error ?? {};
  // Never its output as a whole, which may hold a secret.
  const cause = message ?? (exit?.stderr.trim() || 'it gave no answer that I know.');
  throw new Problem(`Microsoft's Teams CLI could not ${doing}: ${shorten(cause, 400)}`, suggestion);
}
