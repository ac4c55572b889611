import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { type CallToolResult, createMcpHandler, Server } from '@modelcontextprotocol/server';
import * as z from 'zod';
import type { Log } from '../../daemon/log.ts';
import { explain, Problem } from '../../runtime/problem.ts';
import { TOOL_SERVER, type Turn } from '../agent.ts';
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
      callTool(caller.runningTurn(), params.name, params.arguments ?? {}).then(saying, (error: unknown) => {
        if (!(error instanceof Problem)) log(`The tool ${params.name} failed: ${explain(error)}`);
        return { ...saying(error instanceof Problem ? explain(error) : 'The tool failed.'), isError: true };
      }),
    );
    return server;
  });
  return getRequestListener((one) => handler.fetch(one, { parsedBody: message }), { overrideGlobalObjects: false })(
    request,
    response,
  );
}

const saying = (text: string): CallToolResult => ({ content: [{ type: 'text', text }] });

async function callTool(turn: Turn | undefined, name: string, given: unknown): Promise<string> {
  if (!turn) throw new Problem('This tool works only while you work on an instruction.');
  const tool = turn.tools?.find((one) => one.name === name);
  if (!tool) throw new Problem(`The tool ${name} is not available for this instruction.`);
  const { data, error } = tool.input.safeParse(given);
  if (error) throw new Problem(`The input is not valid: ${z.prettifyError(error)}`);
  return tool.call(data);
}
