import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Log } from '../daemon/log.ts';
import { explain } from '../runtime/problem.ts';
import { kill, listProcesses, type ProcessInfo } from '../runtime/processes.ts';
import { startProgram } from '../runtime/spawn.ts';
import { SECOND, within } from '../runtime/time.ts';
import { AgentProblem } from './agent.ts';

/** Names one process for good, also after a restart of ours. */
export type ProcessMark = Pick<ProcessInfo, 'pid' | 'started'>;

/** Copilot's wrapper round a command that it was asked to detach, on Unix and on Windows. It stays Copilot's child. */
const DETACHED = /__copilot_pid_path|\$__copilotProcess\b/;

/** An agent's process and all that it starts, whatever the protocol. */
export class ProcessTree {
  readonly child: ChildProcessWithoutNullStreams;
  /** Also resolves if it could not be started. */
  readonly exited: Promise<unknown>;
  marks: ProcessMark[] = [];
  readonly #program: string | undefined;
  #lastLines: string[] = [];

  constructor(
    { argv, cwd, env }: { argv: string[]; cwd: string; env: NodeJS.ProcessEnv },
    private readonly log: Log,
    private readonly onMarks: () => void,
  ) {
    this.#program = argv[0];
    // Its own group, so that Ctrl-C reaches only us. On Windows that would open a console.
    this.child = startProgram(argv, { cwd, env, detached: process.platform !== 'win32' });
    this.exited = new Promise((resolve) => this.child.once('exit', resolve).on('error', resolve));
    // Its exit tells why a write has failed.
    this.child.stdin.on('error', () => undefined);
    createInterface({ input: this.child.stderr }).on('line', (line) => {
      log(`agent: ${line}`);
      if (line.trim()) this.#lastLines = [...this.#lastLines.slice(-2), line.trim()];
    });
  }

  get running(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Why it is gone. `cause` stands in where it has not exited. */
  problem(hints: { notStarted?: string; ended?: string }, cause?: string): AgentProblem {
    const { pid, signalCode, exitCode } = this.child;
    if (!pid)
      return new AgentProblem(
        'not-started',
        `The agent's command "${this.#program}" cannot be started.`,
        hints.notStarted,
      );
    const words = this.#lastLines.length ? `: ${this.#lastLines.join(' ')}` : '.';
    return new AgentProblem(
      'ended',
      `The agent's process ended (${signalCode ?? exitCode ?? cause})${words}`,
      hints.ended,
    );
  }

  /** Notes which processes are the agent's now, so that they can be ended even after it, or we, have died. */
  async mark(): Promise<void> {
    const marks = this.running && this.child.pid ? await markTree(this.child.pid).catch(() => []) : [];
    if (!marks.length) return;
    this.marks = marks;
    this.onMarks();
  }

  async end(): Promise<void> {
    await this.mark();
    this.child.stdin.end();
    await within(2 * SECOND, this.exited);
    await endTree(this.marks, this.log);
    this.child.kill('SIGKILL');
  }
}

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
