import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';

/** A proxy that tunnels to loopback ports only, and notes where to. */
export async function startProxy() {
  const tunnels = [];
  const signIns = [];
  const sockets = [];
  const server = createServer().listen(0, '127.0.0.1');
  server.on('connect', (request, client) => {
    tunnels.push(request.url);
    signIns.push(request.headers['proxy-authorization']);
    const target = connect(Number(request.url.split(':')[1]), '127.0.0.1', () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(target).pipe(client);
    });
    for (const socket of [client, target]) sockets.push(socket.on('error', () => client.destroy()));
  });
  await once(server, 'listening');
  const close = () => {
    for (const socket of sockets) socket.destroy();
    return new Promise((resolve) => server.close(resolve));
  };
  onTestFinished(close);
  return { host: `127.0.0.1:${server.address().port}`, tunnels, signIns, close };
}
