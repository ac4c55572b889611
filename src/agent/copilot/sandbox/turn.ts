import type { SessionUpdate } from '@agentclientprotocol/sdk';
import type * as sdk from '@github/copilot-sdk';
import { Bell } from '../../../runtime/time.ts';
import { withoutTerminalEscapes } from '../../acp/output.ts';
import { isTooSilent, offerInterim, SILENCE_MS, silencedResult, TICK_MS } from '../../acp/silence.ts';
import { IMAGES_REFUSED } from '../../acp/transcript.ts';
import { AgentProblem, type Permission, type Prompt, type Turn, type TurnResult } from '../../agent.ts';
import { COPILOT, usageIn } from '../dialect.ts';
import type { Confinement } from './confinement.ts';
import { guardSecrets, judge, showsLapse } from './permissions.ts';
import type { SdkProcess } from './process.ts';

const POLL_MS = 200;
const OVERTAKEN = 'This call did not run, because a new message has come. Read that first.';
const LAPSED = 'The sandbox no longer holds, so I stopped the task.';
const PLAN_STATUS: Record<string, 'in_progress' | 'completed'> = { in_progress: 'in_progress', done: 'completed' };

/** One turn of a sandboxed session, from its first prompt until the session is idle or we end it. */
export class SandboxedTurn {
  readonly #transcript = COPILOT.transcript();
  readonly #changed = new Bell();
  /** The calls that wait for our answer, and so do not run. */
  readonly #asking = new Set<{ toolCallId?: string }>();
  /** Aborts when the questions that are open have become moot. */
  #questions = new AbortController();
  #session: sdk.CopilotSession | undefined;
  /** The ids of the messages that we sent, and of those that have reached the model. */
  readonly #sent: string[] = [];
  readonly #delivered = new Set<string | undefined>();
  #sending = false;
  #sentImages = false;
  #idle = false;
  #over = false;
  #silentMs = 0;
  /** Ends the turn at once. */
  #cut: TurnResult | undefined;
  /** Ends the turn once its commands have. */
  #ending: TurnResult | undefined;
  #signedOut = false;

  readonly handlers: sdk.SessionConfig = {
    onEvent: (event) => this.#hear(event),
    onPermissionRequest: (request) => this.#permit(request),
    onUserInputRequest: (request) => this.#ask(request.question, request.choices),
    hooks: { onPreToolUse: (call) => guardSecrets(call, this.confinement) },
  };

  constructor(
    private readonly turn: Turn,
    private readonly process: SdkProcess,
    private readonly confinement: Confinement,
  ) {}

  async play(session: sdk.CopilotSession, first: Prompt): Promise<TurnResult> {
    const { turn } = this;
    if (turn.signal.aborted) return { end: 'cancelled' };
    this.#session = session;
    const ticker = setInterval(() => this.#tick(), TICK_MS);
    try {
      await this.#send(session, async () => first);
      for (;;) {
        if (turn.signal.aborted || this.process.stopped) return this.#cut ?? { end: 'cancelled' };
        if (this.#cut) return this.#cut;
        if (this.process.problem) return this.#failed(this.process.problem);
        if (this.#ending && !this.#callRuns && !(await this.#shellRuns(session))) return this.#ending;
        // Sent while a command runs, it would push that command into the background.
        const takesSteering = !this.#ending && !this.#callRuns && !this.#transcript.failure;
        const { steering } = turn;
        if (takesSteering && steering?.pending()) await this.#send(session, () => steering.take(), 'immediate');
        else if (this.#idle && (!this.#unheard || this.#transcript.failure)) return this.#ending ?? this.#result();
        else await this.#changed.wait(POLL_MS, turn.signal);
      }
    } finally {
      this.#over = true;
      clearInterval(ticker);
      this.#questions.abort(this.#cut || this.process.stopped ? undefined : this.process.problem);
    }
  }

  async #send(session: sdk.CopilotSession, take: () => Promise<Prompt>, mode?: 'immediate'): Promise<void> {
    this.#sending = true;
    // Before an answer that this overtakes is shown.
    if (mode) await this.confinement.survey();
    const { text: prompt, images } = await take();
    this.#sentImages ||= images.length > 0;
    const attachments = images.map(({ mimeType, base64 }) => ({ type: 'blob' as const, mimeType, data: base64 }));
    this.#sent.push(
      await this.process.call(() => session.send({ prompt, attachments, mode, agentMode: 'interactive' })),
    );
    this.#sending = false;
    if (!mode) return;
    this.#questions.abort();
    this.#questions = new AbortController();
  }

  get #unheard(): boolean {
    return this.#sent.some((id) => !this.#delivered.has(id));
  }

  get #callRuns(): boolean {
    const asking = [...this.#asking].map(({ toolCallId }) => toolCallId);
    return this.#transcript.workingCalls.some(
      ({ toolCallId, kind }) => kind !== 'think' && !asking.includes(toolCallId),
    );
  }

