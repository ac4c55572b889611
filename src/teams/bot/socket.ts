import * as z from 'zod';
import type { HttpReply } from '../../runtime/http-client.ts';
import { SECOND, sleep, within } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import { retryAfterMs, TeamsError } from '../errors.ts';
import { HttpPolicy, jsonFrom } from '../http.ts';
import { Pacer } from '../pacer.ts';
import type { Connector } from './connector.ts';
import { HubConnection, negotiate, SERVICE } from './signalr.ts';

/** A conversation's activities go only to a socket in its own region, and nothing tells which that is. */
export const REGIONS = ['amer', 'emea', 'apac'];

const PROTOCOL_VERSION = 1;
const READY_TIMEOUT_MS = 30 * SECOND;
const REPLACE_AHEAD_MS = 60 * SECOND;
/** Teams may still send to a socket for this long after its replacement is ready. */
const OVERLAP_MS = 5 * SECOND;

const grantSchema = z.object({ url: z.string(), accessToken: z.string(), expiresIn: z.number().positive() });
/** The argument of any of Teams' three calls. */
const frameSchema = z
  .object({
    connectionId: z.string(),
    envelopeId: z.string(),
    payload: z.unknown(),
    code: z.string(),
    reconnect: z.boolean(),
  })
  .partial();

/** Teams wants no further socket until a person acts. */
export class SocketRefused extends TeamsError {}

/** Stores an activity, and resolves to the answer for Teams. It never rejects. */
export type OnActivity = (payload: unknown) => Promise<{ status: number; body?: object }>;

export interface Socket {
  id: string;
  /** How long it may be used before it is replaced. */
  lifeMs: number;
  closed: Promise<TeamsError>;
  close(): void;
  /** Closes it once its replacement has taken over. */
  retire(): Promise<void>;
}

/** Opens a socket in a region, and resolves when Teams says that it is ready. */
export async function openSocket(
  connector: Connector,
  region: string,
  onActivity: OnActivity,
  replaces?: string,
): Promise<Socket> {
  const grant = await requestSocket(connector, region, replaces);
  const expiresAt = performance.now() + grant.expiresIn * SECOND;
  let becomeReady: (id: string) => void = () => undefined;
  const ready = new Promise<string>((resolve) => {
    becomeReady = resolve;
  });
  let notice: TeamsError | undefined;
  const hub = new HubConnection(await negotiate(grant, Boolean(connector.urls.override)), async (target, argument) => {
    const frame = frameSchema.safeParse(argument).data ?? {};
    if (target === 'SocketReady' && frame.connectionId) becomeReady(frame.connectionId);
    if (target === 'SocketClosing') notice = closingFor(frame);
    if (target !== 'Activity') return undefined;
    return { protocolVersion: PROTOCOL_VERSION, envelopeId: frame.envelopeId, ...(await onActivity(frame.payload)) };
  });
  const closed = hub.closed.then((cause) => notice ?? cause);

  const id = await within(READY_TIMEOUT_MS, Promise.race([ready, closed]));
  if (typeof id !== 'string') {
    hub.close();
    throw id ?? new TeamsError('unconfirmed', `${SERVICE} never said that the socket is ready.`);
  }
  const leftMs = expiresAt - performance.now();
  return {
    id,
    lifeMs: Math.max(leftMs - REPLACE_AHEAD_MS, leftMs / 2, SECOND),
    closed,
    close: () => hub.close(),
    async retire() {
      await sleep(OVERLAP_MS);
      await hub.answered();
      hub.close();
    },
  };
}

async function requestSocket(
  { tokens, urls }: Connector,
  region: string,
  replaces: string | undefined,
): Promise<z.output<typeof grantSchema>> {
  const http = new HttpPolicy(SERVICE, tokens, new Pacer({ gapMs: 0, burst: 1 }), refusal);
  const headers = replaces ? { 'x-ms-socket-replaces-connection-id': replaces } : undefined;
  const url = `${urls.sockets}/${region}/v3/websockets/connect`;
  const { body } = await http.send(url, { method: 'POST', headers }, { doing: 'open a socket' });
  const { data } = grantSchema.safeParse(jsonFrom(SERVICE, body));
  if (!data) throw new TeamsError('unconfirmed', `${SERVICE} answered in a form that I do not know.`);
  return data;
}

const modeIsOff = (): SocketRefused =>
  new SocketRefused(
    'forbidden',
    'Socket mode is off for this bot, or Microsoft does not offer it to your tenant yet.',
    'Run `teams app update <Teams app id> --messaging-mode socket`, wait a minute, and start again. Only new bots can have it.',
  );

function refusal(reply: HttpReply, doing: string): TeamsError {
  const { status, body } = reply;
  const message = `Teams refused to ${doing}: ${status}.`;
  // A 403 in any other words may be a proxy's, and pass with the next network.
  if (status === 403 && body.includes('Socket mode is not enabled')) return modeIsOff();
  if (status === 401 || (status === 403 && body.includes('requires an authenticated bot'))) {
    return new SocketRefused('signed-out', message, "Check that teamsConfig.bot.appId is a bot's id, and start again.");
  }
  if (status !== 429) return new TeamsError('unconfirmed', message, undefined, retryAfterMs(reply));
  const hint = 'Teams allows a bot four sockets in a region. Give each daemon a bot of its own.';
  return new TeamsError('throttled', message, hint, retryAfterMs(reply));
}

function closingFor({ code = 'no reason', reconnect }: z.output<typeof frameSchema>): TeamsError {
  if (code === 'SocketModeDisabled') return modeIsOff();
  const message = `Teams closed the socket (${shorten(code, 40)}).`;
  return (reconnect ?? code !== 'Replaced')
    ? new TeamsError('unconfirmed', message)
    : new SocketRefused('refused', message, 'Another program may be using this bot. Stop that, and start again.');
}
