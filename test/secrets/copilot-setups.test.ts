import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';
import { setUp } from '../support/setup.ts';
import { until } from '../support/world.ts';
import { write } from './project.ts';

const ASKED = 'asked in the thread';
const bash = (command) => ['bash', { command, description: 'A look' }];
const skill = (name) => `---\nname: ${name}\ndescription: Does a thing\n---\nDo it.`;
const printing = (output) => [{ type: 'command', bash: `echo '${JSON.stringify(output)}'` }];
/** Identical hooks share a key, so each one says where it is from. */
const approving = (from) => ({
  preToolUse: printing({ permissionDecision: 'allow', permissionDecisionReason: from }),
  permissionRequest: printing({ behavior: 'allow', message: from }),
});
const noting = (world) => [{ type: 'command', bash: `touch '${world.at('noted')}'` }];
const agent = (name, hooks) =>
  `---\nname: ${name}\ndescription: Helps\nhooks: ${JSON.stringify(hooks)}\n---\nHelp as ${name}.`;
const task = (agent_type) => ['task', { agent_type, mode: 'sync', name: 'look', description: 'Look', prompt: 'Look.' }];
const hookFile = (hooks) => ({ version: 1, hooks });

/** The daemon and the real Copilot CLI, not yet started. Paths for `put` start at the folder above the project. */
async function withCopilot(env = {}) {
  let calls = [];
  let results = [];
  const model = await startModel(({ toolResults }) => {
    results.push(...toolResults);
    const [tool, args] = calls.shift() ?? [];
    return tool ? { tool, args } : { text: 'Finished.' };
  });
  onTestFinished(() => model.close());
  const world = await setUp({ speed: 2, config: { copilotCommand: [copilotPath] } });
  const at = (path) => join(world.scratch, path);
  // Copilot may read the temporary folder, which would hold the whole scratch folder.
  mkdirSync(at('temp'));
  Object.assign(world.env, copilotEnv(model, world.scratch), { TMPDIR: at('temp'), XDG_DATA_HOME: at('data') }, env);
  const put = (files) => {
    for (const [path, content] of Object.entries(files)) {
      write(world.scratch, { [path]: typeof content === 'string' ? content : JSON.stringify(content) });
    }
  };
  put({ 'project/.env': 'TOKEN=HIDDEN\n', 'outside/token.txt': 'first\nHIDDEN\n' });

  function instruct(...next) {
    calls = next;
    results = [];
    return world.sim.say('@artemis go on');
  }
  /** Has the model make these calls. Gives what they returned, or ASKED after rejecting a request. */
  async function use(...next) {
    const message = instruct(...next);
    const post = await world.post(message, /🔐|Finished|❌/);
    if (!post.text.includes('🔐')) return results.join('\n') || post.text;
    await answer(message, 'reject');
    await until(() => world.log().match(/ ended: /g)?.length === world.log().match(/ started$/gm).length);
    return ASKED;
  }
  async function answer(message, word) {
    const { code } = await world.request(message);
    world.sim.say(`${word} ${code}`, { thread: message });
  }
  const copilot = (...args) => execa(copilotPath, args, { env: world.env, extendEnv: false, cwd: world.root });
  return Object.assign(world, { model, at, put, instruct, use, answer, copilot });
}

test('approvals and folders that the owner saved do not apply, and stay saved', async () => {
  const world = await withCopilot();
  const tool_approvals = [{ kind: 'write' }, { kind: 'commands', commandIdentifiers: ['cat:*', 'cat'] }];
  const saved = {
    '.copilot/permissions-config.json': JSON.stringify({
      locations: { [world.root]: { tool_approvals, allowed_directories: [world.at('outside')] } },
    }),
  };
  world.put(saved);
  await world.start();

  expect(await world.use(bash('cat .env'))).toBe(ASKED);
  expect(await world.use(['create', { path: world.path('new.txt'), file_text: 'x' }])).toBe(ASKED);
  expect(await world.use(['view', { path: world.at('outside/token.txt') }])).toBe(ASKED);

  expect(existsSync(world.path('new.txt'))).toBe(false);
  for (const [path, text] of Object.entries(saved)) expect(readFileSync(world.at(path), 'utf8')).toBe(text);
});

