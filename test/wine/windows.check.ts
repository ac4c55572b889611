import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { script, until } from '../support/world.ts';
import { startWine, windowsWorld } from './wine.ts';

let wine;
beforeAll(() => {
  wine = startWine();
});
afterAll(() => wine?.close());

/** Runs a command that must succeed, and gives what it printed. */
async function printed(world, ...args) {
  const result = await world.run(args);
  expect(result, result.stdout + result.stderr).toMatchObject({ code: 0 });
  return result.stdout;
}

/** How many Node.js processes run in this Wine: a daemon and its agent make two. */
async function nodesRunning(world) {
  const { stdout } = await world.exec(['winedbg', '--command', 'info proc']);
  return stdout.split('node.exe').length - 1;
}

test('it is Node.js for Windows that runs', async () => {
  const world = await windowsWorld(wine);
  const { stdout } = await world.exec([wine.node, '-p', "process.platform + ' ' + process.version"]);
  expect(stdout).toMatch(/^win32 v\d+/);
});

test('the demo answers a mention', async () => {
  const world = await windowsWorld(wine);
  expect(await printed(world, 'demo', '--once', '@artemis hello from Windows')).toMatch(
    /You said.*hello from Windows/s,
  );
});

test('doctor passes through az.cmd and agent.cmd, and fails once az is signed out', async () => {
  const world = await windowsWorld(wine);
  expect(await printed(world, 'doctor')).toMatch(/✓ az .*✓ channel .*✓ agent /s);
  world.sim.az.signedIn = false;
  expect(await world.run(['doctor'])).toMatchObject({ code: 1, stdout: expect.stringMatching(/✗ az .*az login/s) });
});

test('doctor --live posts and reads back', async () => {
  const world = await windowsWorld(wine);
  const { results } = JSON.parse(await printed(world, 'doctor', '--live', '--yes', '--json')).live;
  expect(results).toMatchObject({ signature: { result: 'kept' }, images: { result: 'both-ways' } });
});

test('send has a message reviewed, and puts it in the notes', async () => {
  const world = await windowsWorld(wine);
  world.batch(join(world.bin, 'copilot.cmd'), 'echo APPROVED');
  world.configure({}, { copilotCommand: 'copilot' });
  await printed(world, 'send', '--to', 'Alice', '--message', 'Standup moved.', '--reason', 'reminder');
  expect(world.sim.messages('48:notes').map(({ text }) => text)).toContain('Standup moved.');
});

test('a detached daemon answers, waits for an approval, shows its status, admits no second one, and stops', async () => {
  const world = await windowsWorld(wine);
  const { sim, people } = world;
  const [, pid] = (await printed(world, '--detach', '--interval', '2')).match(/background, PID (\d+)/);
  await world.polls(1);

  const hello = sim.say('@artemis grüß 日本語');
  expect((await world.post(hello, 'You said')).text).toContain('grüß 日本語');

  const work = sim.say(script({ write: 'notes.txt', text: 'approved\n' }, { say: 'Written.' }), {
    from: people.colleague,
  });
  const { code } = await world.request(work);
  expect(existsSync(world.path('notes.txt'))).toBe(false);
  sim.say(`approve ${code}`, { thread: work });
  await world.post(work, /^Written/);
  expect(readFileSync(world.path('notes.txt'), 'utf8')).toBe('approved\n');

  expect(JSON.parse(await printed(world, '--status', '--json'))).toMatchObject({ pid: Number(pid), lastError: null });
  expect(await world.run(['--detach'])).toMatchObject({ code: 1, stderr: expect.stringContaining('already running') });

  expect(await nodesRunning(world)).toBe(2);
  expect(await printed(world, '--stop')).toContain('Stopped.');
  expect((await world.run(['--status'])).code).toBe(3);
  await until(async () => (await nodesRunning(world)) === 0);

  const meanwhile = sim.say('@artemis while you were down');
  await printed(world, '--detach', '--interval', '2');
  await world.post(meanwhile, 'You said');
  expect(world.prompts().length).toBe(3);
});

test('ask prints the answer, also after restart has put a new daemon in place of the old', async () => {
  const world = await windowsWorld(wine);
  const pidIn = (words) => words.match(/background, PID (\d+)/)[1];
  const old = pidIn(await printed(world, '--detach', '--interval', '2'));
  expect(await printed(world, 'ask', 'before', '--wait')).toMatch(/You said.*before/s);
  const pid = pidIn(await printed(world, 'restart'));
  expect(pid).not.toBe(old);
  expect(await printed(world, 'ask', 'after', '--wait')).toMatch(/You said.*after/s);
  expect(await nodesRunning(world)).toBe(2);
});

test('a program that is planted in the project does not run in place of the one on PATH', async () => {
  const world = await windowsWorld(wine);
  for (const name of ['az', 'agent', 'git', 'powershell'])
    world.batch(world.path(`${name}.cmd`), `echo x> ran-${name}`);
  const ran = () => readdirSync(world.root).filter((name) => name.startsWith('ran-'));
  await printed(world, 'doctor');
  expect(ran()).toEqual([]);
  world.configure({ agentCommand: './agent.cmd' });
  await world.run(['doctor']);
  expect(ran()).toEqual(['ran-agent']);
});

test("the agent's batch file is given the variable that keeps cmd.exe out of the project", async () => {
  const world = await windowsWorld(wine);
  world.batch(join(world.bin, 'agent.cmd'), 'echo [%NoDefaultCurrentDirectoryInExePath%]> seen.txt');
  await world.run(['doctor']);
  expect(readFileSync(world.path('seen.txt'), 'utf8').trim()).toBe('[1]');
});

// Wine 8's cmd.exe ignores the variable. A Wine that heeds it makes this a test of the guard itself.
test('a planted node.cmd runs through that batch file only if cmd.exe by itself ignores the variable', async () => {
  const world = await windowsWorld(wine);
  world.batch(world.path('node.cmd'), 'echo x> ran');
  await world.exec(['cmd', '/c', 'node --version'], { NoDefaultCurrentDirectoryInExePath: '1' });
  const ignored = existsSync(world.path('ran'));
  console.log(`This Wine's cmd.exe ${ignored ? 'ignores' : 'heeds'} NoDefaultCurrentDirectoryInExePath.`);
  rmSync(world.path('ran'), { force: true });
  await world.run(['doctor']);
  expect(existsSync(world.path('ran'))).toBe(ignored);
});
