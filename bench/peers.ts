import { once } from 'node:events';
import { createRequire } from 'node:module';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createBotWorld } from '../test/bot/world.ts';
import { type BotWorld, mention } from './bot.ts';
import { median, ms, percentile, type Row, residentMb, share } from './figures.ts';

const STARTS = 5;
/** Our bot reads each instruction again through Graph, so a round takes 1.25 s. */
const MENTIONS = 40;

interface Contender {
  world: BotWorld;
  /** In place of our command. */
  program?: { args: string[] };
  /** What it prints when its port is open. */
  ready?: string;
  times: Record<'open' | 'first' | 'post', number[]>;
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function contender(how: Pick<Contender, 'program' | 'ready'>, connection?: string): Promise<Contender> {
  const world = await createBotWorld({ speed: 1, connection });
  const port = await freePort();
  world.env.SERVER_PORT = String(port);
  world.bot.endpoint = `http://127.0.0.1:${port}/api/messages`;
  return { ...how, world, times: { open: [], first: [], post: [] } };
}

async function echoBot(): Promise<Contender> {
  const program = { args: [fileURLToPath(new URL('./echo-bot.mjs', import.meta.url))] };
  const peer = await contender({ program, ready: 'listening on port' });
  const { env, bot, sim } = peer.world;
  Object.assign(env, { CLIENT_ID: bot.app.appId, CLIENT_SECRET: bot.authority.password, TENANT_ID: sim.tenantId });
  // Takes off what echo-bot.mjs puts around its token.
  const admit = bot.authority.admit.bind(bot.authority);
  bot.authority.admit = (authorization) => admit(authorization?.replace('e30.e30.', ''));
  return peer;
}

const contenders = async (): Promise<Contender[]> => [
  await echoBot(),
  await contender({ ready: '/api/messages' }),
  await contender({}, 'socket'),
];

/** Starts it, and mentions it as soon as Teams can reach it. */
async function launch({ world, program, ready, times }: Contender) {
  const launchedAt = performance.now();
  const running = world.spawn([], program);
  while (ready ? !running.output.stdout.includes(ready) : world.bot.sockets.ready().length < 3) {
    if (running.child.exitCode !== null) throw new Error(`The bot exited: ${running.output.stderr}`);
    await sleep(2);
  }
  const open = performance.now() - launchedAt;
  times.open.push(open);
  times.first.push(open + (await mention(world, '@artemis hello', 'You said')));
  return running;
}

/** The least that a bot which stores can do: open a port and a database, and call out once. */
const FLOOR = `
  const { DatabaseSync } = require(${JSON.stringify(createRequire(import.meta.url).resolve('@photostructure/sqlite'))});
  require('node:v8').setFlagsFromString('--optimize-for-size --liftoff-only --no-opt');
  new DatabaseSync(':memory:').exec('CREATE TABLE inbox (payload)');
  require('node:http').createServer().listen(0, '127.0.0.1');
  require('node:http').get(process.env.TEAMS_PRESENCE_BOT_URL + '/v1/.well-known/keys', () => console.log('Ready'));`;

async function launchFloor(world: BotWorld, times: number[]) {
  const launchedAt = performance.now();
  const running = world.spawn([], { args: ['-e', FLOOR] });
  await once(running.child.stdout, 'data');
  times.push(performance.now() - launchedAt);
  return running;
}

/** Our bot beside an echo bot on Microsoft's Teams SDK. They take turns, so that the machine's load hits all alike. */
export async function measurePeers(): Promise<Row[]> {
  const [all, idlers] = [await contenders(), await contenders()];
  const { world } = all[0];
  try {
    // These wait through all that follows: V8 gives back the garbage of the SDK's start only after 20 s.
    const bare = world.spawn([], { args: ['-e', 'setInterval(() => {}, 1000)'] });
    const waiting = [];
    for (const one of idlers) waiting.push(await launch(one));
    waiting.push(await launchFloor(world, []));

    const floorStarts: number[] = [];
    for (let run = 1; run <= STARTS; run++) {
      await (await launchFloor(world, floorStarts)).stop();
      for (const one of all) {
        const running = await launch(one);
        if (run < STARTS) await running.stop();
      }
    }
    for (let n = 0; n < MENTIONS; n++) {
      for (const { world, times } of all) times.post.push(await mention(world, '@artemis hello', 'You said'));
    }
    const memory = waiting.map(({ child }) => residentMb(child.pid) - residentMb(bare.child.pid));

    const row = (measure: string, [peer, ...ours]: number[], unit: typeof ms, target?: string): Row => {
      const [https, socket, floor] = ours.map((value) => `${unit(value)} (${share(value, peer)})`);
      return {
        measure,
        value: `SDK ${unit(peer)}; HTTPS ${https}; socket ${socket}${floor ? `; floor ${floor}` : ''}`,
        target,
      };
    };
    const each = (figure: (times: Contender['times']) => number): number[] => all.map(({ times }) => figure(times));
    const [open, first, post] = (['open', 'first', 'post'] as const).map((name) =>
      each((times) => median(times[name])),
    );
    const slow = each(({ post }) => percentile(post, 0.95));
    return [
      row('From launch until Teams can reach it', [...open, median(floorStarts)], ms, '0.5×'),
      row('From launch to its first post', first, ms),
      row('Idle memory above a bare `node`', memory, (mb) => `${mb.toFixed(0)} MB`, '0.5×'),
      row('From an activity to the first post, median', post, ms, '2×'),
      row('The same, 95th percentile', slow, ms, '2×'),
    ];
  } finally {
    for (const { world } of [...all, ...idlers]) await world.close();
  }
}
