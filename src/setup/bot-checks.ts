import type { Config } from '../config/config.ts';
import { projectAt } from '../config/project.ts';
import type { Reader } from '../daemon/health.ts';
import { serveHttp } from '../daemon/http.ts';
import { isRunning, readHealth } from '../daemon/lifetime.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { count } from '../runtime/words.ts';
import { botFile, readBotFile } from '../teams/auth/saved-bots.ts';
import { type BotRegistration, Connector } from '../teams/bot/connector.ts';
import { Verifier } from '../teams/bot/endpoint.ts';
import { GraphHistory, PERMISSION_HINT, READ_PERMISSION } from '../teams/bot/graph-history.ts';
import { Roster } from '../teams/bot/roster.ts';
import { asTeamsError, failedAs, TeamsError } from '../teams/errors.ts';
import { tryReading } from '../teams/graph/messages.ts';
import { findPeople } from './access-checks.ts';
import type { Check, CheckResult, Subject } from './findings.ts';
import { installLink } from './teams-cli.ts';

const WITHOUT_GRAPH = 'What is written while the bot is down is lost, and threads have no context.';

/** What a bot needs, in place of what a signed-in user would. */
export function botChecks(config: Config, registration: NonNullable<Config['bot']>): Check[] {
  const connector = new Connector(registration);
  const roster = new Roster(connector, config);
  const socket = registration.connection === 'socket';
  const keys: Check = {
    name: 'bot keys',
    needs: ['network'],
    run: () => new Verifier(connector).loadKeys().then(() => 'The keys that sign activities can be read.'),
  };
  return [
    {
      name: 'bot sign-in',
      needs: ['network'],
      run: () => connector.tokens.get().then(() => `Microsoft gives ${registration.appId} a token.`),
    },
    ...(socket ? [] : [keys]),
    {
      name: 'bot channel',
      needs: ['bot sign-in'],
      async run() {
        for (const { channelId } of config.channels) await roster.everyoneIn(channelId).catch(pointToApp(registration));
        return `The app is in ${count(config.channels.length, 'channel')}.`;
      },
    },
    { name: 'people', needs: ['bot channel'], run: () => findPeople(config, roster, "The channel's roster") },
    { name: 'approvers', run: async () => checkApprovers(config) },
    socket
      ? { name: 'sockets', needs: ['bot sign-in'], run: (subject) => checkSockets(subject, connector) }
      : { name: 'endpoint', run: checkEndpoint },
    { name: 'catch-up', needs: ['bot channel'], run: (subject) => checkCatchUp(subject, connector) },
  ];
}

/** An app that setup registered is added by a link, and not from a file. */
function pointToApp({ appId, tenantId }: BotRegistration): (error: unknown) => never {
  return (error) => {
    const teamsAppId = readBotFile(botFile(appId)).TEAMS_APP;
    if (!teamsAppId || !failedAs(error, 'forbidden', 'gone')) throw error;
    throw new Problem(error.message, `Add the app to the team: ${installLink({ appId, tenantId, teamsAppId })}`);
  };
}

function checkApprovers({ approvers, permissions }: Config): CheckResult | null {
  if (approvers || permissions !== 'ask') return null;
  const detail = 'A bot has no default approver, so whatever needs an approval will be refused.';
  return { status: 'warning', detail, hint: 'Set teamsConfig.approvers.' };
}

async function checkEndpoint({ root }: Subject): Promise<string> {
  const unchecked = 'Whether your tunnel leads there is not checked: open its /health.';
  if (isRunning(projectAt(root))) return `The daemon is running, so its port is not tried. ${unchecked}`;
  const { url, close } = await serveHttp([], () => undefined);
  close();
  return `${url}/api/messages is free. ${unchecked}`;
}

/** Each activity goes to one socket only, so none is opened beside the daemon's. */
async function checkSockets({ root }: Subject, connector: Connector): Promise<string> {
  const project = projectAt(root);
  const { bot, lastError } = (isRunning(project) && readHealth(project)) || {};
  if (bot?.connection === 'socket' && bot.appId === connector.registration.appId) {
    const [name, region] = Object.entries(bot.regions).find(([, { state }]) => state !== 'connected') ?? [];
    if (!region) return `The daemon has a socket in ${Object.keys(bot.regions).join(', ')}.`;
    const hint = (lastError?.message === region.error && lastError?.cure) || `See ${ourCommand('logs')}.`;
    throw new Problem(`The daemon has no socket in ${name}. ${region.error ?? 'It is still connecting.'}`, hint);
  }
  const { openSocket, REGIONS } = await import('../teams/bot/socket.ts');
  for (const region of REGIONS) {
    const socket = await openSocket(connector, region, async () => ({ status: 500 })).catch(asTeamsError);
    if (socket instanceof TeamsError) throw new Problem(`No socket opens in ${region}. ${socket.message}`, socket.hint);
    socket.close();
  }
  return `A socket opens in ${REGIONS.join(', ')}.`;
}

/** Only a real read shows whether the team has granted the permission. */
async function checkCatchUp({ config, graph }: Subject, connector: Connector): Promise<CheckResult | string> {
  const { name, channels } = config();
  const history = new GraphHistory(connector, graph, name);
  const lacking = new Map<string, Reader>();
  history.onReader = (channelId, reader) => void (reader !== 'bot' && lacking.set(channelId, reader));
  for (const channel of channels) {
    const address = { kind: 'channel', ...channel } as const;
    const read = await tryReading(history, address).catch(asTeamsError);
    if (failedAs(read, 'throttled')) throw read;
    if (read instanceof TeamsError && !lacking.has(channel.channelId)) {
      return { status: 'warning', detail: `${WITHOUT_GRAPH} ${read.message}`, hint: 'Check the ids and the network.' };
    }
  }
  if (!lacking.size) return 'The bot may read its channels, for what it misses and for the context of threads.';
  const effect = [...lacking.values()].includes('nobody') ? WITHOUT_GRAPH : 'The signed-in user reads for it.';
  const detail = `The bot lacks the permission ${READ_PERMISSION} in ${[...lacking.keys()].join(', ')}. ${effect}`;
  return { status: 'warning', code: 'permission', detail, hint: PERMISSION_HINT };
}
