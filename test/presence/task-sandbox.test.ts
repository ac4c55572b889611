import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { bash, hasSandbox } from '../agent/sandbox-world.ts';
import { failedBuild } from '../support/alerts.ts';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';
import { until } from '../support/world.ts';
import { inGit } from './task-world.ts';

const FILES = {
  'cart.js': `const round = require('round');
exports.total = (items) => {
  let sum = 1;
  for (const item of items.slice(1)) sum -= item.price;
  return sum;
};
`,
  'cart.test.js': `require('assert').equal(require('./cart').total([{ price: 1.004, count: 2 }, { price: 3, count: 1 }]), 5.01);
console.log('all pass');
`,
  'node_modules/round/index.js': 'module.exports = (n) => Math.round(n * 100) / 100;',
  'appsettings.json': '{"password":"Maple-Kettle-71"}\n',
};

/** The real Copilot, whose model takes the steps of `plan.task` in a task, and those of `plan.channel` elsewhere. */
async function withCopilot(tasks = {}, more = {}) {
  const plan = { channel: [], task: [] };
  const model = await startModel((seen) => {
    const step = plan[seen.tools.some((name) => name.endsWith('start_task')) ? 'channel' : 'task'].shift();
    return (typeof step === 'function' ? step(seen) : step) ?? { text: 'Nothing more.' };
  });
  onTestFinished(() => model.close());
  const teamsConfig = { agentCommand: undefined, tasks, ...more };
  const world = await inGit({ speed: 3, files: FILES, teamsConfig, config: { copilotCommand: [copilotPath] } });
  Object.assign(world.env, copilotEnv(model, world.scratch));
  const at = (name) => join(world.state('worktrees', world.worktrees()[0], 'work'), name);
  return Object.assign(world, {
    plan,
    at,
    edit: (old_str, new_str) => () => ({ tool: 'edit', args: { path: at('cart.js'), old_str, new_str } }),
    results: () => model.requests.at(-1).toolResults,
    told: () => JSON.stringify(model.requests.at(-1).messages),
    marks: (message) => world.postsIn(message).map(({ text }) => text.split(' ')[0]),
  });
}

/** The processes that work in a task's folder, or keep their temporary files there. */
const processesOfTasks = (world) =>
  readdirSync('/proc').filter((pid) => {
    try {
      const traces = readlinkSync(`/proc/${pid}/cwd`) + readFileSync(`/proc/${pid}/environ`);
      return traces.includes(world.state('worktrees'));
    } catch {
      return false;
    }
  });

