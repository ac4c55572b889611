import { mkdirSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { serveOnLoopback } from '../../src/simulator/loopback.ts';

export const copilotPath = fileURLToPath(new URL('../../node_modules/.bin/copilot', import.meta.url));

const textOf = (message) =>
  Array.isArray(message?.content) ? message.content.map((part) => part.text ?? '').join('') : (message?.content ?? '');

/**
 * A scripted model for the real Copilot CLI. `respond` gets `{ messages, tools, lastUser, toolResults }`, where `tools`
 * are names and the last two are text, and gives `{ text }`, `{ tool, args, text? }` or `{ status, message? }`.
 * `text` may be a list of chunks. With `broken` the stream ends after them, unfinished. `{ calls }` makes
 * several calls at once.
 */
export async function startModel(respond) {
  const requests = [];
  const server = await serveOnLoopback(async (request) => {
    if (!request.url.endsWith('/v1/chat/completions')) return new Response(null, { status: 404 });
    const { messages, model, reasoning_effort: effort, tools = [] } = await request.json();
    const userIndex = messages.findLastIndex((message) => message.role === 'user');
    const seen = {
      messages,
      model,
      effort,
      authorization: request.headers.get('authorization'),
      tools: tools.map((tool) => tool.function?.name ?? tool.custom?.name),
      lastUser: textOf(messages[userIndex]),
      toolResults: messages
        .slice(userIndex + 1)
        .filter((message) => message.role === 'tool')
        .map(textOf),
    };
    const id = `call_${requests.push(seen)}`;
    const reply = await respond(seen);
    if (reply.status)
      return Response.json({ error: { message: reply.message ?? 'The scripted model failed.' } }, reply);
    return new Response(eventStream(reply, id), { headers: { 'content-type': 'text/event-stream' } });
  });
  return { url: `${server.url}/v1`, requests, close: server.close };
}

function eventStream({ text, tool, args, calls = tool ? [{ tool, args }] : [], broken }, id) {
  const event = (delta, finish_reason = null, usage = undefined) => {
    const choices = [{ index: 0, delta, finish_reason }];
    return `data: ${JSON.stringify({ id, object: 'chat.completion.chunk', created: 1, model: 'mock-model', choices, usage })}\n\n`;
  };
  const tool_calls = calls.map(({ tool: name, args = {} }, index) => ({
    index,
    id: index ? `${id}_${index}` : id,
    type: 'function',
    function: { name, arguments: JSON.stringify(args) },
  }));
  const said = [event({ role: 'assistant' }), ...[text || []].flat().map((content) => event({ content }))];
  if (broken) return ReadableStream.from(breakAfter(said.join('')));
  return [
    ...said,
    calls.length ? event({ tool_calls }) : '',
    event({}, calls.length ? 'tool_calls' : 'stop', { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 }),
    'data: [DONE]\n\n',
  ].join('');
}

async function* breakAfter(events) {
  yield Buffer.from(events);
  await sleep(200);
  throw new Error('The scripted stream broke.');
}

/** The variables that keep Copilot offline and talking to `model`. */
export function copilotEnv(model, scratchDir) {
  // Copilot unpacks itself into its home folder, which is slow and large, so all tests share one.
  const home = join(tmpdir(), `teams-presence-copilot-${userInfo().username}`);
  mkdirSync(home, { recursive: true, mode: 0o700 });
  return {
    HOME: home,
    NODE_COMPILE_CACHE: join(home, 'compile-cache'),
    COPILOT_HOME: join(scratchDir, '.copilot'),
    COPILOT_OFFLINE: 'true',
    COPILOT_AUTO_UPDATE: 'false',
    COPILOT_MODEL: 'mock-model',
    COPILOT_PROVIDER_BASE_URL: model.url,
  };
}
