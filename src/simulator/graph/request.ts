import { randomUUID } from 'node:crypto';
import type { Context } from 'hono';
import { z } from 'zod';
import type { SimulatorOptions } from '../options.ts';
import type { Grant } from './tokens.ts';

export interface GraphEnv {
  /** `lateMs` is how long a post made by this request stays unlisted. */
  Bindings: { lateMs: number };
  Variables: { grant: Grant };
}

export type GraphContext = Context<GraphEnv>;

export function allowQuery(c: GraphContext, allowed: string[]): void {
  const refused = Object.keys(c.req.query()).find((name) => !allowed.includes(name));
  if (refused === undefined) return;
  const name = refused.replace(/^\$(.)/, (_, first: string) => first.toUpperCase());
  throw new HttpError(400, `Parameter '${name}' not supported`);
}

export async function readBody<T>(c: GraphContext, schema: z.ZodType<T>): Promise<T> {
  if (!c.req.header('content-type')?.includes('application/json')) {
    throw new HttpError(400, 'The Content-Type header must be application/json.');
  }
  const json = await c.req.json().catch(() => {
    throw new HttpError(400, 'Unable to read JSON request payload.');
  });
  const parsed = schema.safeParse(json);
  if (!parsed.success) throw new HttpError(400, z.prettifyError(parsed.error));
  return parsed.data;
}

const CODES: Record<number, string> = {
  400: 'BadRequest',
  401: 'InvalidAuthenticationToken',
  403: 'Forbidden',
  404: 'NotFound',
  413: 'RequestEntityTooLarge',
  429: 'TooManyRequests',
  502: 'BadGateway',
  503: 'ServiceUnavailable',
  504: 'GatewayTimeout',
};

/** An error in Graph's own shape. Routes throw it. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly details: { code?: string; retryAfter?: number } = {},
  ) {
    super(message);
  }

  toResponse(): Response {
    const { code = CODES[this.status] ?? 'UnknownError', retryAfter } = this.details;
    return Response.json(
      { error: { code, message: this.message, innerError: { 'request-id': randomUUID() } } },
      { status: this.status, headers: retryAfter === undefined ? {} : { 'retry-after': String(retryAfter) } },
    );
  }
}

const PER_SECOND = 0.83;
const BURST = 2;

/** Graph's one request a second, as a token bucket for each key. */
export class Throttle {
  private readonly buckets = new Map<string, { tokens: number; at: number }>();

  constructor(private readonly options: SimulatorOptions) {}

  spend(keys: string[]): void {
    if (!this.options.throttle) return;
    const lowest = Math.min(...keys.map((key) => this.take(key)));
    if (lowest >= 0) return;
    throw new HttpError(429, 'Please retry again later.', { retryAfter: Math.ceil((1 - lowest) / PER_SECOND) });
  }

  /** A refused call counts too, so a client that keeps trying stays refused. */
  private take(key: string): number {
    const at = this.options.now();
    const last = this.buckets.get(key) ?? { tokens: BURST, at };
    const refilled = Math.min(BURST, last.tokens + (Math.max(0, at - last.at) / 1000) * PER_SECOND);
    const tokens = Math.max(-BURST, refilled - 1);
    this.buckets.set(key, { tokens, at });
    return tokens;
  }
}
