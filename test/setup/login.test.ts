import { readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startProxy } from '../support/proxy.ts';
import { setUp } from '../support/setup.ts';
import { until } from '../support/world.ts';
import { startAuthority } from './authority.ts';

const logIn = (world, ...args) => world.run(['login', '--device-code', ...args]);
const findings = async (world) =>
  Object.fromEntries(JSON.parse((await world.run(['doctor', '--json'])).stdout).checks.map((one) => [one.name, one]));

test('a browser sign-in needs no config, and is kept outside the project for the owner only', async () => {
  const world = await setUp({ config: null });
  const entra = await startAuthority(world);
  const login = world.spawn(['login', ...entra.flags]);
  const address = await until(() => login.output.stdout.match(/^(http\S+)\n/m)?.[1]);
  const { to, form } = await (await fetch(address)).json();
  await fetch(to.replace('localhost', '127.0.0.1'), { method: 'POST', body: new URLSearchParams(form) });

  const { code, stdout } = await login.ended;
  expect([code, stdout]).toEqual([0, expect.stringContaining('Signed in as Dana Whitfield')]);
  const file = stdout.match(/Kept in (.*)\.\n/)[1];
  expect(file.startsWith(world.env.HOME)).toBe(true);
  if (process.platform !== 'win32') expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readdirSync(world.root)).toEqual([]);
  expect((await findings(world))['sign-in'].detail).toContain(entra.clientId);
  expect(world.sim.az.runs).toBe(0);
});

test('scopes without consent do not fail the sign-in, and count once they have it', async () => {
  const world = await setUp();
  const entra = await startAuthority(world);
  const { code, stdout } = await logIn(world, ...entra.flags);
  expect([code, entra.asked]).toEqual([0, [['User.Read']]]);
  expect(stdout).toMatch(/Enter the code ABCD.*✓ channel scopes.*! edit scopes.*! chat scopes/s);

  const refused = await logIn(world, '--for', 'edit');
  expect(refused.code).toBe(1);
  expect(refused.stderr).toMatch(/AADSTS65001.*For your administrator: .*ChannelMessage\.ReadWrite/s);
  expect((await logIn(world, '--for', 'chat')).stdout).toContain('✓ chat scopes');
  entra.consented.push('ChannelMessage.ReadWrite');
  expect((await findings(world))['edit scopes'].status).toBe('ok');
});

test('a token is good although the sign-in cannot be saved again', async () => {
  const world = await setUp();
  const { stdout } = await logIn(world, ...(await startAuthority(world)).flags);
  // A stale lock that cannot be removed fails each write, as a full disk does.
  const lock = `${stdout.match(/Kept in (.*)\.\n/)[1]}.lock`;
  writeFileSync(lock, '');
  utimesSync(lock, 0, 0);
  expect((await findings(world))['sign-in'].status).toBe('ok');
});

test('a running daemon takes up a new login, and goes back to az when it is forgotten', async () => {
  const world = await setUp();
  const entra = await startAuthority(world);
  await world.start();
  const answeredBy = async () => (await world.post(world.sim.say('@artemis hello'), 'You said')).from.name;
  expect(await answeredBy()).toBe('Dana Whitfield');
  entra.user = world.sim.addPerson({ name: 'Agent Account' });
  await logIn(world, ...entra.flags);
  expect(await answeredBy()).toBe('Agent Account');
  world.sim.revokeTokens();
  expect(await answeredBy()).toBe('Agent Account');
  await world.run(['login', '--forget']);
  expect(await answeredBy()).toBe('Dana Whitfield');
});

test("a project's own registration never falls back on az, and serves no other project", async () => {
  const world = await setUp();
  const entra = await startAuthority(world);
  world.configure({ auth: entra.auth });
  expect((await findings(world))['sign-in']).toMatchObject({
    status: 'failed',
    cure: expect.stringContaining('login'),
  });
  expect(world.sim.az.runs).toBe(0);
  await logIn(world);
  expect((await findings(world)).channel.status).toBe('ok');
  world.configure();
  expect((await findings(world))['sign-in'].detail).toContain('through az');
});

test('an outage keeps the sign-in, and a revoked one asks for another', async () => {
  const world = await setUp();
  const entra = await startAuthority(world);
  await logIn(world, ...entra.flags);
  entra.down = true;
  expect((await findings(world))['sign-in'].cure).toContain('network');
  entra.down = false;
  expect((await findings(world))['sign-in'].status).toBe('ok');
  entra.revoke();
  expect((await findings(world))['sign-in'].cure).toMatch(/Sign in again with .*login/);
});

test('each mistake in the ids is named', async () => {
  const world = await setUp({ config: null });
  const { auth } = await startAuthority(world);
  for (const [args, said] of [
    [[], 'needs your own app registration'],
    [['--client-id', auth.clientId], '--tenant-id is missing'],
    [['--client-id', '<id>', '--tenant-id', auth.tenantId], '--client-id must be an id'],
    [['--client-id', auth.tenantId, '--tenant-id', auth.tenantId], 'Check the client id'],
    [['--client-id', auth.clientId, '--tenant-id', auth.clientId], 'Check the tenant id'],
  ]) {
    expect(await logIn(world, ...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(said) });
  }
});

test('signing in goes through the proxy', async () => {
  const world = await setUp({ config: null });
  const entra = await startAuthority(world);
  const proxy = await startProxy();
  world.env.HTTP_PROXY = `http://${proxy.host}`;
  expect((await logIn(world, ...entra.flags)).code).toBe(0);
  expect(proxy.tunnels).toContain(new URL(entra.url).host);
  await proxy.close();
  expect((await logIn(world)).stderr).toMatch(/Entra cannot be reached.*proxy/);
});
