import type { Config } from '../config/config.ts';
import { GUID } from '../config/schema.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { count } from '../runtime/words.ts';
import { savedLogin } from '../teams/auth/logins.ts';
import { FEATURES, type Feature, missingScopes } from '../teams/auth/scopes.ts';
import { failedAs, MissingScope } from '../teams/errors.ts';
import { GraphDirectory } from '../teams/graph/directory.ts';
import { tryReading } from '../teams/graph/messages.ts';
import type { Directory } from '../teams/teams.ts';
import { consentRemedy } from './consent.ts';
import type { Check, CheckResult, Subject } from './findings.ts';

export const signInCheck: Check = {
  name: 'sign-in',
  needs: ['network', 'az'],
  async run({ graph, auth }) {
    const me = await new GraphDirectory(graph).me();
    const login = savedLogin(auth);
    return `${me.name ?? me.id}, through ${login ? `the app registration ${login.clientId}` : 'az'}.`;
  },
};

/** What the signed-in user may do. */
export const accessChecks: Check[] = [
  { name: 'channel scopes', needs: ['sign-in'], run: (subject) => checkScopes(subject, 'channel', 'failed') },
  { name: 'channel', needs: ['config', 'channel scopes'], run: readChannels },
  {
    name: 'people',
    needs: ['config', 'channel scopes'],
    run: ({ config, graph }) => findPeople(config(), new GraphDirectory(graph), 'The directory'),
  },
  { name: 'edit scopes', needs: ['sign-in'], run: (subject) => checkScopes(subject, 'edit', 'warning') },
  { name: 'chat scopes', needs: ['sign-in'], run: (subject) => checkScopes(subject, 'chat', 'warning') },
  { name: 'files scopes', needs: ['sign-in'], run: (subject) => checkScopes(subject, 'files', 'warning') },
];

export async function checkScopes(
  { graph, auth }: Pick<Subject, 'graph' | 'auth'>,
  feature: Feature,
  status: 'failed' | 'warning',
): Promise<CheckResult> {
  const lacking = missingScopes(feature, await graph.tokens.get());
  const { purpose } = FEATURES[feature];
  if (!lacking.length) return { status: 'ok', detail: `Enough to ${purpose}.` };
  const detail = `To ${purpose}, the token lacks ${lacking.join(', ')}.`;
  return { status, detail, ...consentRemedy(feature, lacking, savedLogin(auth)) };
}

/** Only a real read shows whether this tenant lets az's token into a channel. */
async function readChannels({ config, graph, auth }: Subject): Promise<CheckResult | string> {
  const { channels } = config();
  for (const channel of channels) {
    const address = { kind: 'channel', ...channel } as const;
    try {
      await tryReading(graph, address, `read ${channel.channelId}`);
    } catch (error) {
      if (failedAs(error, 'gone')) {
        const hint = `Check that the signed-in user is in that team, or give ${ourCommand('setup')} a fresh link.`;
        throw new Problem(error.message, hint);
      }
      if (!(error instanceof MissingScope)) throw error;
      const remedy = consentRemedy('channel', ['ChannelMessage.Read.All'], savedLogin(auth));
      return { status: 'failed', detail: error.message, ...remedy };
    }
  }
  return `${count(channels.length, 'channel')} read.`;
}

/** A mistyped approver would leave every request unanswered. */
export async function findPeople(
  { allow, approvers = [] }: Config,
  directory: Pick<Directory, 'person'>,
  source: string,
): Promise<CheckResult | string | null> {
  const entries = [...new Set([...approvers, ...(allow === 'members' ? [] : allow)])];
  if (!entries.length) return null;
  const people = await Promise.all(entries.map((entry) => directory.person(entry)));
  const unknown = entries.filter((_, index) => !people[index]);
  if (!unknown.length) return `${source} knows ${people.map((one) => one?.name ?? one?.id).join(', ')}.`;
  // Someone from another organisation is named by id, and counts without a look-up.
  const status = unknown.some((entry) => !GUID.test(entry)) ? 'failed' : 'warning';
  const hint = 'Correct that in teamsConfig.approvers or teamsConfig.allow.';
  return { status, detail: `${source} knows nobody as ${unknown.join(', ')}.`, hint };
}
