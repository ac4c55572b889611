import { messageActivity } from '../src/simulator/bot/activities.ts';
import { createBotWorld } from '../test/bot/world.ts';
import { script, until } from '../test/support/world.ts';
import { ms, percentile, type Row } from './figures.ts';

const MENTIONS = 150;

/** From an activity leaving the simulated Teams to its acknowledgment arriving there, over loopback both ways. */
export async function measureBot(): Promise<Row[]> {
  const world = await createBotWorld({ speed: 1 });
  const { bot, sim } = world;

  /** Resolves once the thread has the post that `awaited` matches. */
  async function mention(html: string, awaited: string): Promise<number> {
    const { endpoint } = bot;
    bot.endpoint = null;
    const message = sim.say(html, { from: sim.people.colleague });
    bot.endpoint = endpoint;
    const authorization = `Bearer ${bot.authority.sign(bot.sender.serviceUrl)}`;
    const sentAt = performance.now();
    await bot.deliver(messageActivity(bot.sender, message, sim.people.colleague), authorization);
    const { realAt } = await until(() => bot.requests.find(({ path }) => path.endsWith(`=${message.id}/activities`)));
    await world.post(message, awaited);
    return realAt - sentAt;
  }

  async function row(when: string, awaited: string): Promise<Row> {
    const times: number[] = [];
    while (times.length < MENTIONS) times.push(await mention('@artemis hello', awaited));
    const value = `${ms(percentile(times, 0.5))}, ${ms(percentile(times, 0.95))}`;
    return { measure: `Bot: activity to acknowledgment, ${when} (median, 95th percentile)`, value, target: '50 ms' };
  }

  try {
    await world.start();
    const first = await mention('@artemis hello', 'You said');
    const idle = await row('agent idle', 'You said');
    await mention(script({ chatter: 50_000 }), 'Got it');
    const busy = await row('behind a running turn', 'Got it');
    return [idle, busy, { measure: 'Bot: the first acknowledgment after a start', value: ms(first) }];
  } finally {
    await world.close();
  }
}
