import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';
import { startProxy } from '../support/proxy.ts';
import { setUp } from '../support/setup.ts';
import { until } from '../support/world.ts';

const realAz = process.env.PATH.split(delimiter).find((folder) => existsSync(join(folder, 'az')));

async function examine(world, env = {}) {
  const { code, stdout } = await world.run(['doctor', '--json'], { env });
  const { ok, checks } = JSON.parse(stdout);
  expect(code).toBe(ok ? 0 : 1);
  return { checks, failed: checks.filter(({ status }) => status === 'failed'), stdout };
}

const failure = (name, detail, cure) => ({
  name,
  detail: expect.stringMatching(detail),
  cure: expect.stringMatching(cure),
});

test('a sound setup passes with a real read, and nothing is posted or written', async () => {
  const world = await setUp({ teamsConfig: { approvers: ['ravi@contoso.example'] } });
  const { code, stdout } = await world.run(['doctor']);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/✓ channel .*✓ people .*Ravi.*! chat scopes.*✓ agent/s)]);
  expect(stdout.match(/For your administrator.*/g)).toEqual([
    expect.stringMatching(/Please register .*ChannelMessage\.Send, .*Chat\.Read.*Files\./),
  ]);
  expect(world.sim.requests.some(({ path }) => path.endsWith('/messages'))).toBe(true);
  expect(world.sim.requests.filter(({ method }) => method !== 'GET')).toEqual([]);
  expect(readdirSync(world.root)).toEqual(['federate.config.json']);
});

test.skipIf(!realAz)('the real az, signed out, is cured by az login', async () => {
  const world = await setUp({ speed: 1 });
  const proxy = await startProxy();
  await proxy.close();
  const { failed, checks } = await examine(world, {
    PATH: process.env.PATH,
    AZURE_CONFIG_DIR: join(world.scratch, 'azure'),
    AZURE_CORE_COLLECT_TELEMETRY: 'false',
    // Only az reads this one. It keeps az's look for updates on this machine.
    ALL_PROXY: `http://${proxy.host}`,
  });
  expect(failed).toMatchObject([failure('az', /signed out/, /az login/)]);
  expect(checks.find(({ name }) => name === 'channel').status).toBe('skipped');
});

test('a missing az is told from a signed-out one', async () => {
  const world = await setUp();
  const { failed } = await examine(world, { PATH: world.root, ComSpec: process.env.ComSpec });
  expect(failed).toMatchObject([failure('az', /not on PATH/, /Install it/)]);
});

test('a missing agent and a signed-out one each get their cure', async () => {
  const world = await setUp();
  expect((await examine(world, { STAND_IN_SIGNED_OUT: '1' })).failed).toMatchObject([
    failure('agent', /signed out/, /copilot login/),
  ]);
  world.configure({}, { copilotCommand: 'no-such-copilot' });
  expect((await examine(world)).failed).toMatchObject([failure('agent', /no-such-copilot/, /npm install -g/)]);
});

test('the real Copilot CLI passes without a call to its model', async () => {
  const model = await startModel(() => ({ text: 'unused' }));
  const world = await setUp({ speed: 1, config: { copilotCommand: [copilotPath] } });
  const { failed } = await examine(world, copilotEnv(model, world.scratch)).finally(model.close);
  expect([failed, model.requests]).toEqual([[], []]);
});

test('a missing scope comes with text for an administrator, also where only the read shows it', async () => {
  const world = await setUp({ sim: { azReadsChannels: false } });
  const forward = expect.stringMatching(/register.*ChannelMessage\.Read\.All, ChannelMessage\.Send/);
  expect((await examine(world)).failed).toMatchObject([
    { ...failure('channel', /lacks ChannelMessage\.Read\.All/, /login --client-id/), forward },
  ]);
  world.sim.az.scopes = ['User.Read.All', 'ChannelMessage.Read.All'];
  expect((await examine(world)).failed).toMatchObject([
    { ...failure('channel scopes', /lacks ChannelMessage\.Send\.$/, /login --client-id/), forward },
  ]);
});

test('a proxy is used, and a dead one is named without its password', async () => {
  const world = await setUp();
  const proxy = await startProxy();
  const address = `http://dana:hunter2@${proxy.host}`;
  expect((await examine(world, { HTTP_PROXY: address })).failed).toEqual([]);
  expect(proxy.tunnels).toContain(new URL(world.sim.url).host);
  await proxy.close();
  const { failed, stdout } = await examine(world, { HTTPS_PROXY: address });
  expect(failed).toMatchObject([failure('network', new RegExp(`proxy ${proxy.host} does not answer`), /HTTPS_PROXY/)]);
  expect(stdout).not.toContain('hunter2');
  expect((await examine(world, { HTTPS_PROXY: proxy.host })).failed).toMatchObject([
    failure('network', /not an http.* URL/, /http:\/\//),
  ]);
});

test('a wrong channel, an unknown approver and a broken config are each reported once', async () => {
  const world = await setUp({
    teamsConfig: { channelId: '19:other@thread.tacv2', approvers: ['rvai@contoso.example'] },
  });
  expect((await examine(world)).failed).toMatchObject([
    failure('channel', /404/, /fresh link/),
    failure('people', /rvai@/, /approvers/),
  ]);
  world.write('federate.config.json', '{,}');
  const { failed, checks } = await examine(world);
  expect(failed).toMatchObject([failure('config', /line 1/, /Correct/)]);
  expect(checks.find(({ name }) => name === 'sign-in').status).toBe('ok');
});

test('a throttled read is tried again, and one that stays throttled only warns', async () => {
  const world = await setUp();
  const busy = { method: 'GET', path: /messages$/, retryAfter: 2 };
  const channel = async () => (await examine(world)).checks.find(({ name }) => name === 'channel');
  world.sim.fault({ ...busy, times: 3 });
  expect(await channel()).toMatchObject({ status: 'ok' });
  world.sim.fault({ ...busy, retryAfter: 600 });
  expect(await channel()).toMatchObject({ status: 'warning', ...failure('channel', /limiting calls/, /few minutes/) });
});

test('setup goes on past a throttled check, and its daemon waits out the same pause', async () => {
  const world = await setUp();
  world.sim.fault({ method: 'GET', path: /messages$/, retryAfter: 55 });
  const setup = await world.run(['setup', '--yes']);
  expect(setup).toMatchObject({ code: 0, stdout: expect.stringMatching(/! channel .*few minutes.*is online/s) });
});

test('a pause that outlasts setup leaves the daemon running, and setup says how to finish', async () => {
  const world = await setUp({ speed: 20 });
  const setup = world.spawn(['setup', '--yes']);
  await until(() => setup.output.stdout.includes('channel read'));
  world.sim.fault({ method: 'GET', path: /messages$/, retryAfter: 200 });
  const told = /is running and keeps trying.*429.*--status.*run setup again/s;
  expect(await setup.ended).toMatchObject({ code: 1, stderr: expect.stringMatching(told) });
  await until(async () => (await world.status()).lastGoodPoll);
  const again = await world.run(['setup', '--yes']);
  expect(again).toMatchObject({ code: 0, stdout: expect.stringContaining('Posted the introduction') });
});

test("beside a daemon in a live conversation, doctor gets its turn at the channel's limit", async () => {
  const world = await setUp({ speed: 5 });
  await world.start();
  for (let run = 0; run < 3; run++) {
    world.sim.say('@artemis hello');
    expect((await examine(world)).checks.find(({ name }) => name === 'channel').status).toBe('ok');
  }
});
