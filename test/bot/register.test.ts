import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { script } from '../support/world.ts';
import { setUpBot } from './setup.ts';
import { installTeamsCli } from './teams-cli.ts';

/** A project with no channel and no secret, and the command that gives it a socket bot. */
async function newcomer(cliState = {}) {
  const world = await setUpBot({ connection: 'socket', speed: 1 });
  const config = () => JSON.parse(readFileSync(world.path('federate.config.json'), 'utf8'));
  world.write('federate.config.json', JSON.stringify({ copilotCommand: config().copilotCommand }));
  delete world.env.TEAMS_APP_PASSWORD;
  const { teamId, channelId } = world.sim.channel;
  const setup = (tenantId = world.sim.tenantId) => {
    const link = `https://teams.microsoft.com/l/channel/${encodeURIComponent(channelId)}/General?groupId=${teamId}&tenantId=${tenantId}`;
    return world.run(['setup', '--bot', '--socket', '--name', 'artemis', '--link', link, '--yes']);
  };
  return Object.assign(world, { config, setup, cli: installTeamsCli(world, cliState) });
}

test('setup registers one bot, waits for its app to be added, and brings it online with its secret kept apart', async () => {
  const world = await newcomer();
  const { bot, sim, scratch } = world;
  const { password } = bot.authority;
  execFileSync('git', ['init', '--quiet', scratch]);
  bot.app.channelIds.clear();
  const first = await world.setup();
  const [app] = world.cli().apps;
  expect(first.stdout).toContain(
    `Add the app to the team: https://teams.microsoft.com/l/app/${app.teamsAppId}?installAppPackage=true`,
  );
  expect([first.code, first.stderr]).toEqual([1, expect.stringContaining('which keeps the bot')]);
  expect(world.config().teamsConfig).toBeUndefined();

  bot.app.channelIds.add(sim.channel.channelId);
  const second = await world.setup();
  expect([second.code, second.stdout]).toEqual([0, expect.stringContaining('Posted the introduction.')]);
  expect(world.cli().apps).toMatchObject([{ name: 'artemis', messagingMode: 'socket' }]);
  expect(JSON.stringify(app.manifest)).toContain('ChannelMessage.Read.Group');
  expect(world.config().teamsConfig).toMatchObject({
    approvers: [world.people.owner.mail],
    bot: { appId: bot.app.appId, tenantId: sim.tenantId, connection: 'socket' },
  });

  const answer = await world.post(sim.say(script({ say: `Leaked ${password} here` })), /^Leaked/);
  expect([answer.text, first.stdout, second.stdout, world.log()].join()).not.toContain(password);
  expect(world.journal('start').flatMap(({ env }) => env)).not.toContain('TEAMS_APP_PASSWORD');
  const folder = join(world.state(), '..', '..', 'bots');
  expect(readdirSync(folder).sort()).toEqual(['.gitignore', `${bot.app.appId}.env`]);
  if (process.platform !== 'win32') expect(statSync(join(folder, `${bot.app.appId}.env`)).mode & 0o077).toBe(0);
  const untracked = execFileSync('git', ['ls-files', '--others', '--exclude-standard'], { cwd: scratch });
  expect(String(untracked)).toMatch(/federate\.config\.json/);
  expect(String(untracked)).not.toMatch(/bots\//);
});

test.each([
  [{ version: '3.0.3' }, undefined, /3\.1\.0 or later, not 3\.0\.3.*npm install/s],
  [{ loggedIn: false }, undefined, /Nobody is signed in.*teams login/s],
  [{ refusal: 'Users may not register apps.' }, undefined, /could not register the bot: Users may not.*Ask an admin/s],
  [{}, '6f1c2a9e-0b7d-4c55-9a3e-1d2f3a4b5c6d', /another organisation/],
])(
  'with the CLI at %j and a link to tenant %s, setup says why it registers nothing',
  async (state, tenantId, cause) => {
    const world = await newcomer(state);
    const { code, stderr } = await world.setup(tenantId);
    expect([code, stderr, world.cli().apps, world.config().teamsConfig]).toEqual([
      1,
      expect.stringMatching(cause),
      [],
      undefined,
    ]);
  },
);

test.skipIf(process.platform === 'win32')('no program that the daemon starts inherits the secret', async () => {
  const world = await setUpBot({ connection: 'socket', graph: false });
  const seen = join(world.scratch, 'environment');
  writeFileSync(join(world.scratch, 'bin', 'az'), `#!/bin/sh\nenv > '${seen}'\necho 'Run az login' >&2\n`);
  await world.start();
  expect(readFileSync(seen, 'utf8')).toContain('TEAMS_PRESENCE_BOT_URL');
  expect(readFileSync(seen, 'utf8')).not.toContain(world.bot.authority.password);
});

test('a bot that the user has registered needs no CLI, and keeps its connection when its app is written again', async () => {
  const world = await setUpBot();
  const connection = () =>
    JSON.parse(readFileSync(world.path('federate.config.json'), 'utf8')).teamsConfig.bot.connection;
  const { stdout } = await world.run(['setup', '--socket', '--app-id', world.bot.app.appId]);
  expect([stdout, connection()]).toEqual([expect.stringContaining('Turn socket mode on'), 'socket']);
  expect([(await world.run(['setup', '--bot'])).code, connection()]).toEqual([0, 'socket']);
});
