import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Config } from '../../config/config.ts';
import type { Log } from '../../daemon/log.ts';
import { explain, Problem } from '../../runtime/problem.ts';
import type { Secrets } from '../../secrets/secrets.ts';
import type { Agent } from '../agent.ts';
import type { ProcessMark } from '../process-tree.ts';
import { SandboxedAgent } from './sandbox/agent.ts';
import type { SandboxPolicy } from './sandbox/confinement.ts';
import type { CommandResult } from './sandbox/process.ts';

export type { SandboxPolicy };

export interface Sandbox {
  /** Stopping it closes the sandbox. */
  agent: Agent;
  /** Those in the folder when the sandbox was opened, named from its top. */
  secretFiles: string[];
  /** Runs a shell command under the policy, with no model. `output` is the end of what it printed. */
  run(command: string, signal: AbortSignal): Promise<CommandResult>;
}

export interface NoSandbox {
  /** Why, in one sentence. */
  unavailable: string;
  hint: string;
}

/** Starts a Copilot whose commands are confined to a folder. Gives it only once a canary has shown that they are. */
export async function openSandbox(
  command: Config['agent'],
  project: { root: string },
  policy: SandboxPolicy,
  secrets: Secrets,
  log: Log = () => undefined,
  onTrees?: (trees: ProcessMark[][]) => void,
): Promise<Sandbox | NoSandbox> {
  if (!command.isCopilot) {
    const hint = 'To have tasks work unattended, use Copilot CLI: remove teamsConfig.agentCommand.';
    return { unavailable: 'Only Copilot CLI has a sandbox that I can use.', hint };
  }
  let agent: SandboxedAgent | undefined;
  try {
    await mkdir(policy.temp, { recursive: true, mode: 0o700 });
    agent = new SandboxedAgent(command.argv, project.root, policy, secrets, log, onTrees);
    await agent.start();
    return { agent, secretFiles: agent.secretFiles, run: agent.runCommand.bind(agent) };
  } catch (error) {
    await agent?.stop();
    const why = error instanceof Problem ? error.message : `The sandbox did not start: ${explain(error)}`;
    const hint = (error instanceof Problem && error.hint) || installHint(policy.hosts.length > 0);
    return { unavailable: secrets.mask(why), hint };
  }
}

/** Tries a sandbox on an empty folder. Null if it holds. */
export async function checkSandbox(
  command: Config['agent'],
  project: { root: string },
  secrets: Secrets,
  hosts: string[] = [],
): Promise<NoSandbox | null> {
  const scratch = await mkdtemp(join(tmpdir(), 'teams-presence-sandbox-'));
  try {
    const [folder, temp] = [join(scratch, 'work'), join(scratch, 'temp')];
    await mkdir(folder);
    const policy = { folder, cwd: folder, temp, hosts, readonlyPaths: [], offLimits: [project.root] };
    const sandbox = await openSandbox(command, project, policy, secrets);
    if ('unavailable' in sandbox) return sandbox;
    await sandbox.agent.stop();
    return null;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

function installHint(withNetwork: boolean): string {
  if (process.platform === 'darwin') return 'Update Copilot CLI. Its sandbox needs macOS 15 or later.';
  if (process.platform === 'win32')
    return 'Update Copilot CLI and Windows 11. The builds that have a sandbox are at https://aka.ms/ghcp-sandbox-os-support.';
  const packages = withNetwork ? 'bubblewrap slirp4netns iptables' : 'bubblewrap';
  return `Run \`sudo apt install ${packages}\`, or the like for your system, and update Copilot CLI. The system must allow user namespaces, which containers and Ubuntu's AppArmor may not.`;
}
