import type { SessionConfigOption } from '@agentclientprotocol/sdk';
import { codeOf } from '../../runtime/problem.ts';
import { MINUTE } from '../../runtime/time.ts';
import type { AgentProcess } from './process.ts';
import { AcpSession } from './session.ts';

const MAX_LOADED = 8;
const IDLE_MS = 30 * MINUTE;

/** The sessions that one agent process has loaded. */
export class LoadedSessions {
  readonly #loaded = new Map<string, AcpSession>();
  /** A session must be closed before it can be loaded again. */
  #closing: Promise<unknown> = Promise.resolve();

  constructor(private readonly process: AgentProcess) {}

  /** None while it loads, so that its replayed history goes nowhere. */
  get(sessionId: string): AcpSession | undefined {
    return this.#loaded.get(sessionId);
  }

  /** The session that is wanted or, if that cannot be loaded, a new one. */
  async open(wanted: string | null): Promise<AcpSession> {
    const loaded = wanted && (await this.load(wanted));
    if (loaded) return loaded;
    const { sessionId, configOptions } = await this.process.call('session/new', this.#where());
    return this.#add(sessionId, configOptions);
  }

  async load(sessionId: string): Promise<AcpSession | undefined> {
    if (this.#loaded.has(sessionId) || !(await this.process.ready).loadSession) return this.get(sessionId);
    await this.#closing;
    const loaded = await this.process.call('session/load', { sessionId, ...this.#where() }).catch((error: unknown) => {
      // A dead or signed-out agent says nothing about the session, which the next process may well load.
      if (codeOf(error) !== 'reported') throw error;
      return false as const;
    });
    return loaded === false ? undefined : this.#add(sessionId, loaded?.configOptions);
  }

  /** Closes the sessions idle for long, and the oldest of too many. `keep` stay, and so do those with news to come. */
  async closeIdle(keep: Set<string>): Promise<void> {
    const { loadSession, sessionCapabilities } = await this.process.ready;
    if (!loadSession || !sessionCapabilities?.close) return;
    for (const { id, usedAt, expectsNews } of [...this.#loaded.values()].sort((a, b) => a.usedAt - b.usedAt)) {
      const isFresh = this.#loaded.size <= MAX_LOADED && performance.now() - usedAt < IDLE_MS;
      if (keep.has(id) || expectsNews || isFresh) continue;
      this.#loaded.delete(id);
      const closed = this.process.call('session/close', { sessionId: id });
      this.#closing = Promise.allSettled([this.#closing, closed]).then(() => undefined);
      await closed;
    }
  }

  #where(): { cwd: string; mcpServers: [] } {
    return { cwd: this.process.launch.cwd, mcpServers: [] };
  }

  /** Allow-all, and Copilot's autopilot which implies it, survive a reload. So a session is first made to ask. */
  async #add(sessionId: string, options?: SessionConfigOption[] | null): Promise<AcpSession> {
    const set = (configId: string, value: string): Promise<unknown> =>
      this.process.call('session/set_config_option', { sessionId, configId, value });
    const mode = String(options?.find(({ id }) => id === 'mode')?.currentValue);
    if (mode.endsWith('#autopilot')) await set('mode', mode.replace(/autopilot$/, 'agent'));
    if (options?.some(({ id }) => id === 'allow_all')) await set('allow_all', 'off');
    const session = new AcpSession(this.process, sessionId);
    this.#loaded.set(sessionId, session);
    return session;
  }
}
