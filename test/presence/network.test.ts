import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { hasProgram } from '../support/processes.ts';
import { setUp } from '../support/setup.ts';

async function listen(server) {
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close());
  return server.address().port;
}

function join(socket, port) {
  const onward = connect(port, '127.0.0.1');
  for (const side of [socket, onward]) side.on('error', () => side.destroy());
  socket.pipe(onward).pipe(socket);
}

test.runIf(hasProgram('openssl'))('HTTPS_PROXY, NO_PROXY and a company certificate are honoured', async () => {
  const world = await setUp({ speed: 1 });
  const [key, cert] = [world.path('..', 'key'), world.path('..', 'cert')];
  const subject = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', cert, ...subject], {
    stdio: 'ignore',
  });
  const tls = { key: readFileSync(key), cert: readFileSync(cert) };
  const graphPort = await listen(createTlsServer(tls, (socket) => join(socket, new URL(world.sim.url).port)));
  const tunnels = [];
  const proxy = createServer().on('connect', (request, socket) => {
    tunnels.push(request.url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    join(socket, graphPort);
  });
  const proxied = {
    TEAMS_PRESENCE_GRAPH_URL: `https://127.0.0.1:${graphPort}`,
    HTTPS_PROXY: `http://127.0.0.1:${await listen(proxy)}`,
  };
  const trusted = { ...proxied, NODE_EXTRA_CA_CERTS: cert };

  expect((await world.run(['--once'], { env: proxied })).stderr).toMatch(/not trusted.*NODE_EXTRA_CA_CERTS/);
  tunnels.length = 0;
  expect(await world.run(['--once'], { env: { ...trusted, NO_PROXY: '127.0.0.1' } })).toMatchObject({
    code: 0,
    stderr: '',
  });
  expect(tunnels).toEqual([]);
  expect(await world.run(['--once'], { env: trusted })).toMatchObject({ code: 0, stderr: '' });
  expect(tunnels).toContain(`127.0.0.1:${graphPort}`);
});
