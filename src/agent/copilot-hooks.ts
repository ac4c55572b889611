import { mkdirSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { Problem } from '../runtime/problem.ts';
import type { Launch } from './agent-process.ts';
import { type CopilotHome, digest } from './copilot-home.ts';
import {
  DECIDING,
  type Definition,
  definitionsIn,
  pluginDefinitions,
  pluginLabel,
  RELAY_PLUGIN,
  relaysOf,
} from './copilot-relay.ts';
import { CopilotServer } from './copilot-server.ts';
import {
  type HookTable,
  hookSwitch,
  inProject,
  localPlugins,
  type Plugin,
  pluginHooks,
  pluginsOfCommand,
  present,
  projectSettingsFiles,
  readLeniently,
  readSettings,
  repositoryTop,
  userSettings,
  userSettingsFiles,
} from './copilot-settings.ts';

interface Hook {
  hookType: string;
  origin: string;
  source?: string;
  enabled: boolean;
  disableKey?: string;
}

interface CustomAgent {
  name: string;
  source: string;
  path?: string;
  hooks?: HookTable;
}

/** Copilot cannot ignore only a hook's approvals. So each deciding hook is disabled, and a relay runs it instead. */
export interface HookPlan {
  /** Keys for `disabledHooks`. */
  disabled: string[];
  relays: HookTable;
  /** The sources of hooks that no relay can run. The calls that they match are denied. */
  unrelayed: string[];
}

export const NO_HOOKS: HookPlan = { disabled: [], relays: {}, unrelayed: [] };

function pluginsOf(argv: string[], home: CopilotHome): Plugin[] {
  const installed = userSettings(home.path).installedPlugins ?? [];
  return [...pluginsOfCommand(argv, home.root), ...localPlugins(home.owners, home.root), ...installed].filter(
    ({ name }) => name !== RELAY_PLUGIN,
  );
}

/** Describes all that can bring in a hook, so that a change shows. Empty when nothing can. */
export function hookSources(argv: string[], home: CopilotHome): string[] {
  const plugins = pluginsOf(argv, home).flatMap(({ cache_path }) => cache_path ?? []);
  const folders = [
    ...present(home.owners, ['hooks', 'agents']),
    ...inProject(home.root, ['.github/hooks', '.github/agents', '.claude/agents']),
    ...plugins.flatMap((plugin) => present(plugin, ['agents'])),
  ];
  return [
    ...argv.filter((word) => word.startsWith('--add-dir')),
    ...readdirSync(join(home.owners, 'installed-plugins')),
    ...plugins.map((plugin) => JSON.stringify([plugin, pluginHooks(plugin)])),
    ...[...userSettingsFiles(home.owners), ...projectSettingsFiles(home.root)]
      .flatMap((path) => Object.entries(readSettings(path)))
      .filter(([key]) => /hooks|plugins/i.test(key))
      .map((entry) => JSON.stringify(entry)),
    ...folders.flatMap(stamps),
  ];
}

/** Only the definitions: hooks often keep a log beside them. */
function stamps(folder: string): string[] {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => /\.(json|md)$/i.test(name))
    .map((name) => `${folder} ${name} ${statSync(join(folder, name), { throwIfNoEntry: false })?.ctimeMs}`);
}

/** What to do about every hook that could approve a tool call, but for an administrator's. */
export async function planHooks(copilot: Launch, home: CopilotHome): Promise<HookPlan> {
  const { hooks, definitions } = await listHooks(copilot, home).catch((error: Error) => {
    throw new Problem(
      `Copilot did not list its hooks, which could approve tool calls unasked: ${error.message}.`,
      'Install or update Copilot CLI, and check copilotCommand in federate.config.json.',
    );
  });
  // This setting hides every key, yet it stops no hook in a folder that is not trusted.
  const hiding = hookSwitch(home.root);
  const stuck = hooks.find(({ disableKey, enabled }) => !disableKey && (enabled || hiding));
  if (stuck) {
    const hint = hiding ? `or remove disableAllHooks from ${hiding}` : 'or the plugin that brings it';
    const message = `The ${stuck.hookType} hook in ${stuck.source} could approve tool calls unasked`;
    throw new Problem(`${message}, and I cannot turn it off.`, `Remove the hook, ${hint}.`);
  }

  const own = userSettings(home.owners);
  const isOn = (key?: string): boolean => !own.disableAllHooks && !own.disabledHooks?.includes(key ?? '');
  const running = hooks.filter(({ disableKey }) => isOn(disableKey));
  const count = (list: { source?: string }[], source?: string): number =>
    list.filter((one) => one.source === source).length;
  const lost = running.find(({ source }) => count(definitions, source) < count(hooks, source));
  if (lost) {
    const message = `I cannot read the ${lost.hookType} hook of ${lost.source}, so its denials would not hold.`;
    throw new Problem(message, `Define it in a file in ${join(home.owners, 'hooks')} instead, or remove it.`);
  }
  const kept = definitions.filter(({ key, source }) => isOn(key) && count(running, source));
  return {
    disabled: hooks.flatMap(({ disableKey }) => disableKey ?? []),
    relays: relaysOf(kept, home.path),
    unrelayed: [...new Set(kept.filter(({ action }) => action.url).map(({ source }) => source))],
  };
}

