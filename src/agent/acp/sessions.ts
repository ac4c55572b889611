import type { NewSessionRequest, NewSessionResponse, SessionConfigOption } from '@agentclientprotocol/sdk';
import { codeOf } from '../../runtime/problem.ts';
import { MINUTE } from '../../runtime/time.ts';
import type { AgentProcess } from './process.ts';
import { AcpSession } from './session.ts';
import type { ToolAccess } from './tool-server.ts';

const MAX_LOADED = 8;
const IDLE_MS = 30 * MINUTE;
const UNKNOWN_SESSION = new Error('The agent cannot load this session.');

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
    return this.#open((where) => this.process.call('session/new', where));
  }

  async load(sessionId: string): Promise<AcpSession | undefined> {
    if (this.#loaded.has(sessionId) || !(await this.process.ready).loadSession) return this.get(sessionId);
    await this.#closing;
    const load = async (where: NewSessionRequest): Promise<NewSessionResponse> => ({
      ...(await this.process.call('session/load', { sessionId, ...where }).catch((error: unknown) => {
        // A dead or signed-out agent says nothing about the session, which the next process may well load.
        throw codeOf(error) === 'reported' ? UNKNOWN_SESSION : error;
      })),
      sessionId,
    });
    return this.#open(load).catch((error: unknown) => (error === UNKNOWN_SESSION ? undefined : Promise.reject(error)));
  }

  revokeTools(): void {
    for (const { tools } of this.#loaded.values()) tools?.revoke();
  }

  /** Closes the sessions idle for long, and the oldest of too many. `keep` stay, and so do those with news to come. */
  async closeIdle(keep: Set<string>): Promise<void> {
    const { loadSession, sessionCapabilities } = await this.process.ready;
    if (!loadSession || !sessionCapabilities?.close) return;
    for (const { id, usedAt, expectsNews, tools } of [...this.#loaded.values()].sort((a, b) => a.usedAt - b.usedAt)) {
      const isFresh = this.#loaded.size <= MAX_LOADED && performance.now() - usedAt < IDLE_MS;
      if (keep.has(id) || expectsNews || isFresh) continue;
      this.#loaded.delete(id);
      tools?.revoke();
      const closed = this.process.call('session/close', { sessionId: id });
      this.#closing = Promise.allSettled([this.#closing, closed]).then(() => undefined);
      await closed;
    }
  }

  async #open(request: (where: NewSessionRequest) => Promise<NewSessionResponse>): Promise<AcpSession> {
    const { cwd, toolServer } = this.process.launch;
    const { mcpCapabilities } = await this.process.ready;
    let session: AcpSession | undefined;
    const tools = mcpCapabilities?.http ? await toolServer?.grant(() => session?.runningTurn) : undefined;
    try {
      const { sessionId, configOptions } = await request({ cwd, mcpServers: tools ? [tools.server] : [] });
      session = await this.#add(sessionId, configOptions, tools);
      return session;
    } finally {
      if (!session) tools?.revoke();
    }
  }

  /** Allow-all, and Copilot's autopilot which implies it, survive a reload. So a session is first made to ask. */
  async #add(sessionId: string, options?: SessionConfigOption[] | null, tools?: ToolAccess): Promise<AcpSession> {
    const set = (configId: string, value: string): Promise<unknown> =>
      this.process.call('session/set_config_option', { sessionId, configId, value });
    const mode = String(options?.find(({ id }) => id === 'mode')?.currentValue);
    if (mode.endsWith('#autopilot')) await set('mode', mode.replace(/autopilot$/, 'agent'));
    if (options?.some(({ id }) => id === 'allow_all')) await set('allow_all', 'off');
    const session = new AcpSession(this.process, sessionId, tools);
    this.#loaded.set(sessionId, session);
    return session;
  }
}
