import { createHash } from 'node:crypto';
import { constants, existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Config } from '../config/config.ts';
import { formerStateOf, ignoreInGit, type Project, registerProject, userFolders } from '../config/project.ts';
import { readIfPresent, tryJson } from '../runtime/files.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { codeOf, Problem } from '../runtime/problem.ts';
import { SECOND, sleep } from '../runtime/time.ts';
import { isLocked, tryLock } from '../store/lock.ts';
import type { Log } from './log.ts';

/** In `.squad/`, which is the federation's and is often committed. */
const OUR_FILES = ['/teams-watermark.json*', '/presence.pid', '/presence.log*'];

const lockIn = (folder: string): string => join(folder, 'daemon.lock');
const stopFileIn = (folder: string): string => join(folder, 'stop');
const statusIn = (folder: string): string => join(folder, 'status.json');

/** The folder whose lock the project's daemon holds. One that was started before an upgrade holds the former one. */
function daemonFolder({ root, state }: Project): string | undefined {
  return [state, formerStateOf(root)].find((folder) => isLocked(lockIn(folder)));
}

export const isRunning = (project: Project): boolean => daemonFolder(project) !== undefined;

/**
 * Makes this process the project's one daemon, and returns what gives that up.
 * A stop is asked for through a file, because on Windows a signal kills at once.
 */
export async function becomeDaemon(project: Project, config: Config, stop: AbortController): Promise<() => void> {
  registerProject(project);
  const lock = !isLocked(lockIn(formerStateOf(project.root))) && tryLock(lockIn(project.state), 250);
  if (!lock) {
    throw new Problem('Teams Presence is already running in this project.', `Stop it with ${ourCommand('--stop')}.`);
  }
  const locks = [lock, ...(project.scratch ? [] : claimChannels(project, config))];
  await refuseEarlierProgram(project);
  const stopFile = stopFileIn(project.state);
  rmSync(stopFile, { force: true });
  writePid(project);

  const watch = setInterval(() => {
    if (existsSync(stopFile)) stop.abort();
    else if (existsSync(project.pid)) return;
    else if (existsSync(project.root)) restorePid(project);
    else stop.abort(new Problem(`The project is no longer at ${project.root}.`, 'Start it again where it is now.'));
  }, 250);
  return () => {
    clearInterval(watch);
    rmSync(project.pid, { force: true });
    rmSync(stopFile, { force: true });
    for (const release of locks) release();
  };
}

function writePid({ pid }: Project): void {
  mkdirSync(dirname(pid), { recursive: true });
  ignoreInGit(dirname(pid), OUR_FILES);
  writeFileSync(pid, String(process.pid));
}

/** After `git clean`. While git is still at work, or the disk is full, the next look tries again. */
function restorePid(project: Project): void {
  try {
    writePid(project);
  } catch (error) {
    if (!codeOf(error)) throw error;
  }
}

/** Two checkouts that answer to one name in one channel would each run every instruction. */
function claimChannels({ root }: Project, { name, channels, chats }: Config): (() => void)[] {
  const folder = join(userFolders().data, 'channels');
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return [...channels.map((one) => one.channelId), ...chats].map((conversation) => {
    const file = join(folder, createHash('sha256').update(`${name} ${conversation}`.toLowerCase()).digest('hex'));
    const release = tryLock(`${file}.lock`, 250);
    if (!release) {
      throw new Problem(
        `@${name} already listens in ${conversation} from ${readIfPresent(file)}, so each instruction would run twice.`,
        `Run ${ourCommand('--stop')} there, or give this project another name or channel.`,
      );
    }
    writeFileSync(file, root);
    return release;
  });
}

/** Resolves to false if no daemon was running. */
export async function stopDaemon(project: Project): Promise<boolean> {
  const folder = daemonFolder(project);
  if (!folder) return false;
  for (let waited = 0; isRunning(project); waited += 50) {
    // Written anew each time, as a daemon that is just starting clears it.
    writeFileSync(stopFileIn(folder), '');
    if (waited > 10 * SECOND) {
      throw new Problem(`The daemon (PID ${readHealth(project)?.pid}) does not react.`, 'End it: nothing is lost.');
    }
    await sleep(50);
  }
  rmSync(stopFileIn(folder), { force: true });
  return true;
}

