import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gatewayWorld, settled } from '../gateway/setup.ts';
import { buildFormat1, hasHistory } from '../support/released.ts';
import { built, script, until } from '../support/world.ts';

/** A gateway's world with a config, in which `released` starts the release of format 1. */
async function worldWithRelease() {
  const world = await gatewayWorld({ config: {} });
  const command = await buildFormat1(join(world.scratch, 'released'));
  const { commandLine } = world;
  const released = async (work) => {
    world.commandLine = (...given) => {
      const line = commandLine(...given);
      return { ...line, args: line.args.map((word) => (word === built ? command : word)) };
    };
    return work().finally(() => (world.commandLine = commandLine));
  };
  return { world, released };
}

test.skipIf(!hasHistory)('a project left by format 1 carries on whole, and git clean then takes nothing', async () => {
  const { world, released } = await worldWithRelease();
  const { sim, people } = world;
  const left = await released(async () => {
    const daemon = await world.start();
    const first = sim.say(script({ ask: 'make walrus' }, { say: 'Made.' }));
    sim.say(`always ${(await world.request(first)).code}`, { thread: first });
    await world.post(first, /^Made/);
    const failed = sim.say(script({ error: 'model down' }));
    await world.post(failed, '❌');
    sim.say('retry', { thread: failed });
    await world.post(failed, '❌', 2);
    await world.post(sim.say('@artemis hello', { from: people.guest }), 'Sorry');
    const server = await world.connect();
    const asked = await server.ask('Colour?');
    await server.close();
    sim.say(script({ waitFor: world.path('never') }));
    const waiting = sim.say(script({ ask: 'make walrus' }, { recall: true }), { from: people.colleague });
    await world.post(waiting, 'queued');
    await daemon.stop();
    return { asked, waiting, failed, history: JSON.parse((await world.run(['history', '--json'])).stdout) };
  });
  expect(existsSync(world.path('.squad/presence/presence.db'))).toBe(true);

  expect(JSON.parse((await world.run(['history', '--json'])).stdout)).toMatchObject(left.history);
  expect(existsSync(world.path('.squad/presence'))).toBe(false);
  execFileSync('sh', ['-c', 'git init -q && git add federate.config.json && git clean -qfdx'], { cwd: world.root });
  await world.start();
  // The standing approval spares the request, and the session remembers the first instruction.
  await world.post(left.waiting, /^(?!👋).*Made/s);
  expect(world.postsIn(left.waiting)).toHaveLength(2);
  expect(new Set(world.prompts().map(({ sessionId }) => sessionId)).size).toBe(1);

  const again = sim.say('@artemis hello', { from: people.guest });
  sim.say('retry', { thread: left.failed });
  await world.post(left.failed, '❌', 3);
  expect(world.postsIn(again)).toEqual([]);
  const server = await world.connect();
  world.reply('blue');
  expect(await settled(() => server.reply(left.asked, 50))).toMatchObject({ reply: 'blue' });
});

test.skipIf(!hasHistory)('a daemon of format 1 that still runs is seen, shared with and stopped', async () => {
  const { world, released } = await worldWithRelease();
  const daemon = await released(() => world.start());
  await world.settle();
  expect(await world.status()).toMatchObject({ running: true, pid: daemon.child.pid });
  expect(await world.run([])).toMatchObject({ code: 1, stderr: expect.stringContaining('already running') });

  const server = await world.connect();
  const asked = await server.ask('Colour?');
  await server.close();
  world.sim.say(script({ waitFor: world.path('never') }));
  const waiting = world.sim.say('@artemis after the upgrade');
  await world.post(waiting, 'queued');
  await until(() => world.prompts().length === 2);
  expect((await world.run(['--stop'])).stdout).toBe('Stopped.\n');
  expect((await daemon.ended).code).toBe(0);

  await world.start();
  await world.post(waiting, 'You said');
  expect([world.prompts().length, existsSync(world.path('.squad/presence'))]).toEqual([3, false]);
  world.reply('blue');
  const later = await world.connect();
  expect(await settled(() => later.reply(asked, 50))).toMatchObject({ reply: 'blue' });
});
