import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Project } from '../config/project.ts';
import { readIfPresent, tryJson } from '../runtime/files.ts';
import { codeOf, Problem } from '../runtime/problem.ts';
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

const fileOf = (project: Project): string => join(project.state, 'status.json');

export function readHealth(project: Project): Health | undefined {
  return tryJson(readIfPresent(fileOf(project))) as Health | undefined;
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
    const message = error ? this.mask(error.message) : undefined;
    if (this.#troubles.get(source)?.message === message) return;
    this.#troubles.delete(source);
    const cure = (error instanceof Problem && error.cure) || null;
    if (message) this.#troubles.set(source, { at: new Date().toISOString(), message, cure });
    this.log(`${source}: ${message ?? 'recovered'} ${cure ?? ''}`.trim());
    this.#write();
  }

  #write(): void {
    const lastError = [...this.#troubles.values()].at(-1) ?? null;
    const health: Health = { pid: process.pid, lastGoodPoll: this.#lastGoodPoll, lastError };
    const file = fileOf(this.project);
    try {
      writeFileSync(`${file}.new`, JSON.stringify(health));
      renameSync(`${file}.new`, file);
    } catch (error) {
      // Windows refuses while someone reads it. The next poll writes it again.
      this.log(`The status file cannot be written: ${codeOf(error)}`);
    }
  }
}
