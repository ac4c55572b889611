import { Readable, Writable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';
import type { Log } from '../../daemon/log.ts';
import { codeOf, explain } from '../../runtime/problem.ts';
import { MINUTE, SECOND, within } from '../../runtime/time.ts';
import { AgentProblem, type Usage } from '../agent.ts';
import { ProcessTree } from '../process-tree.ts';
import { jsonLines, withoutTerminalEscapes } from './output.ts';
import { UNANSWERED } from './permission.ts';
import { LoadedSessions } from './sessions.ts';
import type { ToolServer } from './tool-server.ts';
import type { Transcript } from './transcript.ts';

/** What sets one make of agent apart from plain ACP. */
export interface Dialect {
  hints: { signIn: string; install?: string; command: string };
  capabilities?: acp.ClientCapabilities;
  /** The notification that carries its own events. */
  eventMethod?: string;
  /** It fetches a server's tools as a session opens, so one that has not fetched ours lacks them. */
  listsToolsAtOnce?: boolean;
  /** What one of its events reports as used. The totals in a prompt's result are then passed over. */
  usageIn?(event: object): Usage | undefined;
  transcript(): Transcript;
  /** What an update tells of a shell. `announced`: the agent has just told its model that the shell has ended. */
  shellNews?(update: acp.SessionUpdate): { id: string; state: 'open' | 'detached' | 'ended' | 'announced' } | undefined;
}

export interface Launch {
  argv: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  dialect: Dialect;
  toolServer?: ToolServer;
  /** The agent may run what it edits, so an edit is put forward as a call that no rule allows unasked. */
  editsAsk?: boolean;
  /** The default model of an agent that lists none and takes any name. */
  customModel?: string;
  /** When this changes, a new process takes over. */
  version?: string;
  /** Runs beside the handshake of a new process. No session opens until it has succeeded. */
  prepare?(): Promise<void>;
  detached?: {
    /** Has a session's detached commands outlive the agent. */
    keep(sessionId: string): void;
    /** Gives what tells of one's end, should the agent no longer be there to do so. */
    follow(sessionId: string, shellId: string): () => Promise<string | undefined>;
  };
  /** Awaited before a request or an answer is handed on, so that a secret written during the turn is masked in it. */
  beforeShowing?(): Promise<void>;
}

/** The ACP library has dropped this call, which agents still answer. */
type Params = acp.AgentRequestParamsByMethod & { 'session/set_model': { sessionId: string; modelId: string } };
type Responses = acp.AgentRequestResponsesByMethod & { 'session/set_model': unknown };

const CALL_DEADLINE_MS = 2 * MINUTE;
const AUTH_REQUIRED = -32000;

/** One running ACP agent, and the calls to it. */
export class AgentProcess {
  /** Resolves after the handshake. */
  readonly ready: Promise<acp.AgentCapabilities>;
  readonly sessions = new LoadedSessions(this);
  readonly tree: ProcessTree;
  /** It finishes its running turns, and leaves new ones to another process. */
  retired = false;
  /** We are stopping for good, so nobody would hear its late news. */
  stopping = false;
  readonly #connection: acp.ClientConnection;

  constructor(
    readonly launch: Launch,
    readonly log: Log,
    onMarks: () => void,
  ) {
    this.tree = new ProcessTree(launch, log, onMarks);
    const { child, exited } = this.tree;
    const lines = Readable.from(jsonLines(child.stdout.setEncoding('utf8')), { objectMode: false });
    const output = Readable.toWeb(lines, { strategy: { highWaterMark: 1 } }) as ReadableStream<Uint8Array>;
    // In this order, so that an event is handled before its update, and an update before its request.
    const client = acp.client({ name: 'teams-presence' });
    const { eventMethod, capabilities: clientCapabilities = {} } = launch.dialect;
    const parse = (params: unknown) => params as { sessionId: string };
    if (eventMethod)
      client.onNotification(eventMethod, parse, ({ params }) => this.sessions.get(params.sessionId)?.event(params));
    this.#connection = client
      .onNotification('session/update', ({ params }) => this.sessions.get(params.sessionId)?.update(params.update))
      .onRequest(
        'session/request_permission',
        ({ params }) => this.sessions.get(params.sessionId)?.permit(params) ?? UNANSWERED,
      )
      .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), output));

    // A shell that outlives the agent may hold its output open.
    void exited.then(() => setTimeout(() => this.#connection.close(), 200));
    void exited.then(() => this.sessions.abandon());
    const handshake = this.call('initialize', { protocolVersion: 1, clientCapabilities });
    this.ready = Promise.all([handshake, launch.prepare?.()]).then(async ([response]) => {
      await this.tree.mark();
      return response.agentCapabilities ?? {};
    });
  }

  /** Whether it can take a new turn. */
  get alive(): boolean {
    return this.running && !this.retired;
  }

  get running(): boolean {
    return !this.#connection.signal.aborted && this.tree.running;
  }

  /** A prompt has no deadline: its turn counts silence instead. */
  async call<Method extends keyof Params>(method: Method, params: Params[Method]): Promise<Responses[Method]> {
    const request = this.#connection.agent
      .request<Responses[Method]>(method, params)
      .then((response) => ({ response }));
    const answered = await (method === 'session/prompt' ? request : within(CALL_DEADLINE_MS, request)).catch(
      async (error: unknown) => {
        throw await this.#problem(error);
      },
    );
    if (!answered)
      throw new AgentProblem('silent', `The agent did not answer ${method}.`, this.launch.dialect.hints.command);
    // Updates that came before the response may still be on their way to a handler.
    await setImmediate();
    return answered.response;
  }

  cancel(sessionId: string): void {
    // If the agent is gone, the prompt fails and says so.
    this.#connection.agent.notify('session/cancel', { sessionId }).catch(() => undefined);
  }

  async end(): Promise<void> {
    this.sessions.revokeTools();
    await this.tree.end();
    this.#connection.close();
  }

  async #problem(error: unknown): Promise<AgentProblem> {
    const { signIn, command, install = command } = this.launch.dialect.hints;
    if (codeOf(error) === AUTH_REQUIRED) return new AgentProblem('signed-out', 'The agent is signed out.', signIn);
    if (error instanceof acp.RequestError)
      return new AgentProblem('reported', withoutTerminalEscapes(withCause(error)));
    await within(SECOND, this.tree.exited);
    return this.tree.problem(
      { notStarted: install, ended: this.tree.marks.length ? undefined : command },
      explain(error),
    );
  }
}

/** An agent's library says "Internal error" of whatever was thrown, and puts the cause in `data`. */
function withCause({ message, data }: acp.RequestError): string {
  const fields = Object(data) as { details?: unknown; message?: unknown };
  const cause = fields.details ?? fields.message ?? data ?? '';
  const words = typeof cause === 'string' ? cause : JSON.stringify(cause);
  return words === '{}' || message.includes(words) ? message : `${message}: ${words}`;
}
