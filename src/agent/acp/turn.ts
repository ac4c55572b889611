import type { ContentBlock, PromptResponse } from '@agentclientprotocol/sdk';
import { MINUTE, SECOND, sleep } from '../../runtime/time.ts';
import { duration } from '../../runtime/words.ts';
import { AgentProblem, type Prompt, type Turn, type TurnResult } from '../agent.ts';
import { permissionFor, responseTo, UNANSWERED } from './permission.ts';
import type { AgentProcess } from './process.ts';
import type { Transcript } from './transcript.ts';

/** A running tool, such as a build, may be silent for longer than a model. */
const SILENCE_MS = { thinking: 10 * MINUTE, tool: 60 * MINUTE };
const TICK_MS = 5 * SECOND;
const CANCEL_TIMEOUT_MS = 10 * SECOND;
const INTERIM_MS = 10 * SECOND;
/** How long text may follow the prompt's result: the first of it, each further chunk, and all of it. */
const LATE_TEXT_MS = { first: 3 * SECOND, next: 300, all: 15 * SECOND };

const STOPPED: Partial<Record<PromptResponse['stopReason'], string>> = {
  max_tokens: 'The agent reached its limit of tokens.',
  max_turn_requests: 'The agent reached its limit of steps.',
  refusal: 'The model refused to go on.',
};

/** One prompt, to its end. An agent that does not heed a cancel is ended. */
export async function runPrompt(
  agent: AgentProcess,
  sessionId: string,
  prompt: Prompt,
  hooks: Turn,
): Promise<TurnResult> {
  await drainStrayOutput(agent, sessionId, hooks.signal);
  if (hooks.signal.aborted) return { end: 'cancelled' };

  const transcript = agent.launch.dialect.transcript((update) => agent.stray(sessionId, update));
  const over = new AbortController();
  const watch = { silentMs: 0, asking: 0, silenced: false, refused: false, heardAt: 0 };
  let killer: NodeJS.Timeout | undefined;
  const cancel = (): void => {
    over.abort();
    agent.cancel(sessionId);
    killer ??= setTimeout(() => void agent.end(), CANCEL_TIMEOUT_MS);
  };
  // Counted in ticks, not by the clock, so that a laptop's sleep is no silence.
  const ticker = setInterval(() => {
    if (watch.asking || over.signal.aborted) return;
    watch.silentMs += TICK_MS;
    if (transcript.idle && watch.silentMs >= INTERIM_MS && hooks.interim && transcript.answer) {
      hooks.interim(transcript.answer);
      transcript.clear();
    }
    const toolRuns = transcript.idle ? !hooks.othersWait?.() : transcript.openCalls.size > 0;
    watch.silenced = watch.silentMs >= SILENCE_MS[toolRuns ? 'tool' : 'thinking'];
    if (watch.silenced) cancel();
  }, TICK_MS);
  // Shortly after a tool call, when its shell is up.
  const marker = setTimeout(() => transcript.openCalls.size && void agent.mark(), 200);

  agent.handlers.set(sessionId, {
    update(update) {
      if (over.signal.aborted) return;
      watch.silentMs = 0;
      watch.heardAt = performance.now();
      transcript.take(update);
      hooks.progress(transcript.progress);
      if (update.sessionUpdate === 'tool_call') marker.refresh();
    },
    event(event) {
      if (!over.signal.aborted) transcript.event?.(event);
    },
    async permit(request) {
      watch.asking++;
      const call = transcript.described(request.toolCall);
      const allowed = await Promise.resolve(agent.launch.beforeShowing?.())
        .then(() => !over.signal.aborted && hooks.permit(permissionFor(call), over.signal))
        .finally(() => watch.asking--);
      watch.silentMs = 0;
      watch.refused ||= !allowed;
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
  clearInterval(ticker);
  // Such a shell outlives a cancel, and would hold every later turn of the session open.
  if (transcript.openShells.size && (over.signal.aborted || watch.refused)) agent.retired = true;
  // Copilot says when its model has finished. Another agent's last words may come just after its result.
  if (
    !(response instanceof Error || watch.refused || transcript.failure || (transcript.idle && transcript.closingText))
  )
    await lateText(transcript, () => watch.heardAt, over.signal);
  over.abort();
  clearTimeout(killer);
  clearTimeout(marker);
  hooks.signal.removeEventListener('abort', cancel);
  agent.handlers.delete(sessionId);

  // Some versions answer a cancel with `end_turn`, so what we did counts, not what they say.
  if (hooks.signal.aborted) return { end: 'cancelled' };
  const text = transcript.answer;
  if (transcript.failure) return { end: 'failed', error: new AgentProblem('reported', transcript.failure), text };
  if (watch.silenced) return afterSilence(duration(watch.silentMs), transcript.idle, text);
  if (response instanceof Error) return { end: 'failed', error: response, text };
  const blind = transcript.refusedImages && prompt.images.length > 0;
  return resultOf(response, text, blind ? 'The model refused the images, so I answered without them.' : undefined);
}

function afterSilence(time: string, hadFinished: boolean, text: string): TurnResult {
  return hadFinished
    ? { end: 'answered', text, note: `I stopped the command that I had left running, after ${time}.` }
    : { end: 'failed', error: new AgentProblem('silent', `The agent was silent for ${time}, so I stopped it.`), text };
}

function resultOf({ stopReason }: PromptResponse, text: string, note?: string): TurnResult {
  if (stopReason === 'end_turn') return { end: 'answered', text, note };
  if (stopReason === 'cancelled') return { end: 'cancelled' };
  const why = STOPPED[stopReason] ?? `The agent stopped early (${stopReason ?? 'it gave no reason'}).`;
  return { end: 'failed', error: new AgentProblem('stopped-early', why), text };
}

async function lateText(transcript: Transcript, heardAt: () => number, signal: AbortSignal): Promise<void> {
  const endedAt = performance.now();
  while (!signal.aborted && performance.now() - endedAt < LATE_TEXT_MS.all) {
    await sleep(LATE_TEXT_MS.next, signal);
    const quietMs = performance.now() - Math.max(endedAt, heardAt());
    if (quietMs >= LATE_TEXT_MS[transcript.closingText ? 'next' : 'first']) return;
  }
}

/** A session may be talking about an earlier turn's detached work. The tail of that must not open this turn's answer. */
async function drainStrayOutput(agent: AgentProcess, sessionId: string, signal: AbortSignal): Promise<void> {
  const talking = (): boolean => performance.now() - (agent.strayAt.get(sessionId) ?? -Infinity) < SECOND;
  for (let tries = 0; tries < 10 && talking() && !signal.aborted; tries++) {
    agent.cancel(sessionId);
    await sleep(SECOND, signal);
  }
}
