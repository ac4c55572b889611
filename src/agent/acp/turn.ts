import type * as acp from '@agentclientprotocol/sdk';
import { codeOf } from '../../runtime/problem.ts';
import { MINUTE, SECOND, sleep, within } from '../../runtime/time.ts';
import { AgentProblem, type Permission, type Prompt, type Turn, type TurnResult } from '../agent.ts';
import { permissionFor, responseTo, UNANSWERED } from './permission.ts';
import type { AcpSession, SessionListener } from './session.ts';
import { isTooSilent, offerInterim, SILENCE_MS, silencedResult, TICK_MS } from './silence.ts';
import { IMAGES_REFUSED, type Transcript } from './transcript.ts';

const STEERING_MS = 200;
/** A call that is held back waits this long for the others, as one of them may be waiting for it. */
const HOLD_MS = 3 * MINUTE;
const CANCEL_TIMEOUT_MS = 10 * SECOND;
/** How long text may follow the prompt's result: the first of it, each further chunk, and all of it. */
const LATE_TEXT_MS = { first: 3 * SECOND, next: 300, all: 15 * SECOND };

const STOPPED: Partial<Record<acp.PromptResponse['stopReason'], string>> = {
  max_tokens: 'The agent reached its limit of tokens.',
  max_turn_requests: 'The agent reached its limit of steps.',
  refusal: 'The model refused to go on.',
};

const CARRY_ON =
  'You were interrupted. Carry on with the instruction that you were working on, and answer it. Leave out any command that was started for an earlier instruction.';

/** A turn to its end: its first prompt, and one more each time that it is steered or gives way to a report. */
export async function playTurn(session: AcpSession, first: Prompt, turn: Turn): Promise<TurnResult> {
  let ranCommand = false;
  let note: string | undefined;
  for (let prompt = first; ; ) {
    await session.settled(turn.signal);
    session.heir = undefined;
    session.payer = turn;
    const open = new OpenPrompt(session, turn);
    const result = await open.send(prompt);
    ranCommand ||= open.ranCommand;
    if (open.transcript.refusedImages && prompt.images.length) note = IMAGES_REFUSED;

    const next = await nextPrompt(open, result);
    if (next !== null) {
      prompt = next;
      continue;
    }
    if (result.end === 'parked') await outlastShells(session, turn);
    // Such a shell outlives a cancel, and would hold every later turn of the session open.
    if (session.hasOpenShell && (open.cut || open.refused)) session.process.retired = true;
    if (ranCommand && result.end === 'answered' && !session.process.launch.dialect.shellNews) session.heir = turn;
    if (turn.signal.aborted) return { end: 'cancelled' };
    return result.end === 'answered' ? { note, ...result } : result;
  }
}

/** What the turn goes on with, or null if it has ended. */
async function nextPrompt(open: OpenPrompt, result: TurnResult): Promise<Prompt | null> {
  const { session, turn, cut, refused, transcript } = open;
  if (turn.signal.aborted || result.end === 'failed' || result.end === 'parked' || cut === 'silence') return null;
  const modelFinished = cut === 'report' ? transcript.hasAnswered : cut ? transcript.idle : result.end === 'answered';
  const finished = modelFinished && !refused && !open.heldBack;
  const unfinished = cut !== undefined && !refused && (!finished || session.hasOpenShell);
  if (!unfinished && !turn.steering?.pending()) return null;
  await session.process.launch.beforeShowing?.();
  const steer = turn.steering?.pending() ? await turn.steering.take() : null;
  if (steer === null && !unfinished) return null;
  if (finished && transcript.answer) (steer === null ? turn.interim : turn.overtaken)?.(transcript.answer);
  return steer ?? { text: CARRY_ON, images: [] };
}

/** As long as for any command that is left running while others wait. */
async function outlastShells(session: AcpSession, turn: Turn): Promise<void> {
  const runs = (): boolean => session.hasOpenShell && session.process.running && !turn.signal.aborted;
  for (let ms = 0; ms < SILENCE_MS.thinking && runs(); ms += STEERING_MS) await sleep(STEERING_MS, turn.signal);
}

