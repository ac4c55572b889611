import { AzureCliCredential } from '@azure/identity';
import { ourCommand } from '../../runtime/invocation.ts';
import { explain } from '../../runtime/problem.ts';
import { SECOND } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import { TeamsError } from '../errors.ts';
import type { Token } from './tokens.ts';

export async function azToken(): Promise<Token> {
  try {
    const credential = new AzureCliCredential({ processTimeoutInMs: 60 * SECOND });
    const { token, expiresOnTimestamp } = await credential.getToken('https://graph.microsoft.com/.default');
    return { value: token, expiresAt: expiresOnTimestamp };
  } catch (error) {
    const cause = explain(error);
    if (/could not be found/.test(cause)) {
      const cure = `Install it from https://aka.ms/azure-cli and run \`az login\`, or use ${ourCommand('login')}.`;
      throw new TeamsError('signed-out', 'The Azure CLI (az) is not on PATH.', cure);
    }
    if (/az login|AADSTS/.test(cause)) {
      throw new TeamsError('signed-out', 'The Azure CLI is signed out, or its sign-in has lapsed.', 'Run `az login`.');
    }
    const cure = 'Check that `az account get-access-token --resource https://graph.microsoft.com` works.';
    throw new TeamsError('unsent', `The Azure CLI gave no token: ${shorten(cause, 200)}`, cure);
  }
}
