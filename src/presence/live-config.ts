import { isDeepStrictEqual } from 'node:util';
import { type Config, parseConfig, parseConfigText, readConfigText } from '../config/config.ts';
import type { Project } from '../config/project.ts';
import type { HealthReport } from '../daemon/health.ts';
import type { Log } from '../daemon/log.ts';
import type { Requests } from '../requests/requests.ts';
import { explain, Problem } from '../runtime/problem.ts';
import { SECOND } from '../runtime/time.ts';
import { readSetting, writeSetting } from '../store/settings.ts';
import type { Store } from '../store/store.ts';
import { asTeamsError } from '../teams/errors.ts';
import type { Teams } from '../teams/teams.ts';
import { approversAt } from './inbound/chats.ts';
import type { Queue } from './jobs/queue.ts';

interface Parts {
  /** The one object that every part reads, and that a reload changes in place. */
  config: Config;
  project: Project;
  store: Store;
  requests: Requests;
  queue: Queue;
  teams: Pick<Teams, 'directory'>;
  log: Log;
}

/** Whatever reads these does so at each use. The other keys shape what is connected or started. */
const LIVE = ['allow', 'approvers', 'permissions', 'allowCommands', 'tasks', 'triggers', 'dailyTurns', 'maxAgeHours'];
const IN_FILE: Record<string, string> = { name: 'federationName', agent: 'the agent’s command' };
const RETRY_MS = 10 * SECOND;

/** Keeps a running daemon's config in step with its file. */
export class LiveConfig {
  /** The file as it was last taken. Undefined while it is broken. */
  #text: string | undefined;
  #reassigning: Promise<void> | undefined;
  #reassigned: { approvers: Config['approvers'] } | undefined;
  #failedAt = -Infinity;

  constructor(
    private readonly parts: Parts,
    private readonly health: HealthReport,
  ) {}

  /** Whether a new daemon could start with the file as it is. */
  get isSound(): boolean {
    return this.#text !== undefined;
  }

  /** Resolves once the open requests have their present approvers. */
  async refresh(): Promise<void> {
    if (!this.parts.project.scratch) this.#reload();
    const isCurrent = (): boolean =>
      Boolean(this.#reassigned && this.#reassigned.approvers === this.parts.config.approvers);
    while (!isCurrent() && performance.now() - this.#failedAt > RETRY_MS) {
      this.#reassigning ??= this.#reassign().finally(() => {
        this.#reassigning = undefined;
      });
      await this.#reassigning;
    }
  }

  #reload(): void {
    const { config, project, queue, log } = this.parts;
    let next: Config;
    try {
      // Read each time: its size and time miss a quick second save, and a lock on the file passes with no change to them.
      const text = readConfigText(project.config);
      if (text === this.#text) return;
      next = parseConfig(parseConfigText(text), project.root);
      this.#text = text;
    } catch (error) {
      this.#text = undefined;
      this.health.report('config', new Problem(explain(error), 'Mend the file. The last good config holds meanwhile.'));
      return;
    }
    const keys = Object.keys({ ...config, ...next }) as (keyof Config)[];
    const changed = keys.filter((key) => !isDeepStrictEqual(config[key], next[key]));
    const taken = changed.filter((key) => LIVE.includes(key));
    for (const key of taken) Object.assign(config, { [key]: next[key] });
    if (taken.length) log(`The config has changed: ${taken.join(', ')}`);
    this.#failedAt = -Infinity;
    this.health.report('config', null);
    this.health.needsRestart(changed.filter((key) => !taken.includes(key)).map((key) => IN_FILE[key] ?? key));
    queue.jobs.changed.ring();
  }

  /** A request is for whoever approves now, also after a change that was made while the daemon was down. */
  async #reassign(): Promise<void> {
    const { config, store, requests, teams, log } = this.parts;
    const { approvers } = config;
    const isStored = isDeepStrictEqual(readSetting(store, 'approvers'), approvers ?? null);
    let failure: Error | undefined;
    for (const request of isStored ? [] : requests.openForApprovers()) {
      const { address, responders } = request;
      const found = await approversAt(config, teams.directory, address, responders).catch(asTeamsError);
      if (found instanceof Error) failure = found;
      // Whoever has been removed must not count while the directory cannot be reached.
      const present = found instanceof Error ? responders.filter(({ id }) => approvers?.includes(id)) : found;
      await store.whenWritable(() => requests.reassign(request, present));
    }
    if (!isStored)
      await store.whenWritable(() => writeSetting(store, 'approvers', failure ? undefined : (approvers ?? null)));
    if (failure) {
      log(`The approvers cannot be looked up: ${explain(failure)}`);
      this.#failedAt = performance.now();
    } else this.#reassigned = { approvers };
  }
}
