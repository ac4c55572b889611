import type { SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { GUID } from '../config/schema.ts';

export interface Progress {
  plan: { text: string; status: 'pending' | 'in_progress' | 'completed' }[];
  /** What the agent is doing now, in its own words. */
  step: string | null;
}

/** What a turn's updates add up to. Narration, notices and the answer all arrive as the same kind of chunk. */
export class Transcript {
  readonly progress: Progress = { plan: [], step: null };
  /** The tool calls that have not ended, as last described. */
  readonly openCalls = new Map<string, ToolCallUpdate>();
  #chunks: string[] = [];
  #ownShells = new Set<string>();
  #finished = false;

  take(update: SessionUpdate): void {
    if (this.#finished) return;
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        if (update.content.type === 'text') this.#say(update.content.text);
        break;
      case 'plan':
        this.progress.plan = update.entries.map(({ content, status }) => ({ text: content, status }));
        break;
      case 'tool_call':
        this.#finished = this.#chunks.length > 0 && this.#reportsEarlierTurn(update);
        if (this.#finished) break;
        this.#chunks = [];
        this.progress.step = update.title;
        this.#track(update);
        break;
      case 'tool_call_update':
        if (!this.openCalls.has(update.toolCallId)) break;
        this.#track(update);
        // What came while it ran was a sub-agent's.
        if (!this.openCalls.has(update.toolCallId)) this.#chunks = [];
        break;
    }
  }

  /** The text after the last tool call. */
  get closingText(): string {
    return this.#chunks.join('').trim();
  }

  /** Copilot reports a model's failure as a last chunk, and still ends the turn normally. */
  get failure(): string | null {
    return this.#chunks.at(-1)?.match(/^\s*Error: (\S.*)/s)?.[1] ?? null;
  }

  #say(chunk: string): void {
    if (!/^Info: \S+ \S/.test(chunk)) this.#chunks.push(chunk);
    // A retried stream says its text again from the start.
    else if (/retry/i.test(chunk)) this.#chunks = [];
  }

  #track(update: ToolCallUpdate): void {
    const shell = (update.rawOutput as { content?: unknown } | undefined)?.content;
    const shellId = typeof shell === 'string' && shell.match(/shellId: ([^\s>]+)[^>]*>\s*$/)?.[1];
    if (shellId) this.#ownShells.add(shellId);
    if (update.status === 'completed' || update.status === 'failed') this.openCalls.delete(update.toolCallId);
    else this.openCalls.set(update.toolCallId, { ...this.openCalls.get(update.toolCallId), ...update });
  }

  /**
   * When a detached shell ends, Copilot slips a read of it, under an id of its own making, into whichever turn runs.
   * If this turn has already answered, what the model says next belongs to another thread.
   */
  #reportsEarlierTurn(call: ToolCallUpdate): boolean {
    const shellId = (call.rawInput as { shellId?: unknown } | undefined)?.shellId;
    return (
      call.kind === 'read' && GUID.test(call.toolCallId) && typeof shellId === 'string' && !this.#ownShells.has(shellId)
    );
  }
}
