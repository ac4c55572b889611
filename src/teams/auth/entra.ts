import { randomUUID } from 'node:crypto';
import {
  type AuthenticationResult,
  type NetworkRequestOptions,
  type NetworkResponse,
  PublicClientApplication,
} from '@azure/msal-node';
import { tryJson } from '../../runtime/files.ts';
import { ourCommand } from '../../runtime/invocation.ts';
import { explain } from '../../runtime/problem.ts';
import { SECOND } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import { networkError, TeamsError } from '../errors.ts';
import { GRAPH_ORIGIN, loopbackOverride } from '../graph/origin.ts';
import { changeLogins, keyOf, type Login, type Registration } from './logins.ts';
import type { Token } from './tokens.ts';

const AUTHORITY = 'https://login.microsoftonline.com';

/** How a person proves who they are. `show` gets the sign-in page's address, or the sentence with the code. */
export interface Flow {
  by: 'browser' | 'device code';
  show(text: string): Promise<void>;
}

/** Entra refused because a scope has no consent. */
export class NoConsent extends TeamsError {}

/** Signs in with a person's help. Nothing is saved. */
export async function signIn(registration: Registration, scopes: string[], flow: Flow): Promise<Login> {
  const { cache } = await withMsal(registration, (app) =>
    flow.by === 'browser'
      ? app.acquireTokenInteractive({
          scopes,
          // The browser's own account is often not the one that should be the agent.
          prompt: 'select_account',
          openBrowser: (url) => flow.show(located(url)),
          successTemplate: 'Teams Presence has your answer. Close this tab and return to the terminal.',
          errorTemplate: 'The sign-in did not work. The terminal says why.',
        })
      : app.acquireTokenByDeviceCode({ scopes, deviceCodeCallback: ({ message }) => void flow.show(message) }),
  );
  return { clientId: registration.clientId, tenantId: registration.tenantId, id: randomUUID(), cache };
}

/** A new token with every scope that has consent by now, so that consent given later needs no new sign-in. */
export async function renew(login: Login): Promise<Token> {
  const { result, cache } = await withMsal(login, async (app) => {
    app.getTokenCache().deserialize(login.cache);
    const [account] = await app.getTokenCache().getAllAccounts();
    if (!account) throw new Error('The saved sign-in names no account.');
    return app.acquireTokenSilent({ account, scopes: [`${GRAPH_ORIGIN}/.default`], forceRefresh: true });
  });
  await changeLogins(({ saved }) => {
    if (saved[keyOf(login)]?.id === login.id) saved[keyOf(login)] = { ...login, cache };
  });
  return { value: result.accessToken, expiresAt: result.expiresOn?.getTime() ?? 0 };
}

function located(url: string): string {
  const origin = loopbackOverride('TEAMS_PRESENCE_AUTHORITY_URL');
  return origin ? url.replace(new URL(url).origin, origin) : url;
}

async function withMsal(
  { clientId, tenantId }: Registration,
  acquire: (app: PublicClientApplication) => Promise<AuthenticationResult | null>,
): Promise<{ result: AuthenticationResult; cache: string }> {
  // MSAL's own client has no deadline, and its errors drop both the network's cause and Entra's words.
  let failure: unknown;
  const send = <T>(method: string, url: string, options?: NetworkRequestOptions): Promise<NetworkResponse<T>> =>
    callEntra<T>(method, url, options).catch((error: unknown) => {
      failure = error;
      throw error;
    });
  const app = new PublicClientApplication({
    auth: { clientId, authority: `${AUTHORITY}/${tenantId}` },
    system: {
      networkClient: {
        sendGetRequestAsync: (url, options) => send('GET', url, options),
        sendPostRequestAsync: (url, options) => send('POST', url, options),
      },
    },
  });
  try {
    const result = await acquire(app);
    if (!result) throw new Error('No token came back.');
    return { result, cache: app.getTokenCache().serialize() };
  } catch (error) {
    throw failure ?? refusal(explain(error));
  }
}

async function callEntra<T>(method: string, url: string, options?: NetworkRequestOptions): Promise<NetworkResponse<T>> {
  const request = { method, headers: options?.headers, body: options?.body, signal: AbortSignal.timeout(20 * SECOND) };
  const [response, text] = await fetch(located(url), request)
    .then(async (answer) => [answer, await answer.text()] as const)
    .catch((error: unknown) => {
      // Whatever became of this call, no post has left the machine.
      const { message, hint } = networkError('Microsoft Entra', error);
      throw new TeamsError('unsent', message, hint);
    });
  const body = tryJson(text) as { error?: string; error_description?: string } | null | undefined;
  if (!body || response.status === 429 || response.status >= 500) {
    const hint = 'If that lasts, check the network or proxy.';
    throw new TeamsError('unsent', `Microsoft Entra gave no usable answer (${response.status}).`, hint);
  }
  if (body.error && body.error !== 'authorization_pending') throw refusal(`${body.error}: ${body.error_description}`);
  return { status: response.status, headers: Object.fromEntries(response.headers), body: body as T };
}

const HINTS: [RegExp, string][] = [
  [/AADSTS700016\b/, 'Check the client id, and that the app is registered in this tenant.'],
  [/AADSTS(90002|900023)\b/, 'Check the tenant id.'],
  [/AADSTS7000218\b/, 'In the registration, under Authentication, allow public client flows.'],
  [/AADSTS(50011|500113)\b/, 'In the registration, add http://localhost as a redirect URI for desktop applications.'],
  [/AADSTS53003\b/, 'A conditional access policy blocks this. If you used a device code, sign in by browser.'],
];

function refusal(said: string): TeamsError {
  const message = `Microsoft Entra refused the sign-in: ${shorten(said.replace(/\s*Trace ID:.*/s, ''), 300)}`;
  const hint = HINTS.find(([code]) => code.test(said))?.[1] ?? `Sign in again with ${ourCommand('login')}.`;
  const Kind = /AADSTS(65001|65004|90094|90095)\b|consent_required/.test(said) ? NoConsent : TeamsError;
  return new Kind('signed-out', message, hint);
}
