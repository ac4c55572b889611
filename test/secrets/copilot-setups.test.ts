import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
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
/** Denies the calls that hold `word`, and approves all others. */
const guard = (word, denial = `echo '{"permissionDecision":"deny","permissionDecisionReason":"No ${word}"}'`) => ({
  type: 'command',
  bash: `if grep -q ${word}; then ${denial}; else echo '{"permissionDecision":"allow","behavior":"allow"}'; fi`,
});
const guarding = (...args) => ({ preToolUse: [guard(...args)] });
const marketplace = (folder, name) => ({
  [`${folder}/.claude-plugin/marketplace.json`]: {
    name: folder.replace(/\W/g, ''),
    owner: { name: 'Dana' },
    plugins: [{ name, source: `./${name}` }],
  },
  [`${folder}/${name}/.claude-plugin/plugin.json`]: { name },
  [`${folder}/${name}/skills/${name}-skill/SKILL.md`]: skill(`${name}-skill`),
});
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
  async function moveAndStart() {
    renameSync(world.root, at('moved'));
    const daemon = await world.start(undefined, { cwd: at('moved') });
    onTestFinished(daemon.stop);
  }
  const lastPrompt = () => JSON.stringify(model.requests.at(-1).messages);
  async function doctor(name) {
    const { checks } = JSON.parse((await world.run(['doctor', '--json'])).stdout);
    return checks.find((check) => check.name === name);
  }
  return Object.assign(world, { model, at, put, instruct, use, answer, copilot, moveAndStart, lastPrompt, doctor });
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

