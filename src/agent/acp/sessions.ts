import type { NewSessionRequest, NewSessionResponse } from '@agentclientprotocol/sdk';
import { codeOf } from '../../runtime/problem.ts';
import { MINUTE } from '../../runtime/time.ts';
import type { Models } from '../agent.ts';
import { type ModelChoice, modelChoice } from './models.ts';
import type { AgentProcess } from './process.ts';
import { AcpSession } from './session.ts';
import type { ToolAccess } from './tool-server.ts';

const MAX_LOADED = 8;
const IDLE_MS = 30 * MINUTE;
const UNKNOWN_SESSION = new Error('The agent cannot load this session.');

/** The sessions that one agent process has loaded. */
export class LoadedSessions {
  models: Models | undefined;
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
    return this.#open((where) => this.#create(where));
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

  /** The process has ended. */
  abandon(): void {
    for (const session of this.#loaded.values()) session.abandon();
  }

  /** Closes the sessions idle for long, and the oldest of too many. `keep` stay, and so do those with news to come. */
  async closeIdle(keep: Set<string>): Promise<void> {
    const { loadSession, sessionCapabilities } = await this.process.ready;
    if (!loadSession || !sessionCapabilities?.close) return;
    for (const { id, usedAt, expectsNews } of [...this.#loaded.values()].sort((a, b) => a.usedAt - b.usedAt)) {
      const isFresh = this.#loaded.size <= MAX_LOADED && performance.now() - usedAt < IDLE_MS;
      if (!keep.has(id) && !expectsNews && !isFresh) await this.#close(id);
    }
  }

  /** Closes a session, once a report that is under way has ended. */
  async release(sessionId: string): Promise<void> {
    await this.get(sessionId)?.settled(new AbortController().signal);
    await this.#close(sessionId);
    await this.#closing;
  }

  async #close(sessionId: string): Promise<void> {
    const session = this.get(sessionId);
    if (!session) return;
    this.#loaded.delete(sessionId);
    session.tools?.revoke();
    session.abandon();
    const closed = this.process.call('session/close', { sessionId });
    this.#closing = Promise.allSettled([this.#closing, closed]).then(() => undefined);
    await closed;
  }

  async #open(request: (where: NewSessionRequest) => Promise<NewSessionResponse>): Promise<AcpSession> {
    const { cwd, toolServer } = this.process.launch;
    const { mcpCapabilities } = await this.process.ready;
    let session: AcpSession | undefined;
    const tools = mcpCapabilities?.http ? await toolServer?.grant(() => session?.runningTurn) : undefined;
    try {
      session = await this.#add(await request({ cwd, mcpServers: tools ? [tools.server] : [] }), tools);
      return session;
    } finally {
      if (!session) tools?.revoke();
    }
  }

  /** Allow-all, and Copilot's autopilot which implies it, survive a reload. So a session is first made to ask. */
  async #add(opened: NewSessionResponse, tools?: ToolAccess): Promise<AcpSession> {
    const { sessionId, configOptions: options } = opened;
    const set = (configId: string, value: string): Promise<unknown> =>
      this.process.call('session/set_config_option', { sessionId, configId, value });
    const mode = String(options?.find(({ id }) => id === 'mode')?.currentValue);
    if (mode.endsWith('#autopilot')) await set('mode', mode.replace(/autopilot$/, 'agent'));
    if (options?.some(({ id }) => id === 'allow_all')) await set('allow_all', 'off');
    const session = new AcpSession(this.process, sessionId, await this.#modelOf(opened), tools);
    this.#loaded.set(sessionId, session);
    return session;
  }

  async #create(where: NewSessionRequest): Promise<NewSessionResponse> {
    const opened = await this.process.call('session/new', where);
    const choice = modelChoice(opened);
    if (choice) this.models = { usual: choice.current, available: choice.available };
    return opened;
  }

  async #modelOf(opened: NewSessionResponse): Promise<ModelChoice | undefined> {
    const { cwd, customModel } = this.process.launch;
    const choice = modelChoice(opened);
    if (!choice && customModel) {
      this.models = { usual: customModel, available: [] };
      return { current: null, available: [] };
    }
    // A loaded session keeps the model that it was switched to, so only a new one tells the default.
    if (choice && !this.models) {
      const { sessionId } = await this.#create({ cwd, mcpServers: [] });
      if ((await this.process.ready).sessionCapabilities?.close)
        await this.process.call('session/close', { sessionId });
    }
    return choice;
  }
}
