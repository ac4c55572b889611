import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { permissionFor } from '../../src/agent/acp/permission.ts';
import { teamsConfigSchema } from '../../src/config/schema.ts';
import { changesIn } from '../../src/workspace/git.ts';
import { allowanceToRead, Policy } from '../../src/workspace/policy.ts';
import { folderWith, write } from '../secrets/project.ts';
import { gitIn, hasRg, scratchRepository } from './repository.ts';

const lines = (text) => text.trim().split(/\n\s*/);
const raw = (strings) => lines(String.raw(strings));
const shared = scratchRepository();
afterAll(shared.remove);

function own(options) {
  const repository = scratchRepository(options);
  onTestFinished(repository.remove);
  return repository;
}

test.each(raw`
  cd <project> && git --no-pager log --oneline -3
  git --no-pager show --stat HEAD~1
  git diff HEAD~3..HEAD -- src
  git diff HEAD~3 HEAD
  git log -p -3
  git log -n 3 --stat --format="%h %an %s" --date=short
  git log --all --oneline --graph
  git log -p -- src
  git log -S limit --oneline -- src
  git show HEAD HEAD^ HEAD~2
  git show HEAD~1:src/b.json | head -5
  git show --stat HEAD~4
  git diff HEAD~4 -- . ':!old.json'
  git status --short && git diff; git diff --cached
  git -C src blame -L 1,1 a.ts
  git grep -n limit -- '*.ts'
  git grep -n limit src
  git branch -a; git tag; git stash list; git rev-parse --abbrev-ref HEAD
  git ls-files | wc -l
  grep -rn "limit" src --include="*.ts" | head -20
  grep -rn limit . --include=*.ts --include=*.md --exclude-dir=links
  grep -rniE "limit|foo" . --exclude=.env --exclude-dir=.git --exclude-dir=links 2>/dev/null
  grep -n "a\|b$" README.md 2>&1
  sed -n '10,40p' src/a.ts
  sed -n '/limit/,+3p;$p' src/a.ts
  find . -name "*.ts" -not -path "*/node_modules/*"
  find src \( -name a.ts -o -type d \) | sort
  ls -la; cat README.md
  wc -l src/*.ts
  nl -ba "docs/my notes.md" | tail -n +2
  cat src/a.ts | tr ' ' '\n' | sort | uniq -c
  cd src && cat a.ts ../README.md
  cat missing.md || echo "none"
`)('runs unasked: %s', async (line) => {
  expect(await shared.decide(line)).toEqual({ allowed: true, by: null, how: 'read-only' });
});

test.each([
  ...raw`
  cat .env
  cat .e*
  cat links/env.ts
  cat links/*.ts
  cat links/pipe.ts
  cat links/out/notes.txt
  cat links/out/../outside/notes.txt
  cat ~/outside/notes.txt
  cat {README.md,.env}
  cat $HOME/outside/notes.txt
  cat "$(echo .env)"
  cat < .env
  cat .git/index
  cat
  ls ..
  ls links/out/
  ls > list
  ls &
  ls # and more
  ls "unclosed
  (ls)
  A=1 ls
  ./ls
  constructor
  cd .. && ls
  cd missing; cat .env
  ls missing && cd src; cat .env
  cd src | cat .env
  tail -f README.md
  sort -o README.md src/a.ts
  sort --compress-program=sh src/a.ts
  uniq src/a.ts README.md
  sed -i s/a/b/ README.md
  sed -n '1w out' README.md
  sed -n 1p README.md -i
  find . -delete
  find . -name a.ts -exec cat {} +
  find -L links
  grep -rn foo . 2>/dev/null
  grep -rn absent . --exclude-dir=.git --exclude-dir=links
  grep -r foo . --exclude=x --include=*.md
  grep -R foo links --include=env.ts
  grep -f .env README.md
  grep -r foo . --exclude=.env --exclude-dir=links
  rg --hidden --no-ignore foo
  rg -g .env foo
  rg --pre cat foo src
  git -c core.pager=sh log
  git log --output=out
  git log --format=%GG
  git log -p
  git log -p --all
  git log -p -2 --skip=3
  git log -1 -S absent
  git show HEAD~3
  git show HEAD~4:old.json
  git show blob
  git show --stat --all -- src
  git diff --tags
  git show stash
  git show stash@{0}:src/b.json
  git diff HEAD~4
  git diff blob HEAD:README.md
  git diff --no-index .env README.md
  git diff README.md ../outside/notes.txt
  git diff --ext-diff
  git grep password HEAD~4
  git grep password HEAD~4 -- .
  git grep --no-index foo
  git grep -Osh foo
  git blame HEAD~4 old.json
  git branch new
  git tag new
  git stash
  git fetch
  git st
`,
  'ls\ntouch x',
  'ls\rtouch x',
  'cat <<E\n`touch x`\nE',
])('asks: %j', async (line) => {
  expect(await shared.decide(line)).toBeNull();
});

