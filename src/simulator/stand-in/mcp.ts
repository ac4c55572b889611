import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import type { McpServer } from '@agentclientprotocol/sdk';

/** One request to a session's stateless MCP server. An MCP client library would slow every start of the stand-in. */
export async function askServer(servers: McpServer[], method: string, params: object): Promise<object> {
  const server = servers.find((one) => 'url' in one);
  if (!server) throw new Error('This session has no tools.');
  const headers = {
    ...Object.fromEntries(server.headers.map(({ name, value }) => [name, value])),
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
  };
  const sent = request(server.url, { method: 'POST', headers });
  const [response] = await once(sent.end(JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })), 'response');
  const body = await text(response);
  if (response.statusCode !== 200) throw new Error(`The tool server answered ${response.statusCode}.`);
  const { result, error } = JSON.parse(/^data: (.+)$/m.exec(body)?.[1] ?? body);
  if (error) throw new Error(error.message);
  return result;
}
