import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { McpServer } from '@agentclientprotocol/sdk';
import type { Log } from '../../daemon/log.ts';
import { explain } from '../../runtime/problem.ts';
import { SECOND, within } from '../../runtime/time.ts';
import { TOOL_SERVER, type ToolDefinition, type Turn } from '../agent.ts';

/** Copilot asks for the list within 0.3 s of opening a session. */
const LISTING_TIMEOUT_MS = 2 * SECOND;

/** One session's way to our tools. */
export interface ToolAccess {
  /** For `session/new` and `session/load`. */
  server: McpServer;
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
    const { answerMcp } = await import('./tool-calls.ts');
    await answerMcp(request, response, caller, this.options);
  }
}
