import type { Agent, Permission } from '../agent/agent.ts';
import { createAgent } from '../agent/launch.ts';
import { endTree, type ProcessMark } from '../agent/process-tree.ts';
import type { Config } from '../config/config.ts';
import type { Log } from '../daemon/log.ts';
import { explain } from '../runtime/problem.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Store } from '../store/store.ts';
import { type Changes, changesIn } from './git.ts';
import { type Decision, grantFor } from './grants.ts';
import type { Policy } from './policy.ts';

/** Where a job runs. */
export interface Workspace {
  folder: string;
  agent: Agent;
  /** How a tool call is decided with nobody asked. Null if it needs an approver. */
  policy(permission: Permission): Promise<Omit<Decision, 'asked'> | null>;
  /** Its branch, and how many files are uncommitted. Null outside git. */
  changes(): Promise<Changes | null>;
}

interface Parts {
  config: Pick<Config, 'agent' | 'permissions' | 'allowCommands'>;
  store: Store;
  secrets: Secrets;
  log: Log;
}

/** The owner's own checkout. What a daemon that died left running there is ended first. */
export async function openCheckout(folder: string, { config, store, secrets, log }: Parts): Promise<Workspace> {
  for (const { marks } of store.all<{ marks: string }>('SELECT marks FROM agent_processes')) {
    await endTree(JSON.parse(marks), log);
  }
  const keepTrees = (trees: ProcessMark[][]): void => {
    try {
      store.transaction(() => {
        store.run('DELETE FROM agent_processes');
        for (const tree of trees) store.insert('agent_processes', { marks: JSON.stringify(tree) });
      });
    } catch (error) {
      // They matter only after a crash, so a turn goes on without them.
      log(`The agent's processes cannot be noted: ${explain(error)}`);
    }
  };
  const rules = {
    root: folder,
    secrets,
    env: process.env,
    windows: process.platform === 'win32',
    patterns: config.allowCommands,
    grantedBy: (command: string) => grantFor(store, command)?.by,
  };
  let policy: Promise<Policy> | undefined;
  return {
    folder,
    agent: createAgent(config.agent, folder, secrets, log, keepTrees),
    async policy(permission) {
      if (config.permissions !== 'ask') return { allowed: config.permissions === 'allow', by: null, how: 'config' };
      // Loaded late, as an idle daemon needs no shell parser.
      policy ??= import('./policy.ts').then((loaded) => new loaded.Policy(rules, config.agent.isCopilot));
      return (await policy).allowance(permission);
    },
    changes: () => changesIn(folder),
  };
}
