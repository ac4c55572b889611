import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';

export interface Listening {
  url: string;
  close(): Promise<void>;
}

type Handler = (
  request: Request,
  node: { incoming: IncomingMessage; outgoing: ServerResponse },
) => Response | Promise<Response>;

/** Serves on a free port that only this machine can reach. */
export async function serveOnLoopback(handler: Handler): Promise<Listening> {
  const listener = getRequestListener((request, node) => handler(request, node as Parameters<Handler>[1]), {
    overrideGlobalObjects: false,
  });
  // Node's own 5 s would close idle connections just as a client reuses them: a fault that nobody asked for.
  const server = createServer({ keepAliveTimeout: 120_000 }, listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
