// A program of its own, which launch.ts runs and which ends at once: the SDK would cost the daemon 7 MB for good.
import { basename, dirname, join, relative, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import type { CopilotClient } from '@github/copilot-sdk';
import { Problem } from '../../runtime/problem.ts';
import { startProgram } from '../../runtime/spawn.ts';
import { MINUTE, within } from '../../runtime/time.ts';
import type { Launch } from '../acp/process.ts';
import { CopilotHome, digest, type HookPlan } from './home.ts';
import * as relay from './relay.ts';
import { clientOf, SERVER_FLAGS } from './sdk.ts';
import * as settings from './settings.ts';

type Command = Pick<Launch, 'argv' | 'cwd' | 'env'>;

interface Hook {
  hookType: string;
  origin: string;
  source?: string;
  enabled: boolean;
  disableKey?: string;
}

const given = (await json(process.stdin)) as Command;
const answer = await planHooks(given, new CopilotHome(given.cwd, process.env)).then(
  (plan) => ({ plan }),
  ({ message, hint }: Problem) => ({ message, hint }),
);
process.stdout.write(JSON.stringify(answer), () => process.exit());

/** What to do about every hook that could approve a tool call, but for an administrator's. */
async function planHooks(copilot: Command, home: CopilotHome): Promise<HookPlan> {
  // Trusts the folder for this listing, in which nothing runs: ACP runs a project's hooks even without trust.
  const trusting = { ...copilot, env: { ...copilot.env, COPILOT_ALLOW_ALL: 'true' } };
  const listing = askCopilot(trusting, (rpc) => listHooks(rpc, copilot.argv, home));
  const { hooks, definitions } = await listing.catch((error: Error) => {
    throw new Problem(
      `Copilot did not list its hooks, which could approve tool calls unasked: ${error.message}.`,
      'Install or update Copilot CLI, and check copilotCommand in federate.config.json.',
    );
  });
  // This setting hides every key, yet it stops no hook in a folder that is not trusted.
  const hiding = settings.hookSwitch(home.root);
  const stuck = hooks.find(({ disableKey, enabled }) => !disableKey && (enabled || hiding));
  if (stuck) {
    const hint = hiding ? `or remove disableAllHooks from ${hiding}` : 'or the plugin that brings it';
    const message = `The ${stuck.hookType} hook in ${stuck.source} could approve tool calls unasked`;
    throw new Problem(`${message}, and I cannot turn it off.`, `Remove the hook, ${hint}.`);
  }

  const own = settings.userSettings(home.owners);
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
    relays: relay.relaysOf(kept, home.path),
    unrelayed: [...new Set(kept.filter(({ action }) => action.url).map(({ source }) => source))],
  };
}

async function listHooks(
  rpc: CopilotClient['rpc'],
  argv: string[],
  home: CopilotHome,
): Promise<{ hooks: Hook[]; definitions: (relay.HookDefinition & { key?: string })[] }> {
  const projectPaths = [home.root];
  const discover = async (hookDirectories: string[]): Promise<Hook[]> => {
    const { hooks } = await rpc.hooks.discover({ projectPaths, hookDirectories });
    return hooks.filter((hook) => relay.DECIDING.test(hook.hookType) && hook.origin !== 'policy');
  };
  const { agents } = await rpc.agents.discover({ projectPaths });
  const listed = (await discover([])).filter(({ source }) => source !== relay.RELAY_PLUGIN);
  const sources = new Map(listed.map((hook) => [hook.source, hook]));
  const found = [
    ...[...sources.values()].flatMap((hook) => definitionsBehind(hook, argv, home)),
    ...agents.flatMap(({ hooks, name, path = name }) => relay.definitionsIn(hooks, { source: path, agent: name })),
  ];

  // Shown each definition as a file of its own, Copilot tells whether it is valid, and its key.
  const files = found.map(({ event, action }) => JSON.stringify({ version: 1, hooks: { [event]: [action] } }));
  const name = digest(files.join());
  for (const [index, text] of files.entries()) home.write(join('hook-keys', name, `${name}-${index}.json`), text);
  const shown = files.length ? await discover([join(home.path, 'hook-keys', name)]) : [];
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
}

/** Copilot names a hook's source, but not its command. */
function definitionsBehind({ origin, source = '' }: Hook, argv: string[], home: CopilotHome): relay.HookDefinition[] {
  const top = settings.repositoryTop(home.root);
  if (origin === 'plugin') {
    const plugin = settings.pluginsOf(argv, home.owners, home.root).find((one) => relay.pluginLabel(one) === source);
    return plugin?.cache_path
      ? relay.pluginDefinitions(settings.pluginHooks(plugin.cache_path), plugin, home.path, top)
      : [];
  }
  const inline = origin === 'user' ? settings.userSettingsFiles(home.path) : settings.projectSettingsFiles(home.root);
  return (/\.json$/i.test(source) ? [resolve(home.root, source)] : inline).flatMap((path) =>
    relay.definitionsIn(settings.readLeniently(path).hooks, {
      source,
      variables: { COPILOT_HOOK_DIR: dirname(path) },
      project: origin === 'repository' ? { top, file: relative(top, path) } : undefined,
    }),
  );
}

/** Asks a short-lived Copilot, in the protocol of its SDK, the questions that ACP has no call for. */
async function askCopilot<Answer extends object>(
  { argv, cwd, env }: Command,
  ask: (rpc: CopilotClient['rpc']) => Promise<Answer>,
): Promise<Answer> {
  const child = startProgram([...argv, ...SERVER_FLAGS], { cwd, env });
  child.stderr.resume();
  const gone = new Promise<never>((_, reject) => {
    child.on('error', reject).on('exit', (code) => reject(new Error(`it exited with ${code}`)));
  });
  const asked = clientOf(child).then(async (client) => {
    await client.start();
    return ask(client.rpc);
  });
  try {
    const answer = await within(MINUTE, Promise.race([gone, asked]));
    if (answer) return answer;
    child.kill();
    throw new Error('it did not answer');
  } finally {
    child.stdin.end();
  }
}
