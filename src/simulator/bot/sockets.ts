import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { WebSocketServer } from 'ws';
import { z } from 'zod';
import type { Activity } from './activities.ts';
import { HubPeer } from './hub.ts';

const REGIONS = ['amer', 'emea', 'apac'];
const SOCKETS_A_REGION = 4;
const DEADLINE_MS = 25_000;
/** How long a replaced socket is still sent to, and when it is closed if its client has not done that. */
const OVERLAP_MS = 3000;
const REPLACED_MS = 20_000;
const MAX_ANSWER_BYTES = 1 << 20;
const RECONNECTS = { SocketModeDisabled: false, Replaced: false, TokenReused: true, NoIdentity: true };

const answerSchema = z.strictObject({
  protocolVersion: z.literal(1),
  envelopeId: z.string(),
  status: z.int(),
  body: z.unknown().optional(),
});

/** What one access token is good for. */
interface Ticket {
  region: string;
  expiresAt: number;
  replaces: string | null;
  connectionToken?: string;
  used?: boolean;
}

interface BotSocket extends Ticket {
  peer: HubPeer;
  ready: boolean;
  replacedAt?: number;
}

/** Socket mode: the connect call, and the SignalR service that it leads to. */
export class SocketService {
  /** The bot's messaging mode. While it is on, the messaging endpoint gets nothing. */
  enabled = false;
  /** The region of the tenant's conversations. */
  home = 'emea';
  /** Documented as an hour, and seen as ten minutes. */
  expiresIn = 3600;
  /** How long a client may say nothing before it is dropped. */
  silenceMs = 30_000;
  /** Negotiation first sends the client elsewhere, as SignalR allows. */
  redirects = false;
  /** The regions whose WebSockets something on the way refuses. */
  readonly blocked = new Set<string>();
  /** The regions in which a socket opens and never gets ready. */
  readonly stalled = new Set<string>();
  readonly violations: string[] = [];
  /** What no socket took, or answered in time. Teams neither keeps nor resends it. */
  readonly lost: Activity[] = [];
  /** Every socket that was ever opened. */
  readonly all: BotSocket[] = [];
  readonly #tickets = new Map<string, Ticket>();
  readonly #webSockets = new WebSocketServer({ noServer: true, maxPayload: MAX_ANSWER_BYTES });
  readonly #server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
    const answer = this.#negotiate(request);
    response.writeHead(answer ? 200 : 401, { 'content-type': 'application/json' }).end(JSON.stringify(answer));
  });
  #ticks: NodeJS.Timeout | undefined;

  constructor(
    private readonly botKey: string,
    private readonly now: () => number,
  ) {}

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  async listen(): Promise<void> {
    this.#server.on('upgrade', (request, socket, head) => {
      const { url, ticket } = this.#admit(request);
      const known = url.pathname === '/client/' && url.searchParams.get('id') === ticket?.connectionToken;
      socket.on('error', () => undefined);
      if (!ticket || !known || this.blocked.has(ticket.region))
        return void socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
      this.#webSockets.handleUpgrade(request, socket, head, (webSocket) => {
        const handshake = (): void => this.#greet(opened, ticket);
        const peer = new HubPeer(webSocket, this.now, { handshake, violation: (what) => this.violations.push(what) });
        const opened: BotSocket = { ...ticket, peer, ready: false };
        this.all.push(opened);
      });
    });
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    // The simulator's clock may run at any speed, so nothing can be scheduled by it.
    this.#ticks = setInterval(() => this.#tick(), 10);
  }

  async close(): Promise<void> {
    clearInterval(this.#ticks);
    for (const client of this.#webSockets.clients) client.terminate();
    const closed = once(this.#server.close(), 'close');
    this.#server.closeAllConnections();
    await closed;
  }

  /** `POST /{region}/v3/websockets/connect`, from a bot whose token has been checked. */
  async connect(region: string, request: Request): Promise<Response> {
    if (!REGIONS.includes(region)) return new Response(null, { status: 404 });
    if (await request.text()) return new Response('The body must be empty.', { status: 400 });
    if (!this.enabled) return new Response('Socket mode is not enabled for this bot.', { status: 403 });
    if (this.#open(region).length >= SOCKETS_A_REGION) {
      return new Response(null, { status: 429, headers: { 'retry-after': '30' } });
    }
    const replaces = request.headers.get('x-ms-socket-replaces-connection-id');
    const access = this.#issue({ region, replaces, expiresAt: this.now() + this.expiresIn * 1000 }, this.redirects);
    return Response.json({ ...access, expiresIn: this.expiresIn, protocolVersion: 1 });
  }

  /** The sockets that can be sent to, in one region or in all. */
  ready(region?: string): BotSocket[] {
    return this.#open(region).filter(({ ready }) => ready);
  }

  /** Ends sockets, with a closing notice or with no word at all. */
  end(code?: keyof typeof RECONNECTS, sockets = this.#open()): void {
    for (const { peer } of sockets) {
      if (code) {
        peer.tell('SocketClosing', { code, reason: `The socket is closing: ${code}.`, reconnect: RECONNECTS[code] });
        peer.close();
      } else peer.drop();
    }
  }

  /** Sends an activity to one socket in the home region, and resolves to the answer as HTTPS would have given it. */
  async deliver(payload: Activity): Promise<Response> {
    const sentAt = this.now();
    const socket = this.ready(this.home).find(({ replacedAt = Infinity }) => sentAt - replacedAt < OVERLAP_MS);
    const type = payload.type === 'invoke' ? 'invoke' : 'activity';
    const envelopeId = randomUUID();
    const envelope = { protocolVersion: 1, type, envelopeId, botKey: this.botKey, cv: randomUUID(), headers: {} };
    const result = await socket?.peer.ask('Activity', { ...envelope, deadlineMs: DEADLINE_MS, payload });
    if (result === undefined || this.now() - sentAt > DEADLINE_MS) {
      this.lost.push(payload);
      throw new Error('No socket answered in time.');
    }
    const { data } = answerSchema.safeParse(result);
    if (data?.envelopeId !== envelopeId || (type !== 'invoke' && data.body !== undefined)) {
      this.violations.push(`Not an answer: ${JSON.stringify(result)}`);
      throw new Error('The answer is malformed.');
    }
    return new Response(JSON.stringify(data.body), { status: data.status });
  }

  #open(region?: string): BotSocket[] {
    return this.all.filter((one) => one.peer.open && !one.peer.cut && one.region === (region ?? one.region));
  }

  #issue(ticket: Ticket, atFrontDoor: boolean): { url: string; accessToken: string } {
    const accessToken = randomUUID();
    this.#tickets.set(accessToken, ticket);
    return { url: `${this.url}/${atFrontDoor ? 'front' : 'client/'}?hub=bots`, accessToken };
  }

  #admit(request: IncomingMessage): { url: URL; ticket?: Ticket } {
    const url = new URL(request.url ?? '', this.url);
    const ticket = this.#tickets.get(request.headers.authorization?.replace(/^Bearer /, '') ?? '');
    const valid = ticket && ticket.expiresAt > this.now() && url.searchParams.get('hub') === 'bots';
    return { url, ticket: valid ? ticket : undefined };
  }

  #negotiate(request: IncomingMessage): object | undefined {
    const { url, ticket } = this.#admit(request);
    if (!ticket || request.method !== 'POST' || url.searchParams.get('negotiateVersion') !== '1') return undefined;
    if (url.pathname === '/front/negotiate') return this.#issue({ ...ticket }, false);
    if (url.pathname !== '/client/negotiate') return undefined;
    ticket.connectionToken = randomUUID();
    return {
      negotiateVersion: 1,
      connectionId: randomUUID(),
      connectionToken: ticket.connectionToken,
      availableTransports: [{ transport: 'WebSockets', transferFormats: ['Text', 'Binary'] }],
    };
  }

  #greet(socket: BotSocket, ticket: Ticket): void {
    if (ticket.used) this.end('TokenReused', [socket]);
    if (ticket.used || this.stalled.has(socket.region)) return;
    ticket.used = socket.ready = true;
    socket.peer.tell('SocketReady', { protocolVersion: 1, botKey: this.botKey, connectionId: socket.peer.id });
    const replaced = this.ready(socket.region).find(({ peer }) => peer.id === socket.replaces);
    if (replaced) replaced.replacedAt = this.now();
  }

  #tick(): void {
    for (const socket of this.#open()) {
      socket.peer.tick(this.silenceMs);
      if (this.now() >= socket.expiresAt) this.end(undefined, [socket]);
      else if (this.now() - (socket.replacedAt ?? Infinity) > REPLACED_MS) this.end('Replaced', [socket]);
    }
  }
}
