import type { Context } from 'hono';
import { z } from 'zod';
import { Refusal } from './refusal.ts';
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
  throw new Refusal(400, `Parameter '${name}' not supported`);
}

export async function readBody<T>(c: GraphContext, schema: z.ZodType<T>): Promise<T> {
  if (!c.req.header('content-type')?.includes('application/json')) {
    throw new Refusal(400, 'The Content-Type header must be application/json.');
  }
  const json = await c.req.json().catch(() => {
    throw new Refusal(400, 'Unable to read JSON request payload.');
  });
  const parsed = schema.safeParse(json);
  if (!parsed.success) throw new Refusal(400, z.prettifyError(parsed.error));
  return parsed.data;
}