test
  .skipIf(!hasRg)
  .each(['rg -n foo', 'rg -n --hidden -g "!.git" -t ts limit .', 'rg --files | rg a', 'rg -A3 foo src'])(
  'rg runs unasked where it leaves the secret files out: %s',
  async (line) => expect(await shared.decide(line.replace('"!.git"', "'!.git'"))).not.toBeNull(),
);

test('a search of everything runs unasked until the tree or its history holds a secret', async () => {
  const { root, git, decide } = own({ secrets: false });
  expect(await decide('grep -rn foo . 2>/dev/null')).not.toBeNull();
  write(root, { 'node_modules/a/.npmrc': '_authToken=Maple-Kettle-71\n' });
  expect(await decide('grep -rn foo .')).toBeNull();
  expect(await decide('grep -rn foo . --exclude-dir=node_modules')).not.toBeNull();
  git('hash-object', '-w', 'node_modules/a/.npmrc');
  expect(await decide('grep -rn foo . --exclude-dir=node_modules')).toBeNull();
});

test('one secret among many files makes a search ask', { timeout: 60_000 }, async () => {
  const { commit, decide } = own();
  commit('Grow', Object.fromEntries(Array.from({ length: 1100 }, (_, n) => [`many/${n}.ts`, ''])));
  const searches = ['grep -r foo many', 'git grep foo', ...(hasRg ? ['cd many && rg foo'] : [])];
  for (const line of searches) expect(await decide(line), line).not.toBeNull();
  commit('Configure', { 'many/mail.json': '{"password":"Maple-Kettle-71"}' });
  for (const line of searches) expect(await decide(line), line).toBeNull();
});

test('a diff asks while a tracked file holds a secret that is not committed', async () => {
  const { root, decide } = own();
  write(root, { 'src/b.json': '{"password":"Maple-Kettle-71"}' });
  for (const line of ['git diff', 'git grep x', 'git blame src/b.json']) expect(await decide(line), line).toBeNull();
  for (const line of ['git diff --stat', 'git diff README.md']) expect(await decide(line), line).not.toBeNull();
});

test('a file is not taken for an option, or for the program', async () => {
  const { root, env, decide } = own();
  write(root, { 'src/-f': '', 'bin/ls': '' });
  expect(await decide('cd src && tail *')).toBeNull();
  expect(await decide('ls', { env: { PATH: `${root}/bin:${env.PATH}` } })).toBeNull();
});

