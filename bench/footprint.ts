import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { script } from '../test/support/world.ts';
import { medianOf, ms, type Row, residentMb, seconds, timed } from './figures.ts';
import { answer, history, inWorld, type World } from './worlds.ts';

const UNLIMITED = { speed: 200, sim: { throttle: false } };

const commandTime = (world: World, ...args: string[]): Promise<number> =>
  medianOf(15, () => timed(() => world.run(args)));

export async function measureStart(): Promise<Row[]> {
  return inWorld({}, async (world) => {
    history(world, 100, 5);
    // An az that answers at once, so that its time is not counted.
    const token = JSON.stringify({ accessToken: world.sim.token(), expires_on: Math.floor(Date.now() / 1000) + 3600 });
    world.write(join('..', 'bin', 'az'), `#!/bin/sh\necho '${token}'\n`);
    const start = await medianOf(7, async () => {
      const [from, startedAt] = [world.sim.requests.length, performance.now()];
      await world.run(['--once']);
      await sleep(1500);
      return world.sim.requests[from].realAt - startedAt;
    });
    const daemon = await world.start([]);
    const status = await commandTime(world, '--status');
    const bare = await medianOf(15, () => timed(() => world.run([], { args: ['-e', ''] })));
    await sleep(65_000);
    const idle = residentMb(daemon.child.pid);
    const stop = await timed(() => world.run(['--stop']));
    return [
      { measure: 'Start to first poll, less az', value: seconds(start), target: '0.4 s' },
      { measure: '--status', value: `${ms(status)} (bare node ${ms(bare)})`, target: 'twice a bare node' },
      { measure: '--stop', value: seconds(stop), target: '5 s' },
      { measure: 'Resident memory, idle, without the agent', value: `${idle.toFixed(0)} MB`, target: '80 MB' },
    ];
  });
}

export async function measureGrowth(): Promise<Row[]> {
  const pair = (small: number, large: number): string => `${ms(small)} → ${ms(large)}`;
  const target = 'at most tenfold';
  const catchUp = (threads: number, replies: number): Promise<number> =>
    inWorld(UNLIMITED, async (world) => {
      world.write(
        '.squad/teams-watermark.json',
        JSON.stringify({ lastSeenTimestamp: new Date(world.now() - 2 * 86_400_000) }),
      );
      history(world, threads, replies);
      return timed(() => world.run(['--once']));
    });
  const longAnswer = (characters: number): Promise<number> =>
    inWorld(UNLIMITED, async (world) => {
      await world.start();
      const ended = new Promise((resolve) =>
        world.sim.onChange(({ html }) => html.includes('<p>The end.') && resolve(null)),
      );
      world.sim.say(script({ big: characters }, { say: '\n\nThe end.' }));
      return timed(() => ended);
    });
  const stored = await inWorld(UNLIMITED, async (world) => {
    const daemon = await world.start(['--interval', '300']);
    const figures = async () => ({
      hundred: await timed(() => answer(world, 100)),
      history: await commandTime(world, 'history'),
      status: await commandTime(world, '--status'),
    });
    await answer(world, 900);
    const small = await figures();
    await answer(world, 8900);
    const large = await figures();
    // One reading would show only how long ago V8 last collected garbage.
    const resident: number[] = [];
    for (; resident.length < 30; await sleep(1000)) resident.push(residentMb(daemon.child.pid));
    return { small, large, resident };
  });
  return [
    {
      measure: 'Resident memory in the 30 s after 10,000 instructions, highest and lowest',
      value: [Math.max, Math.min].map((pick) => `${pick(...stored.resident).toFixed(0)} MB`).join(', '),
      target: 'idle + 20%',
    },
    {
      measure: 'Catch-up of 500 → 5,000 threads, unpaced',
      value: pair(await catchUp(500, 2), await catchUp(5000, 2)),
      target,
    },
    {
      measure: 'Catch-up of 5 threads of 300 → 3,000 replies, unpaced',
      value: pair(await catchUp(5, 300), await catchUp(5, 3000)),
      target,
    },
    {
      measure: 'An answer of 14,000 → 140,000 characters, unpaced',
      value: pair(await longAnswer(14_000), await longAnswer(140_000)),
      target,
    },
    {
      measure: '100 instructions with 1,000 → 10,000 stored jobs, unpaced',
      value: pair(stored.small.hundred, stored.large.hundred),
      target,
    },
    {
      measure: 'history with 1,000 → 10,000 stored jobs',
      value: pair(stored.small.history, stored.large.history),
      target,
    },
    {
      measure: '--status with 1,000 → 10,000 stored jobs',
      value: pair(stored.small.status, stored.large.status),
      target,
    },
  ];
}
