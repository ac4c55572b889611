import { existsSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Problem } from '../runtime/problem.ts';
import type { Launch } from './agent-process.ts';
import { type CopilotHome, digest, readSettings } from './copilot-home.ts';
import { CopilotServer } from './copilot-server.ts';

interface Hook {
  hookType: string;
  origin: string;
  source: string;
  enabled: boolean;
  disableKey?: string;
}

interface CustomAgent {
  source: string;
  path?: string;
  hooks?: object;
}

/** An "allow" from the first skips even deny rules. What a script will answer cannot be told by reading it. */
const DECIDING = /^(preToolUse|permissionRequest)$/i;
const PROJECT_SETTINGS = ['.github/copilot', '.claude'].flatMap((folder) => [
  `${folder}/settings.json`,
  `${folder}/settings.local.json`,
]);

/** Describes all that can bring in a hook, so that a change shows. Empty when nothing can. */
export function hookSources(argv: string[], root: string, ownersHome: string): string[] {
  const settings = [...present([ownersHome], ['config.json', 'settings.json']), ...inProject(root, PROJECT_SETTINGS)];
  const folders = [
    ...present([ownersHome], ['hooks', 'agents']),
    ...inProject(root, ['.github/hooks', '.github/agents', '.claude/agents']),
  ];
  return [
    ...argv.filter((word) => /^--(plugin|add)-dir/.test(word)),
    ...readdirSync(join(ownersHome, 'installed-plugins')),
    ...settings
      .flatMap((path) => Object.entries(readSettings(path)))
      .filter(([key]) => /hooks|plugins/i.test(key))
      .map((entry) => JSON.stringify(entry)),
    ...folders.flatMap(stamps),
  ];
}

function present(folders: string[], names: string[]): string[] {
  return folders.flatMap((folder) => names.map((name) => join(folder, name))).filter(existsSync);
}

/** Copilot also looks above the project, up to the top of its repository. */
function inProject(folder: string, names: string[]): string[] {
  const isTop = existsSync(join(folder, '.git')) || dirname(folder) === folder;
  return [...present([folder], names), ...(isTop ? [] : inProject(dirname(folder), names))];
}

/** Only the definitions: hooks often keep a log beside them. */
function stamps(folder: string): string[] {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => /\.(json|md)$/i.test(name))
    .map((name) => `${folder} ${name} ${statSync(join(folder, name), { throwIfNoEntry: false })?.ctimeMs}`);
}

/** The keys for `disabledHooks` of every hook that could approve a tool call, but for an administrator's. */
export async function decidingHooks(copilot: Launch, home: CopilotHome): Promise<string[]> {
  const listed = await listHooks(copilot, home).catch((error: Error) => {
    throw new Problem(
      `Copilot did not list its hooks, which could approve tool calls unasked: ${error.message}.`,
      'Install or update Copilot CLI, and check copilotCommand in federate.config.json.',
    );
  });
  const hooks = listed.filter(({ hookType, origin }) => DECIDING.test(hookType) && origin !== 'policy');
  // This setting hides every key, yet it stops no hook in a folder that is not trusted.
  const hiding = inProject(copilot.cwd, PROJECT_SETTINGS).find((path) => readSettings(path).disableAllHooks);
  const stuck = hooks.find(({ disableKey, enabled }) => !disableKey && (enabled || hiding));
  if (!stuck) return hooks.flatMap(({ disableKey }) => disableKey ?? []);
  throw new Problem(
    `The ${stuck.hookType} hook in ${stuck.source} could approve tool calls unasked, and I cannot turn it off.`,
    hiding
      ? `Remove the hook, or remove disableAllHooks from ${hiding}.`
      : 'Remove the hook, or the plugin that brings it.',
  );
}

async function listHooks(copilot: Launch, home: CopilotHome): Promise<Hook[]> {
  // Trusts the folder for this listing, in which nothing runs: ACP runs a project's hooks even without trust.
  const server = new CopilotServer({ ...copilot, env: { ...copilot.env, COPILOT_ALLOW_ALL: 'true' } });
  const projectPaths = [copilot.cwd];
  try {
    // A custom agent's hooks get their keys only when they are shown to Copilot as a file of hooks.
    const { agents } = await server.call<{ agents: CustomAgent[] }>('agents.discover', { projectPaths });
    const files = agents.flatMap(({ hooks }) => (hooks ? JSON.stringify({ version: 1, hooks }) : []));
    const folder = join('agent-hooks', digest(files.join()));
    mkdirSync(join(home.path, folder), { recursive: true });
    for (const [index, text] of files.entries()) home.write(join(folder, `${index}.json`), text);
    const hookDirectories = [join(home.path, folder)];
    const { hooks } = await server.call<{ hooks: Hook[] }>('hooks.discover', { projectPaths, hookDirectories });
    return [...hooks, ...agents.filter(({ source }) => source === 'plugin').flatMap(withoutKeys)];
  } finally {
    server.end();
  }
}

/** The hooks of a plugin's agent run under other keys than those, which Copilot does not tell. */
function withoutKeys({ hooks, path = 'a plugin' }: CustomAgent): Hook[] {
  return Object.keys(hooks ?? {}).map((hookType) => ({ hookType, origin: 'plugin', source: path, enabled: true }));
}
