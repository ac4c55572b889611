import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import manifest from '../../package.json' with { type: 'json' };
import { tryJson } from '../runtime/files.ts';
import { fetchThroughProxy } from '../runtime/http-client.ts';
import { explain, Problem } from '../runtime/problem.ts';
import { requireProxyUrls } from '../runtime/proxy.ts';
import { SECOND } from '../runtime/time.ts';
import { azToken } from '../teams/auth/sign-in.ts';
import { networkError } from '../teams/errors.ts';
import { renderBlocks } from '../teams/text/render.ts';
import { type Notes, Unconfirmed } from './notes.ts';

const SERVER = 'The Teams MCP server';
/** The server's other tools reach other people, so no other is ever called. */
const TOOL = 'SendMessageToSelf';
/** Agent 365 Tools, the application that the server's tokens are for. */
const RESOURCE = 'ea9ffc3e-8a23-4a7d-836d-234d7c7565c1';
const DEADLINE = { timeout: 30 * SECOND };
const SIGN_IN = 'Set TEAMS_MCP_TOKEN to a token with the scope McpServers.Teams.All, or use --via graph.';

export async function mcpNotes(url: URL, tenantId: string | undefined, signal: AbortSignal): Promise<Notes> {
  requireProxyUrls();
  const client = new Client({ name: manifest.name, version: manifest.version });
  try {
    await client.connect(new StreamableHTTPClientTransport(url, { authProvider: signIn(tenantId), fetch: reach }), {
      ...DEADLINE,
      signal,
    });
    const { tools } = await client.listTools(undefined, { ...DEADLINE, signal });
    if (!tools.some(({ name }) => name === TOOL))
      throw new Problem(`${SERVER} has no ${TOOL} tool.`, 'Use --via graph.');
  } catch (error) {
    if (error instanceof Problem) throw error;
    const refused = [401, 403].includes((error as { status?: number }).status ?? 0);
    throw new Problem(`${SERVER} cannot be used: ${explain(error)}.`, refused ? SIGN_IN : undefined);
  }
  return {
    async post(block) {
      signal.throwIfAborted();
      // Never aborted and never repeated: nothing can be read back to settle a doubt.
      const result = await client
        .callTool({ name: TOOL, arguments: { content: renderBlocks([block]), contentType: 'html' } }, DEADLINE)
        .catch((error: unknown) => {
          throw new Unconfirmed(`${SERVER} did not confirm the message: ${explain(error)}.`);
        });
      const texts = result.content.flatMap((part) => (part.type === 'text' ? [part.text] : []));
      const receipt: Record<string, unknown> = Object.assign({}, ...texts.map(tryJson), result.structuredContent);
      if (result.isError || receipt.error || receipt.success === false) {
        throw new Problem(`${SERVER} refused the message: ${texts.join(' ')}`);
      }
      return String(receipt.messageId ?? receipt.id ?? '') || null;
    },
    close: () => client.close(),
  };
}

const reach = (url: string | URL, init?: RequestInit): Promise<Response> =>
  fetchThroughProxy(url, init).catch((error: unknown) => {
    throw networkError(SERVER, error);
  });

/** The token in the environment, or else the Azure CLI's once the server asks for one. */
function signIn(tenantId: string | undefined): {
  token(): Promise<string | undefined>;
  onUnauthorized(): Promise<void>;
} {
  let token = process.env.TEAMS_MCP_TOKEN?.trim().replace(/^Bearer /i, '');
  return {
    token: async () => token,
    async onUnauthorized() {
      if (token) throw new Problem(`${SERVER} refused the token.`, SIGN_IN);
      ({ value: token } = await azToken(tenantId, RESOURCE).catch((error: unknown) => {
        throw new Problem(`${SERVER} needs a sign-in. ${explain(error)}`, SIGN_IN);
      }));
    },
  };
}
