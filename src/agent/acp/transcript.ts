import type { SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { MAX_KEPT, type Progress } from '../agent.ts';
import { withoutTerminalEscapes } from './output.ts';

export const IMAGES_REFUSED = 'The model refused the images, so I answered without them.';

/** What a turn's updates add up to, for any ACP agent. Narration and the answer arrive as the same kind of chunk. */
export class Transcript {
  readonly progress: Progress = { plan: [], step: null };
  /** The tool calls that have not ended, as last described. */
  readonly openCalls = new Map<string, ToolCallUpdate>();
  /** Only a dialect's transcript can tell these three. A model's failure, in a turn that still ends normally. */
  failure: string | null = null;
  refusedImages = false;
  /** The model has finished. A command that it left running, and did not detach, keeps the turn open. */
  idle = false;
  /** The text that the last tool call followed directly, if any did. */
  preface = '';
  /** The text since the last tool call, in finished paragraphs and the one under way. */
  #finished = '';
  #current = '';
  /** The last text that a tool call followed. */
  #earlier = '';

  /** Takes one of the dialect's own notifications. */
  event?(event: object): void;

  take(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        if (update.content.type === 'text' && this.#finished.length + this.#current.length <= MAX_KEPT)
          this.#current += update.content.text;
        break;
      case 'plan':
        this.progress.plan = update.entries.map(({ content, status }) => ({ text: content, status }));
        break;
      case 'tool_call':
        this.preface = this.closingText;
        this.#earlier = this.preface || this.#earlier;
        this.#finished = this.#current = '';
        this.progress.step = update.title;
        this.#track(update);
        break;
      case 'tool_call_update':
        if (this.openCalls.has(update.toolCallId)) this.#track(update);
        break;
    }
  }

  /** The text after the last tool call. Colours go before masking does its work, as they may split a secret. */
  get closingText(): string {
    return withoutTerminalEscapes(this.#finished + this.#current).trim();
  }

  /** The closing text or, if the agent ended on a tool call, the last that it said before. */
  get answer(): string {
    return this.closingText || this.#earlier;
  }

  /** Whether the model's last step was to finish or to speak, not to call a tool. */
  get hasAnswered(): boolean {
    return this.idle || this.failure !== null || this.#current.trim() !== '';
  }

  /** The open calls that a cancel would break off. */
  get workingCalls(): ToolCallUpdate[] {
    return [...this.openCalls.values()];
  }

  /** The call with all that was said of it before. An agent need not repeat what has not changed. */
  described(call: ToolCallUpdate): ToolCallUpdate {
    const given = Object.entries(call).filter(([, value]) => Object.keys(value ?? {}).length > 0);
    return { ...this.openCalls.get(call.toolCallId), ...Object.fromEntries(given), toolCallId: call.toolCallId };
  }

  /** Starts afresh, once the text so far has been posted. */
  clear(): void {
    this.#finished = this.#current = this.#earlier = this.preface = '';
  }

  protected endParagraph(): void {
    if (this.#current) this.#finished += `${this.#current}\n\n`;
    this.#current = '';
  }

  protected dropParagraph(): void {
    this.#current = '';
  }

  #track(update: ToolCallUpdate): void {
    if (update.status === 'completed' || update.status === 'failed') this.openCalls.delete(update.toolCallId);
    else this.openCalls.set(update.toolCallId, this.described(update));
  }
}
