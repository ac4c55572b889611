import { mkdirSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Secrets } from '../src/secrets/secrets.ts';
import { script, until } from '../test/support/world.ts';
import { medianOf, ms, type Row, residentMb, seconds, timed } from './figures.ts';
import { inWorld, type World } from './worlds.ts';

/** Preloaded into the daemon. Each signal has it write down its longest stall since the last one. */
const PROBE = `
const delay = require('node:perf_hooks').monitorEventLoopDelay({ resolution: 1 });
process.on('SIGUSR2', () => {
  console.log('stall ' + delay.max / 1e6);
  delay.reset();
  delay.enable();
});`;

/** 100,000 files in 5,000 folders. A tenth are config, and the last folder has a secret. */
function fill(world: World): void {
  const settings = JSON.stringify(
    Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`setting${n}`, `value ${n}`])),
    null,
    2,
  );
  for (let folder = 0; folder < 5000; folder++) {
    const path = world.path(`packages/p${Math.floor(folder / 50)}/m${folder}`);
    mkdirSync(path, { recursive: true });
    for (let n = 0; n < 20; n++) writeFileSync(`${path}/${n}.${n < 2 ? 'json' : 'ts'}`, n < 2 ? settings : '');
  }
  world.write('packages/p99/m4999/appsettings.json', '{"Password":"Maple-Kettle-71"}');
  world.write('.env', `${'SOME_SETTING=some value\n'.repeat(50_000)}TOKEN=Birch-Ladle-28\n`);
}

function measureDaemon(large: boolean): Promise<Record<string, number>> {
  return inWorld({}, async (world) => {
    if (large) fill(world);
    world.write('../probe.cjs', PROBE);
    world.env.NODE_OPTIONS = `--require ${world.path('../probe.cjs')}`;
    const startedAt = performance.now();
    const daemon = await world.start();
    const start = world.sim.requests[0].realAt - startedAt;
    const stalls = (): number[] =>
      [...daemon.output.stdout.matchAll(/^stall (\S+)/gm)].map((match) => Number(match[1]));
    daemon.child.kill('SIGUSR2');
    await world.post(world.sim.say(script({ say: 'It is Maple-Kettle-71' })), large ? 'It is [secret]' : 'It is Maple');
    const firstAnswer = performance.now() - startedAt;

    const lastRead = (before: number): number =>
      world.sim.requests
        .filter(({ method, path }) => method === 'GET' && path.includes('/messages'))
        .map(({ realAt }) => performance.timeOrigin + realAt)
        .findLast((at) => at < before);
    const toPrompt = await medianOf(7, async () => {
      await world.post(world.sim.say(script({ say: 'Done.' })), /^Done/);
      const { at } = world.prompts().at(-1);
      return at - lastRead(at);
    });
    daemon.child.kill('SIGUSR2');
    await until(() => stalls().length === 2);
    await sleep(30_000);
    const memory = residentMb(daemon.child.pid);

    const secrets = await Secrets.scanned(world.root, {});
    const search = await timed(() => secrets.survey());
    return { start, firstAnswer, toPrompt, stall: stalls()[1], memory, search };
  });
}

function maskingTime(values: number): Promise<number> {
  const variables = Array.from({ length: values }, (_, n) => [
    `TOKEN_${n}`,
    `${(n * 2654435761).toString(36)}-Kettle-${n}`,
  ]);
  const secrets = new Secrets(null, Object.fromEntries(variables));
  const answer = 'A line of an answer, with `src/main.ts` in it. \n\n'.repeat(2000);
  return medianOf(9, () => timed(() => secrets.mask(answer)));
}

export async function measureProject(): Promise<Row[]> {
  const [empty, large] = [await measureDaemon(false), await measureDaemon(true)];
  const pair = (name: string, unit: (value: number) => string): string => `${unit(empty[name])} → ${unit(large[name])}`;
  return [
    {
      measure: 'Longest stall of the event loop, empty project → 100,000 files',
      value: pair('stall', ms),
      target: '50 ms',
    },
    { measure: 'Start to first poll', value: pair('start', seconds), target: '0.4 s' },
    { measure: 'From a poll’s reply to the prompt, median', value: pair('toPrompt', ms), target: '25 ms' },
    { measure: 'Start to the first answer', value: pair('firstAnswer', seconds) },
    { measure: 'Resident memory, idle', value: pair('memory', (mb) => `${mb.toFixed(0)} MB`) },
    { measure: 'The check before a search of the whole project', value: pair('search', ms) },
    {
      measure: 'Masking 100,000 characters, with 10 → 10,000 known values',
      value: `${ms(await maskingTime(10))} → ${ms(await maskingTime(10_000))}`,
    },
  ];
}
