import { once } from 'node:events';
import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { addAbortSignal, pipeline, Readable } from 'node:stream';
import { constants, createGunzip } from 'node:zlib';
import { proxyAgentFor } from './proxy.ts';

// Not Node's `fetch`, which takes more memory, and more work for each call.

export interface HttpRequest {
  method?: string;
  headers?: Record<string, string>;
  body?: string | Buffer;
  signal?: AbortSignal;
  /** How many redirects it follows. */
  redirects?: number;
}

export interface HttpReply<Body = Buffer> {
  status: number;
  ok: boolean;
  headers: IncomingHttpHeaders;
  body: Body;
}

/** No connection was made, so the server has got nothing. */
export class NotConnected extends Error {}

export const MAX_REDIRECTS = 5;
const HEADERS = { accept: '*/*', 'user-agent': 'teams-presence' };

/** One request and its whole response. */
export async function request(url: string | URL, init: HttpRequest): Promise<HttpReply> {
  const reply = await openRequest(url, init);
  return { ...reply, body: Buffer.concat(await reply.body.toArray()) };
}

/** Resolves once the response begins. Its body must be read or destroyed. */
export async function openRequest(url: string | URL, init: HttpRequest): Promise<HttpReply<Readable>> {
  const incoming = await transmit(new URL(url), init);
  const { statusCode: status = 0, headers } = incoming;
  const repeatable =
    [307, 308].includes(status) || ([301, 302, 303].includes(status) && (init.method ?? 'GET') === 'GET');
  if (init.redirects && headers.location && repeatable) {
    incoming.destroy();
    const next = new URL(headers.location, url);
    const { authorization: _, ...anonymous } = init.headers ?? {};
    const sameOrigin = next.origin === new URL(url).origin;
    return openRequest(next, {
      ...init,
      headers: sameOrigin ? init.headers : anonymous,
      redirects: init.redirects - 1,
    });
  }
  // The flush lets a body be empty. Whoever reads the stream gets its errors.
  const unzipped = (): Readable => pipeline(incoming, createGunzip({ finishFlush: constants.Z_SYNC_FLUSH }), () => {});
  const body = headers['content-encoding'] === 'gzip' ? unzipped() : incoming;
  return { status, ok: status >= 200 && status < 300, headers, body };
}

/** The same way out, for a library that takes a `fetch`. */
export async function fetchThroughProxy(url: string | URL, init?: RequestInit): Promise<Response> {
  const { status, body, ...reply } = await openRequest(url, {
    method: init?.method,
    headers: Object.fromEntries(new Headers(init?.headers)),
    body: init?.body as string | undefined,
    signal: init?.signal ?? undefined,
    redirects: init?.redirect === 'manual' ? 0 : MAX_REDIRECTS,
  });
  const stream = [204, 205, 304].includes(status) ? void body.resume() : (Readable.toWeb(body) as ReadableStream);
  return new Response(stream, { status, headers: reply.headers as Record<string, string> });
}

async function transmit(url: URL, { method, headers, body, signal }: HttpRequest): Promise<IncomingMessage> {
  const secure = url.protocol === 'https:';
  const all = { ...HEADERS, ...headers, 'accept-encoding': 'gzip' };
  const options = { method, headers: all, signal, agent: await proxyAgentFor(url) };
  const outgoing = (secure ? httpsRequest : httpRequest)(url, options);
  let connected = false;
  outgoing.once('socket', (socket) => {
    connected = outgoing.reusedSocket || !(secure || socket.connecting);
    if (!connected) socket.once(secure ? 'secureConnect' : 'connect', () => (connected = true));
  });
  // Or the proxy's refusal would pass for the server's.
  outgoing.once('proxyConnect', ({ statusCode }: { statusCode: number }) => {
    if (statusCode !== 200) outgoing.destroy(new Error(`the proxy answered ${statusCode}`));
  });
  // A later error also ends the response's stream.
  outgoing.on('error', () => {}).end(body);
  const [incoming] = await once(outgoing, 'response', { signal }).catch((cause: unknown) => {
    throw connected ? cause : new NotConnected('No connection', { cause });
  });
  // Or a body with no stated length would seem to end at the deadline.
  return signal ? addAbortSignal(signal, incoming) : incoming;
}
