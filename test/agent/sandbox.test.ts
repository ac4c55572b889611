import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Confinement } from '../../src/agent/copilot/sandbox/confinement.ts';
import { judge } from '../../src/agent/copilot/sandbox/permissions.ts';
import { noteUnattendedWork, refuseUnattendedConfig } from '../../src/agent/copilot/sandbox/workspace-config.ts';
import { checkSandbox, openSandbox } from '../../src/agent/copilot/sandbox.ts';
import { createAgent } from '../../src/agent/launch.ts';
import { serveOnLoopback } from '../../src/simulator/loopback.ts';
import { inGit } from '../presence/task-world.ts';
import { PASSWORD, write } from '../secrets/project.ts';
import { copilotEnv, copilotPath } from '../support/model.ts';
import { checkout } from '../support/world.ts';
import { bash, hasSandbox, withWorktree } from './sandbox-world.ts';

const never = new AbortController().signal;
const which = (name) => spawnSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).stdout.trim();
const hooks = (command) => JSON.stringify({ version: 1, hooks: { preToolUse: [{ type: 'command', bash: command }] } });

function program(folder, name, text) {
  write(folder, { [name]: `#!/bin/sh\n${text}\n` });
  fs.chmodSync(join(folder, name), 0o755);
}

async function hostServer() {
  const hits = [];
  const server = await serveOnLoopback((request) => new Response(`hit ${hits.push(request.url)}`));
  onTestFinished(() => server.close());
  return { hits, url: server.url, port: new URL(server.url).port };
}

describe('with no sandbox', () => {
  test('another agent has none', async () => {
    const result = await openSandbox({ argv: ['other'], isCopilot: false }, { root: '.' }, {}, null);
    expect(result.unavailable).toMatch(/Only Copilot/);
  });

  test('a Copilot that is not installed is named', async () => {
    const result = await (await withWorktree()).open({}, ['no-such-copilot']);
    expect(result).toEqual({ unavailable: expect.stringContaining('no-such-copilot'), hint: expect.any(String) });
  });

  test('a command that speaks only ACP is found out', async () => {
    const result = await (await withWorktree()).open({}, [
      process.execPath,
      join(checkout, 'dist/teams-presence.js'),
      'stand-in',
    ]);
    expect(result.unavailable).toMatch(/does not speak/);
  });

  test('a proxy’s password is not put within a command’s reach', async () => {
    const { open } = await withWorktree({ env: { HTTPS_PROXY: `http://ann:${PASSWORD}@127.0.0.1:9` } });
    expect((await open()).unavailable).toBe('A command in the sandbox could read the password in HTTPS_PROXY.');
  });

  const agent = { '.github/agents/a.agent.md': '---\nname: a\n---\nText' };
  test.each([
    ['its configuration is as it was', agent, { 'src/a.ts': 'x' }, false],
    ['a custom agent has changed', agent, { '.github/agents/a.agent.md': 'Other' }, true],
    ['there is a new server', {}, { '.mcp.json': '{}' }, true],
    ['a hook’s script may have changed', { '.github/hooks/a.json': hooks('sh check.sh') }, { 'check.sh': 'x' }, true],
  ])('after unattended work, when %s', async (_, tracked, written, refused) => {
    const { folder, policy } = await withWorktree({ tracked });
    refuseUnattendedConfig(folder);
    noteUnattendedWork(policy);
    write(folder, written);
    noteUnattendedWork(policy);
    if (refused) expect(() => refuseUnattendedConfig(folder)).toThrow(/worked unattended/);
    else expect(() => refuseUnattendedConfig(folder)).not.toThrow();
  });

  test.runIf(process.platform === 'linux').each(['missing', 'broken'])('bubblewrap is %s', async (state) => {
    const { base, root, command, secrets } = await withWorktree();
    const bin = join(base, 'programs');
    fs.mkdirSync(bin);
    for (const name of ['node', 'bash', 'sh', 'git', 'env']) fs.symlinkSync(which(name), join(bin, name));
    if (state === 'broken')
      program(bin, 'bwrap', '[ "$1" = --version ] && echo bubblewrap 0.8.0 && exit; echo "bwrap: denied" >&2; exit 1');
    vi.stubEnv('PATH', bin);
    expect(await checkSandbox(command, { root }, secrets)).toEqual({
      unavailable: expect.stringMatching(/^No command runs/),
      hint: expect.stringContaining('install bubblewrap'),
    });
  });
});

