import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { McpServer } from '@agentclientprotocol/sdk';
import * as z from 'zod';
import type { Log } from '../../daemon/log.ts';
import { explain } from '../../runtime/problem.ts';
import { SECOND, within } from '../../runtime/time.ts';
import { TOOL_SERVER, type ToolDefinition, type Turn } from '../agent.ts';

/** Copilot asks for the list within 0.3 s of opening a session. */
const LISTING_TIMEOUT_MS = 2 * SECOND;
const PROTOCOL_VERSIONS = ['2025-11-25', '2025-06-18', '2025-03-26'];

/** One session's way to our tools. */
export interface ToolAccess {
  /** For `session/new` and `session/load`. */
  server: McpServer;
  names: string[];
  /** Whether the agent has fetched the tools for this session. Waits a moment for a new one. */
  wasListed(): Promise<boolean>;
  revoke(): void;
}

/** The session behind a token. */
export interface Caller {
  runningTurn(): Turn | undefined;
  onListed(): void;
}

interface Options {
  tools: ToolDefinition[];
  /** Marks the tools as read-only, which is how Copilot is told to run them unasked. */
  unasked: boolean;
  /** Keeps a token out of every post. */
  mask(token: string): Promise<unknown>;
  log: Log;
}

/** Serves our tools over MCP on loopback, from the first session on. */
export class ToolServer {
  readonly #callers = new Map<string, Caller>();
  #server: Promise<Server> | undefined;
  /** False once a listing has failed to come, so that only one session waits in vain. */
  #expectsListing = true;

  constructor(private readonly options: Options) {}

  async grant(runningTurn: Caller['runningTurn']): Promise<ToolAccess> {
    this.#server ??= this.#listen();
    const { port } = (await this.#server).address() as AddressInfo;
    const token = randomBytes(24).toString('hex');
    await this.options.mask(token);
    const value = `Bearer ${token}`;
    const listed = new Promise<true>((resolve) => {
      const onListed = (): void => {
        this.#expectsListing = true;
        resolve(true);
      };
      this.#callers.set(value, { runningTurn, onListed });
    });
    const url = `http://127.0.0.1:${port}/mcp`;
    return {
      server: { type: 'http', name: TOOL_SERVER, url, headers: [{ name: 'Authorization', value }] },
      names: this.options.tools.map(({ name }) => name),
      wasListed: async () => {
        this.#expectsListing = (await within(this.#expectsListing ? LISTING_TIMEOUT_MS : 1, listed)) === true;
        return this.#expectsListing;
      },
      revoke: () => this.#callers.delete(value),
    };
  }

  async close(): Promise<void> {
    (await this.#server)?.close().closeAllConnections();
  }

  async #listen(): Promise<Server> {
    const server = createServer((request, response) => {
      this.#answer(request, response).catch((error: unknown) => {
        this.options.log(`A request for my tools failed: ${explain(error)}`);
        response.destroy();
      });
    });
    await once(server.listen(0, '127.0.0.1').unref(), 'listening');
    return server;
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const caller = this.#callers.get(request.headers.authorization ?? '');
    // Not 401, which would send an MCP client off to sign in.
    if (!caller || request.headers.origin !== undefined) return void response.writeHead(403).end();
    if (request.method !== 'POST') return void response.writeHead(405, { allow: 'POST' }).end();
    const message = Object(await json(request).catch(() => null));
    if (typeof message.method !== 'string') return void response.writeHead(400).end();
    if (message.id === undefined) return void response.writeHead(202).end();
    const answer = openingAnswer(message, this.options);
    if (!answer)
      return (await import('./tool-calls.ts')).answerMcp(request, response, message, caller, this.options.log);
    if (message.method === 'tools/list') caller.onListed();
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ jsonrpc: '2.0', id: message.id, ...answer }));
  }
}

/** What a session asks as it opens. An idle daemon has open sessions, and the MCP library would cost it 5 MB. */
function openingAnswer(
  { method, params }: { method: string; params?: { protocolVersion?: string } },
  { tools, unasked }: Options,
): object | undefined {
  // The client then falls back on `initialize`.
  if (method === 'server/discover') return { error: { code: -32601, message: 'Method not found' } };
  if (method === 'initialize') {
    const protocolVersion = PROTOCOL_VERSIONS.find((one) => one === params?.protocolVersion) ?? PROTOCOL_VERSIONS[0];
    return {
      result: { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: TOOL_SERVER, version: '1' } },
    };
  }
  if (method !== 'tools/list') return undefined;
  const listed = tools.map(({ name, description, input }) => ({
    name,
    description,
    inputSchema: z.toJSONSchema(input, { io: 'input' }),
    annotations: { readOnlyHint: unasked },
  }));
  return { result: { tools: listed } };
}
