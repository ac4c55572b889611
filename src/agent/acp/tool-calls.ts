import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { createMcpHandler, Server } from '@modelcontextprotocol/server';
import type { Log } from '../../daemon/log.ts';
import { TOOL_SERVER } from '../agent.ts';
import { answerCall } from '../tool-call.ts';
import type { Caller } from './tool-server.ts';

/** Answers an MCP request beyond the handshake and the listing. `message` is its body. */
export function answerMcp(
  request: IncomingMessage,
  response: ServerResponse,
  message: unknown,
  caller: Caller,
  log: Log,
): Promise<void> {
  const handler = createMcpHandler(() => {
    const server = new Server({ name: TOOL_SERVER, version: '1' }, { capabilities: { tools: {} } });
    server.setRequestHandler('tools/call', ({ params }) =>
      answerCall(caller.runningTurn(), params.name, params.arguments ?? {}, log).then(({ text, isError }) => ({
        content: [{ type: 'text' as const, text }],
        ...(isError && { isError }),
      })),
    );
    return server;
  });
  return getRequestListener((one) => handler.fetch(one, { parsedBody: message }), { overrideGlobalObjects: false })(
    request,
    response,
  );
}