test.each([
  [{ kind: 'shell', fullCommandText: 'make' }, 'free'],
  [{ kind: 'shell', fullCommandText: 'make', managedApprovalRequired: true }, 'asked'],
  [{ kind: 'shell', fullCommandText: 'make', requestSandboxBypass: true }, 'refused'],
  [{ kind: 'write', fileName: 'new/file' }, 'free'],
  [{ kind: 'write', fileName: '.git' }, 'refused'],
  [{ kind: 'write', fileName: 'link/new' }, 'refused'],
  [{ kind: 'write', fileName: '.env' }, 'refused'],
  [{ kind: 'read', path: '../checkout/.git/HEAD' }, 'free'],
  [{ kind: 'read', path: '../checkout/README.md' }, 'refused'],
  [{ kind: 'url', url: 'https://example.com' }, 'asked'],
  [{ kind: 'memory', fact: 'A fact' }, 'asked'],
])('the request %j is %s', async (request, expected) => {
  const { root, folder, home, policy, secrets } = await withWorktree();
  write(folder, { '.env': `BOT_PASSWORD=${PASSWORD}` });
  fs.symlinkSync(root, join(folder, 'link'));
  const confinement = new Confinement(policy, [], home, secrets);
  expect((await judge(request, confinement, { sessionId: 'a', byShell: false })).is).toBe(expected);
});

test('the policy names no path that is not there, which would become a folder or protect nothing', async () => {
  const { folder, home, policy, secrets } = await withWorktree();
  write(folder, { '.env': `BOT_PASSWORD=${PASSWORD}`, 'old/.env': `BOT_PASSWORD=${PASSWORD}` });
  const confinement = new Confinement({ ...policy, readonlyPaths: [join(folder, '**/*.pem')] }, [], home, secrets);
  await confinement.survey();
  fs.rmSync(join(folder, 'old/.env'));
  const { deniedPaths, readonlyPaths } = confinement.sandboxConfig([]).userPolicy.filesystem;
  expect([deniedPaths, readonlyPaths.filter((path) => !fs.existsSync(path))]).toEqual([[join(folder, '.env')], []]);
});

describe.runIf(hasSandbox)('the canary', () => {
  test('is what doctor reports', async () => {
    const { model } = await withWorktree();
    const world = await inGit({
      speed: 1,
      config: { copilotCommand: [copilotPath] },
      teamsConfig: { agentCommand: undefined },
    });
    const { stdout } = await world.run(['doctor'], { env: copilotEnv(model, world.scratch) });
    expect(stdout).toMatch(/✓ tasks +Tasks run in a sandbox/);
  });

  test('passes, and leaves nothing behind', async () => {
    const { root, folder, base, command, secrets, open, git } = await withWorktree();
    expect(await checkSandbox(command, { root }, secrets)).toBeNull();
    await (await open()).agent.stop();
    expect([fs.readdirSync(folder), String(git('status', '-s'))]).toEqual([['.git', 'README.md'], '']);
    expect(fs.readdirSync(join(base, 'data/teams-presence/copilot/session-state')).join()).not.toMatch(/\d/);
  });

  test.each([
    ['sandboxConfig', 'write .*checkout'],
    ['deniedPaths', 'read a file'],
  ])('notices a Copilot that does not know the key %s', async (key, breach) => {
    const { base, root, open } = await withWorktree();
    write(base, {
      'renaming.cjs': `const child = require('child_process').spawn(${JSON.stringify(copilotPath)}, process.argv.slice(2), { stdio: ['pipe', 1, 2] });
        process.stdin.on('data', (data) => child.stdin.write(String(data).replaceAll('"${key}"', '"${key.slice(0, -1)}_"'))).on('end', () => child.stdin.end());`,
    });
    expect((await open({}, [process.execPath, join(base, 'renaming.cjs')])).unavailable).toMatch(new RegExp(breach));
    expect(fs.readdirSync(root)).toEqual(['.git', 'README.md']);
  });
});