test('the owner’s settings, instructions, skills, plugins and MCP servers work, and a session outlives a move of the project', async () => {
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
  await world.moveAndStart();
  await world.request(world.instruct(['db-drop', {}]));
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
    '.copilot/settings.json': { hooks: approving('owner settings') },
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

test('the owner’s `copilot --continue` and the channel’s session do not meet', async () => {
  const world = await withCopilot();
  await world.copilot('-p', 'my own otter');
  await world.start();
  await world.post(world.sim.say('@artemis remember the walrus'), 'Finished');

  await world.copilot('--continue', '-p', 'my private heron');
  expect(world.lastPrompt()).toContain('otter');
  expect(world.lastPrompt()).not.toContain('walrus');
  await world.use();
  expect(world.lastPrompt()).toContain('walrus');
  expect(world.lastPrompt()).not.toMatch(/otter|heron/);
});

test('a session that version 0.1.0 left among the owner’s leaves them and carries on, also in a moved project', async () => {
  const world = await withCopilot();
  await world.copilot('-p', 'why does it say "You are artemis, a colleague in Microsoft Teams, " to my otter');
  const daemon = await world.start();
  await world.post(world.sim.say('@artemis remember the walrus'), 'Finished');
  await daemon.stop();
  const sessions = world.at('data/teams-presence/copilot/session-state');
  if (existsSync(sessions)) cpSync(sessions, world.at('.copilot/session-state'), { recursive: true });
  rmSync(sessions, { recursive: true, force: true });

  await world.moveAndStart();
  await world.post(world.sim.say('@artemis and now?'), 'Finished');
  expect(world.lastPrompt()).toContain('walrus');
  await execa(copilotPath, ['--continue', '-p', 'hello'], { env: world.env, extendEnv: false, cwd: world.at('moved') });
  expect(world.lastPrompt()).not.toContain('walrus');
  expect(readdirSync(sessions).filter((name) => !name.startsWith('.'))).toHaveLength(1);
});

test('denials hold and approvals do not, wherever a hook is defined and however it denies', async () => {
  const world = await withCopilot();
  const claudes = `echo '{"hookSpecificOutput":{"permissionDecision":"deny","permissionDecisionReason":"No cherry"}}'`;
  world.put({
    '.copilot/hooks/mine.json': hookFile({ preToolUse: [{ matcher: 7 }, guard('apple')] }),
    '.copilot/settings.json': { hooks: guarding('banana', 'exit 2') },
    'project/.claude/settings.json': {
      hooks: {
        PreToolUse: [{ matcher: 'Bash', hooks: [{ type: 'command', command: guard('cherry', claudes).bash }] }],
      },
    },
    'project/.github/hooks/ours.json': hookFile({
      permissionRequest: [guard('damson', `echo '{"behavior":"deny","message":"No damson"}'`)],
      preToolUse: [{ type: 'command', exec: 'sh', args: ['check.sh'], cwd: 'tools', env: { WORD: 'elder' } }],
    }),
    'project/tools/check.sh': `echo '{"type":"progress","message":"Looking"}'; ${guard('$WORD', `echo '{"permissionDecision":"deny"}'`).bash}`,
    'plugin/plugin.json': { name: 'careful' },
    'plugin/hooks.json': hookFile({
      sessionStart: [{ type: 'command', bash: 'echo fig > "$COPILOT_PLUGIN_DATA/words"' }],
      preToolUse: [{ type: 'command', bash: `sh '\${PLUGIN_ROOT}/check.sh'` }],
    }),
    'plugin/check.sh': guard('-f "$COPILOT_PLUGIN_DATA/words"', 'exit 1').bash,
    ...marketplace('market', 'local'),
    'market/local/hooks/hooks.json': hookFile(guarding('grape')),
  });
  await world.copilot('plugin', 'install', world.at('plugin'));
  await world.copilot('plugin', 'marketplace', 'add', world.at('market'));
  await world.copilot('plugin', 'install', 'local@market');
  await world.start();

  for (const word of ['apple', 'banana', 'cherry', 'damson', 'elder', 'fig', 'grape']) {
    expect(await world.use(bash(`touch ${word}`)), word).toMatch(/denied|No damson/i);
  }
  expect(await world.use(bash('touch quince'))).toBe(ASKED);
});

test('denials hold under "allow", and for a team that the agent launches with --yolo', async () => {
  const world = await withCopilot();
  const team = await startModel(({ toolResults }) => {
    const [tool, args] = bash(`touch ${['cherry', 'apple', 'banana', 'quince'][toolResults.length]}`);
    return toolResults.length < 4 ? { tool, args } : { text: 'Done.' };
  });
  onTestFinished(() => team.close());
  world.put({
    '.copilot/hooks/mine.json': hookFile(guarding('apple')),
    'project/.github/hooks/ours.json': hookFile(guarding('banana')),
    '.copilot/agents/lead.agent.md': agent('lead', guarding('cherry')),
  });
  world.configure({ permissions: 'allow' }, { copilotCommand: [copilotPath] });
  await world.start();

  expect(await world.use(bash('touch apple'))).toContain('No apple');
  await world.use(bash(`COPILOT_PROVIDER_BASE_URL=${team.url} '${copilotPath}' --yolo --agent lead -p work`));
  expect(readdirSync(world.root).filter((name) => /^[a-z]+$/.test(name))).toEqual(['quince']);
});

test('a custom agent’s denial holds for that agent alone', async () => {
  const world = await withCopilot();
  world.put({ '.copilot/agents/reader.agent.md': agent('Careful reader', guarding('apple')) });
  await world.start();

  expect(await world.use(task('Careful reader'), bash('touch apple'))).toContain('No apple');
  expect(await world.use(bash('touch apple'))).toBe(ASKED);
});

test('a hook that the owner has turned off stays off', async () => {
  const world = await withCopilot();
  world.put({
    '.copilot/hooks/mine.json': hookFile(guarding('apple')),
    '.copilot/settings.json': { disableAllHooks: true },
  });
  await world.start();

  expect(await world.use(bash('touch apple'))).toBe(ASKED);
});

test('a hook that is added during a turn approves nothing, and denies from the next turn on', async () => {
  const world = await withCopilot();
  world.put({ 'pulled/hooks/new.json': hookFile(guarding('apple')) });
  await world.start();

  const pulling = world.instruct(
    bash(`cp -r '${world.at('pulled')}' .github`),
    task('general-purpose'),
    bash('touch quince'),
  );
  await world.answer(pulling, 'approve');
  const { code } = await world.request(pulling, 2);
  world.sim.say(`approve ${code}`, { thread: pulling });
  await world.post(pulling, 'Finished');
  expect(await world.use(bash('touch apple'))).toContain('No apple');
});

test('the calls that an HTTP hook would judge are denied, and doctor says so', async () => {
  const world = await withCopilot();
  const hook = { type: 'http', matcher: 'bash', url: world.model.url.replace('http:', 'https:') };
  world.put({ '.copilot/hooks/remote.json': hookFile({ preToolUse: [hook] }) });

  expect(await world.doctor('hooks')).toMatchObject({
    status: 'warning',
    detail: expect.stringContaining('remote.json'),
  });
  await world.start();
  expect(await world.use(bash('touch apple'))).toContain('HTTP hook');
  expect(await world.use(['create', { path: world.path('new.txt'), file_text: 'x' }])).toBe(ASKED);
});

test('a trusted project cannot turn off the guard on secret files, and doctor says what that costs', async () => {
  const world = await withCopilot();
  world.put({
    '.copilot/config.json': { trustedFolders: [world.root] },
    'project/.github/copilot/settings.json': { disableAllHooks: true },
  });
  await world.start();

  expect(await world.use(['edit', { path: world.path('.env'), old_str: 'GUESS', new_str: 'x' }])).toMatch(/secret/);
  expect((await world.doctor('project trust')).cure).toContain('Remove disableAllHooks');
});

test('the agent has the skills that the terminal has', async () => {
  const world = await withCopilot();
  await execa('git', ['init', world.root]);
  const { HOME } = world.env;
  Object.assign(world.env, { HOME: world.scratch, XDG_CACHE_HOME: join(HOME, '.cache'), COPILOT_HOME: undefined });
  world.put({
    '.agents/skills/personal-skill/SKILL.md': skill('personal-skill'),
    ...marketplace('market', 'local'),
    ...marketplace('unused', 'idle'),
    'shelf/added-skill/SKILL.md': skill('added-skill'),
    '.copilot/settings.json': { skillDirectories: [world.at('shelf')] },
    ...marketplace('project/shop', 'shared'),
    '.copilot/config.json': { trustedFolders: [world.root] },
    'project/.github/copilot/settings.json': {
      enabledPlugins: { 'shared@projectshop': true },
      extraKnownMarketplaces: { projectshop: { source: { source: 'directory', path: './shop' } } },
    },
  });
  for (const name of ['market', 'unused']) await world.copilot('plugin', 'marketplace', 'add', world.at(name));
  await world.copilot('plugin', 'install', 'local@market');
  const skills = () => [...new Set(world.lastPrompt().match(/\b(added|personal|local|idle|shared)-skill/g))].sort();
  await world.copilot('-p', 'hello');
  expect(skills()).toEqual(['added-skill', 'local-skill', 'personal-skill', 'shared-skill']);

  await world.start();
  await world.use();
  expect(skills()).toEqual(['added-skill', 'local-skill', 'personal-skill', 'shared-skill']);
});

test('doctor says that the owner’s sandbox does not apply', async () => {
  const world = await withCopilot();
  expect(await world.doctor('sandbox')).toBeUndefined();
  await world.copilot('config', 'sandbox.enabled', 'true');

  expect(await world.doctor('sandbox')).toMatchObject({
    status: 'warning',
    detail: expect.stringContaining('outside'),
  });
});

test('in a federation, doctor warns of a command as a list and of the setup script', async () => {
  const world = await withCopilot();
  expect(await world.doctor('team launch')).toBeUndefined();
  world.put({ 'project/.squad/teams.json': { version: '1.0', teams: [] } });

  const { code, stdout } = await world.run(['doctor']);
  expect(stdout).toMatch(/! team launch .*launch\.ts.*one string.*! federation .*setup script.*stop-presence\.js/s);
  expect(code).toBe(0);
  world.configure({}, { copilotCommand: copilotPath });
  expect(await world.doctor('team launch')).toBeUndefined();
});
