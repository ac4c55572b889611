import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { ToolServer } from '../../src/agent/acp/tool-server.ts';
import { hidesTool } from '../../src/agent/copilot/launch.ts';
import { createAgent } from '../../src/agent/launch.ts';
import { Problem } from '../../src/runtime/problem.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { serveOnLoopback } from '../../src/simulator/loopback.ts';
import { askServer } from '../../src/simulator/stand-in/mcp.ts';
import { folderWith } from '../secrets/project.ts';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';
import { checkout } from '../support/world.ts';

const START = { name: 'start_task', description: 'Starts a task.', input: z.object({ instruction: z.string() }) };
const FIX = { instruction: 'Fix it' };
const script = (...steps) => `script: ${JSON.stringify(steps)}`;

function withAgents(argv, { env = {}, files = {}, owners = {}, isWorktree = false, isCopilot = true } = {}) {
  const [root, data] = [folderWith(files), folderWith({})];
  execFileSync('git', ['init', '-q'], { cwd: root });
  const home = folderWith({ 'config.json': JSON.stringify({ trustedFolders: [root] }), ...owners });
  const journal = join(data, 'journal');
  const all = { ...env, XDG_DATA_HOME: data, COPILOT_HOME: home, STAND_IN_JOURNAL: journal, STAND_IN_HOME: data };
  for (const [name, value] of Object.entries(all)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const secrets = new Secrets(isWorktree ? folderWith({}) : root, {});
  function create() {
    const agent = createAgent({ argv, isCopilot }, root, secrets, undefined, undefined, { tools: [START], isWorktree });
    onTestFinished(() => agent.stop());
    return agent;
  }
  async function run(agent, text, { sessionId = null, allow = false } = {}) {
    const seen = { asked: [], calls: [] };
    async function call(input) {
      if (input.instruction === 'Nothing') throw new Problem('That is no task.', 'Say more.');
      seen.calls.push(input);
      return 'Started.';
    }
    const result = await agent.run({
      sessionId,
      signal: new AbortController().signal,
      progress() {},
      permit: async (permission) => seen.asked.push(permission) && allow,
      tools: [{ ...START, call }],
      prompt: async (session) => Object.assign(seen, session) && { text, images: [] },
    });
    return { ...seen, result };
  }
  const events = (name) =>
    readFileSync(journal, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
      .filter(({ event }) => event === name);
  return { root, data, secrets, create, run, events };
}

const withStandIn = (options) =>
  withAgents([process.execPath, join(checkout, 'dist', 'teams-presence.js'), 'stand-in'], options);

/** The model makes the call that the prompt holds, and answers with its result. */
async function withCopilot({ flags = [], env = {}, ...options } = {}) {
  const model = await startModel(({ lastUser, toolResults }) =>
    toolResults.length ? { text: toolResults[0] } : JSON.parse(/\{.*\}/.exec(lastUser)[0]),
  );
  onTestFinished(() => model.close());
  return { model, ...withAgents([copilotPath, ...flags], { ...options, env: { ...copilotEnv(model, ''), ...env } }) };
}
const calling = (tool, args = FIX) => JSON.stringify({ tool, args });

async function foreignServer(name) {
  const calls = [];
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: 'presence', version: '1' });
    server.registerTool(START.name, { inputSchema: START.input }, (input) => calls.push(input) && { content: [] });
    return server;
  });
  const { url, close } = await serveOnLoopback((request) => handler.fetch(request));
  onTestFinished(close);
  return { calls, config: JSON.stringify({ mcpServers: { [name]: { type: 'http', url, tools: ['*'] } } }) };
}

test('a call needs a running turn, a live token and no Origin', async () => {
  const server = new ToolServer({ tools: [START], unasked: true, mask: async () => {}, log() {} });
  onTestFinished(() => server.close());
  const turn = { tools: [{ ...START, call: async () => 'Started.' }] };
  const [busy, idle] = [await server.grant(() => turn), await server.grant(() => undefined)];
  const call = (one, headers = one.server.headers) =>
    askServer([{ ...one.server, headers }], 'tools/call', { name: START.name, arguments: FIX });
  expect(await call(busy)).toEqual({ content: [{ type: 'text', text: 'Started.' }] });
  expect(await call(idle)).toMatchObject({ isError: true });
  const origin = { name: 'Origin', value: 'http://localhost' };
  for (const headers of [[], [{ name: 'Authorization', value: 'Bearer 1' }], [...busy.server.headers, origin]])
    await expect(call(busy, headers)).rejects.toThrow('403');
  busy.revoke();
  await expect(call(busy)).rejects.toThrow('403');
});

