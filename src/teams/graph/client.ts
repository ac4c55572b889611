import { join } from 'node:path';
import {
  Client,
  type Context,
  GraphClientError,
  type GraphRequest,
  type Middleware,
  ResponseType,
} from '@microsoft/microsoft-graph-client';
import { userFolders } from '../../config/project.ts';
import { tryJson } from '../../runtime/files.ts';
import { type HttpReply, type HttpRequest, MAX_REDIRECTS } from '../../runtime/http-client.ts';
import { ourCommand } from '../../runtime/invocation.ts';
import { shorten } from '../../runtime/words.ts';
import type { Tokens } from '../auth/tokens.ts';
import { failedAs, failureOf, MissingScope, retryAfterMs, TeamsError } from '../errors.ts';
import { GRAPH_ORIGIN, type HttpCall, HttpPolicy, jsonFrom, loopbackOverride, WRITES } from '../http.ts';
import { Pacer } from '../pacer.ts';

/** Graph allows one Teams call a second on each allowance, and sustains about 83% of that. */
const LIMIT = { gapMs: 1250, burst: 1 };

export interface GraphPage<Item> {
  items: Item[];
  /** The path of the page after it. */
  next?: string;
}

/** The client hands a request's options to its middleware by their class. */
class CallOptions {
  constructor(readonly call: HttpCall) {}
}

/** Microsoft's Graph client, with our HTTP policy in place of its default middleware, which resends POSTs. */
export class GraphClient {
  readonly http: HttpPolicy;
  readonly #client: Client;
  readonly #origin: string;

  constructor(
    readonly tokens: Tokens,
    /** A simulator's, whose limits no other process shares. */
    ownOrigin?: string,
  ) {
    this.#origin = ownOrigin ?? loopbackOverride('TEAMS_PRESENCE_GRAPH_URL') ?? GRAPH_ORIGIN;
    const pacer = new Pacer(LIMIT, ownOrigin ? undefined : join(userFolders().data, 'pace.db'));
    this.http = new HttpPolicy('Graph', tokens, pacer, refusal);
    this.#client = Client.initWithMiddleware({ baseUrl: this.#origin, middleware: new PolicyHandler(this.http) });
  }

  now(): number {
    return this.http.clock.now();
  }

  async get<T>(path: string, call: HttpCall): Promise<T> {
    return jsonFrom('Graph', (await this.download(path, call)).body);
  }

  async page<T>(path: string, call: HttpCall): Promise<GraphPage<T>> {
    const { value, '@odata.nextLink': link } = await this.get<{ value: T[]; '@odata.nextLink'?: string }>(path, call);
    return { items: value, next: link && this.pathOf(link) };
  }

  /** A whole collection, or its pages up to the first that is `enough`. */
  async list<T>(path: string, call: HttpCall, enough?: (page: T[]) => boolean): Promise<T[]> {
    const { items, next } = await this.page<T>(path, call);
    return next && !enough?.(items) ? items.concat(await this.list(next, call, enough)) : items;
  }

  download(path: string, call: HttpCall): Promise<HttpReply> {
    return this.#send(path, call, (request) => request.get());
  }

  async post<T>(path: string, body: unknown, doing: string): Promise<T> {
    const reply = await this.#send(path, { doing, allowances: [WRITES] }, (request) => request.post(body));
    return jsonFrom('Graph', reply.body);
  }

  async put<T>(path: string, content: Buffer, call: HttpCall): Promise<T> {
    const send = (request: GraphRequest): Promise<HttpReply> =>
      request.header('Content-Type', 'application/octet-stream').put(content);
    return jsonFrom('Graph', (await this.#send(path, call, send)).body);
  }

  async patch(path: string, body: unknown, doing: string): Promise<void> {
    await this.#send(path, { doing, allowances: [WRITES] }, (request) => request.patch(body));
  }

  /** A link from a payload as a path of ours, so that the token never follows it elsewhere. */
  pathOf(link: string): string {
    const url = URL.parse(link);
    if (!url || ![this.#origin, GRAPH_ORIGIN].includes(url.origin)) {
      throw new TeamsError('refused', 'The link does not lead to Graph.');
    }
    return url.pathname.replace(/^\/(v1\.0|beta)/, '') + url.search;
  }

  #send(path: string, call: HttpCall, send: (request: GraphRequest) => Promise<HttpReply>): Promise<HttpReply> {
    // The client takes any path that holds "https://" for an absolute URL.
    const request = this.#client.api(path.replaceAll('://', '%3A%2F%2F'));
    return send(request.middlewareOptions([new CallOptions(call)]).responseType(ResponseType.RAW)).catch(
      (error: GraphClientError) => {
        // Most such answers are ordinary, but the token may be another tenant's, or lack a scope that has consent by now.
        if (failedAs(error.customError, 'forbidden', 'gone')) this.tokens.refresh();
        throw error.customError ?? error;
      },
    );
  }
}

class PolicyHandler implements Middleware {
  constructor(private readonly http: HttpPolicy) {}

  async execute(context: Context): Promise<void> {
    const { request, options, middlewareControl } = context as Required<Context>;
    const { call } = middlewareControl.getMiddlewareOptions(CallOptions) as CallOptions;
    const init = { ...(options as HttpRequest & { method: string }), redirects: MAX_REDIRECTS };
    try {
      // A raw response is handed on untouched, whatever its class.
      context.response = (await this.http.send(String(request), init, call)) as unknown as Response;
    } catch (error) {
      // The client rewrites an error of any other class, and loses its cause.
      throw Object.assign(new GraphClientError(), { customError: error });
    }
  }
}

function refusal(reply: HttpReply, doing: string): TeamsError {
  const { status, body } = reply;
  const failure = failureOf(status);
  const said = (tryJson(body.toString()) as { error?: { message?: string } } | undefined)?.error?.message ?? '';
  const scope = said.match(/API requires one of '([\w.]+)/)?.[1];
  const refused = `Graph refused to ${doing}`;

  if (failure === 'forbidden' && scope) {
    const hint = `Sign in through your own app registration with ${ourCommand('login')}; ${ourCommand('doctor')} has the text for your administrator.`;
    return new MissingScope(failure, `${refused}: the token lacks ${scope}.`, hint);
  }
  const hints: Partial<Record<typeof failure, string>> = {
    // Until it is signed out, az hands out the same token, revoked or not.
    'signed-out': `Run \`az logout\` and then \`az login --allow-no-subscriptions\`, or ${ourCommand('login')} if you use your own app registration.`,
    forbidden: `Check that the signed-in user has access there, and run ${ourCommand('doctor')}.`,
    gone: 'Check the ids, and that the signed-in user is a member.',
  };
  const detail = said ? ` (${shorten(said, 200).replace(/\.$/, '')})` : '';
  return new TeamsError(failure, `${refused}: ${status}${detail}.`, hints[failure], retryAfterMs(reply));
}