async function listHooks(
  copilot: Launch,
  home: CopilotHome,
): Promise<{ hooks: Hook[]; definitions: (Definition & { key?: string })[] }> {
  // Trusts the folder for this listing, in which nothing runs: ACP runs a project's hooks even without trust.
  const server = new CopilotServer({ ...copilot, env: { ...copilot.env, COPILOT_ALLOW_ALL: 'true' } });
  const projectPaths = [home.root];
  const discover = async (hookDirectories: string[]): Promise<Hook[]> => {
    const { hooks } = await server.call<{ hooks: Hook[] }>('hooks.discover', { projectPaths, hookDirectories });
    return hooks.filter((hook) => DECIDING.test(hook.hookType) && hook.origin !== 'policy');
  };
  try {
    const { agents } = await server.call<{ agents: CustomAgent[] }>('agents.discover', { projectPaths });
    const listed = (await discover([])).filter(({ source }) => source !== RELAY_PLUGIN);
    const sources = new Map(listed.map((hook) => [hook.source, hook]));
    const found = [
      ...[...sources.values()].flatMap((hook) => definitionsBehind(hook, copilot.argv, home)),
      ...agents.flatMap(({ hooks, name, path = name }) => definitionsIn(hooks, { source: path, agent: name })),
    ];

    // Shown each definition as a file of its own, Copilot tells whether it is valid, and its key.
    const files = found.map(({ event, action }) => JSON.stringify({ version: 1, hooks: { [event]: [action] } }));
    const name = digest(files.join());
    mkdirSync(join(home.path, 'hook-keys', name), { recursive: true });
    for (const [index, text] of files.entries()) home.write(join('hook-keys', name, `${name}-${index}.json`), text);
    const shown = await discover([join(home.path, 'hook-keys', name)]);
    const valid = found.flatMap((definition, index) => {
      const hook = shown.find(({ source = '' }) => basename(source) === `${name}-${index}.json`);
      return hook ? { definition, hook } : [];
    });

    const ofAgents = valid.flatMap(({ definition: { agent, source }, hook }) => {
      // The hooks of a plugin's agent run under other keys than these, which Copilot does not tell.
      const hasKey = !agents.some((one) => one.name === agent && one.source === 'plugin');
      return agent ? { ...hook, source, ...(hasKey ? {} : { enabled: true, disableKey: undefined }) } : [];
    });
    const definitions = valid.map(({ definition, hook }) => ({ ...definition, key: hook.disableKey }));
    return { hooks: [...listed, ...ofAgents], definitions };
  } finally {
    server.end();
  }
}

/** Copilot names a hook's source, but not its command. */
function definitionsBehind({ origin, source = '' }: Hook, argv: string[], home: CopilotHome): Definition[] {
  const top = repositoryTop(home.root);
  if (origin === 'plugin') {
    const plugin = pluginsOf(argv, home).find((one) => pluginLabel(one) === source);
    return plugin?.cache_path ? pluginDefinitions(pluginHooks(plugin.cache_path), plugin, home.path, top) : [];
  }
  const inline = origin === 'user' ? userSettingsFiles(home.path) : projectSettingsFiles(home.root);
  return (/\.json$/i.test(source) ? [resolve(home.root, source)] : inline).flatMap((path) =>
    definitionsIn(readLeniently(path).hooks, {
      source,
      variables: { COPILOT_HOOK_DIR: dirname(path) },
      project: origin === 'repository' ? { top, file: relative(top, path) } : undefined,
    }),
  );
}
