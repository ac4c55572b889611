import { readdirSync, readFileSync } from 'node:fs';
import { codeOf } from './problem.ts';
import { SECOND } from './time.ts';

export interface ProcessInfo {
  pid: number;
  parent: number;
  /** Its process group. Windows has none, so there every process leads its own. */
  group: number;
  /** Opaque. With the PID it names one process for good, although PIDs are reused. */
  started: string;
  command: string;
}

const WINDOWS_LIST =
  "Get-CimInstance Win32_Process | % { ($_.ProcessId, $_.ParentProcessId, $_.ProcessId, ([string]$_.CreationDate.Ticks).PadRight(24), $_.CommandLine) -join ' ' }";

// Slim containers have no `ps`.
function listFromProc(): ProcessInfo[] {
  return readdirSync('/proc').flatMap((pid) => {
    if (!/^\d+$/.test(pid)) return [];
    try {
      const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
      const [state, parent, group, ...rest] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      if (state === 'Z') return [];
      const command = readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ');
      return [{ pid: Number(pid), parent: Number(parent), group: Number(group), started: rest[16] ?? '', command }];
    } catch {
      return []; // It ended meanwhile.
    }
  });
}

export async function listProcesses(): Promise<ProcessInfo[]> {
  if (process.platform === 'linux') return listFromProc();
  const { runProgram } = await import('./spawn.ts');
  const exit = await (process.platform === 'win32'
    ? runProgram(['powershell', '-NoProfile', '-Command', WINDOWS_LIST], 10 * SECOND)
    : runProgram(['ps', '-Aww', '-o', 'pid=,ppid=,pgid=,lstart=,command='], 10 * SECOND, { env: { LC_ALL: 'C' } }));
  if (exit?.code !== 0) throw new Error(exit?.stderr.trim() || 'The system gave no list of processes.');
  return Array.from(exit.stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +(.{24}) +(.*)/gm), (row) => ({
    pid: Number(row[1]),
    parent: Number(row[2]),
    group: Number(row[3]),
    started: row[4] ?? '',
    command: row[5] ?? '',
  }));
}

/** Kills a process, or with a negative number its group. One that has already ended is no error. */
export function kill(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    // macOS answers EPERM for a group that holds only zombies.
    if (codeOf(error) !== 'ESRCH' && codeOf(error) !== 'EPERM') throw error;
  }
}