test.each([
  ['core.fsmonitor', 'touch ran', 'git status'],
  ['diff.external', 'touch ran', 'git diff'],
  ['log.showSignature', 'true', 'git log -1'],
  ['format.pretty', '%G?', 'git log -1'],
  ['remote.origin.promisor', 'true', 'git show'],
  ['core.hooksPath', 'hooks', 'git status'],
  ['diff.mine.textconv', 'touch ran', 'git show'],
  ['diff.mine.command', 'touch ran', 'git diff HEAD~1'],
  ['filter.mine.clean', 'touch ran', 'git status'],
])('git asks once %s is %s', async (key, value, line) => {
  const { root, git, decide } = own({ secrets: false });
  write(root, { '.gitattributes': '*.ts diff=mine filter=mine\n', 'hooks/post-index-change': '' });
  git('config', 'diff.unused.textconv', 'touch ran');
  git('config', 'filter.unused.clean', 'touch ran');
  expect(await decide(line)).not.toBeNull();
  git('config', key, value);
  expect(await decide(line)).toBeNull();
});

test("git status asks if a nested repository's config starts a program", async () => {
  const { root, commit, decide } = own({ secrets: false });
  write(root, { 'nested/a': '' });
  const nested = gitIn(join(root, 'nested'));
  nested.git('init');
  nested.commit('Start', {});
  commit('Nest', {});
  expect(await decide('git status')).not.toBeNull();
  nested.git('config', 'core.fsmonitor', 'touch ran');
  expect(await decide('git status')).toBeNull();
});

test.each([
  ['RIPGREP_CONFIG_PATH', 'rg foo src'],
  ['GREP_OPTIONS', 'grep foo README.md'],
  ['GIT_EXTERNAL_DIFF', 'git diff'],
  ['CDPATH', 'cd src && ls'],
])('%s in the environment makes %s ask', async (name, line) => {
  expect(await shared.decide(line, { env: { ...shared.env, [name]: '/x' } })).toBeNull();
});

test.each([
  ['ls', { cwd: null, fresh: false }, false],
  ['cd <project> && ls', { cwd: null, fresh: false }, true],
  ['cd src && ls', { cwd: '.', fresh: false }, false],
  ['cat env.ts', { cwd: 'links', fresh: true }, false],
  ['ls', { cwd: '..', fresh: true }, false],
])('%s in the shell %j', async (line, shell, free) => {
  expect(Boolean(await shared.decide(line, {}, shell))).toBe(free);
});

test.each([
  ['cd <project>; git --no-pager log --oneline -3', true],
  ['git diff HEAD~3..HEAD -- src', true],
  ['ls src; cat README.md', true],
  ['ls env:', false],
  ['ls -r', false],
  ['ls | cat', false],
  ['cat README.md,.env', false],
  ['cat //server/share/a', false],
  ['git log "--format=%h"', false],
  ['git log @args', false],
  ['sort README.md', false],
  ['git status 2>/dev/null', false],
])('on Windows, only plain words: %s', async (line, free) => {
  expect(Boolean(await shared.decide(line, { windows: true }))).toBe(free);
});

describe('standing approvals', () => {
  const patterns = ['npx tsx scripts/monitor.ts *', 'npm test', 'make * check'];
  const rules = { patterns, grantedBy: (command) => (command === 'npm run lint' ? 'Ada' : undefined) };

  test.each([
    ['npx tsx scripts/monitor.ts', { how: 'pattern', patterns: [patterns[0]] }],
    ['npx tsx scripts/monitor.ts --team "a; b" src/a.ts', { how: 'pattern', patterns: [patterns[0]] }],
    ['cd <project> && npm test 2>&1 | tail -20', { how: 'pattern', patterns: ['npm test'] }],
    ['npx tsx scripts/monitor.ts @our/lib https://ci.example/a/../b', { how: 'pattern', patterns: [patterns[0]] }],
    ['make -j 2 check', { how: 'pattern', patterns: [patterns[2]] }],
    ['npm run lint | head', { how: 'always', by: 'Ada' }],
    ['npm run lint && npm test', { how: 'always', by: 'Ada', patterns: ['npm test'] }],
  ])('cover %s', async (line, decision) => {
    expect(await shared.decide(line, rules)).toEqual({ allowed: true, by: null, ...decision });
  });

  test.each(raw`
    npm test -- -u
    npm test; rm -r src
    npm test > README.md
    npm test && cat made.json
    NODE_OPTIONS=x npm test
    cd src && npm test
    make check install
    npx tsx scripts/monitor.ts $(id)
    npx tsx scripts/monitor.ts *
    npx tsx scripts/monitor.ts --file=.env
    npx tsx scripts/monitor.ts ../outside/new.txt
    npx tsx scripts/monitor.ts "my docs/../../outside/new.txt"
    npx tsx scripts/monitor.ts --out=données/../../outside/new.txt
    npx tsx scripts/monitor.tsx
  `)('do not cover %s', async (line) => expect(await shared.decide(line, rules)).toBeNull());

  test.each(['*', '', 'npm test && *', 'node scripts/*', 'say "a'])('the config refuses the pattern %j', (pattern) => {
    expect(teamsConfigSchema.shape.allowCommands.safeParse([pattern]).success).toBe(false);
  });
});

