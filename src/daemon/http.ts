import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createAdaptorServer } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { codeOf, explain, Problem } from '../runtime/problem.ts';
import type { Log } from './log.ts';

/** A body over the limit reaches no route, so one that keeps a record is told of it. */
export type Route = Hono & { onTooBig?(c: Context, detail: string): void };

const MAX_BODY_BYTES = 512 << 10;

/** Serves `/health` and the given routes, in their order, on SERVER_HOST and SERVER_PORT. */
export async function serveHttp(routes: Route[], log: Log): Promise<{ url: string; close(): void }> {
  const host = process.env.SERVER_HOST?.trim() || '127.0.0.1';
  const port = Number(process.env.SERVER_PORT?.trim() || 8000);
  if (!Number.isInteger(port) || port < 0 || port > 65535) {
    throw new Problem(`SERVER_PORT must be a number up to 65535, not "${process.env.SERVER_PORT}".`);
  }

  const app = new Hono();
  app.use(
    bodyLimit({
      maxSize: MAX_BODY_BYTES,
      onError(c) {
        const detail = `The body is over ${MAX_BODY_BYTES} bytes.`;
        for (const route of routes) route.onTooBig?.(c, detail);
        return c.json({ detail }, 413);
      },
    }),
  );
  app.get('/health', (c) => c.json({ status: 'healthy', service: 'teams-bot' }));
  for (const route of routes) app.route('/', route);
  app.onError((error, c) => {
    log(`${c.req.method} ${c.req.path} failed: ${explain(error)}`);
    return c.json({ detail: 'The request could not be handled.' }, 500);
  });

  const server = createAdaptorServer({ fetch: app.fetch, overrideGlobalObjects: false }) as Server;
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw new Problem(`Cannot listen on ${host}:${port} (${codeOf(error)}).`, 'Set SERVER_HOST or SERVER_PORT.');
  });
  return {
    url: `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}
