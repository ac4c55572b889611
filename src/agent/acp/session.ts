import type * as acp from '@agentclientprotocol/sdk';
import { codeOf, explain } from '../../runtime/problem.ts';
import { Bell, MINUTE, SECOND, sleep, within } from '../../runtime/time.ts';
import { modelRefused, type Prompt, type Turn, type Usage } from '../agent.ts';
import { type ModelChoice, modelOption } from './models.ts';
import { responseTo, UNANSWERED } from './permission.ts';
import type { AgentProcess } from './process.ts';
import type { ToolAccess } from './tool-server.ts';
import type { Transcript } from './transcript.ts';

/** The prompt that a turn has open. */
export interface SessionListener {
  turn: Turn;
  transcript: Transcript;
  /** We have ended it, or are about to. */
  readonly isEnding: boolean;
  update(update: acp.SessionUpdate): void;
  permit(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse>;
  /** Ends the prompt, so that a report can be asked for by itself. */
  giveWay(): void;
}

/** What the session says about an earlier turn's command. */
interface Report {
  turn: Turn | undefined;
  transcript: Transcript;
  heardAt: number;
  /** It was cut off, or the model had another thread's matter before it too. */
  spoiled: boolean;
}

/** A session's tokens so far. ACP has not settled this part of a result yet. */
type Totals = Omit<Usage, 'premiumRequests'>;

const REPORT_TIMEOUT_MS = MINUTE;
/** Where no event tells that a report has ended, this much silence does. */
const QUIET_MS = 1.5 * SECOND;

const askForReport = (shell: string): string =>
  `The command with shellId ${shell} has ended. Tell the person who asked for it how it went. Speak of nothing else, and run nothing.`;

/** A loaded session. It hands what the agent says to the open prompt or, as late news, to the turn that it concerns. */
export class AcpSession {
  usedAt = performance.now();
  listener: SessionListener | undefined;
  /** Gets what an agent that names no shell says while idle. */
  heir: Turn | undefined;
  /** The latest turn. What is reported as used after a cancel is still its own. */
  payer: Turn | undefined;
  /** As in the last result. They start again from nothing when a session is loaded. */
  #totals = { inputTokens: 0, outputTokens: 0 };
  /** The commands that have outlasted their tool call. */
  readonly #shells = new Map<string, { turn: Turn; state: 'open' | 'detached' | 'ended' }>();
  /** The detached ones that have had no report, and how to learn of their end without the agent. */
  readonly #owed = new Map<string, { turn: Turn; outcome(): Promise<string | undefined> }>();
  /** Those that have ended and await their report. */
  readonly #unreported = new Map<string, Turn | undefined>();
  readonly #changed = new Bell();
  #report: Report | undefined;
  #prompting: Promise<unknown> = Promise.resolve();

  constructor(
    readonly process: AgentProcess,
    readonly id: string,
    private model: ModelChoice | undefined,
    readonly tools?: ToolAccess,
  ) {}

  /** The turn for which the model is at work. A report is no turn's work. */
  get runningTurn(): Turn | undefined {
    return this.#report || this.listener?.isEnding ? undefined : this.listener?.turn;
  }

  async hasTools(): Promise<boolean> {
    return this.tools !== undefined && (!this.process.launch.dialect.listsToolsAtOnce || this.tools.wasListed());
  }

  get reporting(): boolean {
    return this.#report !== undefined;
  }

