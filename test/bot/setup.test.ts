import { existsSync, readFileSync, rmSync } from 'node:fs';
import { crc32, inflateSync } from 'node:zlib';
import schema from '@microsoft/app-manifest/build/json-schemas/teams/v1.25/MicrosoftTeams.schema.json';
import Ajv from 'ajv-draft-04';
import { expect, test } from 'vitest';
import { startProxy } from '../support/proxy.ts';
import { until } from '../support/world.ts';
import { setUpBot } from './setup.ts';

/** Reads an archive from its central directory, as Teams does. */
function unzip(archive) {
  const files = {};
  let at = archive.readUInt32LE(archive.length - 6);
  for (let left = archive.readUInt16LE(archive.length - 12); left > 0; left--) {
    const [length, nameLength] = [archive.readUInt32LE(at + 24), archive.readUInt16LE(at + 28)];
    const start = archive.readUInt32LE(at + 42) + 30 + nameLength;
    const data = archive.subarray(start, start + length);
    expect(crc32(data)).toBe(archive.readUInt32LE(at + 16));
    files[archive.toString('utf8', at + 46, at + 46 + nameLength)] = data;
    at += 46 + nameLength;
  }
  return files;
}

async function findings(world, env = {}) {
  const { code, stdout } = await world.run(['doctor', '--json'], { env });
  // The stand-in agent has no sandbox for tasks.
  const checks = JSON.parse(stdout).checks.filter(({ name }) => name !== 'tasks');
  const unwell = checks.filter(({ status }) => status === 'failed' || status === 'warning');
  return [code, ...unwell.map(({ status, name, detail, cure }) => `${status} ${name}: ${detail} ${cure}`)];
}

test('setup --bot writes the config and the app, and setup then brings the bot online with nobody signed in', async () => {
  const world = await setUpBot({ graph: false, speed: 1 });
  const { sim, bot } = world;
  const { copilotCommand } = JSON.parse(readFileSync(world.path('federate.config.json'), 'utf8'));
  world.write('federate.config.json', JSON.stringify({ copilotCommand }));
  const first = await world.run([
    ...['setup', '--bot', '--name', 'artemis', '--team-id', sim.channel.teamId, '--channel-id', sim.channel.channelId],
    ...['--app-id', bot.app.appId.toUpperCase(), '--tenant-id', sim.tenantId, '--approver', 'dana@contoso.example'],
  ]);
  expect([first.code, first.stdout]).toEqual([0, expect.stringMatching(/yes from dana@.*teams-app\.zip/s)]);

  const files = unzip(readFileSync(world.path('teams-app.zip')));
  const manifest = JSON.parse(files['manifest.json']);
  expect(manifest).toMatchObject({ name: { short: 'artemis' }, bots: [{ botId: bot.app.appId }] });
  expect(manifest).toMatchObject({
    supportsChannelFeatures: 'tier1',
    bots: [{ scopes: ['team', 'groupChat', 'personal'] }],
  });
  const validate = new Ajv({ strict: false, validateFormats: false, unicodeRegExp: false }).compile(schema);
  expect([validate(manifest), validate.errors]).toEqual([true, null]);
  expect(validate({ ...manifest, bots: [{}] })).toBe(false);
  for (const [name, size] of Object.entries({ color: 192, outline: 32 })) {
    const png = files[manifest.icons[name]];
    expect([png.readUInt32BE(16), inflateSync(png.subarray(41, -16)).length]).toEqual([size, size * (1 + 4 * size)]);
  }

  const second = await world.run(['setup', '--yes']);
  expect([second.code, second.stdout]).toEqual([0, expect.stringContaining('Posted the introduction.')]);
  expect(sim.posts.map(({ raw, text }) => [raw.from.application.id, text])).toEqual([
    [bot.app.appId, expect.stringContaining('artemis is online')],
  ]);
  bot.endpoint = await until(() => world.log().match(/http:\S+\/api\/messages/)?.[0]);
  await world.post(bot.mention('hello'), 'You said');
});

test.each([
  [['--bot'], 'needs --app-id'],
  [['--app-id', '6f1c2a9e-0b7d-4c55-9a3e-1d2f3a4b5c6d', '--tenant-id', 'contoso.example'], '--tenant-id must be an id'],
])('setup %j names what is wrong, and writes nothing', async (args, cause) => {
  const world = await setUpBot();
  rmSync(world.path('federate.config.json'));
  const { code, stderr } = await world.run(['setup', ...args]);
  expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
  expect(['federate.config.json', 'teams-app.zip'].filter((name) => existsSync(world.path(name)))).toEqual([]);
});

test('doctor passes a sound bot and posts nothing, and only warns of what a bot can do without', async () => {
  const world = await setUpBot();
  expect(await findings(world)).toEqual([0]);
  world.bot.app.consented = false;
  world.configure({ approvers: undefined });
  expect(await findings(world)).toEqual([
    0,
    expect.stringMatching(/^warning approvers.*teamsConfig\.approvers/),
    expect.stringMatching(/^warning catch-up.*ChannelMessage.Read.Group.*is lost.*add the app/),
  ]);
  expect(world.sim.posts).toEqual([]);
});

test("doctor names each of a bot's faults once, with its cure", async () => {
  const world = await setUpBot();
  const only = (pattern) => [1, expect.stringMatching(pattern)];
  expect(await findings(world, { TEAMS_APP_PASSWORD: 'old' })).toEqual(only(/^failed bot sign-in.*has not expired/));
  expect(await findings(world, { SERVER_PORT: new URL(world.bot.url).port })).toEqual(only(/endpoint.*SERVER_PORT/));
  world.bot.faults.add({ path: /keys$/, status: 502 });
  expect(await findings(world)).toEqual(only(/^failed bot keys/));
  world.configure({ approvers: ['dnaa@contoso.example'] });
  expect(await findings(world)).toEqual(only(/^failed people.*dnaa@/));
  world.bot.app.channelIds.clear();
  expect(await findings(world)).toEqual(only(/^failed bot channel.*Add the app to the team/));
});

test('the bot signs in through the proxy, whatever other programs have left in the environment', async () => {
  const world = await setUpBot();
  expect(await findings(world, { ALL_PROXY: '127.0.0.1:9', AZURE_AUTHORITY_HOST: 'nonsense' })).toEqual([0]);
  const proxy = await startProxy();
  const env = { HTTP_PROXY: `http://${proxy.host}` };
  world.bot.requests.length = 0;
  expect(await findings(world, env)).toEqual([0]);
  expect(world.bot.requests.map(({ path }) => path)).toContainEqual(expect.stringMatching(/token$/));
  expect(proxy.tunnels).toContain(new URL(world.bot.url).host);
});
