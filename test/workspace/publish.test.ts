import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { expect, test, vi } from 'vitest';
import { branchFor, publish } from '../../src/workspace/publish.ts';
import { forgeFor } from '../../src/workspace/pull-request.ts';
import { gitIn } from './repository.ts';
import { owner } from './tasks.ts';

const branch = 'artemis/fix-1';
const TEXT = { branch, title: '--web "$(id)" & %PATH%', body: '@a.txt\nAsked by Ann' };
const GIT = execFileSync('sh', ['-c', 'command -v git']).toString().trim();

/** A task with a change, whose remote has the address `url` and is the local bare one. */
async function ready(url = 'https://me:Kettle71@github.com/acme/shop.git') {
  const o = owner();
  o.git('remote', 'set-url', 'origin', url);
  o.git('config', `url.${o.bare}.insteadOf`, url);
  const bin = join(o.scratch, 'bin');
  mkdirSync(bin);
  const install = (name, script) => writeFileSync(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  const forge = `'${process.execPath}' '${fileURLToPath(new URL('./forge.mjs', import.meta.url))}'`;
  for (const name of ['gh', 'az']) install(name, `${forge} ${name} "$@"`);
  vi.stubEnv('PATH', `${bin}:${process.env.PATH}`);
  vi.stubEnv('FORGE', join(o.scratch, 'forge.json'));
  const task = await o.task({ 'b.txt': 'b' });
  const send = (more = {}, change = task.change) => publish(o.project, task.worktree, change, { ...TEXT, ...more });
  const requests = () => JSON.parse(readFileSync(process.env.FORGE, 'utf8'));
  return { ...o, ...task, bin, install, forge, send, requests };
}

test('a branch name has only plain words', () => {
  expect(branchFor('Ártemis B', '../Fix: `it`.lock @{x}', '7')).toBe('artemis-b/fix-it-lock-x-7');
  expect(branchFor('助手', '修复', 'A1')).toBe('agent/task-a1');
});

test('it commits the reviewed tree as the owner, signed, and a revision joins the same pull request', async () => {
  const o = await ready();
  execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(o.scratch, 'key')]);
  const signing = { 'gpg.format': 'ssh', 'commit.gpgSign': 'true', 'user.signingKey': join(o.scratch, 'key') };
  for (const setting of Object.entries(signing)) o.git('config', ...setting);
  cpSync(o.trap, join(o.root, '.git/hooks/pre-push'));
  const [before, revision] = [o.checkout(), await o.edit({ 'c.txt': 'later' })];
  const previous = await o.send();
  expect(previous).toMatchObject({
    pushed: true,
    opened: true,
    url: 'https://github.com/acme/shop/pull/1',
    problem: null,
  });
  expect(o.remote('log', '--format=%T %an %s', `main..${branch}`)).toBe(`${o.change.tree} Olive Owner ${TEXT.title}`);
  expect(o.remote('cat-file', 'commit', branch)).toContain('SSH SIGNATURE');
  expect(await o.send({ previous }, revision)).toMatchObject({ url: previous.url, problem: null });
  expect(o.remote('log', '--format=%T', `main..${branch}`)).toBe(`${revision.tree}\n${o.change.tree}`);
  expect(o.requests()).toMatchObject([{ head: branch, base: 'main', title: TEXT.title, body: TEXT.body }]);
  expect([o.checkout(), o.trapRan()]).toEqual([before, false]);
});

test('az gets text as text', async () => {
  const o = await ready('https://acme@dev.azure.com/acme/My%20Shop/_git/web');
  for (const _ of [1, 2]) {
    const { url } = await o.send({ body: `${TEXT.body}${'x'.repeat(5000)}end` });
    expect(url).toBe('https://dev.azure.com/acme/My%20Shop/_git/web/pullrequest/1');
  }
  const description = expect.stringMatching(/^@a\.txt\n.*end$/s);
  expect(o.requests()).toMatchObject([{ project: 'My Shop', 'source-branch': branch, title: TEXT.title, description }]);
});

