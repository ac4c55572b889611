import type { Agent } from 'node:http';
import WebSocket from 'ws';
import { tryJson } from '../../runtime/files.ts';
import { proxyAgentFor } from '../../runtime/proxy.ts';
import { SECOND } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import { TeamsError } from '../errors.ts';
import { exchange, isLoopback, jsonFrom } from '../http.ts';

export const SERVICE = "Teams' socket service";
const END = '\x1e';
const TYPE = { call: 1, result: 3, ping: 6, close: 7 };
const PING_MS = 15 * SECOND;
const SILENCE_MS = 30 * SECOND;
const MAX_REDIRECTS = 3;

/** Where a hub is, and the token that opens one connection to it. */
export interface HubAccess {
  url: string;
  accessToken: string;
}

type Negotiated = HubAccess & { agent?: Agent };

interface HubRecord {
  type?: number;
  target?: string;
  arguments?: unknown[];
  invocationId?: string;
  error?: string;
}

/** Takes a call from the server, and resolves to its result. */
type OnCall = (target: string, argument: unknown) => Promise<unknown>;

const bearer = ({ accessToken }: HubAccess): Record<string, string> => ({ authorization: `Bearer ${accessToken}` });
const failure = (what: string): TeamsError => new TeamsError('unconfirmed', `${SERVICE} ${what}.`);

/** SignalR's first step, which gives the WebSocket's address. With `local`, only a simulator's address will do. */
export async function negotiate(access: HubAccess, local: boolean, redirects = 0): Promise<Negotiated> {
  const hub = URL.parse(access.url);
  if (!hub || !(local ? isLoopback(hub) : hub.protocol === 'https:')) {
    throw failure('named an address that is not safe');
  }
  const url = new URL(hub);
  url.pathname = url.pathname.replace(/\/?$/, '/negotiate');
  url.searchParams.set('negotiateVersion', '1');
  const { ok, status, body } = await exchange(SERVICE, url, { method: 'POST', headers: bearer(access) });
  if (!ok) throw failure(`refused to negotiate: ${status}`);
  const answer = jsonFrom<Partial<HubAccess> & { connectionToken?: string }>(SERVICE, body);
  if (answer.url && redirects < MAX_REDIRECTS) {
    return negotiate({ url: answer.url, accessToken: answer.accessToken ?? access.accessToken }, local, redirects + 1);
  }
  if (!answer.connectionToken) throw failure('offered no connection');
  hub.searchParams.set('id', answer.connectionToken);
  return { ...access, url: hub.href.replace(/^http/, 'ws'), agent: await proxyAgentFor(hub) };
}

/**
 * One SignalR connection with the JSON protocol, on which only the server makes calls.
 * Not Microsoft's client: that hides its dependencies from bundlers, and cannot go through a proxy.
 */
export class HubConnection {
  /** Resolves to why it ended. */
  readonly closed: Promise<TeamsError>;
  readonly #socket: WebSocket;
  readonly #calls = new Set<Promise<void>>();
  #ended: (cause: TeamsError) => void = () => undefined;
  #pings: NodeJS.Timeout | undefined;
  readonly #silence: NodeJS.Timeout;

  constructor(
    negotiated: Negotiated,
    private readonly onCall: OnCall,
  ) {
    this.closed = new Promise((resolve) => {
      this.#ended = resolve;
    });
    this.#silence = setTimeout(() => this.close(failure('went silent')), SILENCE_MS);
    this.#socket = new WebSocket(negotiated.url, {
      headers: bearer(negotiated),
      agent: negotiated.agent,
      perMessageDeflate: false,
    });
    this.#socket.onopen = () => {
      this.#send({ protocol: 'json', version: 1 });
      this.#pings = setInterval(() => this.#send({ type: TYPE.ping }), PING_MS);
    };
    this.#socket.onmessage = ({ data }) => {
      this.#silence.refresh();
      for (const record of String(data).split(END)) this.#take(tryJson(record) ?? {});
    };
    this.#socket.onerror = () => this.close(this.#pings ? failure('dropped the connection') : blocked());
    this.#socket.onclose = () => this.close(failure('closed the connection'));
  }

  /** Resolves once the calls that have come so far are answered. */
  async answered(): Promise<void> {
    await Promise.all(this.#calls);
  }

  close(cause = failure('is no longer needed')): void {
    clearInterval(this.#pings);
    clearTimeout(this.#silence);
    this.#ended(cause);
    this.#socket.close();
  }

  #take({ type, target, arguments: given, invocationId, error }: HubRecord): void {
    // A refused handshake is a record with an error and no type.
    if (type === TYPE.close || (!type && error)) {
      this.close(failure(`closed the connection${error ? ` (${shorten(String(error), 120)})` : ''}`));
    } else if (type === TYPE.call) {
      const call = this.onCall(String(target), given?.[0]).then((result = null) => {
        if (invocationId) this.#send({ type: TYPE.result, invocationId, result });
        this.#calls.delete(call);
      });
      this.#calls.add(call);
    }
  }

  #send(record: object): void {
    if (this.#socket.readyState === this.#socket.OPEN) this.#socket.send(JSON.stringify(record) + END);
  }
}

/** The same host has just answered HTTPS, so something between is likely. */
function blocked(): TeamsError {
  const hint = 'Your proxy or firewall must let WebSockets through to *.service.signalr.net.';
  return new TeamsError('unsent', `${SERVICE} answers, but no WebSocket to it opens.`, hint);
}
