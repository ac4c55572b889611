import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import * as z from 'zod';
import defaults from '../../plugin/config/default_config.json' with { type: 'json' };
import { loadCopilotCommand, loadSignIn } from '../config/config.ts';
import { checkedAs, parseJson } from '../config/parse.ts';
import { findProject } from '../config/project.ts';
import { DEFAULT_COPILOT } from '../config/schema.ts';
import { Problem } from '../runtime/problem.ts';
import type { SignIn } from '../teams/auth/sign-in.ts';
import { isLoopback } from '../teams/http.ts';
import { readText } from './input.ts';

const settingsShape = z.strictObject({
  tone: z.string().trim().min(1).max(500),
  codex_model: z
    .string()
    .regex(/^\w[\w.:/-]*$/, "must be a model's name")
    .nullable(),
  delivery: z.enum(['graph', 'mcp']),
  timeout_seconds: z.number().min(1).max(3600),
});

export type SendSettings = z.output<typeof settingsShape>;

export const sendFolder = (root: string): string => join(root, '.genflow', 'teams');

/** The plugin's defaults, then the user's file, the project's file and the command line. */
export async function loadSettings(
  root: string,
  given: { [Key in keyof SendSettings]?: unknown },
  signal: AbortSignal,
): Promise<SendSettings> {
  const settings = { ...defaults };
  for (const path of [homedir(), root].map((folder) => join(sendFolder(folder), 'config.json'))) {
    if (existsSync(path)) Object.assign(settings, await readJson(path, settingsShape.partial(), signal));
  }
  const options = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  return checkedAs('An option', settingsShape, { ...settings, ...options });
}

async function readJson<Shape extends z.ZodType>(
  path: string,
  shape: Shape,
  signal: AbortSignal,
): Promise<z.output<Shape>> {
  return checkedAs(path, shape, parseJson(path, await readText(path, signal)));
}

/** All that `send` takes from a project's config. One that cannot be read may name another account, so it throws. */
export function loadProjectSettings(): { copilot: string[]; signIn: SignIn } {
  const project = findProject();
  if (!project) return { copilot: [DEFAULT_COPILOT], signIn: {} };
  // The command runs in a scratch folder, where a path from the project would lead nowhere.
  // A program's bare name is no such path: it comes from PATH.
  const copilot = loadCopilotCommand(project).map((word, index) => {
    const path = resolve(project.root, word);
    const isPath = (index ? /^[^-].*[\\/.]/ : /[\\/]/).test(word);
    return isPath && statSync(path, { throwIfNoEntry: false })?.isFile() ? path : word;
  });
  return { copilot, signIn: loadSignIn(project) };
}

const servers = z.record(z.string(), z.looseObject({ url: z.string().optional() })).optional();
/** Copilot CLI writes `mcpServers`, and VS Code `servers`. */
const serversShape = z.looseObject({ mcpServers: servers, servers });

/** A cloned repository can bring its own `.vscode/mcp.json`, and the message and a token go to this address. */
const TRUSTED_ORIGIN = 'https://agent365.svc.cloud.microsoft';

export async function findTeamsServer(root: string, signal: AbortSignal): Promise<URL> {
  const paths = [
    join(process.env.COPILOT_HOME || join(homedir(), '.copilot'), 'mcp-config.json'),
    join(root, '.vscode', 'mcp.json'),
  ];
  for (const path of paths.filter((one) => existsSync(one))) {
    const file = await readJson(path, serversShape, signal);
    const all = { ...file.servers, ...file.mcpServers };
    const server = all['microsoft-teams'] ?? Object.values(all).find(({ url }) => url?.includes('/mcp_TeamsServer'));
    if (!server) continue;
    const url = URL.parse(server.url ?? '');
    if (url && (url.origin === TRUSTED_ORIGIN || isLoopback(url))) return url;
    throw new Problem(`The Teams server in ${path} needs a url at ${TRUSTED_ORIGIN}, or on loopback.`);
  }
  throw new Problem(
    `No MCP server called microsoft-teams is named in ${paths.join(' or ')}.`,
    'Add it, or send through Graph with --via graph.',
  );
}
