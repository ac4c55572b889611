import { setTimeout as sleep } from 'node:timers/promises';
import { messageActivity } from '../src/simulator/bot/activities.ts';
import { createBotWorld } from '../test/bot/world.ts';
import { script, until } from '../test/support/world.ts';
import { ms, percentile, type Row, residentMb } from './figures.ts';
import { FAST_MS, gainedMs } from './quiet-hour.mjs';

const MENTIONS = 150;
/** For the timers that were set on the fast clock to run out. */
const REAL_QUIET_MS = 10_000;

export type BotWorld = Awaited<ReturnType<typeof createBotWorld>>;

/**
 * From an activity leaving the simulated Teams to its acknowledgment arriving there, over loopback both ways.
 * Resolves once the thread has the post that `awaited` matches.
 */
export async function mention(world: BotWorld, html: string, awaited: string): Promise<number> {
  const { bot, sim } = world;
  const message = bot.withoutPushing(() => sim.say(html, { from: sim.people.colleague }));
  const authorization = `Bearer ${bot.authority.sign(bot.sender.serviceUrl)}`;
  const sentAt = performance.now();
  await bot.deliver(messageActivity(bot.sender, message, sim.people.colleague), authorization);
  const { realAt } = await until(() => bot.requests.find(({ path }) => path.endsWith(`=${message.id}/activities`)));
  await world.post(message, awaited);
  return realAt - sentAt;
}

/** With the agent idle, and behind a running turn. `first` counts among the former. */
async function series(world: BotWorld, name: string, target: string, first: number[] = []): Promise<Row[]> {
  async function row(when: string, awaited: string, times: number[]): Promise<Row> {
    while (times.length < MENTIONS) times.push(await mention(world, '@artemis hello', awaited));
    const value = `${ms(percentile(times, 0.5))}, ${ms(percentile(times, 0.95))}`;
    return { measure: `${name}: activity to acknowledgment, ${when} (median, 95th percentile)`, value, target };
  }
  const idle = await row('agent idle', 'You said', first);
  await mention(world, script({ chatter: 50_000 }), 'Got it');
  return [idle, await row('behind a running turn', 'Got it', [])];
}

export async function measureBot(): Promise<Row[]> {
  const world = await createBotWorld({ speed: 1 });
  try {
    await world.start();
    const first = await mention(world, '@artemis hello', 'You said');
    const rows = await series(world, 'Bot', '50 ms');
    return [...rows, { measure: 'Bot: the first acknowledgment after a start', value: ms(first) }];
  } finally {
    await world.close();
  }
}

/** The hour passes on a fast clock, so that tokens, sockets and caches expire. All that is timed runs at true speed. */
export async function measureSocket(): Promise<Row[]> {
  const origin = Date.now();
  const env = {
    QUIET_HOUR_ORIGIN: String(origin),
    NODE_OPTIONS: `--import ${new URL('./quiet-hour.mjs', import.meta.url).href}`,
  };
  const sim = { now: () => Date.now() + gainedMs(origin) };
  const world = await createBotWorld({ speed: 1, connection: 'socket', env, sim });
  try {
    const daemon = await world.start();
    await world.post(world.bot.mention('hello', { from: world.people.colleague }), 'You said');
    await sleep(origin + FAST_MS + REAL_QUIET_MS - Date.now());
    const memory = residentMb(daemon.child.pid);
    const first = await mention(world, '@artemis hello', 'You said');
    return [
      ...(await series(world, 'Socket', '20 ms', [first])),
      { measure: 'Socket: the first acknowledgment after a quiet hour', value: ms(first) },
      { measure: 'Socket: idle memory after that hour', value: `${memory.toFixed(0)} MB` },
    ];
  } finally {
    await world.close();
  }
}
