import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { serveOnLoopback } from '../../src/simulator/loopback.ts';
import { Tokens } from '../../src/teams/auth/tokens.ts';
import { failureOf, TeamsError } from '../../src/teams/errors.ts';
import { HttpPolicy } from '../../src/teams/http.ts';
import { Pacer } from '../../src/teams/pacer.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['Date'] }));
afterEach(() => void vi.useRealTimers());

test.each([
  ['GET', [502, 200], 'ok', [1, 1]],
  ['GET', [403], 'forbidden', [1]],
  ['POST', [502], 'unconfirmed', [1]],
  ['POST', [302], 'unconfirmed', [1]],
  ['POST', [429], 'throttled', [1]],
  ['POST', [401, 200], 'ok', [1, 2]],
  ['POST', [401, 401], 'signed-out', [1, 2]],
])('a %s that meets %j ends as %s, with the tokens %j', async (method, statuses, outcome, expected) => {
  let issued = 0;
  const tokens = new Tokens(async () => ({ value: String(++issued), expiresAt: Infinity }));
  const refusal = ({ status }) => new TeamsError(failureOf(status), 'No.');
  const http = new HttpPolicy('Teams', tokens, new Pacer({ gapMs: 0, burst: 1 }), refusal);
  const used = [];
  const server = await serveOnLoopback(({ headers }) => {
    used.push(Number(headers.get('authorization').replace('Bearer ', '')));
    return new Response('{}', { status: statuses[used.length - 1] });
  });
  onTestFinished(server.close);
  const sent = http.send(server.url, { method }, { doing: 'try' });
  const ended = await sent.then(
    () => 'ok',
    (error) => error.failure,
  );
  expect([ended, used]).toEqual([outcome, expected]);
});

test("a process's first read fails at once during a pause that another process was given", async () => {
  const token = `.${Buffer.from('{"oid":"dana"}').toString('base64url')}.`;
  const pacer = new Pacer({ gapMs: 0, burst: 1 });
  pacer.hold('dana read', 120_000);
  const http = new HttpPolicy('Graph', new Tokens(async () => ({ value: token, expiresAt: Infinity })), pacer, vi.fn());
  const sent = http.send('http://127.0.0.1:1', { method: 'GET' }, { doing: 'read', allowances: ['read'] });
  await expect(sent).rejects.toMatchObject({ failure: 'throttled', retryAfterMs: 120_000 });
});

test.each([1, 4])('a burst of %i goes at once, and is whole again only after as many gaps', async (burst) => {
  const pacer = new Pacer({ gapMs: 600, burst });
  const takeAll = async () => {
    let taken = 0;
    for (; pacer.delayMs(['thread']) === 0; taken++) await pacer.take(['thread']);
    return taken;
  };
  expect([await takeAll(), pacer.delayMs(['thread']), pacer.delayMs(['other'])]).toEqual([burst, 600, 0]);
  vi.setSystemTime(Date.now() + 600);
  expect(await takeAll()).toBe(1);
  vi.setSystemTime(Date.now() + 60_000);
  expect(await takeAll()).toBe(burst);
});
