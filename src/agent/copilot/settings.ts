import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { type ParseError, parse } from 'jsonc-parser';
import { pathWithin, readIfPresent } from '../../runtime/files.ts';
import { Problem } from '../../runtime/problem.ts';
import { ALERT_VARIABLE } from '../../secrets/values.ts';

/** Hooks by event, as Copilot's files define them. */
export type HookTable = Record<string, unknown>;

/** A plugin as Copilot records it. */
export interface Plugin {
  name: string;
  marketplace: string;
  cache_path?: string;
  source?: object;
  enabled?: boolean;
}

/** The keys that we read in Copilot's settings, its `config.json`, and the manifests of plugins and marketplaces. */
export interface CopilotSettings {
  [key: string]: unknown;
  name?: string;
  model?: string;
  hooks?: HookTable;
  disabledHooks?: string[];
  skillDirectories?: string[];
  trustedFolders?: string[];
  sandbox?: { enabled?: boolean };
  installedPlugins?: Plugin[];
  installed_plugins?: Plugin[];
  enabledPlugins?: Record<string, boolean>;
  extraKnownMarketplaces?: Record<string, { source?: { path?: string; source?: string } }>;
  plugins?: { name: string; source: unknown }[];
  metadata?: { pluginRoot?: string };
}

const PROJECT_SETTINGS = ['.claude', '.github/copilot'].flatMap((folder) => [
  `${folder}/settings.json`,
  `${folder}/settings.local.json`,
]);
const MANIFEST_FOLDERS = ['.plugin', '.', '.github/plugin', '.claude-plugin'];

/** One of Copilot's settings files, which may hold comments. A missing or empty one has no settings. */
export function readSettings(path: string): CopilotSettings {
  const errors: ParseError[] = [];
  const settings = parse(readIfPresent(path) ?? '', errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors.length) throw new Problem(`Copilot's settings in ${path} are not valid JSON.`, 'Correct that file.');
  return settings ?? {};
}

/** For files that others wrote. Copilot skips a broken one, so it must not stop us. */
export const readLeniently = (path: string): CopilotSettings =>
  (existsSync(path) && statSync(path).isFile() && parse(readIfPresent(path) ?? '')) || {};

const present = (folder: string, names: string[]): string[] =>
  names.map((name) => resolve(folder, name)).filter(existsSync);

/** Copilot also looks above the project, up to the top of its repository. */
export function inProject(folder: string, names: string[]): string[] {
  const isTop = existsSync(join(folder, '.git')) || dirname(folder) === folder;
  return [...present(folder, names), ...(isTop ? [] : inProject(dirname(folder), names))];
}

export const repositoryTop = (root: string): string => dirname(inProject(root, ['.git'])[0] ?? join(root, '.git'));

/** Older versions kept settings in `config.json`, beside the sign-in. */
export const userSettingsFiles = (home: string): string[] => present(home, ['config.json', 'settings.json']);
export const projectSettingsFiles = (root: string): string[] => inProject(root, PROJECT_SETTINGS);
export const userSettings = (home: string): CopilotSettings =>
  Object.assign({}, ...userSettingsFiles(home).map(readSettings));

/** The project's file that turns all hooks off, if there is one. */
export const hookSwitch = (root: string): string | undefined =>
  projectSettingsFiles(root).find((path) => readSettings(path).disableAllHooks);

function manifest(folder: string, name: string): CopilotSettings {
  const [path] = MANIFEST_FOLDERS.flatMap((inner) => present(folder, [join(inner, name)]));
  return path ? readLeniently(path) : {};
}

