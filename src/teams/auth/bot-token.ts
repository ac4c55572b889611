import { createHttpHeaders, type HttpClient } from '@azure/core-rest-pipeline';
import { ClientSecretCredential } from '@azure/identity';
import { failedAs, TeamsError } from '../errors.ts';
import type { TeamsClock } from '../http.ts';
import { AUTHORITY, withEntra } from './entra.ts';
import { botFile, readBotFile } from './saved-bots.ts';
import type { Token } from './tokens.ts';

/** A token for the bot itself, and not for a user. */
export function botToken(
  { tenantId, appId, password }: { tenantId: string; appId: string; password: string },
  resource: string,
  route: { origin?: string; clock: TeamsClock },
): Promise<Token> {
  return withEntra(route, async (send) => {
    const httpClient: HttpClient = {
      async sendRequest(request) {
        const init = { method: request.method, headers: request.headers.toJSON(), body: request.body as string };
        const { status, headers, body } = await send(request.url, init);
        return { request, status, headers: createHttpHeaders(headers), bodyAsText: JSON.stringify(body) };
      },
    };
    // Never used, since `send` minds the proxy. Without it the library parses ALL_PROXY, and fails on a bare address.
    const proxyOptions = { host: 'http://localhost', port: 0 };
    // A new credential each time, since one that is kept hands out a refused token again.
    const options = { authorityHost: AUTHORITY, httpClient, proxyOptions, retryOptions: { maxRetries: 0 } };
    const got = await new ClientSecretCredential(tenantId, appId, password, options).getToken(`${resource}/.default`);
    return { value: got.token, expiresAt: got.expiresOnTimestamp };
  }).catch((error: unknown) => {
    const saved = readBotFile(botFile(appId)).CLIENT_SECRET === password;
    const holder = saved ? `CLIENT_SECRET in ${botFile(appId)}` : 'TEAMS_APP_PASSWORD';
    const hint = `Check teamsConfig.bot, and that ${holder} is the secret's value and has not expired.`;
    throw failedAs(error, 'signed-out') ? new TeamsError('signed-out', error.message, hint) : error;
  });
}