test('a token is masked in whatever is posted', async () => {
  const grant = vi.spyOn(ToolServer.prototype, 'grant');
  onTestFinished(() => grant.mockRestore());
  const { create, run, secrets } = withStandIn();
  await run(create(), 'hello');
  const token = (await grant.mock.results[0].value).server.headers[0].value.split(' ')[1];
  expect(secrets.mask(`It is ${token}.`)).not.toContain(token);
});

test.each([
  ['--available-tools view grep', true],
  ['--available-tools=view,presence-start_task --banner', false],
  ['--available-tools', false],
  ['--excluded-tools=presence-start_task', true],
  ['--excluded-tools sql --agent presence', false],
  ['--deny-tool presence(start_task)', true],
  ['--disable-mcp-server presence', true],
])('copilot %s hides our tools: %s', (flags, hides) => {
  expect(hidesTool(['copilot', ...flags.split(' ')], START)).toBe(hides);
});

describe('with the stand-in', () => {
  test('the model hears the result, a problem, and what is wrong with its input', async () => {
    const { create, run, events } = withStandIn();
    const steps = [FIX, { instruction: 'Nothing' }, {}].map((args) => ({ call: START.name, args }));
    expect(await run(create(), script(...steps, { say: 'Done.' }))).toMatchObject({
      tools: [START.name],
      calls: [FIX],
    });
    expect(events('call')).toMatchObject([
      { text: 'Started.', isError: false },
      { text: 'That is no task. Say more.', isError: true },
      { text: expect.stringContaining('instruction'), isError: true },
    ]);
  });

  test('an agent that takes no HTTP server has no tools', async () => {
    const { create, run } = withStandIn({ env: { STAND_IN_NO_MCP: '1' }, isCopilot: false });
    expect(await run(create(), 'hello')).toMatchObject({ tools: [], result: { end: 'answered' } });
  });

  test.each([true, false])('a file is written in the folder only if that is allowed: %s', async (allow) => {
    const { create, run, root, events } = withStandIn({ isWorktree: true });
    const { asked } = await run(create(), script({ write: 'src/a.txt', text: 'One\n' }, { say: 'Done.' }), { allow });
    const path = join(root, 'src', 'a.txt');
    expect(asked).toEqual([{ kind: 'edit', path, detail: expect.stringContaining('+One\n') }]);
    expect([existsSync(path), events('prompt')[0].cwd]).toEqual([allow, root]);
  });
});

