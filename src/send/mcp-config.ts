import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { Problem } from '../runtime/problem.ts';
import { parseJson, readText } from './text-file.ts';

const servers = z.record(z.string(), z.looseObject({ url: z.string().optional() })).optional();
/** Copilot CLI writes `mcpServers`, and VS Code `servers`. */
const fileShape = z.looseObject({ mcpServers: servers, servers });

/** A cloned repository can bring its own `.vscode/mcp.json`, and the message and a token go to this address. */
const TRUSTED = /^(https:\/\/agent365\.svc\.cloud\.microsoft|https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?)$/;

export async function findTeamsServer(root: string, signal: AbortSignal): Promise<URL> {
  const paths = [
    join(process.env.COPILOT_HOME || join(homedir(), '.copilot'), 'mcp-config.json'),
    join(root, '.vscode', 'mcp.json'),
  ];
  for (const path of paths.filter((one) => existsSync(one))) {
    const file = parseJson(await readText(path, signal), fileShape, path);
    const all = { ...file.servers, ...file.mcpServers };
    const server = all['microsoft-teams'] ?? Object.values(all).find(({ url }) => url?.includes('/mcp_TeamsServer'));
    if (!server) continue;
    const url = URL.parse(server.url ?? '');
    if (url && TRUSTED.test(url.origin)) return url;
    throw new Problem(
      `The Teams server in ${path} needs a url at https://agent365.svc.cloud.microsoft, or on loopback.`,
    );
  }
  throw new Problem(
    `No MCP server called microsoft-teams is named in ${paths.join(' or ')}.`,
    'Add it, or send through Graph with --via graph.',
  );
}
