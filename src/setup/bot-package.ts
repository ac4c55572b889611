import { readFileSync } from 'node:fs';
import { zipSync } from 'fflate';
import manifest from '../../package.json' with { type: 'json' };
import type { Config } from '../config/config.ts';
import { shorten } from '../runtime/words.ts';
import { READ_PERMISSION } from '../teams/bot/graph-history.ts';

const MANIFEST_VERSION = '1.25';
/** Without the second, a group chat hands over only mentions, and no quote or typed approval. */
const PERMISSIONS = [READ_PERMISSION, 'ChatMessage.Read.Chat'];
const SCOPES = ['team', 'groupChat', 'personal'];
const COMMANDS = {
  help: 'What I can do',
  status: 'What I am doing, and what is waiting',
  cancel: 'Stop the instruction in this thread',
  retry: 'Run an unfinished instruction again',
  new: 'Forget our earlier conversation',
};

const ICONS = { color: 'color.png', outline: 'outline.png' };

export const iconAt = (file: string): URL => new URL(`icons/${file}`, import.meta.url);
export const shortName = (name: string): string => (name.length > 30 ? shorten(name, 29) : name);

/** The app that a team adds in Teams. It names the bot, and holds no secret and no endpoint. */
export function appManifest({ name, channels: [home] }: Config, appId: string): object {
  // Teams insists on three links. The app is this team's own, so they lead to its channel.
  const link = `https://teams.microsoft.com/l/channel/${encodeURIComponent(home?.channelId ?? '')}/channel?groupId=${home?.teamId}`;
  const commands = Object.entries(COMMANDS).map(([title, description]) => ({ title, description }));
  return {
    $schema: `https://developer.microsoft.com/json-schemas/teams/v${MANIFEST_VERSION}/MicrosoftTeams.schema.json`,
    manifestVersion: MANIFEST_VERSION,
    // Teams refuses a version that starts with 0.
    version: manifest.version.replace(/^\d+/, (major) => String(Number(major) + 1)),
    id: appId,
    name: { short: shortName(name), full: `${name} (Teams Presence)` },
    description: {
      short: 'A coding agent that you can mention',
      full: `Mention ${name} with an instruction. An AI agent works on it in your project, and answers in the thread.`,
    },
    developer: { name: 'Teams Presence', websiteUrl: link, privacyUrl: link, termsOfUseUrl: link },
    icons: ICONS,
    accentColor: '#4f52b2',
    bots: [{ botId: appId, scopes: SCOPES, supportsFiles: true, commandLists: [{ scopes: SCOPES, commands }] }],
    // Lets it into private and shared channels.
    supportsChannelFeatures: 'tier1',
    // With this consent Teams also sends replies that lack a mention, and the bot may read what it missed.
    webApplicationInfo: { id: appId, resource: `api://botid-${appId}` },
    authorization: { permissions: { resourceSpecific: PERMISSIONS.map((name) => ({ name, type: 'Application' })) } },
  };
}

export function appPackage(config: Config, appId: string): Uint8Array {
  const icons = Object.values(ICONS).map((file) => [file, readFileSync(iconAt(file))]);
  return zipSync(
    { 'manifest.json': Buffer.from(JSON.stringify(appManifest(config, appId), null, 2)), ...Object.fromEntries(icons) },
    { level: 0 },
  );
}
