import { join } from 'node:path';
import { Client, type Context, HTTPMessageHandler, ResponseType } from '@microsoft/microsoft-graph-client';
import { userFolders } from '../../config/project.ts';
import { SECOND, sleep } from '../../runtime/time.ts';
import { claimsOf, type Tokens } from '../auth/tokens.ts';
import { TeamsClock } from '../clock.ts';
import { failedAs, networkError, TeamsError, throttleRestMs } from '../errors.ts';
import { Pacer } from '../pacer.ts';
import { GRAPH_ORIGIN, loopbackOverride } from './origin.ts';
import { refusal } from './refusal.ts';

/** Graph allows one Teams call a second on each allowance, and sustains about 83% of that. */
const GAP_MS = 1250;
const DEADLINE_MS = 20 * SECOND;
/** A read is not held longer than this for a `Retry-After`: it fails, so that other reads go on. */
const READ_TIMEOUT_MS = 10 * SECOND;
const READ_ATTEMPTS = 3;
const WRITES = ['write'];

export interface Call {
  /** For an error message: "read the channel". */
  doing: string;
  /** The allowances that it draws on. A 429 holds the first. */
  allowances?: string[];
}

export interface Page<Item> {
  value: Item[];
  '@odata.nextLink'?: string;
}

/** Calls to Graph: signed in, paced, with a deadline. Only reads are ever repeated. */
export class GraphClient {
  readonly #pacer: Pacer;
  readonly #clock = new TeamsClock();
  readonly #client: Client;
  private readonly origin: string;
  /** Whose allowances the calls draw on. */
  #user = '';
  #throttles = 0;

  constructor(
    readonly tokens: Tokens,
    /** A simulator's, whose limits no other process shares. */
    ownOrigin?: string,
  ) {
    this.origin = ownOrigin ?? loopbackOverride('TEAMS_PRESENCE_GRAPH_URL') ?? GRAPH_ORIGIN;
    this.#pacer = new Pacer(GAP_MS, ownOrigin ? undefined : join(userFolders().data, 'pace.db'));
    const http = new HTTPMessageHandler();
    // The default chain resends POSTs, and the client's own errors lose their cause.
    const execute = (context: Context): Promise<void> =>
      http.execute(context).catch((error: unknown) => {
        context.response = Object.assign(Response.error(), { cause: error });
      });
    this.#client = Client.initWithMiddleware({ baseUrl: this.origin, middleware: { execute } });
  }

  now(): number {
    return this.#clock.now();
  }

  writable(signal: AbortSignal): Promise<void> {
    return this.#pacer.free(this.#keys(WRITES), signal);
  }

  async get<T>(path: string, call: Call): Promise<T> {
    return this.#json((await this.download(path, call)).body);
  }

  async download(path: string, call: Call): Promise<{ body: ArrayBuffer; type: string }> {
    for (let attempt = 1; ; attempt++) {
      const delayMs = this.#pacer.delayMs(this.#keys(call.allowances));
      if (delayMs > READ_TIMEOUT_MS) throw new TeamsError('throttled', 'Graph asks us to wait.', undefined, delayMs);
      try {
        return await this.#send('get', path, call);
      } catch (error) {
        if (attempt === READ_ATTEMPTS || !failedAs(error, 'throttled', 'unconfirmed')) throw error;
        if ((error.retryAfterMs ?? 0) > READ_TIMEOUT_MS) throw error;
        await sleep(error.retryAfterMs ?? attempt * 500);
      }
    }
  }

  async post<T>(path: string, body: unknown, doing: string): Promise<T> {
    return this.#json((await this.#send('post', path, { doing, allowances: WRITES }, body)).body);
  }

  async patch(path: string, body: unknown, doing: string): Promise<void> {
    await this.#send('patch', path, { doing, allowances: WRITES }, body);
  }

  /** A link from a payload as a path of ours, so that the token never follows it elsewhere. */
  pathOf(link: string): string {
    const url = URL.parse(link);
    if (!url || ![this.origin, GRAPH_ORIGIN].includes(url.origin)) {
      throw new TeamsError('refused', 'The link does not lead to Graph.');
    }
    return url.pathname.replace(/^\/(v1\.0|beta)/, '') + url.search;
  }

  #keys(allowances: string[] = []): string[] {
    return allowances.map((allowance) => `${this.#user} ${allowance}`);
  }

  #json<T>(body: ArrayBuffer): T {
    try {
      return JSON.parse(new TextDecoder().decode(body));
    } catch {
      throw new TeamsError(
        'unconfirmed',
        'Graph answered with something other than JSON.',
        'Check the network or proxy.',
      );
    }
  }

  async #send(
    method: 'get' | 'post' | 'patch',
    path: string,
    call: Call,
    content?: unknown,
    mayRenew = true,
  ): Promise<{ body: ArrayBuffer; type: string }> {
    const token = await this.tokens.get();
    this.#user = (claimsOf(token) as { oid?: string }).oid ?? '';
    await this.#pacer.take(this.#keys(call.allowances));
    const request = this.#client
      // The client takes any path that holds "https://" for an absolute URL.
      .api(path.replaceAll('://', '%3A%2F%2F'))
      // It strips a capitalised Authorization header from a call to a loopback origin.
      .header('authorization', `Bearer ${token}`)
      .option('signal', AbortSignal.timeout(DEADLINE_MS))
      .responseType(ResponseType.RAW);
    const response: Response = await (method === 'get' ? request.get() : request[method](content));
    if ('cause' in response) throw networkError('Graph', response.cause);
    const body = await response.arrayBuffer().catch((error: unknown) => {
      throw networkError('Graph', error);
    });
    if (response.ok) {
      this.#clock.observe(response);
      this.#throttles = 0;
      return { body, type: response.headers.get('content-type') ?? '' };
    }

    const error = refusal(response, new TextDecoder().decode(body), call.doing);
    if (response.status === 401) this.tokens.refused(token);
    if ([403, 404].includes(response.status)) this.tokens.suspect();
    if (response.status === 401 && mayRenew) return this.#send(method, path, call, content, false);
    const [allowance] = this.#keys(call.allowances);
    if (allowance && (error.retryAfterMs || error.failure === 'throttled')) {
      this.#pacer.hold(allowance, throttleRestMs(error, ++this.#throttles));
    }
    throw error;
  }
}
