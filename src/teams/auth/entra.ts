import { randomUUID } from 'node:crypto';
import {
  type AuthenticationResult,
  type INetworkModule,
  type NetworkResponse,
  PublicClientApplication,
} from '@azure/msal-node';
import { tryJson } from '../../runtime/files.ts';
import type { HttpRequest } from '../../runtime/http-client.ts';
import { ourCommand } from '../../runtime/invocation.ts';
import { codeOf, explain } from '../../runtime/problem.ts';
import { shorten } from '../../runtime/words.ts';
import { TeamsError } from '../errors.ts';
import { exchange, GRAPH_ORIGIN, loopbackOverride, type TeamsClock } from '../http.ts';
import { type AppRegistration, changeLogins, keyOf, type Login } from './logins.ts';
import type { Token } from './tokens.ts';

export const AUTHORITY = 'https://login.microsoftonline.com';

/** How a person proves who they are. `show` gets the sign-in page's address, or the sentence with the code. */
export interface SignInFlow {
  by: 'browser' | 'device code';
  show(text: string): Promise<void>;
}

/** Entra refused because a scope has no consent. */
export class NoConsent extends TeamsError {}

/**
 * Signs in with a person's help. Nothing is saved. This uses MSAL itself, because @azure/identity gives no access to
 * MSAL's cache: it could neither open the saved logins nor, without a native plug-in, save a new one.
 */
export async function signIn(registration: AppRegistration, scopes: string[], flow: SignInFlow): Promise<Login> {
  const { cache } = await withMsal(registration, (app) =>
    flow.by === 'browser'
      ? app.acquireTokenInteractive({
          scopes,
          // The browser's own account is often not the one that should be the agent.
          prompt: 'select_account',
          openBrowser: (url) => flow.show(located(url, authorityOverride())),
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
  }).catch((error) => {
    // As on a full disk. The token is good, and the saved sign-in stays valid.
    if (!codeOf(error)) throw error;
  });
  return { value: result.accessToken, expiresAt: result.expiresOn?.getTime() ?? 0 };
}

const authorityOverride = (): string | undefined => loopbackOverride('TEAMS_PRESENCE_AUTHORITY_URL');
const located = (url: string, origin?: string): string => (origin ? url.replace(new URL(url).origin, origin) : url);

function withMsal(
  { clientId, tenantId }: AppRegistration,
  acquire: (app: PublicClientApplication) => Promise<AuthenticationResult | null>,
): Promise<{ result: AuthenticationResult; cache: string }> {
  return withEntra({ origin: authorityOverride() }, async (send) => {
    const networkClient: INetworkModule = {
      sendGetRequestAsync: (url, options) => send(url, { headers: options?.headers }),
      sendPostRequestAsync: (url, options) => send(url, { method: 'POST', ...options }),
    };
    const auth = { clientId, authority: `${AUTHORITY}/${tenantId}` };
    const app = new PublicClientApplication({ auth, system: { networkClient } });
    const result = await acquire(app);
    if (!result) throw new Error('No token came back.');
    return { result, cache: app.getTokenCache().serialize() };
  });
}

/**
 * Lends a library our way to Entra. The libraries' own have no deadline and take no loopback `origin`, and their errors
 * drop both the network's cause and Entra's words.
 */
export async function withEntra<Result>(
  { origin, clock }: { origin?: string; clock?: TeamsClock },
  work: (send: <T>(url: string, init: HttpRequest) => Promise<NetworkResponse<T>>) => Promise<Result>,
): Promise<Result> {
  let failure: unknown;
  return work(<T>(url: string, init: HttpRequest) =>
    callEntra<T>(located(url, origin), init, clock).catch((error: unknown) => {
      failure = error;
      throw error;
    }),
  ).catch((error: unknown) => {
    throw failure ?? refusal(explain(error));
  });
}

async function callEntra<T>(url: string, init: HttpRequest, clock?: TeamsClock): Promise<NetworkResponse<T>> {
  const reply = await exchange('Microsoft Entra', url, init, { clock }).catch((error: TeamsError) => {
    // Whatever became of this call, no post has left the machine.
    throw new TeamsError('unsent', error.message, error.hint);
  });
  const body = tryJson(reply.body.toString()) as { error?: string; error_description?: string } | null | undefined;
  if (!body || reply.status === 429 || reply.status >= 500) {
    const hint = 'If that lasts, check the network or proxy.';
    throw new TeamsError('unsent', `Microsoft Entra gave no usable answer (${reply.status}).`, hint);
  }
  if (body.error && body.error !== 'authorization_pending') throw refusal(`${body.error}: ${body.error_description}`);
  return { status: reply.status, headers: reply.headers as Record<string, string>, body: body as T };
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
