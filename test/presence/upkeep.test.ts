import { appendFileSync, cpSync, existsSync, readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { online, setUp } from '../support/setup.ts';
import { built, checkout, script, until } from '../support/world.ts';
import { change, inGit, task } from './task-world.ts';

describe('a changed config', () => {
  test('counts for the next message, and for a request that is open', async () => {
    const world = await online();
    const { sim, people } = world;
    const asked = sim.say(script({ ask: 'npm publish' }, { say: 'Published' }));
    const { code } = await world.request(asked);
    world.configure({ allow: [], approvers: [people.colleague.mail] });
    await world.post(sim.say('@artemis hello', { from: people.colleague }), 'not set up to take instructions');
    sim.say(`approve ${code}`, { thread: asked });
    await world.post(asked, 'Only Ravi Menon can answer');
    sim.say(`approve ${code}`, { thread: asked, from: people.colleague });
    await world.post(asked, 'Published');
  });

  test('gives a parked request its new approvers after a stop', async () => {
    const world = await online();
    const asked = world.sim.say(script({ ask: 'npm publish' }));
    const { code } = await world.request(asked);
    await world.daemon.stop();
    world.configure({ approvers: [world.people.colleague.id] });
    world.sim.say(`approve ${code}`, { thread: asked });
    await world.start();
    await world.post(asked, 'Only Ravi Menon can answer');
  });

  test('decides the next tool call, and "deny" outweighs an earlier yes', async () => {
    const world = await online();
    const { sim } = world;
    const runs = (command) => world.post(sim.say(script({ ask: command }, { say: 'Ran it' })), /^Ran it/);
    await runs('ls');
    world.configure({ permissions: 'allow' });
    await runs('npm publish');
    world.configure();
    const asked = sim.say(script({ ask: 'npm publish' }, { say: 'Ran it' }));
    const { code } = await world.request(asked);
    world.configure({ permissions: 'deny' });
    sim.say(`approve ${code} all`, { thread: asked });
    await world.post(asked, 'my owner has not allowed');
  });

  test('that turns tasks off stops the one that runs', async () => {
    const world = await inGit();
    await world.start();
    const asked = world.sim.say(task({ waitFor: 'never' }));
    await until(() => world.prompts().length);
    world.configure({ agentCommand: [process.execPath, built, 'stand-in'], permissions: 'deny' });
    await world.post(asked, 'Tasks were turned off');
  });

  test('that cannot be looked at for a while is taken once it is back', async () => {
    const world = await online();
    const file = world.path('federate.config.json');
    world.configure({ allow: [] });
    renameSync(file, `${file}~`);
    symlinkSync(file, file);
    await until(() => world.log().includes('ELOOP'), world.log);
    renameSync(`${file}~`, file);
    await world.post(world.sim.say('@artemis hi', { from: world.people.colleague }), 'not set up to take');
    expect((await world.status()).lastError).toBe(null);
  });

  test('that is broken leaves the last good one, and --status names it and what needs a restart', async () => {
    const world = await online({ teamsConfig: { allow: [] } });
    world.write('federate.config.json', '{"federationName": "artemis", "teamsConfig": {');
    await world.post(world.sim.say('@artemis hi', { from: world.people.colleague }), 'not set up to take');
    expect((await world.status()).lastError).toMatchObject({
      message: expect.stringContaining('federate.config.json'),
      cure: expect.stringContaining('last good config'),
    });
    world.configure({ sessions: 'thread' }, { federationName: 'hermes' });
    await world.post(world.sim.say('@artemis hi', { from: world.people.colleague }), 'You said');
    expect(await world.status()).toMatchObject({ lastError: null, needsRestart: ['sessions', 'federationName'] });
    expect((await world.run(['--status'])).stdout).toMatch(/sessions, federationName does not count yet.*restart/);
  });
});

describe('restart', () => {
  test('lets the running turn end, and the new daemon has the new config', async () => {
    const world = await online();
    const { pid } = await world.status();
    const asked = world.sim.say(script({ waitFor: world.path('go') }, { say: 'Finished' }));
    await until(() => world.prompts().length);
    world.configure({}, { federationName: 'hermes' });
    const restart = world.spawn(['restart']);
    await until(() => restart.output.stdout.includes('Waiting until the daemon is idle'));
    expect((await world.status()).pid).toBe(pid);
    world.write('go', '');
    expect(await restart.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('@hermes is listening') });
    await world.post(asked, /^(@.*\n*)?Finished/);
    await world.post(world.sim.say('@hermes hello'), 'You said');
    expect(await world.status()).toMatchObject({ running: true, needsRestart: [] });
  });

  test('leaves the daemon as it is if the config is broken, or the wait is broken off', async () => {
    const world = await online();
    const asked = world.sim.say(script({ waitFor: world.path('go') }, { say: 'Finished' }));
    await until(() => world.prompts().length);
    const restart = world.spawn(['restart']);
    await until(() => restart.output.stdout.includes('Waiting'));
    await restart.kill();
    world.configure({ alow: [] });
    expect(await world.run(['restart'])).toMatchObject({ code: 1, stderr: expect.stringContaining('alow') });
    world.write('go', '');
    await world.post(asked, /^(@.*\n*)?Finished/);
    await world.settle();
    expect((await world.status()).pid).toBe(world.daemon.child.pid);
  });

  test('says that the daemon is stopped if the new one cannot start', async () => {
    const world = await online();
    world.sim.az.signedIn = false;
    const stderr = expect.stringMatching(/az login.*The daemon is stopped now/s);
    expect(await world.run(['restart'])).toMatchObject({ code: 1, stderr });
  });

  test('gives up if the config breaks during its wait, and does not undo a --stop', async () => {
    const world = await online();
    async function waiting(gate) {
      const before = world.prompts().length;
      world.sim.say(script({ waitFor: world.path(gate) }, { say: 'Finished' }));
      await until(() => world.prompts().length > before);
      const restart = world.spawn(['restart']);
      await until(() => restart.output.stdout.includes('Waiting'));
      return restart;
    }
    const first = await waiting('go');
    world.configure({ alow: [] });
    world.write('go', '');
    expect(await first.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('alow') });
    expect((await world.status()).pid).toBe(world.daemon.child.pid);

    world.configure();
    const second = await waiting('never');
    await world.run(['--stop']);
    expect(await second.ended).toMatchObject({ code: 1, stderr: expect.stringContaining('stopped meanwhile') });
    expect((await world.status()).running).toBe(false);
  });
});