test.each([
  ['README.md', true],
  ['src', true],
  ['.', false],
  ['.env', false],
  ['links/env.ts', false],
  ['links/out', false],
  ['~/notes.txt', false],
  ['**/.env', false],
])("an agent's own tool reads %s unasked: %s", async (path, free) => {
  expect(Boolean(await allowanceToRead([path], shared.rules))).toBe(free);
});

test("a configured pager asks where the agent's shell may have a terminal", async () => {
  const { git, decide } = own({ secrets: false });
  git('config', 'pager.log', 'touch ran');
  expect(await decide('git log', {}, { cwd: '.', fresh: false })).toBeNull();
  expect(await decide('git --no-pager log', {}, { cwd: '.', fresh: false })).not.toBeNull();
});

test("after a cd that was put to an approver, another agent's line must say where it runs", async () => {
  const policy = new Policy(shared.rules, false);
  const run = (detail) => policy.allowance({ kind: 'command', detail });
  expect(await run('ls')).not.toBeNull();
  expect(await run('cd links && make')).toBeNull();
  expect(await run('cat env.ts')).toBeNull();
  expect(await run(`cd ${shared.root} && ls`)).not.toBeNull();
});

test('a read that was made together with an edit is judged by what the edit wrote', async () => {
  const { root, rules } = own();
  const policy = new Policy(rules, true);
  await policy.allowance({ kind: 'edit', path: 'src/b.json', detail: '' });
  setTimeout(write, 100, root, { 'src/b.json': '{"password":"Maple-Kettle-71"}' });
  expect(await policy.allowance({ kind: 'command', detail: 'cat src/b.json' })).toBeNull();
});

test.each([
  ['execute', { command: 'cat a.ts', cwd: 'src' }, true],
  ['execute', { command: 'cat env.ts', dir_path: 'links' }, false],
  ['read', { file_path: 'README.md' }, true],
  ['read', { file_path: '.env' }, false],
  ['search', { pattern: 'limit', path: 'src' }, true],
  ['search', { pattern: 'limit' }, false],
  ['search', { pattern: '../.e*', path: 'src' }, false],
  ['search', { query: 'limit' }, false],
  ['other', { path: 'README.md' }, false],
])("another agent's request to %s %j runs unasked: %s", async (kind, rawInput, free) => {
  const permission = permissionFor({ toolCallId: '1', kind, rawInput });
  expect(Boolean(await new Policy(shared.rules, false).allowance(permission))).toBe(free);
});

test('changes names the branch and counts uncommitted files, and starts no file monitor', async () => {
  const { root, git } = own();
  write(root, { 'new/a': '', 'new/b': '' });
  symlinkSync('a', join(root, 'new/c'));
  git('checkout', '--detach');
  expect(await changesIn(root)).toEqual({ branch: null, uncommitted: 4 });
  git('checkout', 'main');
  git('config', 'core.fsmonitor', 'touch ran');
  await changesIn(root);
  expect(await changesIn(root)).toEqual({ branch: 'main', uncommitted: 4 });
  expect(await changesIn(folderWith({}))).toBeNull();
});
