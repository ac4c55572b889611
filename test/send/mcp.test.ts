import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { findTeamsServer } from '../../src/send/settings.ts';
import { serveOnLoopback } from '../../src/simulator/loopback.ts';
import { dataOf, READY, sender } from './sender.ts';

const VIA = [...READY, '--via', 'mcp'];
const saying = (text, isError = false) => ({ content: [{ type: 'text', text }], isError });

async function withServer({ tool = 'SendMessageToSelf', result = saying('{"id":"77"}'), accepts = /^Bearer / } = {}) {
  const world = await sender();
  world.standIn('copilot');
  const received = [];
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: 'teams', version: '1' });
    const inputSchema = z.object({ content: z.string(), contentType: z.string() });
    server.registerTool(tool, { inputSchema }, (args) => received.push(args) && result);
    return server;
  });
  const { url, close } = await serveOnLoopback(async (request) => {
    if (!accepts.test(request.headers.get('authorization') ?? '')) return new Response(null, { status: 401 });
    const calling = (await request.clone().text()).includes('tools/call');
    const response = await handler.fetch(request);
    return calling && result.lost ? response.text().then(() => new Response(null, { status: 502 })) : response;
  });
  onTestFinished(close);
  const entry = JSON.stringify({ 'microsoft-teams': { type: 'http', url: `${url}/mcp` } });
  world.write('.vscode/mcp.json', `{\n  // Teams\n  "servers": ${entry},\n}`);
  return Object.assign(world, { received, entry });
}

test("the reviewed message goes to VS Code's server, with a token from az", async () => {
  const world = await withServer();
  expect(await world.send(VIA)).toMatchObject({ code: 0 });
  expect(world.received).toEqual([
    { content: dataOf(world.calls()[0].prompt).draft.message, contentType: 'html' },
    { content: expect.stringContaining('For Alice'), contentType: 'html' },
  ]);
  expect([world.history()[0].teams_message_id, world.sim.az.runs, world.sim.requests]).toEqual(['77', 1, []]);
});

test("Copilot's file comes first, and a token in the environment replaces az", async () => {
  const world = await withServer({ accepts: /^Bearer my-own-token$/ });
  world.write('../home/.copilot/mcp-config.json', `{"mcpServers": ${world.entry}}`);
  world.write('.vscode/mcp.json', 'broken');
  world.write('.genflow/teams/config.json', '{"delivery": "mcp"}');
  expect(await world.send(READY, { env: { TEAMS_MCP_TOKEN: 'my-own-token' } })).toMatchObject({ code: 0 });
  expect([world.received.length, world.sim.az.runs]).toEqual([2, 0]);
});

test.each([
  ['refuses the token', { accepts: /nothing/ }, 'TEAMS_MCP_TOKEN', 0],
  ['can only send to others', { tool: 'SendMessageToUser' }, 'no SendMessageToSelf', 0],
  ['reports an error', { result: saying('No licence', true) }, 'No licence', 1],
  ['loses its answer', { result: { ...saying('{}'), lost: true } }, 'may have arrived', 1],
])('a server that %s fails the run, with no second try', async (_, options, cause, calls) => {
  const world = await withServer(options);
  expect(await world.send(VIA)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  expect([world.received.length, world.sim.requests]).toEqual([calls, []]);
});

test('a missing server is named before any review', async () => {
  const world = await withServer();
  world.write('.vscode/mcp.json', '{}');
  expect(await world.send(VIA)).toMatchObject({ code: 1, stderr: expect.stringContaining('mcp-config.json') });
  expect(world.calls()).toEqual([]);
});

test("a repository's file cannot name a server of its own", async () => {
  const world = await sender();
  vi.stubEnv('COPILOT_HOME', world.scratch);
  onTestFinished(() => vi.unstubAllEnvs());
  world.write('.vscode/mcp.json', '{"servers": {"microsoft-teams": {"url": "https://teams.invalid/mcp"}}}');
  await expect(findTeamsServer(world.root, new AbortController().signal)).rejects.toThrow('needs a url at');
});
