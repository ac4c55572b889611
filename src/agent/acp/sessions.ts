import type { SessionConfigOption } from '@agentclientprotocol/sdk';
import { codeOf } from '../../runtime/problem.ts';
import { MINUTE } from '../../runtime/time.ts';
import type { AgentProcess } from './process.ts';

const MAX_LOADED = 8;
const IDLE_MS = 30 * MINUTE;

/** The sessions that one agent process has loaded. */
export class LoadedSessions {
  /** When each was last used, the longest unused first. */
  readonly #usedAt = new Map<string, number>();

  /** A session must be closed before it can be loaded again. */
  #closing: Promise<unknown> = Promise.resolve();

  constructor(private readonly process: AgentProcess) {}

  async open(wanted: string | null): Promise<{ id: string; lost: boolean }> {
    if (wanted && (await this.load(wanted))) return { id: wanted, lost: false };
    const { sessionId, configOptions } = await this.process.call('session/new', this.#where());
    await this.#askFirst(sessionId, configOptions);
    this.touch(sessionId);
    return { id: sessionId, lost: wanted !== null };
  }

  async load(sessionId: string): Promise<boolean> {
    if (!this.#usedAt.has(sessionId)) {
      if (!(await this.process.ready).loadSession) return false;
      await this.#closing;
      const loaded = await this.process
        .call('session/load', { sessionId, ...this.#where() })
        .catch((error: unknown) => {
          // A dead or signed-out agent says nothing about the session, which the next process may well load.
          if (codeOf(error) !== 'reported') throw error;
          return false as const;
        });
      if (loaded === false) return false;
      await this.#askFirst(sessionId, loaded?.configOptions);
      this.process.strayAt.delete(sessionId);
    }
    this.touch(sessionId);
    return true;
  }

  touch(sessionId: string): void {
    this.#usedAt.delete(sessionId);
    this.#usedAt.set(sessionId, performance.now());
  }

  /** Closes the sessions idle for long, and the oldest of too many. `keep` stay whatever their age. */
  async closeIdle(keep: Set<string>): Promise<void> {
    const { loadSession, sessionCapabilities } = await this.process.ready;
    if (!loadSession || !sessionCapabilities?.close) return;
    for (const [sessionId, usedAt] of this.#usedAt) {
      if (keep.has(sessionId) || (this.#usedAt.size <= MAX_LOADED && performance.now() - usedAt < IDLE_MS)) continue;
      this.#usedAt.delete(sessionId);
      this.process.strayAt.delete(sessionId);
      const closed = this.process.call('session/close', { sessionId });
      this.#closing = Promise.allSettled([this.#closing, closed]).then(() => undefined);
      await closed;
    }
  }

  #where(): { cwd: string; mcpServers: [] } {
    return { cwd: this.process.launch.cwd, mcpServers: [] };
  }

  /** Allow-all, and Copilot's autopilot which implies it, survive a reload. */
  async #askFirst(sessionId: string, options?: SessionConfigOption[] | null): Promise<void> {
    const set = (configId: string, value: string): Promise<unknown> =>
      this.process.call('session/set_config_option', { sessionId, configId, value });
    const mode = String(options?.find(({ id }) => id === 'mode')?.currentValue);
    if (mode.endsWith('#autopilot')) await set('mode', mode.replace(/autopilot$/, 'agent'));
    if (options?.some(({ id }) => id === 'allow_all')) await set('allow_all', 'off');
  }
}
