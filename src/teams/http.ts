import { tryJson } from '../runtime/files.ts';
import { type HttpReply, type HttpRequest, request } from '../runtime/http-client.ts';
import { Problem } from '../runtime/problem.ts';
import { SECOND, sleep } from '../runtime/time.ts';
import { claimsOf, type Tokens } from './auth/tokens.ts';
import { failedAs, networkError, TeamsError } from './errors.ts';
import type { Pacer } from './pacer.ts';

const DEADLINE_MS = 20 * SECOND;
/** A read is not held longer than this for a `Retry-After`: it fails, so that other reads go on. */
const READ_TIMEOUT_MS = 10 * SECOND;
const READ_ATTEMPTS = 3;
/** The allowance that a throttled post or edit holds. */
export const WRITES = 'write';

export interface HttpCall {
  /** For an error message: "read the channel". */
  doing: string;
  /** The allowances that it draws on. */
  allowances?: string[];
  /** The one that a 429 holds, if not the first of those. */
  heldBy?: string;
  /** In place of the usual one, for an upload. */
  deadlineMs?: number;
}

/** How Graph and the bot's connector are called: signed in, paced, with a deadline. Only reads are ever repeated. */
export class HttpPolicy {
  readonly clock = new TeamsClock();
  /** Whose allowances the calls draw on. */
  #user = '';
  #throttles = 0;

  constructor(
    private readonly service: string,
    private readonly tokens: Tokens,
    private readonly pacer: Pacer,
    /** The service's error response, as what happened and what to do. */
    private readonly refusal: (reply: HttpReply, doing: string) => TeamsError,
  ) {}

  /** Resolves when a write would go out at once. */
  async writable(signal: AbortSignal): Promise<void> {
    await this.#signIn();
    await this.pacer.free(this.#keys([WRITES]), signal);
  }

  async send(url: string, init: HttpRequest & { method: string }, call: HttpCall): Promise<HttpReply> {
    if (init.method !== 'GET') return this.#attempt(url, init, call);
    await this.#signIn();
    for (let attempt = 1; ; attempt++) {
      const delayMs = this.pacer.delayMs(this.#keys(call.allowances));
      if (delayMs > READ_TIMEOUT_MS)
        throw new TeamsError('throttled', `${this.service} asks us to wait.`, undefined, delayMs);
      try {
        return await this.#attempt(url, init, call);
      } catch (error) {
        if (attempt === READ_ATTEMPTS || !failedAs(error, 'throttled', 'unconfirmed')) throw error;
        if ((error.retryAfterMs ?? 0) > READ_TIMEOUT_MS) throw error;
        await sleep(error.retryAfterMs ?? attempt * 500);
      }
    }
  }

  async #attempt(url: string, init: HttpRequest, call: HttpCall, mayRenew = true): Promise<HttpReply> {
    const token = await this.#signIn();
    if (call.heldBy) await this.pacer.free(this.#keys([call.heldBy]));
    await this.pacer.take(this.#keys(call.allowances));
    const headers = { ...init.headers, authorization: `Bearer ${token}` };
    const reply = await exchange(this.service, url, { ...init, headers }, { ...call, clock: this.clock });
    if (reply.ok) {
      this.#throttles = 0;
      return reply;
    }
    if (reply.status === 401) {
      this.tokens.refused(token);
      if (mayRenew) return this.#attempt(url, init, call, false);
    }
    const error = this.refusal(reply, call.doing);
    const [held] = this.#keys(call.heldBy ? [call.heldBy] : call.allowances);
    if (held && (error.retryAfterMs || error.failure === 'throttled')) {
      this.pacer.hold(held, throttleRestMs(error, ++this.#throttles));
    }
    throw error;
  }

  /** Comes before any look at an allowance, since only the token tells whose they are. */
  async #signIn(): Promise<string> {
    const token = await this.tokens.get();
    this.#user = claimsOf(token).oid ?? '';
    return token;
  }

  #keys(allowances: string[] = []): string[] {
    return allowances.map((allowance) => `${this.#user} ${allowance}`);
  }
}

/** One request and its whole response, within the deadline. */
export async function exchange(
  service: string,
  url: string | URL,
  init: HttpRequest = {},
  { clock, deadlineMs = DEADLINE_MS }: { clock?: TeamsClock; deadlineMs?: number } = {},
): Promise<HttpReply> {
  const reply = await request(url, { ...init, signal: AbortSignal.timeout(deadlineMs) }).catch((error: unknown) => {
    throw networkError(service, error);
  });
  clock?.observe(reply);
  return reply;
}

/** A proxy's or a hotel's sign-in page also comes with a 200. */
export function jsonFrom<T>(service: string, body: Buffer): T {
  const value = tryJson(new TextDecoder().decode(body));
  if (value) return value as T;
  throw new TeamsError(
    'unconfirmed',
    `${service} answered with something other than JSON.`,
    'Check the network or proxy.',
  );
}

/**
 * How long to rest after this many 429s in a row. Refused calls count too, so clients that all came back at
 * `Retry-After` would keep a shared limit empty for good.
 */
function throttleRestMs({ retryAfterMs }: TeamsError, throttles: number): number {
  const spreadMs = SECOND * 2 ** Math.min(throttles, 5);
  return (retryAfterMs ?? spreadMs) + (0.25 + Math.random() * 0.75) * spreadMs;
}

/** Teams' clock, as its last response showed it: up to a second behind. Ours may be wrong, and may be set at any time. */
export class TeamsClock {
  #skewMs = 0;
  /** The wall clock less the monotonic one, at the last response. */
  #offsetMs = Number.NaN;

  now(): number {
    return Date.now() + this.#skewMs;
  }

  /** False after our clock was set or the machine slept. Only another response tells which it was. */
  get trusted(): boolean {
    return Math.abs(Date.now() - performance.now() - this.#offsetMs) < 30 * SECOND;
  }

  observe({ ok, headers }: HttpReply): void {
    const date = Date.parse(headers.date ?? '');
    if (!ok) return;
    if (date) this.#skewMs = date - Date.now();
    this.#offsetMs = Date.now() - performance.now();
  }
}

export const GRAPH_ORIGIN = 'https://graph.microsoft.com';

export const isLoopback = ({ origin }: URL): boolean =>
  /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/.test(origin);

/** A variable that replaces a service's origin. Tokens go there, so only this machine is accepted. */
export function loopbackOverride(variable: string): string | undefined {
  const value = process.env[variable]?.trim();
  if (!value) return undefined;
  const url = URL.parse(value);
  if (url && isLoopback(url) && url.href === `${url.origin}/`) return url.origin;
  throw new Problem(`${variable} must be a loopback origin, such as http://127.0.0.1:4000.`);
}
