import { createHash } from 'node:crypto';
import { constants, writeFileSync } from 'node:fs';
import manifest from '../../package.json' with { type: 'json' };
import { type Project, statusIn } from '../config/project.ts';
import { readIfPresent } from '../runtime/files.ts';
import { codeOf, Problem } from '../runtime/problem.ts';
import type { Log } from './log.ts';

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

export interface Version {
  number: string;
  build: string;
}

/** How a daemon was started, so that `restart` can do the same. */
export interface Launch {
  /** The idle pace, in seconds. */
  interval: number;
  service: boolean;
  /** It has a webhook that rings the owner. */
  rings: boolean;
}

/** What the daemon, or the last one, says of itself. */
export interface Health {
  pid: number;
  lastGoodPoll: string | null;
  /** The latest error that has not cleared since. */
  lastError: Trouble | null;
  bot?: BotHealth;
  /** Earlier versions wrote none or only some of these. */
  version?: Version;
  launch?: Launch;
  /** When its process began, on this machine's clock. */
  startedAt?: number;
  /** The config's keys that have changed, and count only from the next start. */
  needsRestart?: string[];
  /** It has stopped because `restart` asked, and for no other reason. */
  restarting?: boolean;
}

/** The file keeps its size and is written in place, so that a full disk can still be reported. */
const FILE_BYTES = 16_384;
const IN_PLACE = (constants.O_WRONLY | constants.O_CREAT) as unknown as string;
const MAX_MESSAGE_LENGTH = 1500;

/** This program's version. `build` tells two installs of one version apart, as the entry names each chunk by its digest. */
export function installedVersion(): Version {
  const entry = readIfPresent(process.argv[1] ?? '') ?? '';
  return { number: manifest.version, build: createHash('sha256').update(entry).digest('hex').slice(0, 8) };
}

/** Publishes the daemon's health. Each source, such as a channel or the agent, fails and recovers by itself. */
export class HealthReport {
  readonly #troubles = new Map<string, Trouble>();
  #lastGoodPoll: string | null = null;
  #bot: BotHealth | undefined;
  #needsRestart: string[] = [];
  #restarting = false;
  readonly #version = installedVersion();

  constructor(
    private readonly project: Project,
    private readonly launch: Launch,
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

  needsRestart(keys: string[]): void {
    this.#needsRestart = keys;
    this.#write();
  }

  stopsForRestart(): void {
    this.#restarting = true;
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
    const health: Health = {
      pid: process.pid,
      lastGoodPoll: this.#lastGoodPoll,
      lastError,
      bot: this.#bot,
      version: this.#version,
      launch: this.launch,
      startedAt: performance.timeOrigin,
      needsRestart: this.#needsRestart,
      restarting: this.#restarting,
    };
    const bytes = Buffer.alloc(FILE_BYTES, ' ');
    bytes.write(JSON.stringify(health));
    try {
      writeFileSync(statusIn(this.project.state), bytes, { flag: IN_PLACE });
    } catch (error) {
      this.log(`The status file cannot be written: ${codeOf(error)}`);
    }
  }
}
