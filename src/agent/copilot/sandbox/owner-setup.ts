import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { ProviderConfig, SessionConfig } from '@github/copilot-sdk';
import type { CopilotHome } from '../home.ts';
import { RELAY_PLUGIN } from '../relay.ts';
import { configuredModel, inProject, pluginsOf, readLeniently, userSettings, valuesOf } from '../settings.ts';

/** What Copilot takes from its flags, variables and settings over ACP, and must be told by an SDK client. */
export interface OwnerSetup {
  config: SessionConfig;
  denied: { kind: string; argument: string | null }[];
  /** Hooks and skills run their scripts in the sandbox, so these must be readable there. */
  folders: string[];
}

/** The project's part comes from the owner's checkout: a skill or a custom agent can approve calls and name servers. */
export function ownerSetup(argv: string[], env: NodeJS.ProcessEnv, home: CopilotHome): OwnerSetup {
  const { owners, root } = home;
  const settings = userSettings(owners);
  const all = (flag: string): string[] => valuesOf(argv, flag);
  const list = (flag: string): string[] | undefined =>
    all(flag).length ? all(flag).flatMap((value) => value.split(',')) : undefined;
  const setting = <Value>(key: string): Value | undefined => settings[key] as Value | undefined;
  const own = (name: string, parents: string[]): string[] => [
    ...[join(owners, name)].filter(existsSync),
    ...inProject(
      root,
      parents.map((parent) => join(parent, name)),
    ),
  ];

  const skills = [...own('skills', ['.github', '.agents', '.claude']), ...pathsIn(env.COPILOT_SKILLS_DIRS, root)];
  const plugins = pluginsOf(argv, owners, root)
    .filter(
      ({ enabled, name, marketplace }) => (settings.enabledPlugins?.[`${name}@${marketplace}`] ?? enabled) !== false,
    )
    .flatMap(({ cache_path }) => cache_path ?? []);
  const servers = [`@${join(owners, 'mcp-config.json')}`, ...all('--additional-mcp-config')].map(
    (value) => (value.startsWith('@') ? readLeniently(resolve(root, value.slice(1))) : JSON.parse(value)).mcpServers,
  );
  const provider = providerOf(env);
  // Copilot takes no classic token.
  const token = [env.COPILOT_GITHUB_TOKEN, env.GH_TOKEN, env.GITHUB_TOKEN].find(
    (one) => one && !one.startsWith('ghp_'),
  );
  const config: SessionConfig = {
    streaming: true,
    model: configuredModel(argv, env, owners),
    reasoningEffort: (all('--reasoning-effort').at(-1) ?? setting('effortLevel')) as SessionConfig['reasoningEffort'],
    contextTier: (all('--context').at(-1) ?? setting('contextTier')) as SessionConfig['contextTier'],
    provider,
    gitHubToken: provider ? undefined : token,
    agent: all('--agent').at(-1),
    availableTools: list('--available-tools'),
    excludedTools: [...(list('--excluded-tools') ?? []), ...(argv.includes('--no-ask-user') ? ['ask_user'] : [])],
    skipCustomInstructions: argv.includes('--no-custom-instructions'),
    instructionDirectories: pathsIn(env.COPILOT_CUSTOM_INSTRUCTIONS_DIRS, root),
    skillDirectories: skills,
    disabledSkills: setting('disabledSkills'),
    agentDirectories: own('agents', ['.github', '.claude']),
    pluginDirectories: [...plugins, join(home.path, RELAY_PLUGIN)],
    mcpServers: Object.assign({}, ...servers),
    disabledMcpServers: [...all('--disable-mcp-server'), ...(setting<string[]>('disabledMcpServers') ?? [])],
  };
  const urls = [...(list('--deny-url') ?? []), ...(setting<string[]>('deniedUrls') ?? [])];
  const rules = [...all('--deny-tool'), ...urls.map((url) => `url(${url})`)].join();
  const denied = [...rules.matchAll(/([^\s,()]+)(?:\((.*?)\)(?=\s*,|$))?/g)].map(([, kind = '', argument]) => ({
    kind,
    argument: argument ?? null,
  }));
  return { config, denied, folders: [...skills, ...plugins, ...own('hooks', ['.github'])] };
}

const pathsIn = (list: string | undefined, root: string): string[] =>
  (list?.split(',') ?? [])
    .filter(Boolean)
    .map((path) => resolve(root, path.trim()))
    .filter(existsSync);

/** The variables are those of `copilot help environment`. */
function providerOf(env: NodeJS.ProcessEnv): ProviderConfig | undefined {
  const get = <Value = string>(name: string): Value | undefined =>
    (env[`COPILOT_PROVIDER_${name}`] || undefined) as Value | undefined;
  const baseUrl = get('BASE_URL');
  if (!baseUrl) return undefined;
  const headers = [...(get('HEADERS') ?? '').replaceAll('\\n', '\n').matchAll(/^\s*([^:\s]+)\s*:(.*)$/gm)];
  const apiVersion = get('AZURE_API_VERSION');
  return {
    baseUrl,
    type: get('TYPE'),
    wireApi: get('WIRE_API'),
    transport: get('TRANSPORT'),
    apiKey: get('API_KEY'),
    apiKeyCommand: get('API_KEY_COMMAND'),
    bearerToken: get('BEARER_TOKEN'),
    azure: apiVersion ? { apiVersion } : undefined,
    headers: Object.fromEntries(headers.map(([, name, value = '']) => [name, value.trim()])),
    modelId: get('MODEL_ID'),
    wireModel: get('WIRE_MODEL'),
    maxPromptTokens: Number(get('MAX_PROMPT_TOKENS')) || undefined,
    maxOutputTokens: Number(get('MAX_OUTPUT_TOKENS')) || undefined,
  };
}
