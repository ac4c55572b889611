import { constants, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { formerStateOf, type Project } from '../config/project.ts';
import { readIfPresent, tryJson } from '../runtime/files.ts';
import { codeOf, Problem } from '../runtime/problem.ts';
import { isLocked } from '../store/lock.ts';
import type { Log } from './log.ts';

export interface Trouble {
  at: string;
  message: string;
  cure: string | null;
}

/** What the daemon, or the last one, says of itself. */
export interface Health {
  pid: number;
  lastGoodPoll: string | null;
  /** The latest error that has not cleared since. */
  lastError: Trouble | null;
}

/** The file keeps its size and is written in place, so that a full disk can still be reported. */
const FILE_BYTES = 8192;
const IN_PLACE = (constants.O_WRONLY | constants.O_CREAT) as unknown as string;
const MAX_MESSAGE_LENGTH = 1500;

const statusIn = (folder: string): string => join(folder, 'status.json');
export const lockIn = (folder: string): string => join(folder, 'daemon.lock');

/** The folder whose lock the project's daemon holds. One that was started before an upgrade holds the former one. */
export function daemonFolder({ root, state }: Project): string | undefined {
  return [state, formerStateOf(root)].find((folder) => isLocked(lockIn(folder)));
}

export function readHealth(project: Project): Health | undefined {
  return tryJson(readIfPresent(statusIn(daemonFolder(project) ?? project.state))) as Health | undefined;
}

/** Publishes the daemon's health. Each source, such as a channel or the agent, fails and recovers by itself. */
export class HealthReport {
  readonly #troubles = new Map<string, Trouble>();
  #lastGoodPoll: string | null = null;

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
    const health: Health = { pid: process.pid, lastGoodPoll: this.#lastGoodPoll, lastError };
    const bytes = Buffer.alloc(FILE_BYTES, ' ');
    bytes.write(JSON.stringify(health));
    try {
      writeFileSync(statusIn(this.project.state), bytes, { flag: IN_PLACE });
    } catch (error) {
      this.log(`The status file cannot be written: ${codeOf(error)}`);
    }
  }
}