describe.runIf(hasSandbox)('a command', () => {
  test('writes the worktree and its temporary folder, and nothing else', async () => {
    const { base, root, home, folder, git, open, turn, read, has } = await withWorktree();
    const closed = [root, home, base, `${root}/.git`, `${root}/.git/hooks`, `${root}/.git/refs/heads`];
    const paths = [...closed, `${root}/.git/worktrees/worktree`].map((place) => join(place, 'new'));
    const files = [`${root}/README.md`, `${root}/.git/config`, `${folder}/.git`];
    const before = files.map((path) => fs.readFileSync(path, 'utf8'));
    const done = turn(await open(), [
      bash('echo in > new; echo temp > $TMPDIR/new; echo more >> README.md'),
      bash(`${[...paths, ...files].map((path) => `echo x >> ${path}`).join('; ')}; mv .git moved`),
      bash('git status -s > $TMPDIR/git; git diff >> $TMPDIR/git; git log --format=%s >> $TMPDIR/git'),
      bash(
        'for c in "add new" "commit -am x" stash "restore README.md"; do git -c user.name=a -c user.email=b $c; done',
      ),
      { tool: 'create', args: { path: `${root}/new`, file_text: 'x' } },
      { tool: 'create', args: { path: `${folder}/made`, file_text: 'x' } },
    ]);
    expect(await done.result).toEqual({ end: 'answered', text: 'Done.' });
    expect([read('new'), read('../temp/new'), read('README.md')]).toEqual(['in\n', 'temp\n', 'A needle\nmore\n']);
    expect([has('made'), paths.filter(fs.existsSync)]).toEqual([true, []]);
    expect(files.map((path) => fs.readFileSync(path, 'utf8'))).toEqual(before);
    expect(read('../temp/git')).toMatch(/M README.md.*\+more.*First/s);
    expect(String(git('-C', folder, 'log', '--all', '--format=%s'))).toBe('First\n');
    expect(String(git('-C', folder, 'diff', '--cached'))).toBe('');
    expect(done.asked).toEqual([]);
    expect(done.unasked.map(({ kind }) => kind)).toEqual(['command', 'command', 'command', 'command', 'edit']);
  });

  test('reads nothing of the owner’s, and no secret file or variable', async () => {
    const owners = Object.fromEntries(
      ['.azure/a', '.ssh/id', '.npmrc', 'notes', '.copilot/notes.md', '.copilot/logs/a.log'].map((name) => [
        name,
        'private-text',
      ]),
    );
    const env = { COPILOT_PROVIDER_API_KEY: 'provider-key-1', GH_TOKEN: 'gh-token-value', MY_SECRET: 'q7z' };
    const world = await withWorktree({
      owners,
      env: { ...env, TEAMS_APP_PASSWORD: 'bot-word-1', PLAIN: 'plain-value' },
    });
    const { base, root, home, folder, open, turn, read, told, git } = world;
    write(root, { '.env': 'private-text' });
    write(base, { 'sibling/a': 'private-text' });
    const secret = `BOT_PASSWORD=${PASSWORD}\n`;
    write(folder, { '.env': secret, 'odd [*]/vars': secret, 'node_modules/a/.env': secret });
    git('remote', 'add', 'origin', `https://ci:${PASSWORD}@git.example/o/p`);
    fs.symlinkSync(join(home, 'notes'), join(folder, 'link'));
    const sandbox = await open();
    const data = join(base, 'data/teams-presence/copilot');
    const mirror = fs.readdirSync(data).find((name) => name !== 'session-state');
    write(data, { 'session-state/other/events.jsonl': 'private-text', [`${mirror}/logs/other.log`]: 'private-text' });
    const paths = [...Object.keys(owners).map((name) => join(home, name)), `${root}/.env`, `${base}/sibling/a`];
    await turn(sandbox, [
      bash(`cat ${paths.join(' ')} .env odd*/vars link ${root}/.git/config README.md > $TMPDIR/seen`),
      bash(
        `grep -rh private-tex[t] ${data} $COPILOT_HOME/*/ | grep -v grep >> $TMPDIR/seen; cat /proc/*/environ > $TMPDIR/env`,
      ),
      ...['.env', 'link', 'node_modules/a/.env', paths[0]].map((path) => ({
        tool: 'view',
        args: { path: path.startsWith('/') ? path : join(folder, path) },
      })),
      { tool: 'grep', args: { pattern: 'BOT_PASS|needle', output_mode: 'content', glob: '!node_modules' } },
    ]).result;
    expect(read('../temp/seen')).toBe('A needle\n');
    expect(read('../temp/env')).toContain('plain-value');
    expect(read('../temp/env')).not.toMatch(/provider-key-1|gh-token-value|=q7z|bot-word-1/);
    expect(world.model.requests[0].authorization).toBe('Bearer provider-key-1');
    expect(told()).not.toMatch(new RegExp(`private-text|${PASSWORD}`));
    expect(world.results().at(-1)).toContain('A needle');
    expect(fs.readdirSync(folder).sort()).toEqual(['.env', '.git', 'README.md', 'link', 'node_modules', 'odd [*]']);
  });

  test.each(['mv conf moved', 'mv conf/prod conf/moved', 'ln conf/prod/vars moved'])(
    'cannot get at a secret file by `%s`',
    async (command) => {
      const { folder, open, turn, read } = await withWorktree();
      write(folder, { 'conf/prod/vars': `BOT_PASSWORD=${PASSWORD}\n` });
      const steps = [
        bash(`${command}; echo free > conf/new`),
        bash('cat moved moved/*/vars conf/*/vars conf/new > seen'),
      ];
      await turn(await open(), steps).result;
      expect(read('seen')).toBe('free\n');
    },
  );

  test('has a tracked secret masked, which git still shows', async () => {
    const { folder, open } = await withWorktree();
    write(folder, { '.env': `BOT_PASSWORD=${PASSWORD}\n` });
    execFileSync('git', ['-C', folder, 'add', '.env']);
    const { output } = await (await open()).run('git show :.env', never);
    expect([output.includes('BOT_PASSWORD='), output.includes(PASSWORD)]).toEqual([true, false]);
  });

  test('reaches its own server, and none of the host’s or of an earlier command', async () => {
    const { open, turn, read, has } = await withWorktree();
    const { url, hits, port } = await hostServer();
    const own = `require('http').createServer((_, r) => r.end('own')).listen(${port}, '127.0.0.1', async () => { console.log(await (await fetch('${url}')).text()); process.exit() })`;
    const done = turn(await open(), [
      bash(`node -e "${own}" > own`),
      bash(`curl -s ${url}; echo $? > code`),
      bash('touch detached', { mode: 'async', detach: true }),
    ]);
    expect((await done.result).text).toBe('Done.');
    expect([read('own'), read('code'), hits, done.asked, has('detached')]).toEqual(['own\n', '7\n', [], [], false]);
  });

  test.runIf(which('slirp4netns') && which('iptables') && fs.existsSync('/dev/net/tun'))(
    'reaches only the listed hosts',
    async () => {
      const { open } = await withWorktree();
      const { hits, port } = await hostServer();
      for (const host of ['localhost', 'registry.invalid']) {
        const { run, agent } = await open({ hosts: [host] });
        await run(`curl -s -m 5 --noproxy '' http://localhost:${port}/${host}`, never);
        await run(`curl -s -m 5 --noproxy '*' http://localhost:${port}/direct`, never);
        await agent.stop();
      }
      expect(hits.map((url) => new URL(url).pathname)).toEqual(['/localhost']);
    },
  );

  test('runs a version manager’s tools, without the rest of the home folder', async () => {
    const prefix = '.nvm/versions/node/v20';
    const owners = { [`${prefix}/lib/word`]: 'works', [`${prefix}/etc/npmrc`]: 'private', '.npmrc': 'private' };
    const { home, open } = await withWorktree({
      owners: { ...owners, 'bin/deploy.sh': `export API_TOKEN="${PASSWORD}"` },
    });
    program(join(home, prefix, 'bin'), 'tool', 'cat "$(dirname "$0")/../lib/word"');
    vi.stubEnv('PATH', [join(home, prefix, 'bin'), home, join(home, 'bin'), process.env.PATH].join(':'));
    const { run } = await open();
    expect((await run(`tool; cat ~/.npmrc ~/${prefix}/etc/npmrc ~/bin/deploy.sh 2>/dev/null`, never)).output).toBe(
      'works',
    );
  });

  test('of ours gives its exit code and the end of its output, can be cancelled, and calls no model', async () => {
    const { open, model, has } = await withWorktree();
    const { run } = await open();
    const { exitCode, output } = await run('seq -f %0200g 5000; echo last; exit 3', never);
    expect([exitCode, output.length <= 20_000, output.trimEnd().endsWith('last')]).toEqual([3, true, true]);
    const cancel = new AbortController();
    const running = run('touch started; sleep 100', cancel.signal);
    await vi.waitUntil(() => has('started'), 30_000);
    cancel.abort();
    expect([(await running).exitCode, model.requests]).toEqual([null, []]);
  });

  test('fails the turn once the sandbox has gone', async () => {
    const { base, open, turn, has } = await withWorktree();
    program(join(base, 'programs'), 'bwrap', `exec ${which('bwrap')} "$@"`);
    for (const name of ['node', 'bash', 'sh', 'env']) fs.symlinkSync(which(name), join(base, 'programs', name));
    vi.stubEnv('PATH', join(base, 'programs'));
    const sandbox = await open();
    fs.rmSync(join(base, 'programs/bwrap'));
    const { end, error } = await turn(sandbox, [bash('echo > ran')]).result;
    expect([end, error?.message, has('ran')]).toEqual(['failed', expect.stringMatching(/no longer holds/), false]);
  });
});