  /** A command in the background is waited for as long as any that is left running while others wait. */
  async #shellRuns(session: sdk.CopilotSession): Promise<boolean> {
    const { tasks } = await this.process.call(() => session.rpc.tasks.list());
    return (
      this.#silentMs < SILENCE_MS.thinking && tasks.some((one) => one.type === 'shell' && one.status === 'running')
    );
  }

  #hear(event: sdk.SessionEvent): void {
    const transcript = this.#transcript;
    const usage = this.#session && usageIn(event);
    if (usage) this.turn.used?.(usage);
    if (!this.#session || this.#over) return;
    this.#silentMs = 0;
    if (showsLapse(event, this.confinement.policy.hosts)) {
      this.#cut = this.#failed(new AgentProblem('stopped-early', LAPSED));
      void this.process.end();
    }
    transcript.event?.(event);
    const update = updateOf(event);
    if (update) this.#take(update);
    if (event.agentId) return;
    if (event.type === 'session.todos_changed') this.#readPlan(this.#session).catch(() => undefined);
    if (event.type === 'session.error') this.#signedOut = event.data.errorType === 'authentication';
    if (event.type === 'session.idle') this.#idle = true;
    if (event.type === 'user.message') this.#onDelivery(event.data.messageId, event.data.source);
    if (update || this.#idle || this.#cut) this.#changed.ring();
  }

  #onDelivery(messageId: string | undefined, source = 'user'): void {
    const transcript = this.#transcript;
    this.#delivered.add(messageId);
    this.#idle = false;
    if (source !== 'user') return;
    if (transcript.hasAnswered && transcript.answer) this.turn.overtaken?.(transcript.answer);
    transcript.clear();
    transcript.idle = false;
  }

  #take(update: SessionUpdate): void {
    this.#transcript.take(update);
    this.turn.progress(this.#transcript.progress);
  }

  async #readPlan(session: sdk.CopilotSession): Promise<void> {
    const { rows } = await session.rpc.plan.readSqlTodos();
    const entries = rows.map(({ title = '', status = '' }) => ({
      content: title,
      status: PLAN_STATUS[status] ?? ('pending' as const),
      priority: 'medium' as const,
    }));
    if (!this.#over) this.#take({ sessionUpdate: 'plan', entries });
  }

  async #permit(request: sdk.PermissionRequest): Promise<sdk.PermissionRequestResult> {
    this.#asking.add(request);
    try {
      const byShell = this.#transcript.openCalls.get(request.toolCallId ?? '')?.kind === 'execute';
      const ruling = await judge(request, this.confinement, { sessionId: this.#session?.sessionId ?? '-', byShell });
      // With feedback the model carries on. Without, it stops.
      if (ruling.is === 'refused') return { kind: 'reject', feedback: ruling.reason };
      const answer = !this.#holdsCalls && (ruling.is === 'free' || (await this.#putToPerson(ruling.permission)));
      if (answer === 'parked') this.#ending ??= { end: 'parked', text: this.#transcript.answer };
      if (this.#holdsCalls) return await this.#holdBack();
      if (ruling.is === 'free') this.turn.ranUnasked?.(ruling.permission);
      return { kind: answer === true ? 'approve-once' : 'reject' };
    } finally {
      this.#asking.delete(request);
    }
  }

  /** No new call starts once the turn is ending, or before the model has read a correction. */
  get #holdsCalls(): boolean {
    const steered = this.turn.steering?.pending() || (this.#sending && this.#sent.length > 0) || this.#unheard;
    return this.#over || this.turn.signal.aborted || Boolean(this.#cut ?? this.#ending) || steered;
  }

  async #putToPerson(permission: Permission): Promise<boolean | 'parked'> {
    const over = this.#questions.signal;
    await this.confinement.survey();
    if (over.aborted) return false;
    const moot = new Promise<false>((resolve) => over.addEventListener('abort', () => resolve(false)));
    return Promise.race([this.turn.permit(permission, over), moot]);
  }

  async #holdBack(): Promise<sdk.PermissionRequestResult> {
    this.#changed.ring();
    while (!this.#over && (this.#ending || this.#sending || this.turn.steering?.pending()))
      await this.#changed.wait(POLL_MS);
    // Closing the session interrupts the call, which invites the model to try it again in its next turn.
    return this.#over ? { kind: 'no-result' } : { kind: 'reject', feedback: OVERTAKEN };
  }

  /** The call is never answered: the reply comes as the session's next prompt, perhaps days later. */
  #ask(question: string, choices: string[] = []): Promise<never> {
    const list = choices.map((choice, index) => `${index + 1}. ${choice}`).join('\n');
    const lead = this.#transcript.closingText || this.#transcript.preface;
    this.#ending ??= { end: 'answered', text: withoutTerminalEscapes(`${lead}\n\n❓ ${question}\n\n${list}`).trim() };
    this.#changed.ring();
    return new Promise(() => undefined);
  }

  /** Silence is counted in ticks, not by the clock, so that a laptop's sleep is none. */
  #tick(): void {
    if (this.#asking.size && !this.#ending) return;
    this.#silentMs += TICK_MS;
    offerInterim(this.#silentMs, this.#transcript, this.turn);
    if (isTooSilent(this.#silentMs, this.#transcript, this.turn))
      this.#cut ??= this.#ending ?? silencedResult(this.#silentMs, this.#transcript);
  }

  #failed(error: Error): TurnResult {
    return { end: 'failed', error, text: this.#transcript.answer };
  }

  #result(): TurnResult {
    const { answer: text, failure, refusedImages } = this.#transcript;
    if (failure && this.#signedOut)
      return this.#failed(new AgentProblem('signed-out', 'The agent is signed out.', COPILOT.hints.signIn));
    if (failure) return this.#failed(new AgentProblem('reported', failure));
    return { end: 'answered', text, note: refusedImages && this.#sentImages ? IMAGES_REFUSED : undefined };
  }
}

const KINDS: Record<string, 'execute' | 'read' | 'think'> = {
  bash: 'execute',
  powershell: 'execute',
  read_bash: 'read',
  read_powershell: 'read',
  ask_user: 'think',
};

/** An event as ACP would have told it, so that one transcript serves both protocols. */
function updateOf({ type, data, agentId }: sdk.SessionEvent): SessionUpdate | undefined {
  if (type === 'assistant.message' && !agentId && data.content)
    return { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: data.content } };
  if (type === 'tool.execution_complete')
    return { sessionUpdate: 'tool_call_update', toolCallId: data.toolCallId, status: 'completed' };
  if (type !== 'tool.execution_start') return undefined;
  const { toolCallId, toolName, toolTitle = toolName, arguments: rawInput } = data;
  const title = String(Object(rawInput).description ?? toolTitle);
  return { sessionUpdate: 'tool_call', toolCallId, title, kind: KINDS[toolName], rawInput };
}