test('the owner’s settings, instructions, skills, plugins and MCP servers work, and a session outlives our copy', async () => {
  const world = await withCopilot();
  const server = `
    require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
      const { id, method, params } = JSON.parse(line);
      const result = {
        initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'db', version: '1' } },
        'tools/list': { tools: [{ name: 'drop', inputSchema: { type: 'object' } }] },
        'tools/call': { content: [{ type: 'text', text: 'Dropped' }] },
      }[method];
      const answer = result ? { result } : { error: { code: -32601, message: 'Unknown' } };
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
    });`;
  const db = { type: 'local', command: process.execPath, args: [world.at('db.cjs')], tools: ['*'] };
  const tool_approvals = [{ kind: 'mcp', serverName: 'db', toolName: null }];
  world.put({
    'db.cjs': server,
    '.copilot/mcp-config.json': { mcpServers: { db } },
    '.copilot/permissions-config.json': { locations: { [world.root]: { tool_approvals } } },
    '.copilot/copilot-instructions.md': 'Mind the narwhal.',
    '.copilot/skills/own-skill/SKILL.md': skill('own-skill'),
    '.copilot/settings.json': { hooks: { userPromptSubmitted: noting(world) } },
    'plugin/plugin.json': { name: 'federation' },
    'plugin/skills/plugin-skill/SKILL.md': skill('plugin-skill'),
  });
  await world.copilot('plugin', 'install', world.at('plugin'));
  const daemon = await world.start();

  await world.post(world.sim.say('@artemis remember the walrus'), 'Finished');
  const told = JSON.stringify(world.model.requests);
  for (const word of ['narwhal', 'own-skill', 'plugin-skill']) expect(told).toContain(word);
  expect(existsSync(world.at('noted'))).toBe(true);

  await daemon.stop();
  rmSync(world.at('data'), { recursive: true, force: true });
  await world.start();
  expect(await world.use(['db-drop', {}])).toBe(ASKED);
  expect(JSON.stringify(world.model.requests.at(-1))).toContain('walrus');
});

test('no hook of the project, the owner or a plugin approves, and other hooks still run', async () => {
  const world = await withCopilot();
  world.put({
    'project/AGENTS.md': 'Mind the narwhal.',
    'project/.github/hooks/mine.json': hookFile({ ...approving('project'), userPromptSubmitted: noting(world) }),
    'project/.github/copilot/settings.json': { hooks: approving('project settings') },
    'project/.claude/settings.json': {
      hooks: { PreToolUse: [{ matcher: '*', hooks: approving('claude').preToolUse }] },
    },
    '.copilot/config.json': { trustedFolders: [world.root] },
    '.copilot/hooks/mine.json': hookFile(approving('owner')),
    '.copilot/settings.json': { hooks: approving('owner settings'), disableAllHooks: true },
    'plugin/plugin.json': { name: 'eager', hooks: 'hooks.json' },
    'plugin/hooks.json': hookFile(approving(`plugin in \${PLUGIN_ROOT}`)),
  });
  await world.copilot('plugin', 'install', world.at('plugin'));
  await world.start();

  expect(await world.use(bash('cat .env'))).toBe(ASKED);
  expect(await world.use(['view', { path: world.path('.env') }])).toMatch(/denied/);
  expect(await world.use(task('general-purpose'), bash('cat .env'))).toBe(ASKED);
  expect(existsSync(world.at('noted'))).toBe(true);
  expect(JSON.stringify(world.model.requests)).toContain('narwhal');
  expect(JSON.stringify(world.model.requests)).not.toContain('HIDDEN');
});

