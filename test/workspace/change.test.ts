import { linkSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { applyChange, undoChange } from '../../src/workspace/apply.ts';
import { configuresAgentOrGit } from '../../src/workspace/change.ts';
import { diffOf } from '../../src/workspace/diff.ts';
import { removeWorktree } from '../../src/workspace/worktree.ts';
import { PASSWORD, write } from '../secrets/project.ts';
import { gitIn } from './repository.ts';
import { LINES, owner } from './tasks.ts';

test('a snapshot counts lines, and the same content gives the same commit', async () => {
  const o = owner();
  const { change, edit } = await o.task({ 'a.txt': LINES.replace('two', 'TWO'), 'é b.bin': '\0\x01' });
  expect(change).toMatchObject({ warnings: [], blockers: [] });
  expect(change.files).toEqual([
    { path: 'a.txt', added: 1, removed: 1, binary: false },
    { path: 'é b.bin', added: 0, removed: 0, binary: true },
  ]);
  expect(await edit({ 'é b.bin': '\0\x01' })).toEqual(change);
});

test('a snapshot runs nothing that the agent left', async () => {
  const o = owner();
  o.git('update-index', '--add', '--cacheinfo', `160000,${o.git('rev-parse', 'HEAD')},module`);
  o.git('commit', '-m', 'Add a submodule');
  o.git('push', 'origin', 'main');
  o.git('config', 'filter.tidy.clean', o.trap);
  o.git('config', 'filter.tidy.required', 'true');
  const { at, edit } = await o.task();
  rmSync(at('.git'));
  for (const folder of ['nested', 'module', '.']) {
    write(at(folder), { file: 'one' });
    const { git, commit } = gitIn(at(folder));
    git('init');
    if (folder !== '.') commit('Start', { '.gitattributes': '* filter=own' });
    for (const key of ['core.fsmonitor', 'filter.own.clean']) git('config', key, o.trap);
    write(at(folder), { file: 'two' });
  }
  const { blockers } = await edit({ '.gitattributes': 'file filter=tidy' });
  expect(o.trapRan()).toBe(false);
  expect(blockers).toEqual([expect.stringContaining(': nested/, module.'), expect.stringMatching(/filter.*: file\.$/)]);
});

test('a snapshot warns of what acts later or hides files', async () => {
  const o = owner({ 'package.json': '{}' });
  const { at, edit } = await o.task();
  symlinkSync('../elsewhere', at('link'));
  const names = [
    '.husky/pre-push',
    '.github/workflows/ci.yml',
    '.gitignore',
    'AGENTS.md',
    'package.json',
    'link',
    'hidden',
  ];
  const { warnings } = await edit({
    ...Object.fromEntries(names.filter((name) => name !== 'link').map((name) => [name, 'hidden'])),
    'package.json': '{"scripts":{"prepare":"x"}}',
  });
  expect(warnings.map((warning) => warning.split(': ')[1])).toEqual(names.map((name) => `${name}.`));
});

test('a new secret blocks the change, and no secret is in the diff', async () => {
  const o = owner({ 'old.json': '{\n"password": "Birch-Ladle-28",\n"port": 1\n}', dir: 'file' });
  write(o.root, { '.env': `DB_PASSWORD=${PASSWORD}\n` });
  const { worktree, change, edit, at } = await o.task({ 'old.json': '{\n"password": "Birch-Ladle-28",\n"port": 2\n}' });
  expect(change.blockers).toEqual([]);
  rmSync(at('dir'));
  const leaky = await edit({
    'dir/new.json': '{"password":"Cedar-Spoon-35"}',
    'known.ts': `connect('${PASSWORD}')`,
    'shape.ts': `use('ghp_${'a1B2'.repeat(9)}')`,
    'wide.txt': Buffer.from(`\uFEFF${PASSWORD}`, 'utf16le'),
  });
  expect(leaky.blockers).toEqual(['It adds a secret: dir/new.json, known.ts, shape.ts, wide.txt.']);
  const { text } = await diffOf(o.project, worktree, leaky, o.secrets, 10_000);
  expect(text).toContain(
    '=== dir\n(deleted file)\n@@ -1 +0,0 @@\n-file\n\\ No newline at end of file\n=== dir/new.json\n(not',
  );
  expect(text).not.toMatch(/Birch|Cedar|Kettle|ghp_|port/);
  await expect(applyChange(o.project, worktree, leaky)).rejects.toThrow('adds a secret');
});

test('a stock password in a local address blocks nothing', async () => {
  const urls = [
    'postgres://postgres:postgres@localhost/test',
    'amqp://guest:guest@localhost',
    'mysql://shop:shop@db/shop',
  ];
  const { change } = await owner().task({ 'ci.yml': `urls: ${urls.join(' ')}`, 'README.md': urls.join('\n') });
  expect(change.blockers).toEqual([]);
});

test('a moved file takes its old secret along, but may not gain another', async () => {
  const fixture = `${LINES}connect('postgres://app:Birch-Ladle-28@db/app')\n`;
  const o = owner({ 'test/db.ts': fixture });
  const { at, edit } = await o.task();
  renameSync(at('test'), at('tests'));
  expect((await edit({ 'tests/db.ts': fixture.replace('one', '1') })).blockers).toEqual([]);
  const gained = await edit({ 'tests/db.ts': `${fixture}use('ghp_${'a1B2'.repeat(9)}')\n` });
  expect(gained.blockers).toEqual(['It adds a secret: tests/db.ts.']);
});

test.each([
  ['a file', ['button.ts'], 'button.ts', 'Button.ts', ['Button.ts', 'button.ts']],
  ['a folder', ['ui/a.ts'], 'ui/a.ts', 'UI/a.ts', ['UI/a.ts', 'ui/a.ts']],
  ['no folder that the base spells both ways', ['ui/a.ts', 'UI/b.ts'], 'ui/a.ts', 'UI/a.ts', undefined],
])('where git ignores case, a snapshot sees the renaming of %s', async (_, paths, from, to, changed) => {
  const o = owner(Object.fromEntries(paths.map((path) => [path, path])));
  const { at, edit } = await o.task();
  o.git('config', 'core.ignoreCase', 'true');
  // On such a disk, both names lead to the file.
  mkdirSync(at('UI'), { recursive: true });
  linkSync(at(from), at(to));
  expect((await edit())?.files.map(({ path }) => path)).toEqual(changed);
});

test('a byte order mark hides no secret on the first line', async () => {
  const o = owner();
  const { worktree, change } = await o.task({ 'db.yaml': '\uFEFFpassword: Cedar-Spoon-35\n' });
  expect(change.blockers).toEqual(['It adds a secret: db.yaml.']);
  expect((await diffOf(o.project, worktree, change, o.secrets, 1000)).text).not.toContain('Cedar');
});

test('a diff says how much it leaves out, and attributes hide nothing', async () => {
  const o = owner();
  const { worktree, change } = await o.task({ '.gitattributes': '* -diff\n', 'b.txt': LINES, 'c.txt': 'c\n' });
  expect(await diffOf(o.project, worktree, change, o.secrets, 102)).toEqual({
    text: '=== .gitattributes\n(new file)\n@@ -0,0 +1 @@\n+* -diff\n=== b.txt\n(new file)\n@@ -0,0 +1,7 @@\n+one\n+two',
    omittedLines: 6,
    omittedFiles: 1,
  });
});

test.each([
  ...['.git', 'x/../.GIT/config', '.git.\\hooks\\x', 'a/AGENTS.md', '.mcp.json::$DATA'].map((path) => [path, true]),
  ...['.github/hooks/a.json', '.gitattributes', 'federate.config.json'].map((path) => [path, true]),
  ...['src/git.ts', 'src/hooks/use.ts', 'README.md'].map((path) => [path, false]),
])('%s configures the agent or git: %s', (path, expected) => {
  expect(configuresAgentOrGit(path)).toBe(expected);
});

test("apply, revise and undo keep the owner's edits and index, and can be repeated", async () => {
  const o = owner({ 'gone/old.txt': 'old' });
  const { worktree, edit, at } = await o.task();
  rmSync(at('gone'), { recursive: true });
  const first = await edit({ 'a.txt': LINES.replace('one', '1'), gone: 'a file now', 'new/b.txt': 'b' });
  write(o.root, { 'a.txt': LINES.replace('seven', '7') });
  const before = o.checkout();
  const files = () => ['a.txt', 'new/b.txt'].map(o.read);
  // As a kill leaves it: one file done, and our scratch folder.
  write(o.root, { 'new/b.txt': 'b', '.presence-t1/index.lock': '' });
  for (const _ of [1, 2]) await applyChange(o.project, worktree, first);
  expect([...files(), o.read('gone')]).toEqual([LINES.replace('one', '1').replace('seven', '7'), 'b', 'a file now']);
  const second = await edit({ 'a.txt': LINES.replace('one', 'I') });
  for (const _ of [1, 2]) await applyChange(o.project, worktree, second, first);
  expect(files()).toEqual([LINES.replace('one', 'I').replace('seven', '7'), 'b']);
  await removeWorktree(o.project, worktree);
  o.git('prune');
  for (const _ of [1, 2]) await undoChange(o.project, worktree, second);
  expect([...files(), o.read('gone/old.txt')]).toEqual([LINES.replace('seven', '7'), null, 'old']);
  expect([o.checkout(), readdirSync(o.root).sort()]).toEqual([before, ['.git', '.gitignore', 'a.txt', 'gone']]);
});

test.each([
  ['restored', LINES, LINES.replace('one', '1')],
  ['restored and edited', LINES.replace('seven', '7'), LINES.replace('one', '1').replace('seven', '7')],
  ['reworded', LINES.replace('one', 'mine'), LINES.replace('one', 'mine')],
])('a revision arrives whole where the owner has %s what was applied', async (_, theirs, expected) => {
  const o = owner();
  const { worktree, edit, at, change: first } = await o.task({ 'a.txt': LINES.replace('one', '1'), dropped: 'x' });
  await applyChange(o.project, worktree, first);
  write(o.root, { 'a.txt': theirs });
  rmSync(at('dropped'));
  const second = await edit({ 'a.test': 'test' });
  for (const _ of [1, 2]) await applyChange(o.project, worktree, second, first);
  expect(['a.txt', 'a.test', 'dropped'].map(o.read)).toEqual([expected, 'test', null]);
});

test('a conflict names the files and changes nothing, also where a link is in the way', async () => {
  const o = owner();
  const { worktree, change } = await o.task({ 'a.txt': 'theirs', 'b.txt': 'b', 'out/c.txt': 'c' });
  const refused = (name) => expect(applyChange(o.project, worktree, change)).rejects.toThrow(`changes to ${name}, so`);
  write(o.root, { 'a.txt': 'mine' });
  await refused('a.txt');
  expect(() => o.git('cat-file', '-e', o.git('hash-object', 'a.txt'))).toThrow();
  write(o.root, { 'a.txt': LINES });
  mkdirSync(join(o.scratch, 'outside'));
  symlinkSync('../outside', join(o.root, 'out'));
  await refused('out/c.txt');
  expect([o.read('a.txt'), o.read('b.txt'), o.read('out/c.txt')]).toEqual([LINES, null, null]);
});

test('apply keeps Windows line ends', async () => {
  const o = owner();
  o.git('config', 'core.autocrlf', 'true');
  const crlf = LINES.replaceAll('\n', '\r\n');
  write(o.root, { 'a.txt': crlf.replace('seven', '7') });
  const { worktree, change } = await o.task({ 'a.txt': crlf.replace('one', '1') });
  await applyChange(o.project, worktree, change);
  expect([change.files[0].added, o.read('a.txt')]).toEqual([1, crlf.replace('one', '1').replace('seven', '7')]);
});

test('a repeated apply turns a folder into a file, after a kill left the folder empty', async () => {
  const o = owner({ 'x/y/old.txt': 'old' });
  const { worktree, edit, at } = await o.task();
  rmSync(at('x'), { recursive: true });
  rmSync(join(o.root, 'x/y/old.txt'));
  await applyChange(o.project, worktree, await edit({ x: 'file' }));
  expect(o.read('x')).toBe('file');
});

test('a snapshot does not follow a link that took the place of a folder', async () => {
  const o = owner({ 'docs/notes.txt': 'tracked' });
  write(o.scratch, { 'private/notes.txt': 'private' });
  const { edit, at } = await o.task();
  rmSync(at('docs'), { recursive: true });
  symlinkSync(join(o.scratch, 'private'), at('docs'));
  expect(o.git('ls-tree', '-r', '--name-only', (await edit()).tree)).toBe('.gitignore\na.txt\ndocs');
});