test('a refused push and a missing or signed-out gh are said, and calling again carries on', async () => {
  const o = await ready();
  o.remote('config', 'receive.hideRefs', 'refs/heads/artemis');
  const refused = await o.send();
  expect(refused).toMatchObject({ pushed: false, problem: expect.stringContaining('rejected') });
  o.remote('config', '--unset', 'receive.hideRefs');
  vi.stubEnv('SIGNED_OUT', '1');
  const url = `https://github.com/acme/shop/compare/main...${branch}?expand=1`;
  expect(await o.send()).toMatchObject({
    pushed: true,
    opened: false,
    url,
    problem: expect.stringContaining('gh auth login'),
  });
  vi.stubEnv('SIGNED_OUT', '');
  rmSync(join(o.bin, 'gh'));
  o.install('git', `exec '${GIT}' "$@"`);
  vi.stubEnv('PATH', o.bin);
  expect(await o.send()).toMatchObject({ url, problem: expect.stringContaining('gh is not installed') });
  o.install('gh', `${o.forge} gh "$@"`);
  expect(await o.send({ previous: refused })).toMatchObject({ commit: refused.commit, opened: true, problem: null });
});

test('a commit that the remote refuses is made anew, on top of what it has taken', async () => {
  const o = await ready();
  const refuses = 'read _ new _; ! git log -p $new --not --branches | grep -q -e private@ -e FORBIDDEN';
  writeFileSync(join(o.bare, 'hooks/pre-receive'), `#!/bin/sh\n${refuses}\n`, { mode: 0o755 });
  o.remote('config', 'core.hooksPath', join(o.bare, 'hooks'));
  o.git('config', 'user.email', 'private@example.com');
  const byAddress = await o.send();
  o.git('config', 'user.email', 'public@example.com');
  const taken = await o.send({ previous: byAddress });
  const byContent = await o.send({ previous: taken }, await o.edit({ 'c.txt': 'FORBIDDEN' }));
  const last = await o.send({ previous: byContent }, await o.edit({ 'c.txt': 'fine' }));
  expect([byAddress, taken, byContent, last].map(({ pushed }) => pushed)).toEqual([false, true, false, true]);
  expect([o.remote('rev-list', `main..${branch}`), o.git('rev-parse', branch), last.problem]).toEqual([
    `${last.commit}\n${taken.commit}`,
    last.commit,
    null,
  ]);
});

test('a revision of a merged pull request gets a new one', async () => {
  const o = await ready();
  const previous = await o.send();
  writeFileSync(process.env.FORGE, JSON.stringify([{ ...o.requests()[0], closed: true }]));
  o.remote('branch', '-D', branch);
  expect(await o.send({ previous }, await o.edit({ 'c.txt': 'c' }))).toMatchObject({
    opened: true,
    url: 'https://github.com/acme/shop/pull/2',
    problem: expect.stringContaining('merged or closed'),
  });
});

test('a branch that was rewritten is left alone, with a way on', async () => {
  const o = await ready();
  const previous = await o.send();
  o.git('switch', branch);
  o.git('commit', '--amend', '-m', 'Better words');
  o.git('push', '--force', 'origin', branch);
  const { pushed, problem } = await o.send({ previous }, await o.edit({ 'c.txt': 'c' }));
  expect([pushed, o.remote('log', '-1', '--format=%s', branch)]).toEqual([false, 'Better words']);
  expect(problem).toMatch(new RegExp(`rewritten.*task from ${branch}:`));
});

test("it takes over nobody's branch, and needs an identity", async () => {
  const o = await ready();
  o.git('branch', 'artemis/local');
  o.remote('branch', 'artemis/remote', 'main');
  for (const name of ['artemis/local', 'artemis/remote']) {
    expect(await o.send({ branch: name })).toMatchObject({
      pushed: false,
      problem: expect.stringContaining('left it alone'),
    });
  }
  expect([o.git('rev-parse', 'artemis/local'), o.remote('rev-parse', 'artemis/remote')]).toEqual([
    o.worktree.base,
    o.worktree.base,
  ]);
  rmSync(join(o.scratch, '.gitconfig'));
  await expect(o.send({}, await o.edit({ 'c.txt': 'c' }))).rejects.toThrow('no name and email');
});