  get expectsNews(): boolean {
    return this.reporting || [...this.#shells.values()].some(({ state }) => state !== 'ended');
  }

  /**
   * Whether a command still runs that was not detached. It holds every prompt of the session open. A cancel kills it
   * while the model is at work, and spares it once the model has finished.
   */
  get hasOpenShell(): boolean {
    return [...this.#shells.values()].some(({ state }) => state === 'open');
  }

  /** Waits for a report under way. One that nobody would get is cut off. */
  async settled(signal: AbortSignal): Promise<void> {
    if (this.#report && !this.#report.turn && !this.#unreported.size) this.cancel();
    while (this.#report && !signal.aborted) await this.#changed.wait(SECOND, signal);
  }

  async switchTo(name: string): Promise<void> {
    const { model, process, id: sessionId } = this;
    if (!model) throw modelRefused(name, 'it offers no choice of model.');
    if (model.current === name) return;
    const switched = model.configId
      ? process.call('session/set_config_option', { sessionId, configId: model.configId, value: name })
      : process.call('session/set_model', { sessionId, modelId: name });
    await switched.catch((error: Error) => {
      throw codeOf(error) === 'reported' ? modelRefused(name, error.message) : error;
    });
    this.model = { ...model, current: name };
  }

  prompt({ text, images }: Prompt): Promise<acp.PromptResponse | Error> {
    const pictures = images.map(({ mimeType, base64 }) => ({ type: 'image' as const, mimeType, data: base64 }));
    const response = this.process
      .call('session/prompt', { sessionId: this.id, prompt: [{ type: 'text', text }, ...pictures] })
      .then((result: acp.PromptResponse & { usage?: Totals }) => {
        this.#keepDetached();
        if (result.usage && !this.process.launch.dialect.usageIn) this.#count(result.usage);
        return result;
      })
      .catch((error: Error) => error);
    this.#prompting = response;
    return response;
  }

  cancel(): void {
    if (this.#report && this.#unreported.size) this.#report.spoiled = this.#report.transcript.idle = true;
    this.process.cancel(this.id);
    this.#changed.ring();
  }

  update(update: acp.SessionUpdate): void {
    const { listener } = this;
    if (update.sessionUpdate === 'config_option_update') this.model = modelOption(update.configOptions) ?? this.model;
    const shell = this.process.launch.dialect.shellNews?.(update);
    if (shell?.state === 'announced') this.#onShellEnd(shell.id);
    else if (shell) {
      const known = this.#shells.get(shell.id);
      if (known && shell.state === 'ended') known.state = 'ended';
      if (known && shell.state === 'ended' && listener?.turn === known.turn) this.#owed.delete(shell.id);
      if (!known && shell.state !== 'ended' && listener && !this.#report) {
        this.#shells.set(shell.id, { turn: listener.turn, state: shell.state });
        const outcome = shell.state === 'detached' && this.process.launch.detached?.follow(this.id, shell.id);
        if (outcome) this.#owed.set(shell.id, { turn: listener.turn, outcome });
        this.#keepDetached();
      }
    } else if (!listener && !this.#report && /^(agent_message_chunk|tool_call)$/.test(update.sessionUpdate))
      void this.#follow(this.heir);

    if (!this.#report) return listener?.update(update);
    this.#report.heardAt = performance.now();
    this.#report.transcript.take(update);
  }

  event(event: object): void {
    const usage = this.process.launch.dialect.usageIn?.(event);
    if (usage) (this.#report?.turn ?? this.payer)?.used?.(usage);
    const transcript = (this.#report ?? this.listener)?.transcript;
    transcript?.event?.(event);
    if (transcript?.idle && this.listener && !this.#report?.spoiled) this.listener.transcript.idle = true;
    this.#changed.ring();
  }

  /** Nobody is there to approve what a report asks for, so it may only read the output that it is about. */
  async permit(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse> {
    if (!this.#report) return this.listener?.permit(request) ?? UNANSWERED;
    const { kind, rawInput } = this.#report.transcript.described(request.toolCall);
    return responseTo(request, kind === 'read' && this.#unreported.has(Object(rawInput).shellId));
  }

  /** The agent will say no more in this session, so each detached command is followed without it. */
  abandon(): void {
    this.#keepDetached();
    for (const { turn, outcome } of this.#owed.values()) {
      outcome()
        .then((news) => news && !this.process.stopping && turn.lateNews?.(news))
        .catch((error: unknown) => this.process.log(`A detached command cannot be followed: ${explain(error)}`));
    }
    this.#owed.clear();
  }

  /** Also after each prompt, in case we are killed and cannot do it when the agent ends. */
  #keepDetached(): void {
    try {
      this.process.launch.detached?.keep(this.id);
    } catch (error) {
      this.process.log(`A detached command may end with the agent: ${explain(error)}`);
    }
  }

  #count({ inputTokens, outputTokens }: Totals): void {
    if (![inputTokens, outputTokens].every((count) => Number.isSafeInteger(count) && count >= 0)) return;
    const restarted = inputTokens < this.#totals.inputTokens || outputTokens < this.#totals.outputTokens;
    const before = restarted ? { inputTokens: 0, outputTokens: 0 } : this.#totals;
    this.#totals = { inputTokens, outputTokens };
    this.payer?.used?.({
      inputTokens: inputTokens - before.inputTokens,
      outputTokens: outputTokens - before.outputTokens,
      premiumRequests: 0,
    });
  }

  #onShellEnd(id: string): void {
    const { listener } = this;
    const turn = this.#shells.get(id)?.turn;
    this.#shells.delete(id);
    if (listener && listener.turn === turn && !this.#report) return void this.#owed.delete(id);
    this.#unreported.set(id, turn);
    // The model would now write one text on two threads' matters, and nothing could part that again.
    const mixed = this.#report ? this.#report.turn !== turn : listener && !listener.transcript.hasAnswered;
    if (!this.#report) void this.#follow(turn);
    if (mixed && this.#report) this.#report.spoiled = true;
    this.#changed.ring();
  }

  /** Hears the report that the agent has begun, then asks for each one that is still owed. */
  async #follow(turn: Turn | undefined): Promise<void> {
    const report = this.#begin(turn);
    const deadline = report.heardAt + REPORT_TIMEOUT_MS;
    const isOver = (): boolean =>
      this.#unreported.size
        ? report.transcript.idle || (report.spoiled && !this.hasOpenShell)
        : performance.now() - report.heardAt >= QUIET_MS && !report.transcript.openCalls.size;
    do await this.#changed.wait(SECOND / 4);
    while (!isOver() && this.process.running && performance.now() < deadline);

    if (report.spoiled || !isOver()) {
      if (this.listener) this.listener.giveWay();
      else this.cancel();
    }
    // A refused call ends a report, perhaps before its first word.
    if (!report.spoiled && (report.transcript.answer || !turn || this.listener)) this.#handOver(report);
    if (this.#unreported.size) await this.#askForReports();
    this.#report = undefined;
    this.#changed.ring();
  }

  async #askForReports(): Promise<void> {
    for (const [shell, turn] of this.#unreported) {
      // What a cancelled prompt still says belongs to no report.
      await within(REPORT_TIMEOUT_MS, Promise.all([this.#prompting, sleep(SECOND / 4)]));
      const report = this.#begin(turn);
      if (turn?.lateNews) {
        const response = this.prompt({ text: askForReport(shell), images: [] });
        // Another command may hold this prompt open after the model has finished.
        const deadline = performance.now() + REPORT_TIMEOUT_MS;
        while (!(await within(SECOND, response))) {
          if (!report.transcript.idle && performance.now() < deadline) continue;
          this.process.cancel(this.id);
          break;
        }
      }
      this.#unreported.delete(shell);
      if (report.spoiled) this.#unreported.set(shell, turn);
      else this.#handOver(report);
    }
  }

  #begin(turn: Turn | undefined): Report {
    const transcript = this.process.launch.dialect.transcript();
    this.#report = { turn, transcript, heardAt: performance.now(), spoiled: false };
    return this.#report;
  }

  #handOver({ turn, transcript: { answer } }: Report): void {
    for (const [shell, owner] of this.#unreported) if (owner === turn) this.#unreported.delete(shell);
    if (!answer || !this.process.running) return;
    for (const [shell, owed] of this.#owed)
      if (owed.turn === turn && !this.#shells.has(shell)) this.#owed.delete(shell);
    Promise.resolve(this.process.launch.beforeShowing?.())
      .then(() => turn?.lateNews?.(answer))
      .catch((error: unknown) => this.process.log(`The agent's report cannot be handed on: ${explain(error)}`));
  }
}