/** One prompt, to its end. An agent that does not heed a cancel is ended. */
class OpenPrompt implements SessionListener {
  readonly transcript: Transcript;
  /** Why we ended it. Some versions answer a cancel with `end_turn`, so what we did counts, not what they say. */
  cut: 'cancel' | 'silence' | 'steering' | 'parking' | 'report' | undefined;
  refused = false;
  /** A call was kept from starting, so this prompt cannot go on. */
  heldBack = false;
  ranCommand = false;
  readonly #over = new AbortController();
  /** The calls that wait for our answer, and so do not run. */
  readonly #asking = new Set<acp.ToolCallUpdate>();
  #parked = false;
  #silentMs = 0;
  #heardAt = 0;
  #killer: NodeJS.Timeout | undefined;
  /** Shortly after a tool call, when its shell is up. */
  readonly #marker = setTimeout(() => this.transcript.openCalls.size && void this.session.process.tree.mark(), 200);

  constructor(
    readonly session: AcpSession,
    readonly turn: Turn,
  ) {
    this.transcript = session.process.launch.dialect.transcript();
  }

  async send(prompt: Prompt): Promise<TurnResult> {
    const { session, turn, transcript } = this;
    if (turn.signal.aborted) {
      this.cut = 'cancel';
      return { end: 'cancelled' };
    }
    const timers = [setInterval(() => this.#tick(), TICK_MS), setInterval(() => this.#endBetweenCalls(), STEERING_MS)];
    const cancel = (): void => this.#end('cancel');
    turn.signal.addEventListener('abort', cancel);
    session.listener = this;
    const response = await session.prompt(prompt);
    for (const timer of [...timers, this.#killer]) clearTimeout(timer);
    // Copilot says when its model has finished. Another agent's last words may come just after its result.
    const isComplete =
      this.refused || this.heldBack || transcript.failure || (transcript.idle && transcript.closingText);
    if (!(response instanceof Error || isComplete)) await this.#lateText();
    if (this.heldBack) this.cut ??= this.#parked ? 'parking' : 'steering';
    this.#over.abort(response instanceof Error ? response : undefined);
    clearTimeout(this.#killer);
    clearTimeout(this.#marker);
    turn.signal.removeEventListener('abort', cancel);
    session.listener = undefined;
    return this.#resultOf(response);
  }

  update(update: acp.SessionUpdate): void {
    if (this.#over.signal.aborted) return;
    this.#silentMs = 0;
    this.#heardAt = performance.now();
    this.transcript.take(update);
    this.turn.progress(this.transcript.progress);
    if (update.sessionUpdate === 'tool_call') {
      this.ranCommand ||= update.kind === 'execute';
      this.#marker.refresh();
    }
    // The model's next call may need no permission, so this cannot wait for the timer.
    if (update.sessionUpdate === 'tool_call_update') this.#endBetweenCalls();
  }

  async permit(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse> {
    const over = this.#over.signal;
    const call = this.transcript.described(request.toolCall);
    this.#asking.add(call);
    try {
      await this.session.process.launch.beforeShowing?.();
      const asked = permissionFor(call);
      const permission: Permission =
        asked.kind === 'edit' && this.session.process.launch.editsAsk
          ? { kind: 'other', title: `Edit ${asked.path}, which a hook or server could run`, detail: asked.detail }
          : asked;
      const decided = !over.aborted && !this.#mustEnd() && this.turn.permit(permission, over);
      const answer = await this.#unlessOvertaken(decided);
      this.#silentMs = 0;
      if (over.aborted) return UNANSWERED;
      this.#parked ||= answer === 'parked';
      if (this.#mustEnd()) return await this.#holdBack(request);
      this.refused ||= !answer;
      this.#marker.refresh();
      return responseTo(request, answer === true);
    } finally {
      this.#asking.delete(call);
    }
  }

  get isEnding(): boolean {
    return this.#over.signal.aborted || this.#parked || this.heldBack;
  }

  giveWay(): void {
    this.#end(this.#parked ? 'parking' : 'report');
  }

  #mustEnd(): boolean {
    return this.#parked || this.heldBack || this.turn.steering?.pending() === true;
  }

  /** A call that only waits for permission gives way to steering, and to the parking of another call. */
  async #unlessOvertaken(decided: false | Promise<boolean | 'parked'>): Promise<boolean | 'parked'> {
    while (decided) {
      const answer = await within(
        STEERING_MS,
        decided.then((value) => ({ value })),
      );
      if (answer) return answer.value;
      if (this.#over.signal.aborted || (this.#mustEnd() && !this.#callRuns)) break;
    }
    return false;
  }

  get #callRuns(): boolean {
    const asking = [...this.#asking].map(({ toolCallId }) => toolCallId);
    return this.transcript.workingCalls.some(({ toolCallId }) => !asking.includes(toolCallId));
  }

  /**
   * After a cancel Copilot tells its model that the call was interrupted, which invites it to try again. A rejection
   * also stops the model, and is for when a cancel would kill a command.
   */
  async #holdBack(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse> {
    this.heldBack = true;
    for (let ms = 0; ms < HOLD_MS && !this.#over.signal.aborted; ms += STEERING_MS) {
      if (this.session.hasOpenShell && !this.#callRuns) return responseTo(request, false);
      this.#endBetweenCalls();
      await sleep(STEERING_MS, this.#over.signal);
    }
    return UNANSWERED;
  }

  #endBetweenCalls(): void {
    const { session, transcript } = this;
    if (this.#over.signal.aborted || session.reporting || this.#callRuns || !this.#mustEnd()) return;
    if (transcript.idle || !session.hasOpenShell) this.#end(this.#parked ? 'parking' : 'steering');
  }

  #end(why: OpenPrompt['cut']): void {
    if (this.#over.signal.aborted) return;
    this.cut = why;
    this.session.cancel();
    this.#over.abort();
    this.#killer = setTimeout(() => void this.session.process.end(), CANCEL_TIMEOUT_MS);
  }

  /** Silence is counted in ticks, not by the clock, so that a laptop's sleep is none. */
  #tick(): void {
    const { transcript, turn } = this;
    if (this.#asking.size || this.#over.signal.aborted) return;
    this.#silentMs += TICK_MS;
    offerInterim(this.#silentMs, transcript, turn);
    if (isTooSilent(this.#silentMs, transcript, turn)) this.#end('silence');
  }

  async #lateText(): Promise<void> {
    const endedAt = performance.now();
    while (!this.#over.signal.aborted && performance.now() - endedAt < LATE_TEXT_MS.all) {
      await sleep(LATE_TEXT_MS.next, this.#over.signal);
      const quietMs = performance.now() - Math.max(endedAt, this.#heardAt);
      if (quietMs >= LATE_TEXT_MS[this.transcript.closingText ? 'next' : 'first']) return;
    }
  }

  #resultOf(response: acp.PromptResponse | Error): TurnResult {
    const { answer: text, failure } = this.transcript;
    const failed = (error: Error): TurnResult => ({ end: 'failed', error, text });
    if (failure) return failed(new AgentProblem('reported', failure));
    if (this.cut === 'silence') return silencedResult(this.#silentMs, this.transcript);
    // Some agents answer a cancel with an error.
    if (response instanceof Error && !(this.cut && codeOf(response) === 'reported')) return failed(response);
    if (this.cut === 'parking') return { end: 'parked', text };
    const stopReason = this.cut || response instanceof Error ? 'end_turn' : response.stopReason;
    if (stopReason === 'end_turn') return { end: 'answered', text };
    if (stopReason === 'cancelled') return { end: 'cancelled' };
    const why = STOPPED[stopReason] ?? `The agent stopped early (${stopReason ?? 'it gave no reason'}).`;
    return failed(new AgentProblem('stopped-early', why));
  }
}
