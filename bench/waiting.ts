import { setTimeout as sleep } from 'node:timers/promises';
import { seededRandom } from '../test/support/random.ts';
import { script, until } from '../test/support/world.ts';
import { mean, ms, percentile, type Row, seconds } from './figures.ts';
import { history, inWorld, type World } from './worlds.ts';

const SAMPLES = 30;

/** One instruction after another, in real time, each written at a random moment between two polls. */
async function converse(world: World, instruction: string, ending: RegExp): Promise<number> {
  const random = seededRandom(1);
  const waits: number[] = [];
  while (waits.length < SAMPLES) {
    await sleep(1500 + 2000 * random());
    const message = world.sim.say(instruction);
    waits.push((await world.post(message, '👋')).createdAt - message.createdAt);
    await world.post(message, ending);
  }
  return mean(waits);
}

export async function measureWaiting(): Promise<Row[]> {
  const live = await inWorld({}, async (world) => {
    history(world, 100, 5);
    world.write('.squad/teams-watermark.json', JSON.stringify({ lastSeenTimestamp: new Date(world.now() - 60_000) }));
    const first = world.sim.say('@artemis hello');
    await world.start([]);
    await world.post(first, 'You said');
    // Long enough for the acknowledgment's slot in Graph's allowance to have passed.
    const wait = await converse(world, script({ wait: 1500 }, { say: 'Done.' }), /^Done/);
    const times = (method: string): number[] =>
      world.sim.requests
        .filter((one) => one.method === method && one.path.includes('/messages'))
        .map((one) => performance.timeOrigin + one.realAt);
    const toPrompt = world
      .prompts()
      .slice(1)
      .map(({ at }) => at - times('GET').findLast((time) => time < at));
    const toPost = world
      .journal('end')
      .slice(1)
      .map(({ at }) => times('POST').find((time) => time > at) - at);
    return { wait, toPrompt: percentile(toPrompt, 0.95), toPost: percentile(toPost, 0.95) };
  });
  const behind = await inWorld({}, async (world) => {
    await world.start(['--interval', '30']);
    await world.post(world.sim.say(script({ chatter: 600_000, every: 1000 })), '👋');
    return converse(world, '@artemis next', /queued/);
  });
  return [
    { measure: 'Wait for the acknowledgment in a live conversation, mean', value: seconds(live.wait), target: '1.5 s' },
    { measure: 'The same behind a running turn', value: seconds(behind), target: '3 s' },
    { measure: 'From a poll’s reply to the prompt, 95th percentile', value: ms(live.toPrompt), target: '25 ms' },
    { measure: 'From the turn’s end to the post, 95th percentile', value: ms(live.toPost), target: '25 ms' },
  ];
}

const throttled = (world: World): number => world.sim.requests.filter(({ status }) => status === 429).length;

export async function measureLimits(): Promise<Row[]> {
  const idle = await inWorld({ speed: 100 }, async (world) => {
    history(world, 600, 2);
    await world.start([]);
    const [from, start] = [world.sim.requests.length, world.now()];
    await until(() => world.now() - start > 3_600_000);
    return (world.sim.requests.length - from) / ((world.now() - start) / 30_000);
  });
  const drain = await inWorld({ speed: 2 }, async (world) => {
    await world.run(['--once']);
    for (let n = 0; n < 100; n++) world.sim.say(`@artemis task ${n}`);
    await world.run(['--once']);
    const { posts } = world.sim;
    const perSecond = (posts.length - 1) / ((posts.at(-1).createdAt - posts[0].createdAt) / 1000);
    return `${posts.length} posts at ${((100 * perSecond) / 0.83).toFixed(0)}% of the limit, ${throttled(world)} × 429`;
  });
  const channels = await inWorld({ speed: 2 }, async (world) => {
    const others = Array.from({ length: 9 }, () => world.sim.addChannel());
    world.configure({ channels: others });
    await world.start(['--interval', '2']);
    // One channel is flooded first.
    for (let n = 0; n < 30; n++) world.sim.say(`@artemis task ${n}`);
    await until(() => world.sim.posts.length);
    const messages = others.map((channel) => world.sim.say('@artemis hello', { channel }));
    const waits = await Promise.all(
      messages.map(async (one) => (await world.post(one, 'You said')).createdAt - one.createdAt),
    );
    return `slowest answer after ${seconds(Math.max(...waits))}, ${throttled(world)} × 429`;
  });
  return [
    { measure: 'Graph requests in an idle interval, mean (600 threads)', value: idle.toFixed(2), target: '1.5' },
    { measure: 'Draining 100 waiting instructions', value: drain, target: '90%, no 429' },
    {
      measure: '10 channels: one instruction each, behind 30 in the first',
      value: channels,
      target: 'none starved, no 429',
    },
  ];
}
