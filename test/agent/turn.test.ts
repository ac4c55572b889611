import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { createAgent } from '../../src/agent/launch.ts';
import { Secrets } from '../../src/secrets/secrets.ts';
import { checkout } from '../support/world.ts';

async function turn(steps, { prefix = '', permit = async () => true } = {}) {
  const argv = [process.execPath, fileURLToPath(new URL('../support/raw-agent.mjs', import.meta.url)), prefix];
  const agent = createAgent({ argv, isCopilot: false }, checkout, new Secrets(null, {}));
  onTestFinished(() => agent.stop());
  const prompt = async () => ({ text: JSON.stringify(steps), images: [] });
  const signal = new AbortController().signal;
  const { end, text, error } = await agent.run({ sessionId: null, signal, progress() {}, permit, prompt });
  return { end, text, error: error?.message };
}

const call = (fields) => ({ sessionUpdate: 'tool_call', toolCallId: 'a', title: 'bash', ...fields });
const completed = { sessionUpdate: 'tool_call_update', toolCallId: 'a', status: 'completed' };
const ended = (stopReason) => ({ result: { stopReason } });
const failed = (data) => ({ error: { code: -32603, message: 'Internal error', data } });
const shellRead = { toolCallId: '204338c9-d5cb-4da5-bf65-933dcde4e212', kind: 'read', rawInput: { shellId: '3' } };

test.each([
  ['quotes a notice', ['No. ', 'Info: will retry in 9 s', ' That is all.'], 'No. Info: will retry in 9 s That is all.'],
  ['quotes an error', ['It prints: ', 'Error: socket hang up'], 'It prints: Error: socket hang up'],
  ['narrates first', ['Let me look.', call(), completed, 'Found.'], 'Found.'],
  ['ends on a tool call', ['Hm.', call(), completed, 'Found.', call({ title: 'Todos' }), completed], 'Found.'],
  ['answers before a call has ended', [call(), 'Found.', completed], 'Found.'],
  ['reads a shell as Copilot would', ['Let me look.', call(shellRead), 'Found.'], 'Found.'],
  ['answers after its result', [ended('end_turn'), { wait: 50 }, 'Fou', 'nd.'], 'Found.'],
  ['finishes after its result', ['Fou', ended('end_turn'), { wait: 20 }, 'nd.'], 'Found.'],
  ['writes colours', ['\x1b[1;3', '1mFAIL\x1b(B\x1b[m \x1b]8;;file:///a\x1b\\a.ts\x1b]8;;\x1b\\'], 'FAIL a.ts'],
])('the answer of an agent that %s', async (_, steps, text) => {
  expect(await turn(steps)).toEqual({ end: 'answered', text });
});

test.each([
  [ended('content_filter'), 'The agent stopped early (content_filter).'],
  [{ result: {} }, 'The agent stopped early (it gave no reason).'],
  [failed({ details: 'Quota exceeded' }), 'Internal error: Quota exceeded'],
  [failed('Quota exceeded'), 'Internal error: Quota exceeded'],
  [failed({ status: 429 }), 'Internal error: {"status":429}'],
  [failed({}), 'Internal error'],
])('the ending %j is a failure that keeps the text', async (ending, error) => {
  expect(await turn(['Half a', ending])).toEqual({ end: 'failed', text: 'Half a', error });
});

test.each(['\x1b]0;my "agent {1}\x07', '\x1b]2;agent\x1b\\\x1b[?25l'])(
  'the escape %j before each line is passed over',
  async (prefix) => expect(await turn(['Found.'], { prefix })).toEqual({ end: 'answered', text: 'Found.' }),
  10_000,
);

const said = (text) => [{ type: 'content', content: { type: 'text', text } }];
const earlier = call({ kind: 'execute', rawInput: { command: 'rm -r out' } });

test.each([
  [[earlier], { rawInput: {} }, 'command', 'rm -r out'],
  [[earlier], { kind: null, rawInput: null }, 'command', 'rm -r out'],
  [[earlier, { ...completed, status: 'pending', rawInput: {} }], {}, 'command', 'rm -r out'],
  [[earlier], { rawInput: { command: 'rm -r src' } }, 'command', 'rm -r src'],
  [[], { kind: 'execute', rawInput: { command: ['sh', '-c', "echo 'a'"] } }, 'command', "sh -c 'echo '\\''a'\\'''"],
  [[], { kind: 'execute', title: 'bash', rawInput: {}, content: said('rm -r out') }, 'commandText', 'rm -r out'],
  [[], { kind: 'execute', title: 'rm -r out', content: said('Tidy up') }, 'commandText', 'rm -r out\nTidy up'],
])('after %j the request %j shows its command', async (before, request, kind, detail) => {
  const asked = [];
  await turn([...before, { ask: [{ toolCallId: 'a', ...request }] }, 'Done.'], {
    permit: async (one) => asked.push(one),
  });
  expect(asked).toEqual([{ kind, detail }]);
});