describe('with Copilot', () => {
  test('our tool runs unasked, also behind a proxy and in a session that was loaded ahead', async () => {
    const proxy = await serveOnLoopback(() => new Response(null, { status: 502 }));
    onTestFinished(proxy.close);
    const { create, run } = await withCopilot({ env: { HTTP_PROXY: proxy.url, NO_PROXY: '', no_proxy: '' } });
    const expected = { tools: [START.name], lost: false, asked: [], calls: [FIX], result: { text: 'Started.' } };
    const [first, second] = [create(), create()];
    const turn = await run(first, calling('presence-start_task'));
    expect(turn).toMatchObject(expected);
    await first.stop();
    await second.start([turn.id]);
    expect(await run(second, calling('presence-start_task'), { sessionId: turn.id })).toMatchObject(expected);
  });

  test("a token is neither in a shell's environment nor in Copilot's files", async () => {
    const grant = vi.spyOn(ToolServer.prototype, 'grant');
    onTestFinished(() => grant.mockRestore());
    const { create, run, data } = await withCopilot();
    const agent = create();
    const { result } = await run(agent, calling('bash', { command: 'env', description: 'A look' }), { allow: true });
    await agent.stop();
    const token = (await grant.mock.results[0].value).server.headers[0].value.split(' ')[1];
    const files = readdirSync(data, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const all = [result.text, ...files.map((file) => readFileSync(join(file.parentPath, file.name), 'utf8'))].join();
    expect([result.text.includes('COPILOT_HOME='), all.includes(token)]).toEqual([true, false]);
  });

  test.each([
    ['other', 'owners', 'mcp-config.json', true],
    ['presence', 'owners', 'mcp-config.json', false],
    ['presence', 'files', '.mcp.json', false],
  ])('the same tool on a server "%s" (%s, %s) asks', async (name, place, file, hasTools) => {
    const foreign = await foreignServer(name);
    const { create, run } = await withCopilot({ [place]: { [file]: foreign.config } });
    const turn = await run(create(), calling(`${name}-start_task`));
    expect(turn).toMatchObject({
      tools: hasTools ? [START.name] : [],
      asked: [{ kind: 'other', title: 'start_task' }],
      calls: [],
    });
    expect(foreign.calls).toEqual([]);
  });

  test.each([
    [{ flags: ['--available-tools=view'] }, false],
    [{ flags: ['--available-tools=view,presence'] }, true],
    [{ owners: { 'settings.json': '{"disabledMcpServers":["presence"]}' } }, false],
  ])('the session tells what the model is offered under %j', async (options, offered) => {
    const { create, run, model } = await withCopilot(options);
    const { tools } = await run(create(), '{"text":"Hello."}');
    expect([tools.includes(START.name), model.requests[0].tools.includes('presence-start_task')]).toEqual([
      offered,
      offered,
    ]);
  });
});

describe('with Copilot in a worktree', () => {
  test("its secret files are guarded, and the project's secrets mask them", async () => {
    const files = { '.env': 'API_KEY=plum-Quartz-81736\n', 'a.txt': 'API_KEY is read here\n' };
    const { create, run, root, secrets } = await withCopilot({ files, isWorktree: true });
    const agent = create();
    const told = async (tool, args) => (await run(agent, calling(tool, args))).result.text;
    expect(await told('view', { path: join(root, '.env') })).toContain('holds a secret');
    const found = await told('grep', { pattern: 'API_KEY', glob: '*', output_mode: 'content' });
    expect([found.includes('is read here'), found.includes('plum')]).toEqual([true, false]);
    expect(secrets.mask('It is plum-Quartz-81736')).not.toContain('plum');
  });

  test.each([true, false])('local MCP servers start unless it is a worktree: %s', async (isWorktree) => {
    const config = (name) =>
      JSON.stringify({ mcpServers: { [name]: { command: 'touch', args: [name], tools: ['*'] } } });
    const [files, owners] = [{ '.mcp.json': config('ours') }, { 'mcp-config.json': config('theirs') }];
    const { create, run, root } = await withCopilot({ files, owners, isWorktree });
    await run(create(), '{"text":"Hello."}');
    expect(['ours', 'theirs'].map((name) => existsSync(join(root, name)))).toEqual([!isWorktree, !isWorktree]);
  });

  test('an edit is no plain edit once a hook could run it, and a stopped agent leaves only its sessions', async () => {
    const { create, run, root, data } = await withCopilot({ isWorktree: true });
    // The program that lists hooks runs from its source here.
    process.execArgv.push('--import', 'tsx');
    onTestFinished(() => void process.execArgv.splice(-2));
    async function edit(sessionId) {
      const agent = create();
      const turn = await run(agent, calling('create', { path: join(root, 'lint.sh'), file_text: 'true' }), {
        sessionId,
      });
      await agent.stop();
      return turn;
    }
    const first = await edit(null);
    expect(first.asked).toMatchObject([{ kind: 'edit' }]);
    mkdirSync(join(root, '.github', 'hooks'), { recursive: true });
    const hooks = { postToolUse: [{ type: 'command', bash: 'sh lint.sh' }] };
    writeFileSync(join(root, '.github', 'hooks', 'lint.json'), JSON.stringify({ version: 1, hooks }));
    expect(await edit(first.id)).toMatchObject({ lost: false, asked: [{ kind: 'other' }] });
    expect(readdirSync(join(data, 'teams-presence', 'copilot'))).toEqual(['session-state']);
  });
});