/** The enabled plugins of marketplaces on this machine, which the terminal loads in place and ACP leaves out. */
export function localPlugins(home: string, root: string): Plugin[] {
  const own = userSettings(home);
  const isTrusted = own.trustedFolders?.some((folder) => pathWithin(folder, root) !== null);
  const layers = [own, ...(isTrusted ? projectSettingsFiles(root).map(readSettings) : [])];
  const enabled: Record<string, boolean> = Object.assign({}, ...layers.map((layer) => layer.enabledPlugins));
  const markets = new Map(layers.flatMap((layer) => Object.entries(layer.extraKnownMarketplaces ?? {})));
  return [...markets].flatMap(([marketplace, { source }]) => {
    if (source?.source !== 'directory' || !source.path) return [];
    const folder = resolve(repositoryTop(root), source.path);
    const { plugins = [], metadata } = manifest(folder, 'marketplace.json');
    return plugins.flatMap(({ name, source: path }) =>
      enabled[`${name}@${marketplace}`] && typeof path === 'string'
        ? { name, marketplace, cache_path: resolve(folder, metadata?.pluginRoot ?? '.', path) }
        : [],
    );
  });
}

/** Every value of a flag, given as `--flag=a` or as `--flag a b`. */
export function valuesOf(argv: string[], flag: string): string[] {
  const words = argv.flatMap((word) => (word.startsWith(`${flag}=`) ? [flag, word.slice(flag.length + 1)] : word));
  const flagOf = (index: number): string | undefined =>
    words.slice(0, index + 1).findLast((one) => one.startsWith('-'));
  return words.filter((word, index) => word !== flag && flagOf(index) === flag);
}

/** The model that the owner has chosen. With none, Copilot picks one. */
export const configuredModel = (argv: string[], env: NodeJS.ProcessEnv, home: string): string | undefined =>
  valuesOf(argv, '--model').at(-1) || env.COPILOT_MODEL || userSettings(home).model;

/** The plugins that `--plugin-dir` names in a command. */
function pluginsOfCommand(argv: string[], root: string): Plugin[] {
  return valuesOf(argv, '--plugin-dir')
    .map((word) => resolve(root, word))
    .map((path) => ({
      name: manifest(path, 'plugin.json').name ?? basename(path),
      marketplace: '',
      cache_path: path,
      source: { source: 'local', path },
    }));
}

/** Every plugin that Copilot loads with this command, from the owner's home. */
export function pluginsOf(argv: string[], home: string, root: string): Plugin[] {
  const own = userSettings(home);
  const installed = own.installedPlugins ?? own.installed_plugins ?? [];
  return [...pluginsOfCommand(argv, root), ...localPlugins(home, root), ...installed];
}

/** Describes all that can bring in a hook, so that a change shows. Empty when nothing can. */
export function hookSources(argv: string[], home: string, root: string): string[] {
  const plugins = pluginsOf(argv, home, root).flatMap(({ cache_path }) => cache_path ?? []);
  const folders = [
    ...present(home, ['hooks', 'agents']),
    ...inProject(root, ['.github/hooks', '.github/agents', '.claude/agents']),
    ...plugins.flatMap((plugin) => present(plugin, ['agents'])),
  ];
  return [
    ...argv.filter((word) => word.startsWith('--add-dir')),
    ...readdirSync(join(home, 'installed-plugins')),
    ...plugins.map((plugin) => JSON.stringify([plugin, pluginHooks(plugin)])),
    ...[...userSettingsFiles(home), ...projectSettingsFiles(root)]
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

/** A manifest holds its hooks, or names their files, or leaves them in one of the usual places. */
export function pluginHooks(folder: string): HookTable[] {
  const usual = ['hooks.json', 'hooks/hooks.json', 'com.github.copilot/hooks/hooks.json'];
  const declared: unknown[] = [manifest(folder, 'plugin.json').hooks ?? usual].flat();
  return declared
    .map((entry) => (typeof entry === 'string' ? readLeniently(resolve(folder, entry)) : (entry as CopilotSettings)))
    .map((file) => file.hooks ?? file);
}

/** The environment without the variables that let Copilot skip permission requests, or answer them itself, or ring the owner. */
export function copilotEnv(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const skipsRequests = /^COPILOT_(ALLOW_|ASSISTED_APPROVAL)/i;
  return Object.fromEntries(
    Object.entries(env).filter(([name]) => !skipsRequests.test(name) && name.toUpperCase() !== ALERT_VARIABLE),
  );
}