/** The earlier program takes no lock, so only its PID file and its command line show it. */
async function refuseEarlierProgram(project: Project): Promise<void> {
  const pid = Number(readIfPresent(project.pid));
  if (!pid || [process.pid, process.ppid, readHealth(project)?.pid].includes(pid)) return;
  const { listProcesses } = await import('../runtime/processes.ts');
  const holder = (await listProcesses()).find((one) => one.pid === pid);
  if (!holder || !/teams-presence\.[jt]s\b/.test(holder.command)) return;
  throw new Problem(
    `The earlier Teams Presence (PID ${pid}) is still running in this project, and would run every instruction too.`,
    `End it with \`${process.platform === 'win32' ? 'taskkill /F /PID' : 'kill'} ${pid}\`, then start again.`,
  );
}

export interface Trouble {
  at: string;
  message: string;
  /** The hint, under its documented name in `--status --json`. */
  cure: string | null;
}

/** A bot's socket in one of Teams' regions. `stopped`: Teams refused it, so it is not tried again. */
export interface Region {
  state: 'connecting' | 'connected' | 'reconnecting' | 'stopped';
  since: string;
  error: string | null;
}

/** Whose token reads a channel for a bot. */
export type Reader = 'bot' | 'user' | 'nobody';

export interface BotHealth {
  appId: string;
  connection: 'https' | 'socket';
  /** Empty over HTTPS. */
  regions: Record<string, Region>;
  /** The channels that the bot itself may not read, and who reads each for it. */
  missingPermission: Record<string, Reader>;
}

/** What the daemon, or the last one, says of itself. */
export interface Health {
  pid: number;
  lastGoodPoll: string | null;
  /** The latest error that has not cleared since. */
  lastError: Trouble | null;
  bot?: BotHealth;
}

/** The file keeps its size and is written in place, so that a full disk can still be reported. */
const FILE_BYTES = 16_384;
const IN_PLACE = (constants.O_WRONLY | constants.O_CREAT) as unknown as string;
const MAX_MESSAGE_LENGTH = 1500;

export function readHealth(project: Project): Health | undefined {
  return tryJson(readIfPresent(statusIn(daemonFolder(project) ?? project.state))) as Health | undefined;
}

/** Publishes the daemon's health. Each source, such as a channel or the agent, fails and recovers by itself. */
export class HealthReport {
  readonly #troubles = new Map<string, Trouble>();
  #lastGoodPoll: string | null = null;
  #bot: BotHealth | undefined;

  constructor(
    private readonly project: Project,
    private readonly log: Log,
    private readonly mask: (text: string) => string,
  ) {
    this.#write();
  }

  polled(source: string): void {
    this.#lastGoodPoll = new Date().toISOString();
    this.report(source, null);
    this.#write();
  }

  asBot({ appId, connection }: Pick<BotHealth, 'appId' | 'connection'>): void {
    this.#bot = { appId, connection, regions: {}, missingPermission: {} };
    this.#write();
  }

  region(name: string, state: Region['state'], error: Error | null): void {
    const regions = this.#bot?.regions ?? {};
    const since = regions[name]?.state === state ? regions[name].since : new Date().toISOString();
    regions[name] = { state, since, error: error && this.mask(error.message).slice(0, MAX_MESSAGE_LENGTH) };
    this.report(`socket ${name}`, error);
    this.#write();
  }

  readBy(channelId: string, reader: Reader): void {
    const missing = this.#bot?.missingPermission ?? {};
    if ((missing[channelId] ?? 'bot') === reader) return;
    if (reader === 'bot') delete missing[channelId];
    else missing[channelId] = reader;
    this.#write();
  }

  /** With null, the source has recovered. */
  report(source: string, error: Error | null): void {
    const message = error ? this.mask(error.message).slice(0, MAX_MESSAGE_LENGTH) : undefined;
    if (this.#troubles.get(source)?.message === message) return;
    this.#troubles.delete(source);
    const cure = (error instanceof Problem && error.hint) || null;
    if (message) this.#troubles.set(source, { at: new Date().toISOString(), message, cure });
    this.log(`${source}: ${message ?? 'recovered'} ${cure ?? ''}`.trim());
    this.#write();
  }

  #write(): void {
    const lastError = [...this.#troubles.values()].at(-1) ?? null;
    const health: Health = { pid: process.pid, lastGoodPoll: this.#lastGoodPoll, lastError, bot: this.#bot };
    const bytes = Buffer.alloc(FILE_BYTES, ' ');
    bytes.write(JSON.stringify(health));
    try {
      writeFileSync(statusIn(this.project.state), bytes, { flag: IN_PLACE });
    } catch (error) {
      this.log(`The status file cannot be written: ${codeOf(error)}`);
    }
  }
}
