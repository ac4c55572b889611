import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { withoutPreloads } from '../../src/agent/copilot/sandbox/toolchains.ts';
import { createAgent } from '../../src/agent/launch.ts';
import { folderWith, write } from '../secrets/project.ts';
import { readIfThere, until } from '../support/world.ts';
import { bash, hasSandbox, withWorktree } from './sandbox-world.ts';

const WAIT = 'for i in $(seq 1200); do [ -e go ] && break; sleep 0.1; done; echo built; exit 3';

async function withDetached() {
  const world = await withWorktree();
  let pid;
  const agent = createAgent(world.command, world.root, world.secrets, undefined, (trees) => {
    pid = trees.at(-1)?.[0]?.pid ?? pid;
  });
  onTestFinished(() => agent.stop());
  const news = [];
  const steps = [bash(WAIT, { mode: 'async', detach: true }), { text: 'Launched.' }];
  await world.turn({ agent }, steps, { lateNews: (text) => news.push(text) }).result;
  const folder = join(world.base, 'data/teams-presence/copilot/session-state', world.session.id);
  // Copilot saves a session some time after its turn, and one that is killed before that is lost.
  await until(() => readIfThere(join(folder, 'events.jsonl')).includes('Launched.'));
  const shells = join(folder, 'detached-shells');
  const fail = () => world.turn({ agent }, [{ status: 400 }]).result;
  return { ...world, agent, news, shells, fail, kill: () => process.kill(-pid, 'SIGKILL') };
}

test.each([
  ['a failed turn has replaced the agent', (world) => world.fail()],
  ['the agent has died', (world) => world.kill()],
  ['its session was released', (world) => world.agent.release(world.session.id)],
])('the end of a detached command is told once after %s', async (_, lose) => {
  const world = await withDetached();
  await lose(world);
  await until(async () => (await world.turn(world, []).result).end === 'answered');
  expect(world.news).toEqual([]);
  // Without this mark, the command's wrapper ends it a minute after Copilot has gone.
  expect(existsSync(join(world.shells, '0.keep'))).toBe(true);
  write(world.root, { go: '' });
  await until(() => world.news.length);
  expect(world.news).toEqual([expect.stringContaining('has ended with exit code 3')]);
  expect(readFileSync(/`(.*)`/.exec(world.news[0])[1], 'utf8')).toBe('built\n');
});

test('a command that the agent has reported on is not told of again', async () => {
  const world = await withDetached();
  write(world.root, { go: '' });
  await until(() => world.news.length);
  await world.agent.release(world.session.id);
  await world.turn(world, []).result;
  expect(world.news).toEqual(['Done.']);
});

test.each([
  ['--require /opt/apm/init.js', undefined],
  [
    '--max-old-space-size=4096 -r "/a b/c.js" --import=file:///d.mjs --no-warnings',
    '--max-old-space-size=4096 --no-warnings',
  ],
  [
    ' --experimental-loader ./e.mjs  --require="C:\\\\a \\"b\\".js" --trace-require-module=all',
    '--trace-require-module=all',
  ],
])('in a sandbox NODE_OPTIONS=%s becomes %s', (given, kept) => expect(withoutPreloads(given)).toBe(kept));

test.runIf(hasSandbox)('a sandbox opens, and Node runs in it, though the owner preloads a file', async () => {
  const preload = join(folderWith({ 'apm.cjs': '' }), 'apm.cjs');
  const world = await withWorktree({ env: { NODE_OPTIONS: `--require ${preload} --title=kept` } });
  const sandbox = await world.open();
  expect(sandbox.unavailable).toBeUndefined();
  expect((await sandbox.run('node -p process.title', new AbortController().signal)).output).toContain('kept');
});
