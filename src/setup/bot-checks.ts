import type { Config } from '../config/config.ts';
import { projectAt } from '../config/project.ts';
import { serveHttp } from '../daemon/http.ts';
import { isRunning } from '../daemon/lifetime.ts';
import { explain, Problem } from '../runtime/problem.ts';
import { count } from '../runtime/words.ts';
import { type BotRegistration, Connector } from '../teams/bot/connector.ts';
import { Verifier } from '../teams/bot/endpoint.ts';
import { Roster } from '../teams/bot/roster.ts';
import { failedAs } from '../teams/errors.ts';
import { findPeople, readChannels } from './access-checks.ts';
import type { Check, CheckResult, Subject } from './findings.ts';

/** What a bot needs, in place of what a signed-in user would. */
export function botChecks(config: Config, registration: BotRegistration): Check[] {
  const connector = new Connector(registration);
  const roster = new Roster(connector, config);
  return [
    {
      name: 'bot sign-in',
      needs: ['network'],
      run: () => connector.tokens.get().then(() => `Microsoft gives ${registration.appId} a token.`),
    },
    {
      name: 'bot keys',
      needs: ['network'],
      run: () => new Verifier(connector).loadKeys().then(() => 'The keys that sign activities can be read.'),
    },
    {
      name: 'bot channel',
      needs: ['bot sign-in'],
      async run() {
        for (const { channelId } of config.channels) await roster.everyoneIn(channelId);
        return `The app is in ${count(config.channels.length, 'channel')}.`;
      },
    },
    { name: 'people', needs: ['bot channel'], run: () => findPeople(config, roster, "The channel's roster") },
    { name: 'approvers', run: async () => checkApprovers(config) },
    { name: 'endpoint', run: checkEndpoint },
    { name: 'catch-up', needs: ['network'], run: checkCatchUp },
  ];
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

async function checkCatchUp(subject: Subject): Promise<CheckResult | string> {
  const read = await readChannels(subject).catch((error: unknown): CheckResult => {
    if (failedAs(error, 'throttled')) throw error;
    const { message, hint } = error instanceof Problem ? error : new Problem(explain(error));
    return { status: 'failed', detail: message, hint };
  });
  if (typeof read === 'string') return 'Graph can be read, for what is missed and for the context of threads.';
  const detail = `Without Graph, what is written while the bot is down is lost, and threads have no context. ${read.detail}`;
  return { ...read, status: 'warning', detail };
}
