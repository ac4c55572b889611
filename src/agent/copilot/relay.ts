import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { HookTable, Plugin } from './settings.ts';

export const RELAY_PLUGIN = 'teams-presence-denials';
/** An "allow" from the first skips even deny rules. What a script will answer cannot be told by reading it. */
export const DECIDING = /^(preToolUse|permissionRequest)$/i;

/** One hook, in Copilot's words. */
interface HookAction {
  matcher?: string;
  hooks?: HookAction[];
  bash?: string;
  powershell?: string;
  command?: string;
  exec?: string;
  args?: string[];
  url?: string;
  cwd?: string;
  env?: Record<string, string>;
  timeout?: number;
  timeoutSec?: number;
}

/** A hook, with what Copilot would have told it had it run from its own place. */
export interface HookDefinition {
  event: string;
  action: HookAction;
  source: string;
  variables?: Record<string, string>;
  /** It applies to this custom agent alone. */
  agent?: string;
  /** A project's hook: the top of the repository, and the file that defines it, from there. */
  project?: { top: string; file: string };
}

/** Runs on its own before a tool call, so it is text that no bundler rewrites. If it fails, Copilot approves nothing. */
export const RELAY_SCRIPT = String.raw`
const { spawnSync } = require('node:child_process');
const { existsSync, readFileSync } = require('node:fs');
const { join, resolve } = require('node:path');

const { event, action, source, variables = {}, agent, project } = JSON.parse(Buffer.from(process.argv[2], 'base64'));
const input = readFileSync(0, 'utf8');

/** A call names its subagent. An agent chosen with --agent is only in the session's events, which are saved late. */
function isFor({ agentType, agent_type, sessionId, session_id }) {
  if (agentType ?? agent_type) return (agentType ?? agent_type) === agent;
  const path = join(__dirname, '..', 'session-state', sessionId ?? session_id, 'events.jsonl');
  for (let tries = 0; tries < 40; tries++) {
    const events = existsSync(path) ? readFileSync(path, 'utf8') : '';
    const choices = (events.match(/^\{"type":"subagent\.(de)?selected".*/gm) ?? []).map(parsed);
    if (events.includes('"user.message"')) return choices.findLast((one) => one && !one.agentId)?.data.agentName === agent;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  }
  return true;
}

function run() {
  // A team in a worktree has its own copy of the project's hooks.
  const here = process.env.COPILOT_PROJECT_DIR;
  const top = project && !existsSync(join(here, project.file)) ? project.top : here;
  const inherited = Object.entries(process.env).filter(([name]) => !/^(COPILOT_|CLAUDE_)?PLUGIN_(ROOT|DATA)$/.test(name));
  const env = { ...Object.fromEntries(inherited), ...variables, COPILOT_PROJECT_DIR: top, CLAUDE_PROJECT_DIR: top };
  const cwd = resolve(variables.PLUGIN_ROOT ?? top, action.cwd ?? '.');
  // Windows would look for the program in the project first.
  process.env.NoDefaultCurrentDirectoryInExePath = '1';
  const start = (program, ...args) => spawnSync(program, args, { input, cwd, env, windowsHide: true, maxBuffer: 1e7 });
  if (action.exec) return start(action.exec, ...(action.args ?? []));
  const command = action[process.platform === 'win32' ? 'powershell' : 'bash'] ?? action.command;
  if (!command) process.exit();
  if (process.platform !== 'win32') return start('bash', '--norc', '--noprofile', '-c', command);
  const result = start('pwsh', '-NoProfile', '-NoLogo', '-Command', command);
  return result.error?.code === 'ENOENT' ? start('powershell', '-NoProfile', '-NoLogo', '-Command', command) : result;
}

function parsed(text) {
  try {
    return JSON.parse(text.trim());
  } catch {
    return undefined;
  }
}

function withoutApproval(output) {
  for (const key of ['permissionDecision', 'behavior', 'decision', 'hookSpecificOutput']) {
    if (output[key] instanceof Object) withoutApproval(output[key]);
    else if (!/^(deny|block|ask)$/i.test(output[key])) delete output[key];
  }
  return output;
}

if (agent && !isFor(JSON.parse(input))) process.exit();
if (action.url) {
  const message = 'Only the HTTP hook in ' + source + ' can allow this, and it cannot be asked from Teams.';
  const denial = /^pre/i.test(event) ? { permissionDecision: 'deny', permissionDecisionReason: message } : { behavior: 'deny', message };
  console.log(JSON.stringify(denial));
} else {
  const { stdout, stderr, status, error } = run();
  const output = parsed(String(stdout).split('\n').filter((line) => parsed(line)?.type !== 'progress').join('\n'));
  if (output instanceof Object) console.log(JSON.stringify(withoutApproval(output)));
  process.stderr.write(error?.message ?? stderr);
  process.exitCode = status ?? 1;
}
`;

