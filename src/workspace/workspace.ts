import type { Agent, Permission, ToolDefinition } from '../agent/agent.ts';
import { createAgent } from '../agent/launch.ts';
import { endTree, type ProcessMark } from '../agent/process-tree.ts';
import { allowsTasks, type Config } from '../config/config.ts';
import type { Log } from '../daemon/log.ts';
import { explain } from '../runtime/problem.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Store } from '../store/store.ts';
import type { Diff } from './diff.ts';
import { type CheckoutStatus, changesIn, isInGit } from './git.ts';
import { type Decision, grantFor } from './grants.ts';
import type { Policy, Rules } from './policy.ts';

/** Where a job runs. */
export interface Workspace {
  folder: string;
  agent: Agent;
  /** How a tool call is decided with nobody asked. Null if it needs an approver. `attached`: a folder that it may read too. */
  policy(permission: Permission, attached?: string): Promise<Omit<Decision, 'asked'> | null>;
  /** Of the checkout: its branch, and how many files are uncommitted. Null outside git. */
  changes?(): Promise<CheckoutStatus | null>;
  /** Of a task with no sandbox: the edits that a command would run, unless they are as at the last call. */
  unseenDiff?(): Promise<Diff | null>;
}

/** What all the workspaces of one daemon share. */
export interface Host {
  config: Pick<Config, 'agent' | 'permissions' | 'allowCommands'>;
  store: Store;
  secrets: Secrets;
  log: Log;
  /** Gives one agent's way to note its processes, so that they can be ended after a crash. */
  trackProcesses(): (trees: ProcessMark[][]) => void;
}

/** What a daemon that died left running is ended first. */
export async function openHost(parts: Omit<Host, 'trackProcesses'>): Promise<Host> {
  const { store, log } = parts;
  for (const { marks } of store.all<{ marks: string }>('SELECT marks FROM agent_processes')) {
    await endTree(JSON.parse(marks), log);
  }
  const byAgent = new Map<symbol, ProcessMark[][]>();
  function note(agent: symbol, trees: ProcessMark[][]): void {
    if (trees.length) byAgent.set(agent, trees);
    else byAgent.delete(agent);
    try {
      store.transaction(() => {
        store.run('DELETE FROM agent_processes');
        for (const tree of [...byAgent.values()].flat())
          store.insert('agent_processes', { marks: JSON.stringify(tree) });
      });
    } catch (error) {
      // They matter only after a crash, so a turn goes on without them.
      log(`The agent's processes cannot be noted: ${explain(error)}`);
    }
  }
  return { ...parts, trackProcesses: () => note.bind(null, Symbol()) };
}

export async function hasTasksIn(config: Config, root: string): Promise<boolean> {
  return allowsTasks(config) && isInGit(root);
}

/** Null where each call is judged by itself. */
export const byConfig = ({ permissions }: Host['config']): Omit<Decision, 'asked'> | null =>
  permissions === 'ask' ? null : { allowed: permissions === 'allow', by: null, how: 'config' };

export function rulesFor(root: string, { config, store, secrets }: Host): Rules {
  return {
    root,
    secrets,
    env: process.env,
    windows: process.platform === 'win32',
    // The config may change while the daemon runs.
    get patterns() {
      return config.allowCommands;
    },
    grantedBy: (command) => grantFor(store, command)?.by,
  };
}

/** The owner's own checkout. */
export function openCheckout(host: Host, folder: string, tools: ToolDefinition[]): Workspace {
  const { config, secrets, log } = host;
  let policy: Promise<Policy> | undefined;
  return {
    folder,
    agent: createAgent(config.agent, folder, secrets, log, host.trackProcesses(), { tools }),
    async policy(permission, attached) {
      if (config.permissions !== 'ask') return byConfig(config);
      // Loaded late, as an idle daemon needs no shell parser.
      policy ??= import('./policy.ts').then(({ Policy }) => new Policy(rulesFor(folder, host), config.agent.isCopilot));
      return (await policy).allowance(permission, attached);
    },
    changes: () => changesIn(folder),
  };
}