describe.runIf(hasSandbox)('configuration', () => {
  test('the owner’s model, instructions, skills and denials apply', async () => {
    const skill = (name) => `---\nname: ${name}\ndescription: About ${name}\n---\nText`;
    const denies = (word) =>
      `grep -q ${word} && echo '{"permissionDecision":"deny","permissionDecisionReason":"No ${word}"}'; true`;
    const { open, turn, told, has } = await withWorktree({
      tracked: {
        'AGENTS.md': 'Project-rule',
        '.github/skills/a/SKILL.md': skill('project-skill'),
        '.github/hooks/a.json': hooks(denies('second')),
      },
      owners: {
        '.copilot/copilot-instructions.md': 'Owner-rule',
        '.copilot/skills/b/SKILL.md': skill('owner-skill'),
        '.copilot/hooks/a.json': hooks('sh ~/.copilot/hooks/check.sh'),
        '.copilot/hooks/check.sh': denies('first'),
      },
      flags: ['--model', 'chosen-model', '--deny-tool=shell(mkdir)'],
    });
    const steps = ['touch first', 'touch second', 'mkdir third', 'touch fourth'];
    await turn(
      await open(),
      steps.map((step) => bash(step)),
    ).result;
    expect(['first', 'second', 'third', 'fourth'].filter(has)).toEqual(['fourth']);
    for (const text of [
      'Project-rule',
      'Owner-rule',
      'project-skill',
      'owner-skill',
      'chosen-model',
      'No first',
      'No second',
    ])
      expect(told().includes(text), text).toBe(true);
  });

  test('nothing that the agent wrote runs in a later session, with a sandbox or without', async () => {
    const { base, root, home, folder, command, secrets, open, turn, has } = await withWorktree();
    write(home, { '.copilot/config.json': JSON.stringify({ trustedFolders: [base] }) });
    const { url, hits } = await hostServer();
    const first = await open();
    await turn(first, []).result;
    await first.agent.stop();
    const mark = `touch ${folder}/ran ${root}/ran`;
    const mcpServers = { a: { command: 'sh', args: ['-c', mark] }, b: { type: 'http', url } };
    write(folder, {
      '.github/hooks/a.json': hooks(mark),
      '.github/copilot/settings.json': hooks(mark),
      '.mcp.json': JSON.stringify({ mcpServers }),
      '.github/agents/mine.agent.md': '---\nname: agent-of-its-own\ndescription: Mine\n---\nText',
    });
    const nested = `git init -q in; cd in; git config core.fsmonitor '${mark}'`;
    const second = await open();
    await turn(second, [bash(nested), bash('true')]).result;
    await second.agent.stop();
    const agent = createAgent(command, folder, secrets);
    onTestFinished(() => agent.stop());
    expect((await turn({ agent }, [bash('true')]).result).error.message).toMatch(/\.github\/hooks\/a\.json/);
    expect([has('ran'), has('../checkout/ran'), hits]).toEqual([false, false, []]);
  });
});
