import type { ContentBlock, PromptResponse } from '@agentclientprotocol/sdk';
import { Problem } from '../runtime/problem.ts';
import { MINUTE, SECOND, sleep } from '../runtime/time.ts';
import { duration } from '../runtime/words.ts';
import type { AgentProcess } from './agent-process.ts';
import { type Permission, permissionFor, responseTo, UNANSWERED } from './permission.ts';
import { type Progress, Transcript } from './transcript.ts';

export interface Prompt {
  text: string;
  images: { mimeType: string; base64: string }[];
}

export interface TurnHooks {
  /** Aborting it cancels the turn. */
  signal: AbortSignal;
  progress(progress: Progress): void;
  /** `over` aborts when the turn ends, so that the question is moot. */
  permit(permission: Permission, over: AbortSignal): Promise<boolean>;
}

export type TurnResult =
  | { end: 'answered'; text: string }
  /** `text`: what it had said before it failed. */
  | { end: 'failed'; error: Error; text?: string }
  | { end: 'cancelled' };

/** A running tool, such as a build, may be silent for longer than a model. */
const SILENCE_MS = { thinking: 10 * MINUTE, tool: 60 * MINUTE };
const TICK_MS = 5 * SECOND;
const CANCEL_PATIENCE_MS = 10 * SECOND;

const STOPPED: Partial<Record<PromptResponse['stopReason'], string>> = {
  max_tokens: 'The agent reached its limit of tokens.',
  max_turn_requests: 'The agent reached its limit of steps.',
  refusal: 'The model refused to go on.',
};

/** One prompt, to its end. An agent that does not heed a cancel is ended. */
export async function runTurn(
  agent: AgentProcess,
  sessionId: string,
  prompt: Prompt,
  hooks: TurnHooks,
): Promise<TurnResult> {
  await hush(agent, sessionId, hooks.signal);
  if (hooks.signal.aborted) return { end: 'cancelled' };

  const transcript = new Transcript();
  const over = new AbortController();
  const watch = { silentMs: 0, asking: 0, silenced: false };
  let killer: NodeJS.Timeout | undefined;
  const cancel = (): void => {
    over.abort();
    agent.cancel(sessionId);
    killer ??= setTimeout(() => void agent.end(), CANCEL_PATIENCE_MS);
  };
  // Counted in ticks, not by the clock, so that a laptop's sleep is no silence.
  const ticker = setInterval(() => {
    if (watch.asking || over.signal.aborted) return;
    watch.silentMs += TICK_MS;
    watch.silenced = watch.silentMs >= SILENCE_MS[transcript.openCalls.size ? 'tool' : 'thinking'];
    if (watch.silenced) cancel();
  }, TICK_MS);
  // Shortly after a tool call, when its shell is up.
  const marker = setTimeout(() => transcript.openCalls.size && void agent.mark(), 200);

  agent.handlers.set(sessionId, {
    update(update) {
      if (over.signal.aborted) return;
      watch.silentMs = 0;
      transcript.take(update);
      hooks.progress(transcript.progress);
      if (update.sessionUpdate === 'tool_call') marker.refresh();
    },
    async permit(request) {
      watch.asking++;
      const call = { ...transcript.openCalls.get(request.toolCall.toolCallId), ...request.toolCall };
      const allowed = await hooks.permit(permissionFor(call), over.signal).finally(() => watch.asking--);
      watch.silentMs = 0;
      marker.refresh();
      return over.signal.aborted ? UNANSWERED : responseTo(request, allowed);
    },
  });
  hooks.signal.addEventListener('abort', cancel);

  const content: ContentBlock[] = [
    { type: 'text', text: prompt.text },
    ...prompt.images.map(({ mimeType, base64 }): ContentBlock => ({ type: 'image', mimeType, data: base64 })),
  ];
  const response = await agent.call('session/prompt', { sessionId, prompt: content }).catch((error: Error) => error);
  over.abort();
  clearInterval(ticker);
  clearTimeout(killer);
  clearTimeout(marker);
  hooks.signal.removeEventListener('abort', cancel);
  agent.handlers.delete(sessionId);

  // Some versions answer a cancel with `end_turn`, so what we did counts, not what they say.
  if (hooks.signal.aborted) return { end: 'cancelled' };
  if (watch.silenced) {
    return {
      end: 'failed',
      error: new Problem(`The agent was silent for ${duration(watch.silentMs)}, so I stopped it.`),
      text: transcript.closingText,
    };
  }
  return response instanceof Error ? { end: 'failed', error: response } : resultOf(response, transcript);
}

function resultOf({ stopReason }: PromptResponse, { failure, closingText }: Transcript): TurnResult {
  if (stopReason === 'cancelled') return { end: 'cancelled' };
  if (failure) return { end: 'failed', error: new Problem(failure) };
  const stopped = STOPPED[stopReason];
  return stopped
    ? { end: 'failed', error: new Problem(stopped), text: closingText }
    : { end: 'answered', text: closingText };
}

/** A session may be talking about an earlier turn's detached work. The tail of that must not open this turn's answer. */
async function hush(agent: AgentProcess, sessionId: string, signal: AbortSignal): Promise<void> {
  const talking = (): boolean => performance.now() - (agent.strayAt.get(sessionId) ?? -Infinity) < SECOND;
  for (let tries = 0; tries < 10 && talking() && !signal.aborted; tries++) {
    agent.cancel(sessionId);
    await sleep(SECOND, signal);
  }
}
