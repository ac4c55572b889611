import { existsSync, lstatSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import type { Permission, ToolDefinition } from '../agent/agent.ts';
import { type NoSandbox, openSandbox, type Sandbox } from '../agent/copilot/sandbox.ts';
import { createAgent } from '../agent/launch.ts';
import type { Config } from '../config/config.ts';
import { pathWithin } from '../runtime/files.ts';
import { FolderSecrets } from '../secrets/folder.ts';
import { Secrets } from '../secrets/secrets.ts';
import { fillAgentRepository } from './agent-repository.ts';
import { configuresAgentOrGit, snapshot } from './change.ts';
import { type Diff, diffOf, POSTED_DIFF } from './diff.ts';
import { HostRepository, type ProjectFolders, taskFolder } from './host-repository.ts';
import { Policy } from './policy.ts';
import { byConfig, type Host, rulesFor, type Workspace } from './workspace.ts';
import { grantsFor, type Worktree } from './worktree.ts';

export type TaskSettings = Exclude<Config['tasks'], false>;

export type TaskWorkspace = Workspace & ({ run: Sandbox['run'] } | NoSandbox);

/** A task's worktree with an agent in it: sandboxed where that can be shown to hold. Stopping the agent closes it. */
export async function openTaskWorkspace(
  host: Host,
  project: ProjectFolders,
  worktree: Worktree,
  { hosts, readPaths }: TaskSettings,
  /** `attached`: the folder of the thread's files. */
  { tools, attached }: { tools: ToolDefinition[]; attached: string },
): Promise<TaskWorkspace> {
  const { config, secrets, log } = host;
  const { folder, cwd } = worktree;
  const granted = await grantsFor(project, worktree);
  const named = readPaths.map((path) => resolve(project.root, path.replace(/^~(?=$|[\\/])/, homedir())));
  const policy = {
    folder,
    cwd,
    hosts,
    readonlyPaths: [...granted.readonlyPaths, ...named, attached],
    temp: join(taskFolder(project, worktree.name), 'temp'),
    offLimits: [project.root, project.state],
  };
  const sandbox = await openSandbox(config.agent, project, policy, secrets, log, host.trackProcesses());
  const secretFiles = async (): Promise<string[]> =>
    'unavailable' in sandbox ? (await new Secrets(folder, {}).survey()).secret : sandbox.secretFiles;
  await fillAgentRepository(project, worktree, secretFiles).catch(async (error) => {
    if ('agent' in sandbox) await sandbox.agent.stop();
    throw error;
  });
  if ('unavailable' in sandbox) return { ...unsandboxed(host, project, worktree, tools), ...sandbox };
  // Only what the sandbox does not confine gets as far as the policy.
  return { ...sandbox, folder: cwd, policy: async () => byConfig(config) };
}

/** Edits are free, as they are reviewed. A command would run them on the host, so it asks. */
function unsandboxed(host: Host, project: ProjectFolders, worktree: Worktree, tools: ToolDefinition[]): Workspace {
  const { config, secrets, log } = host;
  const own = new FolderSecrets(worktree.cwd, secrets);
  const policy = new Policy(rulesFor(worktree.cwd, { ...host, secrets: own }), config.agent.isCopilot);
  let edited = false;
  let shownTree: string | undefined;
  return {
    folder: worktree.cwd,
    agent: createAgent(config.agent, worktree.cwd, secrets, log, host.trackProcesses(), { tools, isWorktree: true }),
    async policy(permission, attached) {
      const allowance = byConfig(config) ?? (await policy.allowance(permission, attached));
      if (allowance?.how === 'config' || allowance?.how === 'read-only') return allowance;
      if (allowance) return edited || (await snapshot(project, worktree, secrets)) ? null : allowance;
      // What an approver allows may write too, also where no diff would show it.
      edited = true;
      if (permission.kind !== 'edit') return null;
      return (await isOrdinary(permission, project, worktree, own)) ? { allowed: true, by: null, how: 'task' } : null;
    },
    async unseenDiff(): Promise<Diff | null> {
      const change = await snapshot(project, worktree, secrets);
      if (!change || change.tree === shownTree) return null;
      shownTree = change.tree;
      return diffOf(project, worktree, change, secrets, POSTED_DIFF);
    },
  };
}

/** Whether an edit stays in the worktree, will show in its diff, and changes nothing that runs by itself. */
async function isOrdinary(
  { path }: Extract<Permission, { kind: 'edit' }>,
  project: ProjectFolders,
  { name, folder }: Worktree,
  secrets: Secrets,
): Promise<boolean> {
  const index = join(taskFolder(project, name), 'index');
  const repository = (await HostRepository.open(project)).withIndex(index, folder);
  // Several files come as one list, and a name may hold a comma too.
  for (const given of new Set([path, ...path.split(', ')])) {
    const full = resolve(given);
    const inner = pathWithin(folder, full);
    if (!inner || !isAbsolute(given) || given.split(/[\\/]/).includes('..') || leadsElsewhere(full)) return false;
    if (configuresAgentOrGit(inner) || (await secrets.isSecretFile(full))) return false;
    if ((await repository.ask(['check-ignore', '--', `./${inner}`])) !== null) return false;
  }
  return true;
}

/** Through a link, also one whose target is yet to be made. */
function leadsElsewhere(path: string): boolean {
  if (existsSync(path)) return realpathSync.native(path) !== path;
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined || leadsElsewhere(dirname(path));
}
