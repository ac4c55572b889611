import { tryJson } from '../../runtime/files.ts';
import { ourCommand } from '../../runtime/invocation.ts';
import { codeOf, explain } from '../../runtime/problem.ts';
import { runProgram } from '../../runtime/spawn.ts';
import { MINUTE } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import { TeamsError } from '../errors.ts';
import { GRAPH_ORIGIN } from '../graph/origin.ts';
import type { Token } from './tokens.ts';

/**
 * A token for this tenant, or with none for the one that az is switched to.
 * Not through AzureCliCredential: on Windows, that opens a console window each time a background process asks.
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