/** A copy of the built command, which a test may change. */
function installIn(world) {
  const installed = join(world.scratch, 'installed', 'dist', 'teams-presence.js');
  cpSync(dirname(built), dirname(installed), { recursive: true });
  for (const name of ['node_modules', 'package.json'])
    symlinkSync(join(checkout, name), join(installed, '../..', name));
  return installed;
}

test('a daemon does its first task although an upgrade has removed its files', async () => {
  const world = await inGit({ speed: 40 });
  const installed = installIn(world);
  await world.start([], {
    args: world.commandLine(['--interval', '2']).args.map((arg) => (arg === built ? installed : arg)),
  });
  const scripts = (folder) => (existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith('.js')) : []);
  await until(() => scripts(world.state('code')).length === scripts(dirname(installed)).length);
  await world.settle();
  rmSync(dirname(installed), { recursive: true });
  const asked = world.sim.say(task(...change('a.txt', 'uno\n')));
  world.sim.say(`approve ${(await world.review(asked)).code}`, { thread: asked });
  await world.post(asked, 'pull request is open');
});

test('--status warns when what is installed is not what runs', async () => {
  const world = await setUp();
  const installed = installIn(world);
  const run = (...args) => world.run(args, { args: [installed, ...args] });
  await world.start();
  const version = (await run('--version')).stdout.trim();
  expect(JSON.parse((await run('--status', '--json')).stdout)).toMatchObject({ version, outdated: false });
  appendFileSync(installed, '// Another build\n');
  expect((await run('--status')).stdout).toMatch(
    new RegExp(`Version +${version}\n.*installed is another build.*restart`, 's'),
  );
});