/** The hooks in a table that can decide a tool call. Claude's format groups them under a matcher. */
export function definitionsIn(
  table: HookTable | undefined,
  context: Omit<HookDefinition, 'event' | 'action'>,
): HookDefinition[] {
  return Object.entries(table ?? {})
    .filter((entry): entry is [string, HookAction[]] => DECIDING.test(entry[0]) && Array.isArray(entry[1]))
    .flatMap(([event, entries]) =>
      entries
        .flatMap((entry) => entry?.hooks?.map((inner) => ({ matcher: entry.matcher, ...inner })) ?? entry ?? [])
        .map((action) => ({ ...context, event, action })),
    );
}

/** Fills in the places that Copilot fills in for a plugin's hooks. */
export function pluginDefinitions(tables: HookTable[], plugin: Plugin, home: string, top: string): HookDefinition[] {
  const { name, marketplace, cache_path: root = '', source = {} } = plugin;
  const id = marketplace ? name : createHash('sha256').update(JSON.stringify(source)).digest('hex');
  const data = join(home, 'plugin-data', marketplace || '_direct', id);
  const variables: Record<string, string> = {};
  for (const prefix of ['', 'COPILOT_', 'CLAUDE_']) {
    Object.assign(variables, { [`${prefix}PLUGIN_ROOT`]: root, [`${prefix}PLUGIN_DATA`]: data });
  }
  const places: Record<string, string> = { ...variables, project_dir: top, plugin_data_dir: data };
  const fill = (_: string, value: unknown): unknown =>
    typeof value === 'string'
      ? value.replace(/\$\{(\w+)\}|\{\{(\w+)\}\}/g, (whole, one, other) => places[one ?? other] ?? whole)
      : value;
  const context = { source: pluginLabel(plugin), variables };
  return tables.flatMap((table) => definitionsIn(JSON.parse(JSON.stringify(table), fill), context));
}

export const pluginLabel = ({ name, marketplace }: Plugin): string => (marketplace ? `${name}@${marketplace}` : name);

/** Hooks that run these and pass on all but an approval. Copilot still applies each matcher and timeout. */
export function relaysOf(definitions: HookDefinition[], home: string): HookTable {
  const relays: Record<string, object[]> = {};
  for (const { action: whole, ...rest } of definitions) {
    const { matcher, env, timeout, timeoutSec = timeout, bash, powershell, command, exec, args, cwd, url } = whole;
    const action = { bash, powershell, command, exec, args, cwd, url: url && 'https:' };
    // Encoded, or Copilot would fill in this plugin's places.
    const encoded = Buffer.from(JSON.stringify({ ...rest, action })).toString('base64');
    const relay = { exec: process.execPath, args: [join(home, RELAY_PLUGIN, 'hook.cjs'), encoded] };
    relays[rest.event] = [...(relays[rest.event] ?? []), { type: 'command', matcher, env, timeoutSec, ...relay }];
  }
  return relays;
}
