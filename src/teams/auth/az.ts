import { text } from 'node:stream/consumers';
import spawn from 'cross-spawn';
import { tryJson } from '../../runtime/files.ts';
import { ourCommand } from '../../runtime/invocation.ts';
import { MINUTE, within } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import { TeamsError } from '../errors.ts';
import type { Token } from './tokens.ts';

/** Not through AzureCliCredential: on Windows, that opens a console window each time a background process asks. */
export async function azToken(resource = 'https://graph.microsoft.com'): Promise<Token> {
  const args = ['account', 'get-access-token', '--output', 'json', '--resource', resource];
  // Windows looks for a program in the working directory first, and the agent can write to ours.
  const az = spawn('az', args, {
    cwd: process.env.SystemRoot ?? '/',
    windowsHide: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const started = new Promise<boolean>((resolve) =>
    az.on('error', () => resolve(false)).on('close', () => resolve(true)),
  );
  const output = [az.stdout, az.stderr].map((stream) => (stream ? text(stream) : ''));
  const [found = true, stdout, stderr = 'it did not answer'] =
    (await within(MINUTE, Promise.all([started, output[0], output[1]]))) ?? [];
  az.kill();

  const said = tryJson(stdout) as { accessToken?: string; expires_on?: number; expiresOn?: string } | undefined;
  // Before version 2.54 there is only the local time.
  if (said?.accessToken)
    return { value: said.accessToken, expiresAt: Number(said.expires_on) * 1000 || Date.parse(said.expiresOn ?? '') };
  if (!found) {
    const cure = `Install it from https://aka.ms/azure-cli and run \`az login\`, or use ${ourCommand('login')}.`;
    throw new TeamsError('signed-out', 'The Azure CLI (az) is not on PATH.', cure);
  }
  if (/az login|AADSTS/.test(stderr)) {
    const detail = stderr.match(/AADSTS\d+/)?.[0];
    throw new TeamsError(
      'signed-out',
      `The Azure CLI is signed out, or its sign-in has lapsed${detail ? ` (${detail})` : ''}.`,
      'Run `az login`.',
    );
  }
  throw new TeamsError(
    'unsent',
    `The Azure CLI gave no token: ${shorten(stderr, 200)}`,
    `Check that \`az ${args.join(' ')}\` works.`,
  );
}
