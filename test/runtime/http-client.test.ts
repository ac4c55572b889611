import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { fetchThroughProxy, MAX_REDIRECTS, request } from '../../src/runtime/http-client.ts';
import { proxyFor, requireProxyUrls } from '../../src/runtime/proxy.ts';
import { exchange } from '../../src/teams/http.ts';
import { startProxy } from '../support/proxy.ts';

afterEach(() => vi.unstubAllEnvs());

async function serve(handler, onConnect = (_request, socket) => socket.destroy()) {
  const server = createServer(handler).on('connect', onConnect).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

function useProxy(url) {
  vi.stubEnv('http_proxy', url).stubEnv('https_proxy', url);
  vi.stubEnv('no_proxy', '');
}

const echo = async (asked, answer) =>
  answer.end(JSON.stringify([asked.method, asked.headers.authorization, await text(asked)]));

test.each([
  ['https://graph.microsoft.com', { HTTPS_PROXY: 'S', HTTP_PROXY: 'P' }, 'S'],
  ['https://graph.microsoft.com', { HTTP_PROXY: 'P' }, 'P'],
  ['https://graph.microsoft.com', { HTTPS_PROXY: 'S', https_proxy: 'lower' }, 'lower'],
  ['http://127.0.0.1:8000', { HTTPS_PROXY: 'S' }, undefined],
  ['http://127.0.0.1:8000', { HTTPS_PROXY: 'S', HTTP_PROXY: 'P' }, 'P'],
])('%s with %j goes through %s', (url, env, proxy) => {
  expect(proxyFor(new URL(url), env)).toBe(proxy);
});

test.each([
  ['graph.microsoft.com', true],
  ['localhost, Microsoft.COM', true],
  ['.microsoft.com', true],
  ['a.example *.microsoft.com', true],
  ['microsoft.com:443', true],
  ['*', true],
  ['microsoft.com:8443', false],
  ['soft.com', false],
  ['login.microsoft.com', false],
  [' , ', false],
])('NO_PROXY=%s covers Graph: %s', (NO_PROXY, covers) => {
  expect(proxyFor(new URL('https://graph.microsoft.com/v1.0'), { HTTPS_PROXY: 'S', NO_PROXY })).toBe(
    covers ? undefined : 'S',
  );
});

test.each(['proxy.example:8080', '10.0.0.1:3128', 'socks5://proxy.example', 'http://kim:50%off@proxy.example'])(
  'the proxy %s is refused',
  (value) => {
    useProxy(value);
    expect(requireProxyUrls).toThrow(/HTTP_PROXY is not/);
  },
);

test.each([
  ['a page', gzipSync('Grüße'), 'Grüße'],
  ['nothing', Buffer.alloc(0), ''],
])('%s that comes compressed is unpacked', async (_, bytes, words) => {
  const url = await serve((asked, answer) => {
    answer.writeHead(200, { 'content-encoding': asked.headers['accept-encoding'] }).end(bytes);
  });
  expect(String((await request(url, {})).body)).toBe(words);
});

test.each([
  ['GET', 302, 'the same origin', ['GET', 'Bearer t', '']],
  ['GET', 302, 'another origin', ['GET', null, '']],
  ['PUT', 307, 'another origin', ['PUT', null, 'data']],
  ['POST', 303, 'the same origin', 303],
])('a %s that gets a %i to %s', async (method, status, where, got) => {
  const base = where === 'another origin' ? await serve(echo) : '';
  const url = await serve((asked, answer) =>
    asked.url === '/next' ? echo(asked, answer) : answer.writeHead(status, { location: `${base}/next` }).end(),
  );
  const init = { method, headers: { authorization: 'Bearer t' }, body: method === 'GET' ? undefined : 'data' };
  const reply = await request(url, { ...init, redirects: MAX_REDIRECTS });
  expect(reply.ok ? JSON.parse(reply.body) : reply.status).toEqual(got);
  expect((await request(url, init)).status).toBe(status);
});

test('a circle of redirects ends', async () => {
  const url = await serve((_, answer) => answer.writeHead(302, { location: '/' }).end());
  expect((await request(url, { redirects: MAX_REDIRECTS })).status).toBe(302);
});

const post = (url, deadlineMs) => exchange('Teams', url, { method: 'POST', body: 'a post' }, { deadlineMs });
const half = (answer, headers, then = () => undefined) => answer.writeHead(200, headers).write(gzipSync('{}'), then);

test.each([
  ['hangs up', (asked) => asked.socket.destroy(), /socket hang up|ECONNRESET/],
  ['stays silent', () => undefined, /timeout/],
  ['stalls halfway', (_, answer) => half(answer, {}), /timeout/],
  ['stalls in a body of no length', (asked) => asked.socket.write('HTTP/1.0 200 OK\r\n\r\n{}'), /timeout/],
  ['hangs up halfway', (_, answer) => half(answer, {}, () => answer.destroy()), /aborted/],
  [
    'hangs up halfway, compressed',
    (_, one) => half(one, { 'content-encoding': 'gzip' }, () => one.destroy()),
    /aborted/,
  ],
])('a post to a server that %s may have arrived', async (_, handler, message) => {
  const url = await serve((asked, answer) => (asked.url === '/fine' ? answer.end() : handler(asked, answer)));
  const proxy = await startProxy();
  for (const way of ['', `http://${proxy.host}`]) {
    useProxy(way);
    for (const reused of [false, true]) {
      if (reused) await post(`${url}/fine`);
      const failed = await post(url, message.test('timeout') ? 500 : undefined).catch((error) => error);
      expect(failed).toMatchObject({ failure: 'unconfirmed', message: expect.stringMatching(message) });
    }
  }
});

test.each([
  ['wants a password', (socket) => socket.end('HTTP/1.1 407 No\r\n\r\n'), /proxy answered 407/],
  ['bars the host', (socket) => socket.end('HTTP/1.1 403 No\r\n\r\n'), /proxy answered 403/],
  ['cannot reach the host', (socket) => socket.end('HTTP/1.1 502 No\r\n\r\n'), /proxy answered 502/],
  ['hangs up', (socket) => socket.destroy(), /Proxy connection ended|ECONNRESET/],
  ['stays silent', (socket) => onTestFinished(() => socket.destroy()), /timeout/],
])('a post behind a proxy that %s has not been sent', async (_, act, message) => {
  useProxy(await serve(undefined, (_request, socket) => act(socket)));
  const failed = await post(await serve(echo), message.test('timeout') ? 500 : undefined).catch((error) => error);
  expect(failed).toMatchObject({ failure: 'unsent', message: expect.stringMatching(message) });
});

test('a post whose TLS handshake stalls has not been sent', async () => {
  const server = createTcpServer((socket) => onTestFinished(() => socket.destroy())).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  const proxy = await startProxy();
  for (const way of ['', `http://${proxy.host}`]) {
    useProxy(way);
    await expect(post(`https://127.0.0.1:${server.address().port}`, 500)).rejects.toMatchObject({ failure: 'unsent' });
  }
  expect(proxy.tunnels).toHaveLength(1);
});

test('a post to a closed port has not been sent', async () => {
  const closed = await startProxy();
  await closed.close();
  await expect(post(`http://${closed.host}`)).rejects.toMatchObject({ failure: 'unsent' });
});

test("our calls and a library's share one tunnel, which gets the proxy's password", async () => {
  const [url, proxy] = [await serve(echo), await startProxy()];
  useProxy(`http://kim:p%40ss@${proxy.host}`);
  await post(url);
  const response = await fetchThroughProxy(url, { method: 'POST', headers: { Authorization: 'Bearer t' }, body: '{}' });
  expect(await response.json()).toEqual(['POST', 'Bearer t', '{}']);
  expect([proxy.tunnels, proxy.signIns]).toEqual([[new URL(url).host], [`Basic ${btoa('kim:p@ss')}`]]);
});
