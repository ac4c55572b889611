import { join } from 'node:path';
import { copilotEnv, copilotPath, startModel } from '../test/support/model.ts';
import { buildFormat1 } from '../test/support/released.ts';
import { built, until } from '../test/support/world.ts';
import type { Row } from './figures.ts';
import { inWorld, putInGit, type World } from './worlds.ts';

const ANSWER = 'Here is what I found and did';
const CART = `exports.total = (items) => {
  let sum = 1;
  for (const item of items.slice(1)) sum -= item.price;
  return sum;
};
`;
const CART_TEST = `const items = [{ price: 1.004, count: 2 }, { price: 3, count: 1 }];
require('assert').equal(require('./cart').total(items), 5.01);
console.log('all pass');
`;

/** A call that the model makes in a folder, and what it must be told for the scene to count. */
type Step = { call(folder: string): object; result: RegExp };

const bash = (command: string, result: RegExp): Step => ({
  call: () => ({ tool: 'bash', args: { command, description: 'A look' } }),
  result,
});
const edit = (old_str: string, new_str: string): Step => ({
  call: (folder) => ({ tool: 'edit', args: { path: join(folder, 'cart.js'), old_str, new_str } }),
  result: /updated/,
});
const failingTest = bash('node cart.test.js', /AssertionError/);

const SCENES = [
  {
    name: 'A question',
    words: 'where is the total worked out, and who wrote that?',
    target: '0 and 2',
    steps: [
      bash('ls', /cart\.js/),
      bash('grep -n total cart.js cart.test.js', /exports\.total/),
      bash('cat cart.js', /let sum/),
      bash('git blame -L 1,3 cart.js', /Dana/),
    ],
  },
  {
    name: 'A review of commits',
    words: 'review the last two commits',
    target: '0 and 2',
    steps: [
      bash('git status --short --branch', /main/),
      bash('git log --oneline -5', /Test the cart/),
      bash('git diff --stat HEAD~2', /2 files changed/),
      bash('git show HEAD~1', /\+exports\.total/),
      bash('git show HEAD | head -40', /\+require/),
    ],
  },
  {
    name: 'A fix',
    words: 'cart totals are wrong, please fix that',
    target: '1 and 4',
    changesFiles: true,
    steps: [
      bash('grep -n total cart.js cart.test.js', /exports\.total/),
      bash('cat cart.js', /let sum/),
      bash('git log --oneline -1', /Test the cart/),
      failingTest,
      ...[edit('sum = 1', 'sum = 0'), edit('.slice(1)', ''), edit('-=', '+=')],
      failingTest,
      edit('item.price', 'item.price * item.count'),
      failingTest,
      edit('return sum', 'return Math.round(sum * 100) / 100'),
      bash('node cart.test.js', /all pass/),
      bash('node --check cart.js && echo sound', /sound/),
      bash('git status --short', /M cart\.js/),
      bash('git diff', /\+ {2}let sum = 0/),
    ],
  },
];
type Scene = (typeof SCENES)[number];

/** Gives a 👍 to each request in a thread until the work is answered or committed, and counts them. */
async function approveAll(world: World, asked: object): Promise<number> {
  const approved = new Set();
  const texts = (): string[] => world.postsIn(asked).map(({ text }) => text);
  await until(
    () => {
      for (const post of world.postsIn(asked)) {
        if (!/^(🔐|🔍)/.test(post.text) || approved.has(post)) continue;
        approved.add(post);
        world.sim.react(post, '👍');
      }
      return texts().some((text) => text.startsWith('🚀') || text.startsWith(ANSWER));
    },
    () => texts().join('\n--\n'),
    180_000,
  );
  return approved.size;
}

/** Plays the scenes with the real Copilot, and counts what stands in each thread. */
async function play(world: World, command: string): Promise<string[]> {
  let scene: Scene;
  let results: string[] | undefined;
  const model = await startModel(({ messages, tools, toolResults }) => {
    if (scene.changesFiles && tools.includes('presence-start_task')) {
      const handOver = { tool: 'presence-start_task', args: { instruction: scene.words } };
      return toolResults.length ? { text: 'I am on it.' } : handOver;
    }
    const folder = /Current working directory: ([^\\]+)/.exec(JSON.stringify(messages[0]))?.[1];
    const step = scene.steps[toolResults.length];
    if (!step) results = toolResults;
    return step?.call(folder) ?? { text: ANSWER };
  });
  Object.assign(world.env, copilotEnv(model, world.scratch));
  const git = putInGit(world);
  for (const [file, text, subject] of [
    ['cart.js', CART, 'Add the cart'],
    ['cart.test.js', CART_TEST, 'Test the cart'],
  ]) {
    world.write(file, text);
    git('add', file);
    git('commit', '-qm', subject);
  }

  const counts: string[] = [];
  try {
    await world.start([], { args: world.commandLine().args.map((word) => (word === built ? command : word)) });
    for (scene of SCENES) {
      results = undefined;
      const asked = world.sim.say(`@artemis ${scene.words}`, { from: world.people.colleague });
      const approvals = await approveAll(world, asked);
      await until(async () => Object.values((await world.status()).queue).every((open) => !open));
      const failed = scene.steps.findIndex(({ result }, n) => !result.test(results?.[n] ?? ''));
      if (failed >= 0) throw new Error(`${scene.name}: step ${failed + 1} gave ${results?.[failed]}`);
      counts.push(`${approvals} and ${world.postsIn(asked).length}`);
    }
    return counts;
  } finally {
    await model.close();
  }
}

export async function measureAttention(): Promise<Row[]> {
  const options = { speed: 3, config: { copilotCommand: [copilotPath] } };
  const now = await inWorld(options, (world) => play(world, built));
  const before = await inWorld(options, async (world) => play(world, await buildFormat1(join(world.scratch, 'old'))));
  return SCENES.map(({ name, target }, n) => ({
    measure: `${name}: approvals and posts`,
    value: `${now[n]} (version 0.1.0: ${before[n]})`,
    target,
  }));
}