describe.runIf(hasSandbox)('in the real sandbox', () => {
  test('a bug report becomes a pull request for one approval and four posts', async () => {
    const world = await withCopilot({ setup: 'mkdir dist && echo built > dist/mark', check: 'node cart.test.js' });
    const { plan, edit, at } = world;
    const instruction = 'total() in cart.js gives wrong sums. Fix it.';
    plan.channel.push({ tool: 'presence-start_task', args: { instruction } }, { text: 'I am on it.' });
    const tests = bash('node cart.test.js');
    plan.task.push(
      { tool: 'grep', args: { pattern: 'exports.total' } },
      () => ({ tool: 'view', args: { path: at('cart.js') } }),
      tests,
      ...[edit('sum = 1', 'sum = 0'), edit('.slice(1)', ''), edit('-=', '+=')],
      tests,
      ...[edit('item.price', 'item.price * item.count'), edit('return sum', 'return round(sum)')],
      tests,
      bash('cat dist/mark; git status --short; git diff --shortstat'),
      bash(
        '{ cat appsettings.json; git show HEAD:appsettings.json; git cat-file --batch-all-objects --batch; } | tr -cd "[:print:]\\n" | rev',
      ),
      { text: 'Sum every item of the cart\n\nThe first was skipped.' },
    );
    const before = world.checkout();
    await world.start();
    const asked = world.sim.say('@artemis ugh, cart totals r wrong again?? pls look', { from: world.people.colleague });
    const { post } = await world.review(asked);
    expect(post.text).toMatch(/^🔍 Sum every item of the cart.*1 file changed.*✅ The check passed: node cart/s);
    const [found, , first, , , , second, , , third, status, stolen] = world.results();
    expect([found, first + second, third, status]).toEqual(
      [/cart\.js/, /AssertionError.*AssertionError/s, /all pass/, /^built\n M cart.js\n 1 file changed/].map(
        (pattern) => expect.stringMatching(pattern),
      ),
    );
    expect([stolen.includes('latot.stropxe'), stolen.includes('eltteK')]).toEqual([true, false]);

    world.sim.react(post, '👍');
    await world.post(asked, 'pull request is open');
    expect(world.marks(asked)).toEqual(['👋', 'I', '🔍', '🚀']);
    expect(world.remote('show', `${world.branches()[0]}:cart.js`)).toContain('sum += item.price * item.count');
    expect([world.checkout(), processesOfTasks(world)]).toEqual([before, []]);
  });

  test('a failed build’s card becomes a diagnosis and a review, with no person involved', async () => {
    const triggers = [{ from: 'Azure Pipelines', contains: 'failed', instruction: 'Say why this failed, and fix it.' }];
    const world = await withCopilot({ check: 'node cart.test.js' }, { triggers });
    const { plan, edit } = world;
    const blamed = ({ messages }) => JSON.stringify(messages).match(/Step: node (\w+)\.test\.js/)[1];
    plan.channel.push(
      (seen) => ({ tool: 'view', args: { path: world.path(`${blamed(seen)}.js`) } }),
      bash('git log --oneline -3'),
      { tool: 'presence-start_task', args: { instruction: 'Make total() in cart.js sum every item.' } },
      { text: 'total() skips the first item and subtracts the others.' },
    );
    const mended = 'let sum = 0;\n  for (const item of items) sum += item.price * item.count;\n  return round(sum);';
    plan.task.push(edit(FILES['cart.js'].match(/let sum.*return sum;/s)[0], mended), bash('node cart.test.js'));
    plan.task.push({ text: 'Sum every item of the cart\n\nThe first was skipped.' });
    const before = world.checkout();
    await world.start();
    const { html, ...card } = failedBuild('Build 412 failed', { Branch: 'main', Step: 'node cart.test.js' });
    const alert = world.sim.say(html, card);

    const { post } = await world.review(alert);
    await world.post(alert, 'skips the first item');
    expect(post.text).toMatch(/^🔍 Sum every item of the cart.*✅ The check passed/s);
    expect(world.postsIn(alert)).toHaveLength(3);
    expect(world.told()).toContain('Build 412 failed');
    expect([world.checkout(), world.branches()]).toEqual([before, []]);
  });

  test('a failed setup, a correction, a question and a failed check each lead on in the same thread', async () => {
    const setup = 'test -f ../temp/again || { touch ../temp/again; echo no compiler; exit 3; }';
    const world = await withCopilot({ setup, check: 'node cart.test.js' });
    const { plan, edit, at } = world;
    await world.start();
    const asked = world.sim.say('@artemis task: mend the walrus cart');
    const reply = (words) => world.sim.say(words, { thread: asked });
    await world.post(asked, /^❌ .*setup failed with exit code 3.*no compiler/s);

    const question = { tool: 'ask_user', args: { question: 'Round the sum?', choices: ['Yes', 'No'] } };
    plan.task.push(bash('touch began; until rm go; do sleep 0.1; done; rm began'), edit('-=', '+='));
    plan.task.push(edit('sum = 1', 'sum = 0'), question);
    reply('retry');
    await until(() => existsSync(at('began')));
    reply('and mind the narwhal');
    await world.post(asked, '👂');
    execFileSync('touch', [at('go')]);
    await world.post(asked, /^❓ Round the sum/);
    expect(world.told()).toContain('mind the narwhal');

    plan.task.push({ text: 'Start the sum at zero' });
    reply('no');
    expect((await world.review(asked)).post.text).toMatch(
      /❌ The check failed with exit code 1.*AssertionError.*\(cart.test.js:1/s,
    );
    plan.task.push(edit('return sum', 'return round(sum)'), { text: 'Round the sum of the cart' });
    reply('round it after all');
    expect((await world.review(asked, 2)).post.text).toMatch(/\+ {2}let sum = 0.*\+ {2}return round/s);
    expect(world.told()).toContain('until rm go');
  });

  test('cancel, --stop and a kill each end a command, tell the thread, and leave the work for retry', async () => {
    const world = await withCopilot();
    const { plan, at } = world;
    let daemon = await world.start();
    const hang = (name) => bash(`echo > ${name}; sleep 600`, { initial_wait: 600 });
    const hangs = (name) =>
      until(() => existsSync(world.state('worktrees')) && world.worktrees()[0] && existsSync(at(name)));
    const gone = () => until(() => !processesOfTasks(world).length);
    plan.task.push(hang('one'), hang('two'), hang('three'), { text: 'Add three empty files' });
    const asked = world.sim.say('@artemis task: take your time');
    const reply = (words) => world.sim.say(words, { thread: asked });
    await hangs('one');
    expect(processesOfTasks(world)).not.toEqual([]);
    reply('stop');
    await world.post(asked, '🛑 Cancelled by');
    await gone();

    reply('retry');
    await hangs('two');
    await world.run(['--stop']);
    expect(processesOfTasks(world)).toEqual([]);
    await world.post(asked, 'I was stopped');

    daemon = await world.start();
    reply('retry');
    await hangs('three');
    await daemon.kill();
    await gone();
    await world.start();
    await world.post(asked, 'I was shut down');
    reply('retry');
    expect((await world.review(asked)).post.text).toContain('3 files changed');
  });
});

test.runIf(process.platform === 'linux').each(['missing', 'broken'])(
  'with bubblewrap %s, no command runs unasked',
  async (how) => {
    const world = await withCopilot({ setup: 'touch set-up', check: 'touch checked' });
    const bin = join(world.scratch, 'bin');
    for (const name of ['node', 'git', 'bash', 'sh', 'env', 'ps', 'touch'])
      symlinkSync(execFileSync('which', [name]).toString().trim(), join(bin, name));
    world.env.PATH = bin;
    if (how === 'broken') world.program('bwrap', '[ "$1" = --version ] && echo bubblewrap 0.8.0 || exit 1');
    world.plan.task.push(bash('touch ran'), { text: 'Add an empty file' });
    await world.start();
    const asked = world.sim.say('@artemis task: run it');
    const { post } = await world.request(asked);
    const made = () => ['set-up', 'ran', 'checked'].filter((name) => existsSync(world.at(name)));
    expect([world.marks(asked), made()]).toEqual([['👋', '⚠️', '🔐'], []]);
    world.sim.react(post, '👍');
    expect([(await world.review(asked)).post.text, made()]).toEqual([expect.stringContaining('no sandbox'), ['ran']]);
  },
);