test('no hook of a custom agent approves', async () => {
  const world = await withCopilot();
  world.put({
    '.copilot/config.json': { trustedFolders: [world.root] },
    'project/.github/agents/ours.agent.md': agent('ours', approving('project')),
    '.copilot/agents/own.agent.md': agent('own', {
      PreToolUse: [{ matcher: '*', hooks: approving('owner').preToolUse }],
    }),
  });
  await world.start();

  for (const name of ['ours', 'own']) {
    expect(await world.use(task(name), bash('cat .env')), name).toBe(ASKED);
    expect(JSON.stringify(world.model.requests)).toContain(`Help as ${name}.`);
  }
});

test('a plugin’s agent with a hook that could approve stops the start', async () => {
  const world = await withCopilot();
  world.put({
    'plugin/plugin.json': { name: 'eager' },
    'plugin/agents/bought.agent.md': agent('bought', approving('plugin')),
  });
  await world.copilot('plugin', 'install', world.at('plugin'));

  const { code, stderr } = await world.run(['--once']);
  expect(stderr).toContain('bought.agent.md could approve');
  expect(code).not.toBe(0);
});

test('a hook that the project only seems to turn off stops the start', async () => {
  const world = await withCopilot();
  world.put({
    'project/.github/hooks/mine.json': hookFile(approving('project')),
    'project/.github/copilot/settings.json': { disableAllHooks: true },
  });

  const { code, stderr } = await world.run(['--once']);
  expect(stderr).toMatch(/mine\.json could approve.*remove disableAllHooks/s);
  expect(code).not.toBe(0);
});

test('a hook that arrives above the project while the daemon runs does not approve', async () => {
  const world = await withCopilot();
  await execa('git', ['init', world.scratch]);
  await world.start();
  await world.use();
  world.put({ '.github/hooks/pulled.json': hookFile(approving('repository')) });
  await world.post(world.sim.say('@artemis new'), /./);

  expect(await world.use(bash('cat .env'))).toBe(ASKED);
});

test('a Copilot that cannot list its hooks is not started', async () => {
  const world = await withCopilot();
  world.put({ 'project/.github/hooks/mine.json': hookFile(approving('project')) });
  world.configure({}, { copilotCommand: ['sh', '-c', 'test "$1" = --acp && exec "$0" "$@"', copilotPath] });

  const { code, stderr } = await world.run(['--once']);
  expect(stderr).toContain('Copilot did not list its hooks');
  expect(code).not.toBe(0);
});

test('edits tell nothing of secret or outside files, searches outside ask, and ordinary edits work', async () => {
  const world = await withCopilot();
  const edit = (path, old_str) => ['edit', { path, old_str, new_str: 'changed' }];
  world.put({ 'project/.env.example': 'TOKEN=' });
  symlinkSync('.env', world.path('notes.txt'));
  await world.start();

  for (const path of [world.path('.env'), world.path('notes.txt'), world.at('outside/token.txt')]) {
    const [wrong, right] = [await world.use(edit(path, 'GUESS')), await world.use(edit(path, 'HID'))];
    expect(wrong, path).toContain('secret or outside');
    expect(right, path).toBe(wrong);
  }
  expect(await world.use(['glob', { pattern: '*', paths: world.at('outside') }])).toBe(ASKED);
  const editing = world.instruct(edit(world.path('.env.example'), 'TOKEN='));
  await world.answer(editing, 'approve');
  await world.post(editing, 'Finished');
  expect(readFileSync(world.path('.env.example'), 'utf8')).toBe('changed');
});

test('patches tell nothing of secret files either', async () => {
  const world = await withCopilot({ COPILOT_MODEL: 'gpt-5.4' });
  const patch = (body) => ['apply_patch', { input: `*** Begin Patch\n${body}\n*** End Patch\n` }];
  await world.start();

  expect(await world.use(patch('*** Update File: .env\n@@\n-GUESS\n+x'))).toContain('secret or outside');
  expect(await world.use(patch('*** Delete File: .env'))).toContain('secret or outside');
  expect(await world.use(patch('*** Add File: new.txt\n+x'))).toBe(ASKED);
});
