import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { createBotWorld } from '../test/bot/world.ts';
import { copilotEnv, copilotPath, startModel } from '../test/support/model.ts';
import { median, ms, type Row, share } from './figures.ts';
import { putInGit, untilPost } from './worlds.ts';

const INSTRUCTIONS = 7;
/** A bot reads each instruction again through Graph, which allows one read in 1.25 s. */
const GRAPH_GAP_MS = 1300;
const ANSWER = 'The walrus is fine.';

/**
 * One daemon beside a `copilot -p` for each instruction, in turns, with the same project and scripted model.
 * The daemon is a bot, since that has no poll to wait for and may post twice in a second.
 */
export async function measureCopilot(): Promise<Row[]> {
  const model = await startModel(({ lastUser, toolResults }) =>
    lastUser.includes('Read the notes') && !toolResults.length
      ? { tool: 'view', args: { path: world.path('notes.md') } }
      : { text: toolResults.every((result) => result.includes('walrus')) ? ANSWER : 'The file was not read.' },
  );
  const world = await createBotWorld({ speed: 1 });

  async function ours(words: string): Promise<number> {
    await sleep(Math.max(0, (world.sim.requests.at(-1)?.realAt ?? 0) + GRAPH_GAP_MS - performance.now()));
    const time = await untilPost(world, /^The walrus/, () => world.bot.mention(words));
    await world.post(world.sim.posts.at(-1), '✅ Done');
    return time;
  }

  /** Until the answer is printed. What it then spends on exiting is not counted. */
  async function theirs(words: string): Promise<number> {
    const askedAt = performance.now();
    const { child, ended } = world.spawn([], { command: copilotPath, args: ['-p', words, '--silent'], input: '' });
    const printed = once(child.stdout, 'data').then(() => performance.now());
    const { stdout, stderr } = await ended;
    if (!stdout.includes(ANSWER)) throw new Error(`copilot -p gave no answer: ${stdout}${stderr}`);
    return (await printed) - askedAt;
  }

  async function row(measure: string, words: string, runs: number, target?: string): Promise<Row> {
    const times: number[][] = [];
    while (times.length < runs) times.push([await ours(words), await theirs(words)]);
    const [daemon, peer] = [0, 1].map((side) => median(times.map((pair) => pair[side])));
    return { measure, value: `\`copilot -p\` ${ms(peer)}; daemon ${ms(daemon)} (${share(daemon, peer)})`, target };
  }

  try {
    world.configure({}, { copilotCommand: [copilotPath] });
    Object.assign(world.env, copilotEnv(model, world.scratch));
    world.write('notes.md', 'The walrus sleeps.\n');
    putInGit(world);
    // Copilot unpacks itself when it first runs.
    await theirs('Hello');
    await world.start();
    return [
      await row('The first instruction after a start', 'How is it?', 1),
      await row('An instruction that needs no tool, median', 'How is it?', INSTRUCTIONS, '0.2×'),
      await row('An instruction that reads a file, median', 'Read the notes', INSTRUCTIONS, '0.2×'),
    ];
  } finally {
    await world.close();
    await model.close();
  }
}
