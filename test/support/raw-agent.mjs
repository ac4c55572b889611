// An ACP agent that is not Copilot. It plays the steps after `steps:` in its prompt, exactly as they are given.
import { once } from 'node:events';
import { createInterface } from 'node:readline';

const prefix = process.argv[2] ?? '';
const sessionId = 'one';
const options = ['allow_once', 'reject_once'].map((kind) => ({ kind, optionId: kind, name: kind }));
const waiting = new Map();

const write = (text) => process.stdout.write(text) || once(process.stdout, 'drain');
const line = (message) => `${prefix}${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`;
const update = (one) => line({ method: 'session/update', params: { sessionId, update: one } });
const chunk = (text) => update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });

function ask(toolCall) {
  const id = toolCall.toolCallId;
  write(line({ id, method: 'session/request_permission', params: { sessionId, toolCall, options } }));
  return new Promise((resolve) => waiting.set(id, resolve));
}

async function flood({ megabytes, oneChunk }) {
  const text = `${'word '.repeat(199)}end.\n`.repeat(50);
  const [start, end] = chunk('TEXT').split('TEXT');
  if (oneChunk) await write(start);
  for (let n = 0; n < megabytes * 20; n++) await write(oneChunk ? JSON.stringify(text).slice(1, -1) : chunk(text));
  if (oneChunk) await write(end);
}

async function play(id, steps) {
  for (const step of steps) {
    if (typeof step === 'string') await write(chunk(step));
    else if (step.sessionUpdate) await write(update(step));
    else if (step.ask) await Promise.all(step.ask.map(ask));
    else if (step.megabytes) await flood(step);
    else if (step.wait) await new Promise((resolve) => setTimeout(resolve, step.wait));
    else await write(line({ id, ...step }));
  }
  if (!steps.some((step) => step.result || step.error)) write(line({ id, result: { stopReason: 'end_turn' } }));
}

createInterface({ input: process.stdin }).on('line', (text) => {
  const { id, method, params } = JSON.parse(text);
  if (method === 'initialize') write(line({ id, result: { protocolVersion: 1 } }));
  else if (method === 'session/new') write(line({ id, result: { sessionId } }));
  else if (method === 'session/prompt') play(id, JSON.parse(params.prompt[0].text.split('steps:').at(-1)));
  else waiting.get(id)?.();
});