test("the owner's unpushed commits are not pushed along", async () => {
  const o = await ready();
  o.git('switch', '-c', 'private');
  o.commit('Private', { 'p.txt': 'p' });
  const { worktree, change } = await o.task({ 'b.txt': 'b' }, 't2', 'private');
  expect((await publish(o.project, worktree, change, TEXT)).problem).toContain('Push private first');
  expect(o.remote('branch')).toBe('* main');
});

test("a revision keeps other people's commits, and does not move a checked-out branch", async () => {
  const o = await ready();
  const previous = await o.send();
  o.git('clone', '-b', branch, o.bare, '../other');
  const other = gitIn(join(o.scratch, 'other'));
  other.commit('Theirs', { 'theirs.txt': 'theirs' });
  other.git('push');
  o.git('switch', branch);
  const merged = await o.send({ previous }, await o.edit({ 'c.txt': 'c' }));
  expect(merged).toMatchObject({
    pushed: true,
    url: previous.url,
    problem: expect.stringMatching(/in use.*kept their/),
  });
  expect(o.remote('diff', '--name-only', 'main', branch)).toBe('b.txt\nc.txt\ntheirs.txt');
  expect(o.git('rev-parse', 'HEAD')).toBe(previous.commit);
  const clash = await o.send({ previous: merged }, await o.edit({ 'theirs.txt': 'ours' }));
  expect([clash.pushed, o.remote('show', `${branch}:theirs.txt`)]).toEqual([false, 'theirs']);
});

test.each(['*commit-tree*', '*update-ref?refs/presence*', '*update-ref?refs/heads*', '*push*', 'pr?create*'])(
  'a kill after %s leaves one branch, one commit and one pull request',
  async (step) => {
    const o = await ready();
    const kill = `code=$?; case "$*" in ${step}) [ "$KILL" ] && kill -9 $PPID;; esac; exit $code`;
    o.install('git', `'${GIT}' "$@"; ${kill}`);
    o.install('gh', `${o.forge} gh "$@"; ${kill}`);
    const input = JSON.stringify([o.project, o.worktree, o.change, TEXT]);
    const contents = `import { publish } from '../../src/workspace/publish.ts'; publish(...${input});`;
    const outfile = join(o.scratch, 'publish.cjs');
    buildSync({ stdin: { contents, resolveDir: import.meta.dirname }, bundle: true, platform: 'node', outfile });
    const env = { ...process.env, KILL: '1', TMPDIR: o.scratch, GIT_AUTHOR_DATE: '2020-01-01T00:00:00Z' };
    expect(spawnSync(process.execPath, [outfile], { env }).signal).toBe('SIGKILL');
    const { commit, problem } = await o.send();
    expect([problem, o.remote('rev-list', '--all', '^main'), o.git('rev-list', '--branches', '^main')]).toEqual([
      null,
      commit,
      commit,
    ]);
    expect([o.remote('branch'), o.requests().length]).toEqual([`${branch}\n* main`, 1]);
  },
);

test.each([
  ['git@github.com:a/b.git', 'https://github.com/a/b/compare/main...x/y?expand=1'],
  [
    'ssh://git@gitlab.com:22/a/b/c.git',
    'https://gitlab.com/a/b/c/-/merge_requests/new?merge_request%5Bsource_branch%5D=x/y&merge_request%5Btarget_branch%5D=main',
  ],
  ['git@ssh.dev.azure.com:v3/o/p/r', 'https://dev.azure.com/o/p/_git/r/pullrequestcreate?sourceRef=x/y&targetRef=main'],
  [
    'https://o.visualstudio.com/DefaultCollection/_git/r',
    'https://dev.azure.com/o/r/_git/r/pullrequestcreate?sourceRef=x/y&targetRef=main',
  ],
  ['C:\\repos\\a.git', undefined],
  ['/srv/a.git', undefined],
])('a pull request for %s is opened at %s', (remote, link) => {
  expect(forgeFor(remote, { branch: 'x/y', target: 'main', title: '', body: '' })?.link).toBe(link);
});
