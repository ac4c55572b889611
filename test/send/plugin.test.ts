import { spawn } from 'node:child_process';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { endTree, markTree } from '../../src/agent/process-tree.ts';
import { hasProgram } from '../support/processes.ts';
import { built, checkout, until } from '../support/world.ts';
import { dataOf, isReview, READY, sender } from './sender.ts';

const launcher = join(checkout, 'plugin/scripts/review-message.sh');

/** Copilot keeps its provider's variables from its shells, so the command gets back those that hold it offline. */
function install(world) {
  const offline = Object.entries(world.env)
    .filter(([name]) => name.startsWith('COPILOT_'))
    .map(([name, value]) => `export ${name}='${value}'\n`);
  writeFileSync(join(world.bin, 'teams-presence'), `#!/bin/sh\n${offline.join('')}exec node '${built}' "$@"\n`, {
    mode: 0o700,
  });
}

const run = (world, program, args) =>
  execa(program, args, { cwd: world.root, env: world.env, extendEnv: false, reject: false, input: '' });

/** In a terminal, because `copilot -p` expands no slash command, and `--acp` loads no plugin of a local marketplace. */
function typeInCopilot(world, TYPED) {
  const env = { ...world.env, TYPED, TERM: 'xterm', COPILOT_ALLOW_ALL: 'true' };
  const command = 'stty cols 120 rows 40; exec copilot --allow-all -i "$TYPED"';
  const terminal = spawn('script', ['-qc', command, '/dev/null'], { cwd: world.root, env });
  let screen = '';
  terminal.stdout.on('data', (text) => (screen += text));
  onTestFinished(async () => endTree(await markTree(terminal.pid)));
  return () => screen.slice(-3000);
}

test.runIf(process.platform === 'linux' && hasProgram('script'))(
  'installed from the marketplace in the real Copilot CLI, /genflow-teams:send reaches the notes',
  async () => {
    const world = await sender();
    const request = "remind Alice that tomorrow's standup is moved to 10am, $HOME `or not`";
    // The scripted host knows only what the plugin tells it: the request, the skill's folder and its command.
    const model = await world.copilot(({ messages, lastUser, toolResults }) => {
      if (isReview(lastUser)) return { text: 'APPROVED' };
      const told = messages.map(({ content }) => (Array.isArray(content) ? content[0]?.text : content)).join('\n');
      if (toolResults.length) return { text: toolResults.join() };
      const [, command] = told.match(/```sh\n(sh "PLUGIN.*?)```/s) ?? [];
      if (!command) return { tool: 'skill', args: { skill: 'teams-send' } };
      const [, plugin] = told.match(/(\/\S+)\/skills\/teams-send/);
      const [, words] = told.match(/^Request: (.*)/m);
      const draft = JSON.stringify({ to: 'Alice', message: '<p>Standup: 10am.</p>', reason: 'moved', request: words });
      const filled = command.replace('PLUGIN', plugin).replace(/^\{.*/m, () => draft);
      return { tool: 'bash', args: { command: filled, description: 'Send', initial_wait: 100 } };
    });

    install(world);
    expect(await run(world, 'copilot', ['plugin', 'marketplace', 'add', checkout])).toMatchObject({ exitCode: 0 });
    expect(await run(world, 'copilot', ['plugin', 'install', 'genflow-teams@teams-presence'])).toMatchObject({
      exitCode: 0,
    });

    const screen = typeInCopilot(world, `/genflow-teams:send ${request}`);
    expect(
      await until(() => model.requests.at(-1)?.toolResults.find((text) => text.includes('run_id')), screen),
    ).toContain('"status": "sent"');
    expect(world.notes()[0].html).toBe('<p>Standup: 10am.</p>');
    const reviews = model.requests.filter(({ lastUser }) => isReview(lastUser));
    expect(reviews.map(({ tools, lastUser }) => [tools, dataOf(lastUser).request])).toEqual([[[], request]]);
    expect(world.history()).toMatchObject([{ status: 'sent' }]);
  },
);

test('the launcher only reviews unless told to send, and passes the exit code on', async () => {
  const world = await sender();
  install(world);
  symlinkSync('/bin/sh', join(world.bin, 'sh'));
  world.standIn('copilot');
  expect(await run(world, 'sh', [launcher, ...READY])).toMatchObject({ exitCode: 0 });
  world.standIn('copilot', 'console.log("REJECT: no")');
  expect(await run(world, 'sh', [launcher, '--send', ...READY])).toMatchObject({ exitCode: 2 });
  expect([world.calls().length, world.sim.requests]).toEqual([2, []]);
});

test('without the command, the launcher says how to install it', async () => {
  const world = await sender();
  expect(await run(world, launcher, ['--send', ...READY])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('npm ci && npm install --global "./$(npm pack --silent)"'),
  });
});
