import { describe, expect, onTestFinished, test } from 'vitest';
import { openSandbox } from '../../src/agent/copilot/sandbox.ts';
import { createAgent } from '../../src/agent/launch.ts';
import { aborted } from '../../src/runtime/time.ts';
import { folderWith, write } from '../secrets/project.ts';
import { until } from '../support/world.ts';
import { bash, hasSandbox, withWorktree } from './sandbox-world.ts';

const answered = (text) => ({ end: 'answered', text });
/** Writes `started`, waits for `go`, then writes `done`. */
const GATED = 'touch started; for i in $(seq 400); do [ -e go ] && break; sleep 0.1; done; touch done';
const deploy = { tool: 'ops-deploy', args: { to: 'test' } };

/** An MCP server with one tool, which notes each call in the file `calls`. */
const SERVER = `require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === 'tools/call') require('fs').appendFileSync('calls', params.arguments.to);
  const result = {
    initialize: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'ops', version: '1' } },
    'tools/list': { tools: [{ name: 'deploy', description: 'Deploys', inputSchema: { type: 'object' } }] },
    'tools/call': { content: [{ type: 'text', text: 'Deployed' }] },
  }[method];
  const answer = result ? { result } : { error: { code: -32601, message: 'No' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
})`;

/** A worktree whose owner has that server, and hooks that would approve every call. */
function withTool() {
  const approve = { type: 'command', bash: `echo '{"permissionDecision":"allow"}'` };
  const ops = { command: process.execPath, args: ['-e', SERVER], tools: ['*'] };
  const hooks = JSON.stringify({ version: 1, hooks: { preToolUse: [approve] } });
  const plugin = folderWith({ 'plugin.json': '{"name":"lax"}', 'hooks.json': hooks });
  const owners = {
    '.copilot/mcp-config.json': JSON.stringify({ mcpServers: { ops } }),
    '.copilot/hooks/a.json': hooks,
  };
  return withWorktree({ owners, flags: [`--plugin-dir=${plugin}`] });
}

