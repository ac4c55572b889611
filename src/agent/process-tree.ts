import type { Log } from '../daemon/log.ts';
import { explain } from '../runtime/problem.ts';
import { kill, listProcesses, type ProcessInfo } from '../runtime/processes.ts';

/** Names one process for good, also after a restart of ours. */
export type ProcessMark = Pick<ProcessInfo, 'pid' | 'started'>;

/** Copilot's wrapper round a command that it was asked to detach, on Unix and on Windows. It stays Copilot's child. */
const DETACHED = /__copilot_pid_path|\$__copilotProcess\b/;

/** A process, the shells that it started and their commands, but nothing that was detached to outlive them. */
function treeOf(root: ProcessInfo, all: ProcessInfo[], inShell: boolean): ProcessInfo[] {
  const below = all.flatMap((child) => {
    if (child.parent !== root.pid || child === root || DETACHED.test(child.command)) return [];
    // Windows keeps a dead parent's PID, which a newer process may have by now.
    if (process.platform === 'win32' && Number(child.started) < Number(root.started)) return [];
    const ownGroup = child.group !== root.group && process.platform !== 'win32';
    return ownGroup && inShell ? [] : treeOf(child, all, inShell || ownGroup);
  });
  return [root, ...below];
}

/** The agent first, then all that must end with it. */
export async function markTree(agentPid: number): Promise<ProcessMark[]> {
  const all = await listProcesses();
  const agent = all.find(({ pid }) => pid === agentPid);
  return agent ? treeOf(agent, all, false).map(({ pid, started }) => ({ pid, started })) : [];
}

/** Ends what still lives of a marked tree, with whatever it has started since. */
export async function endTree(marks: ProcessMark[], log: Log): Promise<void> {
  if (!marks.length) return;
  const all = await listProcesses().catch((error: unknown) => {
    log(`The agent's processes cannot be listed, so some may live on: ${explain(error)}`);
    return [];
  });
  for (const mark of marks) {
    const live = all.find(({ pid, started }) => pid === mark.pid && started === mark.started);
    for (const { pid, group } of live ? treeOf(live, all, live.group !== marks[0]?.pid) : []) {
      kill(pid === group && process.platform !== 'win32' ? -pid : pid);
    }
  }
}
