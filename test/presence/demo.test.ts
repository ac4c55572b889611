import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { setUp } from '../support/setup.ts';
import { built, checkout, until } from '../support/world.ts';
import { inGit } from './task-world.ts';

const BUG = '@artemis the cart charges for one mug when I order three';

/** No config, no az, and a temporary folder of its own to watch. */
async function bareMachine() {
  const world = await setUp({ speed: 1, config: null });
  const temp = join(world.scratch, 'temp');
  mkdirSync(temp);
  Object.assign(world.env, { TMPDIR: temp, TEMP: temp, PATH: '' });
  return Object.assign(world, { leftovers: () => [...readdirSync(temp), ...readdirSync(world.root)] });
}

test('demo --once prints an answered thread, and leaves nothing behind', async () => {
  const world = await bareMachine();
  const { code, stdout } = await world.run(['demo', '--once', '@artemis launch the frontend team']);
  expect(stdout).toMatch(/Got it.*launch\.ts.*Approved.*would be running now.*not an AI/s);
  expect([code, world.leftovers()]).toEqual([0, []]);
  expect(await world.run(['demo', '--once', 'hello'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('does not mention @artemis'),
  });
});

test('a bug report is fixed, reviewed and committed, whatever the user’s git settings', async () => {
  const world = await bareMachine();
  const [ignore, settings] = ['ignore', 'gitconfig'].map((name) => join(world.scratch, name));
  writeFileSync(ignore, '*');
  writeFileSync(settings, `[commit]\ngpgSign\n[core]\nexcludesFile=${ignore}\n[remote "origin"]\nurl=nowhere\n`);
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: settings, GIT_DIR: join(world.root, 'theirs.git') };
  const { code, stdout } = await world.run(['demo', '--once', BUG], { env });
  expect(stdout).toMatch(/🔍.*\+ .*item\.quantity.*Approved.*🚀 It is committed on the branch artemis\//s);
  expect([code, world.leftovers()]).toEqual([0, []]);
});

test('with no git, the answer to a bug report says that tasks need it', async () => {
  const world = await bareMachine();
  expect((await world.run(['demo', '--once', BUG])).stdout).toContain('tasks need git');
});

test('a real agent in the demo gets no tasks, though its project has them', async () => {
  const world = await inGit({ speed: 1 });
  const agent = `"${process.execPath}" "${built}" stand-in`;
  expect((await world.run(['demo', '--agent', agent, '--once', BUG])).stdout).toContain('are off here');
});

test('a real agent in the demo has the project’s name, and gets no approval where nobody can be asked', async () => {
  const world = await bareMachine();
  world.configure({}, { federationName: 'apollo' });
  const agent = `"${process.execPath}" "${built}" stand-in`;
  const { stdout } = await world.run(['demo', '--agent', agent, '--once', '@apollo launch it']);
  expect(stdout).toContain('rejected the request');
  expect(world.leftovers()).toEqual(['federate.config.json']);
  expect(world.sim.requests).toEqual([]);
});

test.skipIf(process.platform === 'win32')('the demo prints its address, and cleans up on Ctrl-C', async () => {
  const world = await bareMachine();
  const demo = world.spawn(['demo']);
  const [url] = await until(() => demo.output.stdout.match(/http:\/\/127\.0\.0\.1\S+/));
  expect([(await fetch(url)).status, (await fetch(new URL('/', url))).ok]).toEqual([200, false]);
  demo.child.kill('SIGINT');
  expect([(await demo.ended).code, world.leftovers()]).toEqual([0, []]);
});

test("the README's line for the terminal has no -- for PowerShell to take, and works", async () => {
  const world = await bareMachine();
  const [, start, message] = readFileSync(join(checkout, 'README.md'), 'utf8').match(/`([^`]*) --once "(.*)"`/);
  expect(start).toBe('node dist/teams-presence.js demo');
  expect(await world.run(['demo', '--once', message])).toMatchObject({ code: 0 });
});

test('a message whose --once was lost on the way starts no browser demo', async () => {
  const world = await bareMachine();
  const demo = world.spawn(['demo', '@artemis status of all teams']);
  await until(() => demo.output.stdout || demo.output.stderr);
  expect(demo.output).toEqual({ stdout: '', stderr: expect.stringMatching(/follows no option.*demo --once/) });
  expect((await demo.ended).code).toBe(1);
});
