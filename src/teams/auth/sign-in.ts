import { tryJson } from '../../runtime/files.ts';
import { ourCommand } from '../../runtime/invocation.ts';
import { codeOf, explain } from '../../runtime/problem.ts';
import { runProgram } from '../../runtime/spawn.ts';
import { MINUTE } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import { TeamsError } from '../errors.ts';
import { GRAPH_ORIGIN } from '../http.ts';
import { type AppRegistration, savedLogin } from './logins.ts';
import { claimsOf, type Token, Tokens } from './tokens.ts';

/** What a project's config says about signing in. */
export interface SignIn {
  auth?: AppRegistration;
  tenantId?: string;
}

/** Whether this token's tenant is the one that holds the project's team. */
type TeamCheck = (token: Token) => Promise<boolean>;

/** The signed-in user's tokens for Graph: from a saved login, or else from `az`. */
export function graphTokens({ auth, tenantId }: SignIn, findsTeam?: TeamCheck): Tokens {
  const fromAz = tenantId || !findsTeam ? (): Promise<Token> => azToken(tenantId) : inTeamsTenant(findsTeam);
  const fetchToken = async (): Promise<Token> => {
    const login = savedLogin(auth);
    if (login) return (await import('./entra.ts')).renew(login);
    if (!auth) return fromAz();
    // Never az instead: that would post under another name than the config intends.
    const message = 'Nobody is signed in through the app registration in teamsConfig.auth.';
    throw new TeamsError('signed-out', message, `Run ${ourCommand('login')}.`);
  };
  return new Tokens(fetchToken, () => savedLogin(auth)?.id);
}

/** Where the config names no tenant: follows az to another one only if the team is there. */
function inTeamsTenant(findsTeam: TeamCheck): () => Promise<Token> {
  let tenantId: string | undefined;
  return async () => {
    const token = await azToken(undefined);
    const { tid } = claimsOf(token.value);
    if (tenantId && tid !== tenantId && !(await findsTeam(token))) return azToken(tenantId);
    tenantId = tid;
    return token;
  };
}

/**
 * A token for this tenant, or with none for the one that az is switched to.
 * Not through AzureCliCredential: loading it takes 6 MB, and it starts az without `windowsHide`, which on Windows opens
 * a console window each time a background process asks.
 */
export async function azToken(tenantId: string | undefined, resource = GRAPH_ORIGIN): Promise<Token> {
  const tenant = tenantId ? ['--tenant', tenantId] : [];
  const argv = ['az', 'account', 'get-access-token', '--output', 'json', '--resource', resource, ...tenant];
  // Away from the project: az takes settings from a .azure folder in its working directory.
  const exit = await runProgram(argv, MINUTE, { cwd: process.env.SystemRoot ?? '/' }).catch((error: unknown) => {
    const what = codeOf(error) === 'ENOENT' ? 'is not on PATH' : `cannot be started: ${explain(error)}`;
    const hint = `Install it from https://aka.ms/azure-cli and run \`az login\`, or use ${ourCommand('login')}.`;
    throw new TeamsError('signed-out', `The Azure CLI (az) ${what}.`, hint);
  });
  const { stdout, stderr = 'it did not answer' } = exit ?? {};

  const said = tryJson(stdout) as { accessToken?: string; expires_on?: number; expiresOn?: string } | undefined;
  // Before version 2.54 there is only the local time.
  if (said?.accessToken)
    return { value: said.accessToken, expiresAt: Number(said.expires_on) * 1000 || Date.parse(said.expiresOn ?? '') };
  const refusal = stderr.match(/AADSTS\d+/)?.[0];
  if (refusal || /az login.*--scope/.test(stderr)) {
    // A plain `az login` signs in for Azure alone, and so skips what a policy demands for this resource.
    const login = ['az login', ...tenant, `--scope ${resource}/.default --allow-no-subscriptions`].join(' ');
    const message = `The Azure CLI's sign-in has lapsed, or does not reach Teams${refusal ? ` (${refusal})` : ''}.`;
    throw new TeamsError('signed-out', message, `Run \`${login}\`.`);
  }
  if (stderr.includes('az login'))
    throw new TeamsError('signed-out', 'The Azure CLI is signed out.', 'Run `az login --allow-no-subscriptions`.');
  throw new TeamsError(
    'unsent',
    `The Azure CLI gave no token: ${shorten(stderr, 200)}`,
    `Check that \`${argv.join(' ')}\` works.`,
  );
}
