import { EventEmitter } from 'node:events';
import type { ServerResponse } from 'node:http';
import { unescape as percentDecode } from 'node:querystring';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { Hono } from 'hono';
import type { Tenant } from '../tenant.ts';
import { chatRoutes } from './chat-routes.ts';
import { directoryRoutes } from './directory-routes.ts';
import { Faults, strike } from './faults.ts';
import { downloadRoutes, fileRoutes } from './file-routes.ts';
import { messageRoutes } from './message-routes.ts';
import { type GraphEnv, HttpError, Throttle } from './request.ts';
import type { TokenIssuer } from './tokens.ts';

export interface LoggedRequest {
  method: string;
  /** Decoded, from `/v1.0` on, without the query. */
  path: string;
  query: Record<string, string>;
  /** 0 where the connection was reset or left hanging. */
  status: number;
  /** When it was served, on the simulator's clock and by `performance.now()`. */
  at: number;
  realAt: number;
}

/** Graph as a client meets it: the routes behind faults, with a record of every request. */
export class GraphServer {
  readonly faults = new Faults();
  readonly requests: LoggedRequest[] = [];
  readonly events = new EventEmitter<{ request: [LoggedRequest] }>().setMaxListeners(0);
  private readonly app: ReturnType<typeof graphApp>;

  constructor(
    private readonly tenant: Tenant,
    tokens: TokenIssuer,
  ) {
    this.app = graphApp(tenant, tokens);
  }

  async serve(request: Request, outgoing: ServerResponse): Promise<Response> {
    const { method } = request;
    const url = new URL(request.url);
    const path = percentDecode(url.pathname);
    const at = this.tenant.now();
    const fault = this.faults.take(method, path);
    const carryOut = async (): Promise<Response> => this.app.fetch(request, { lateMs: fault?.lateMs ?? 0 });
    const response = await (fault ? strike(fault, carryOut) : carryOut());
    response?.headers.set('date', new Date(at).toUTCString());
    if (fault?.reset) outgoing.destroy();

    const query = Object.fromEntries(url.searchParams);
    const logged = { method, path, query, status: response?.status ?? 0, at, realAt: performance.now() };
    this.requests.push(logged);
    this.events.emit('request', logged);
    return response ?? RESPONSE_ALREADY_SENT;
  }
}

function graphApp(tenant: Tenant, tokens: TokenIssuer): Hono<GraphEnv> {
  const throttle = new Throttle(tenant.options);
  const chats = chatRoutes(tenant, throttle);
  return new Hono<GraphEnv>()
    .route('/sharepoint', downloadRoutes(tenant.drives))
    .use((c, next) => {
      c.set('grant', tokens.verify(c.req.header('authorization')));
      return next();
    })
    .route('/v1.0', directoryRoutes(tenant))
    .route('/v1.0/teams/:team/channels/:channel/messages', messageRoutes(tenant, throttle, 'channel'))
    .route('/v1.0', fileRoutes(tenant))
    .route('/v1.0/chats', chats)
    .route('/v1.0/me/chats', chats)
    .notFound((c) => new HttpError(400, `Resource not found for the segment '${c.req.path}'.`).toResponse())
    .onError((error) => (error instanceof HttpError ? error : new HttpError(500, String(error))).toResponse());
}
