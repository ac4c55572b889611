import { HubConnectionBuilder, LogLevel } from '@microsoft/signalr';
import { expect, onTestFinished, test } from 'vitest';
import { SocketService } from '../../src/simulator/bot/sockets.ts';
import { until } from '../support/world.ts';

/** The simulator's socket service on a clock that the test moves, with Microsoft's SignalR client as its bot. */
async function service() {
  const clock = { now: 0 };
  const sockets = Object.assign(new SocketService('bot', () => clock.now), { enabled: true });
  await sockets.listen();
  onTestFinished(() => sockets.close());
  const request = (region = 'emea', init = {}) =>
    sockets.connect(region, new Request(sockets.url, { method: 'POST', ...init }));
  async function open(grant = undefined, answer = (_envelope) => ({})) {
    const { url, accessToken } = grant ?? (await (await request()).json());
    const options = { accessTokenFactory: () => accessToken };
    const hub = new HubConnectionBuilder().withUrl(url, options).configureLogging(LogLevel.None).build();
    const heard = { ready: undefined, closing: undefined, closed: false };
    hub.on('SocketReady', (ready) => void Object.assign(heard, { ready }));
    hub.on('SocketClosing', (closing) => void Object.assign(heard, { closing }));
    hub.on('Activity', (envelope) => ({
      protocolVersion: 1,
      envelopeId: envelope.envelopeId,
      status: 200,
      ...answer(envelope),
    }));
    hub.onclose(() => (heard.closed = true));
    // A close that follows the handshake at once fails the start.
    await hub
      .start()
      .catch((error) => (heard.closing ? Object.assign(heard, { closed: true }) : Promise.reject(error)));
    onTestFinished(() => hub.stop());
    await until(() => heard.ready ?? heard.closing);
    return heard;
  }
  return { sockets, clock, request, open };
}

test.each([false, true])("Microsoft's client connects and answers, with redirects %s", async (redirects) => {
  const { sockets, open } = await service();
  sockets.redirects = redirects;
  const heard = await open(undefined, ({ type, payload }) => (type === 'invoke' ? { body: payload.value } : {}));
  expect(heard.ready).toEqual({ protocolVersion: 1, botKey: 'bot', connectionId: sockets.all[0].peer.id });
  expect((await sockets.deliver({ type: 'message' })).status).toBe(200);
  expect(await (await sockets.deliver({ type: 'invoke', value: { a: 1 } })).json()).toEqual({ a: 1 });
  expect(sockets.violations).toEqual([]);
});

test('a token opens one socket, a region takes four, and only the home region hears', async () => {
  const { sockets, request, open } = await service();
  await open(await (await request('amer')).json());
  await expect(sockets.deliver({ type: 'message' })).rejects.toThrow('No socket');
  const grant = await (await request()).json();
  await open(grant);
  const second = await open(grant);
  await until(() => second.closed);
  expect(second.closing).toMatchObject({ code: 'TokenReused', reconnect: true });
  for (let n = 0; n < 3; n++) await open();
  const refused = await request();
  expect([refused.status, refused.headers.get('retry-after')]).toEqual([429, '30']);
  expect([(await request('apac')).status, (await request('apac', { body: '{}' })).status]).toEqual([200, 400]);
});

test('a late answer is a loss, a wrong one a violation, and an expired token ends its socket', async () => {
  const { sockets, clock, request, open } = await service();
  sockets.expiresIn = 28;
  const unused = await (await request()).json();
  const heard = await open(undefined, ({ payload }) => {
    clock.now += payload.takesMs;
    return payload.answer;
  });
  await expect(sockets.deliver({ takesMs: 0, answer: { envelopeId: 'other' } })).rejects.toThrow('malformed');
  await expect(sockets.deliver({ takesMs: 26_000 })).rejects.toThrow('in time');
  expect([sockets.violations.length, sockets.lost.length, heard.closed]).toEqual([1, 1, false]);
  clock.now = 28_000;
  await until(() => heard.closed);
  await expect(open(unused)).rejects.toThrow('401');
});
