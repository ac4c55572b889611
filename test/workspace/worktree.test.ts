import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Secrets } from '../../src/secrets/secrets.ts';
import { fillAgentRepository } from '../../src/workspace/agent-repository.ts';
import { isInGit } from '../../src/workspace/git.ts';
import { createWorktree, grantsFor, removeOthers, removeWorktree } from '../../src/workspace/worktree.ts';
import { folderWith, write } from '../secrets/project.ts';
import { gitIn } from './repository.ts';
import { LINES, owner } from './tasks.ts';

test('only a repository with a commit has tasks', async () => {
  const [plain, empty] = [folderWith({}), folderWith({})];
  gitIn(empty).git('init');
  expect(await Promise.all([plain, empty, owner().root].map(isInGit))).toEqual([false, false, true]);
});

test("a worktree starts from the remote's branch, and neither sees nor moves the owner's work", async () => {
  const o = owner();
  o.git('switch', '-c', 'mine');
  o.commit('Unpushed', { 'b.txt': 'b' });
  write(o.root, { 'a.txt': 'unfinished', '.env': 'A=1' });
  mkdirSync(join(o.root, '.git/hooks'), { recursive: true });
  cpSync(o.trap, join(o.root, '.git/hooks/post-checkout'));
  const before = o.checkout();
  const { worktree, change } = await o.task();
  expect(worktree).toMatchObject({ base: o.git('rev-parse', 'origin/main'), baseBranch: 'main' });
  expect(readdirSync(worktree.folder).sort()).toEqual(['.git', '.gitignore', 'a.txt']);
  expect([change, o.checkout(), o.read('a.txt'), o.trapRan()]).toEqual([null, before, 'unfinished', false]);
  expect((await createWorktree(o.project, 't2', 'mine')).base).toBe(o.git('rev-parse', 'mine'));
  expect((await createWorktree(o.project, 't3', 'origin/main')).baseBranch).toBe('main');
  o.git('remote', 'remove', 'origin');
  expect((await createWorktree(o.project, 't4')).baseBranch).toBe('mine');
});

test('a name that is no branch is refused, whatever git could make of it', async () => {
  const { project } = owner();
  for (const name of ['nope', '--all', 'main~0', 'main^{tree}', '@', '*', '']) {
    await expect(createWorktree(project, 't1', name)).rejects.toThrow('There is no branch');
  }
  await expect(createWorktree(project, '../t1')).rejects.toThrow('only letters');
});

test('creating again keeps a complete worktree, and replaces an unfinished one', async () => {
  const o = owner();
  const { worktree, at } = await o.task({ 'a.txt': 'work' });
  expect([await createWorktree(o.project, 't1'), readFileSync(at('a.txt'), 'utf8')]).toEqual([worktree, 'work']);
  rmSync(at('../ready.json'));
  const ref = o.git('for-each-ref', '--format=%(refname)', 'refs/presence/*/t1/base');
  write(o.root, { [`.git/${ref}.lock`]: '' });
  write(worktree.folder, { '../index.lock': '' });
  expect([await createWorktree(o.project, 't1'), readFileSync(at('a.txt'), 'utf8')]).toEqual([worktree, LINES]);
});

test("installed packages work, and a workspace's package is the worktree's own", async () => {
  const o = owner({ 'lib/index.js': 'module.exports = "old"', 'app/main.js': '' });
  write(o.root, {
    'node_modules/.pnpm/dep@1/node_modules/dep/index.js': 'module.exports = "dep"',
    'node_modules/.vite/cache': '',
    'node_modules/@our/other/index.js': '',
    'app/node_modules/inner/index.js': 'module.exports = "inner"',
  });
  symlinkSync('.pnpm/dep@1/node_modules/dep', join(o.root, 'node_modules/dep'));
  symlinkSync('../../lib', join(o.root, 'node_modules/@our/lib'));
  o.project.root = join(o.root, 'app');
  const { worktree, change, at } = await o.task({ 'lib/index.js': 'module.exports = "new"', '.gitignore': '' });
  const script = '["dep", "inner", "@our/lib"].map((name) => require(name)).join()';
  expect(execFileSync(process.execPath, ['-p', script], { cwd: worktree.cwd }).toString()).toBe('dep,inner,new\n');
  expect([lstatSync(at('node_modules')).isDirectory(), existsSync(at('node_modules/.vite'))]).toEqual([true, false]);
  expect(change.files.map(({ path }) => path)).toEqual(['.gitignore', 'lib/index.js']);
  expect(change.warnings.join()).not.toContain('node_modules');
  rmSync(join(o.root, 'app/node_modules'), { recursive: true });
  expect((await grantsFor(o.project, worktree)).readonlyPaths).toEqual([
    at('../git'),
    at('.git'),
    join(o.root, 'node_modules'),
  ]);
});

test("the agent's git works without the owner's config", async () => {
  const o = owner();
  o.git('remote', 'set-url', 'origin', 'https://me:Maple-Kettle-71@git.example/p');
  const { worktree } = await o.task({ 'a.txt': 'edited' });
  rmSync(join(o.root, '.git/config'));
  const { git } = gitIn(worktree.folder);
  expect([git('status', '--short'), git('log', '--format=%s'), git('remote', '-v')]).toEqual(['M a.txt', 'Start', '']);
});

test("the agent's git holds no secret file, no history, and none of the owner's unfinished work", async () => {
  const o = owner({ 'old/settings.json': '{"password":"Maple-Kettle-70"}' });
  o.git('rm', '-r', 'old');
  o.commit('Move', { 'config/Sé ttings.json': '{"password":"Maple-Kettle-71"}' });
  o.git('push', 'origin', 'main');
  write(o.root, { 'a.txt': 'Kettle, stashed' });
  o.git('stash');
  write(o.root, { 'b.txt': 'Kettle, staged' });
  o.git('add', 'b.txt');
  o.git('gc');
  const { worktree, at } = await o.task();
  await fillAgentRepository(o.project, worktree, async () => (await new Secrets(worktree.folder, {}).survey()).secret);
  write(worktree.folder, { 'a.txt': 'edited\n', 'config/Sé ttings.json': '' });
  // By a later turn the agent may have removed a secret file, so it is filled only once.
  await fillAgentRepository(o.project, worktree, async () => []);
  const { git } = gitIn(worktree.folder);
  const everything = git('cat-file', '--batch-all-objects', '--batch');
  expect([everything.includes(LINES), everything.includes('Kettle')]).toEqual([true, false]);
  expect([git('status', '--short'), git('diff', 'HEAD')]).toEqual([
    'M a.txt',
    expect.stringMatching(/-seven\n\+edited$/),
  ]);
  expect((await grantsFor(o.project, worktree)).readonlyPaths).toEqual([at('../git'), at('.git')]);
});

test('removal follows no link, and leaves nothing in the repository', async () => {
  const o = owner();
  write(o.root, { 'node_modules/dep/index.js': 'kept' });
  const [first] = [await o.task({ 'b.txt': 'b' }), await o.task({}, 't2'), await o.task({}, 't3')];
  symlinkSync(o.root, first.at('out'));
  await removeWorktree(o.project, first.worktree);
  await removeOthers(o.project, ['t3']);
  expect(readdirSync(join(o.project.state, 'worktrees'))).toEqual(['t3']);
  expect(o.git('for-each-ref', '--format=%(refname:lstrip=3)', 'refs/presence')).toBe('t3/base');
  expect([o.read('a.txt'), o.read('node_modules/dep/index.js')]).toEqual([LINES, 'kept']);
});