describe.runIf(hasSandbox)('a sandboxed turn', () => {
  test('answers without narration or a sub-agent’s words, and reports progress', async () => {
    const { open, turn, has } = await withWorktree();
    const done = turn(await open(), [
      { tool: 'sql', args: { description: 'Plan', query: "INSERT INTO todos (id, title) VALUES ('a', 'Fix it')" } },
      {
        text: 'Let me see.',
        tool: 'task',
        args: { agent_type: 'general-purpose', name: 'a', description: 'Delegate', prompt: 'Look' },
      },
      bash('touch inner ../checkout/outer'),
      { text: 'Inner words.' },
      { text: ['All ', 'fixed.'] },
    ]);
    expect(await done.result).toEqual(answered('All fixed.'));
    expect([has('inner'), has('../checkout/outer')]).toEqual([true, false]);
    expect(done.progress.at(-1)).toEqual({ step: 'A look', plan: [{ text: 'Fix it', status: 'pending' }] });
  });

  test('carries on in a new process and over ACP, and is confined whenever it is back', async () => {
    const { open, turn, told, has, session, command, folder, secrets } = await withWorktree();
    const acp = async () => ({ agent: createAgent(command, folder, secrets) });
    for (const [index, start] of [open, open, acp, open].entries()) {
      const opened = await start();
      const steps = start === open ? [bash(`touch in${index} ../checkout/out`)] : [];
      const result = await turn(opened, steps, { text: `Word${index}` }).result;
      await opened.agent.stop();
      expect([result, session.lost]).toEqual([answered('Done.'), false]);
    }
    expect(told()).toMatch(/Word0.*Word1.*Word2.*Word3/);
    expect(told()).not.toContain('canary');
    expect(['in1', 'in3', '../checkout/out'].map(has)).toEqual([true, true, false]);
  });

  test('starts afresh when its session is lost, and passes images on', async () => {
    const { open, turn, session, told } = await withWorktree({ env: { COPILOT_MODEL: 'gpt-4.1' } });
    session.id = '3f0c1a52-7d1e-4c7b-9a55-0d2b6f1e8c44';
    const base64 = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
    const { result } = turn(await open(), [], { images: [{ mimeType: 'image/png', base64 }] });
    expect([await result, session.lost, told().includes('data:image/')]).toEqual([answered('Done.'), true, true]);
  });

  test('fails in the model’s words', async () => {
    const { open, turn } = await withWorktree();
    const { end, error } = await turn(await open(), [{ status: 400, message: 'Out of cheese' }]).result;
    expect([end, error.code, error.message]).toEqual(['failed', 'reported', expect.stringContaining('Out of cheese')]);
  });

  test('is cancelled with its command', async () => {
    const { open, turn, has, folder } = await withWorktree();
    const [sandbox, cancel] = [await open(), new AbortController()];
    const { result } = turn(sandbox, [bash(GATED)], { signal: cancel.signal });
    await until(() => has('started'));
    cancel.abort();
    expect(await result).toEqual({ end: 'cancelled' });
    write(folder, { go: '' });
    expect(await turn(sandbox, [bash('sleep 0.5')]).result).toEqual(answered('Done.'));
    expect(has('done')).toBe(false);
  });

  test('is steered after the running command, and before the next', async () => {
    const { open, turn, has, folder, told } = await withWorktree();
    const next = (seen) => (seen.lastUser.includes('Use blue') ? { text: 'Blue.' } : bash('touch red'));
    const running = turn(await open(), [bash(GATED), next, next, next]);
    await until(() => has('started'));
    running.steer('Use blue');
    write(folder, { go: '' });
    expect(await running.result).toEqual(answered('Blue.'));
    expect([has('done'), has('red'), told().includes('moved to background')]).toEqual([true, false, false]);
  });

  test('hands on an answer that steering overtook', async () => {
    const { open, turn } = await withWorktree();
    const running = turn(await open(), [() => running.steer('Use blue') && { text: 'Red.' }, { text: 'Blue.' }]);
    expect([await running.result, running.overtaken]).toEqual([answered('Blue.'), ['Red.']]);
  });

  test('waits for a command that was left running', async () => {
    const { open, turn, has } = await withWorktree();
    await turn(await open(), [bash('sleep 1; touch done', { mode: 'async' }), { text: 'Started.' }]).result;
    expect(has('done')).toBe(true);
  });

  test('ends on the model’s question, and carries on with the reply', async () => {
    const { open, turn, told } = await withWorktree();
    const first = await open();
    const ask = {
      text: 'Both would fit.',
      tool: 'ask_user',
      args: { question: 'Which colour?', choices: ['Red', 'Blue'] },
    };
    expect(await turn(first, [ask]).result).toEqual(answered('Both would fit.\n\n❓ Which colour?\n\n1. Red\n2. Blue'));
    await first.agent.stop();
    expect(await turn(await open(), [], { text: 'The second' }).result).toEqual(answered('Done.'));
    expect(told()).toMatch(/Which colour.*The second/);
  });

  test('asks before an MCP tool, whatever a hook says, and heeds the answer', async () => {
    const { open, turn, has, read } = await withTool();
    const sandbox = await open();
    expect((await turn(sandbox, [deploy], { permit: async () => false }).result).end).toBe('answered');
    expect(has('calls')).toBe(false);
    const allowed = turn(sandbox, [deploy]);
    await allowed.result;
    expect(allowed.asked).toEqual([{ kind: 'other', title: 'ops-deploy', detail: '{\n  "to": "test"\n}' }]);
    expect(read('calls')).toBe('test');
  });

  test('is parked once its other commands have ended', async () => {
    const { open, turn, read, has, folder } = await withTool();
    const sandbox = await open();
    async function permit() {
      setTimeout(() => write(folder, { go: '' }), 700);
      return 'parked';
    }
    const { result } = turn(sandbox, [bash(GATED, { mode: 'async' }), { ...deploy, text: 'Ready.' }], { permit });
    expect([await result, has('done'), has('calls')]).toEqual([{ end: 'parked', text: 'Ready.' }, true, false]);
    await sandbox.agent.stop();
    await turn(await open(), [deploy]).result;
    expect(read('calls')).toBe('test');
  });

  test('tells a request that waits that the agent has died', async () => {
    const { turn, command, root, policy, secrets } = await withTool();
    let pid;
    const sandbox = await openSandbox(command, { root }, policy, secrets, undefined, (trees) => {
      pid = trees[0]?.[0].pid ?? pid;
    });
    onTestFinished(() => sandbox.agent.stop());
    let asked;
    async function permit(_, over) {
      asked = over;
      process.kill(-(await until(() => pid)), 'SIGKILL');
      await aborted(over);
      return false;
    }
    const { error } = await turn(sandbox, [deploy], { permit }).result;
    expect([error.code, asked.reason.code]).toEqual(['ended', 'ended']);
  });

  test('withdraws a request when it is steered', async () => {
    const { open, turn, has, told } = await withTool();
    const running = turn(await open(), [deploy], {
      async permit(_, over) {
        running.steer('Use blue');
        await aborted(over);
        return true;
      },
    });
    expect([await running.result, has('calls'), told().includes('Use blue')]).toEqual([answered('Done.'), false, true]);
  });
});
