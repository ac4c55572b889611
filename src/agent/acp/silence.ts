import { MINUTE, SECOND } from '../../runtime/time.ts';
import { duration } from '../../runtime/words.ts';
import { AgentProblem, type Turn, type TurnResult } from '../agent.ts';
import type { Transcript } from './transcript.ts';

/** A running tool, such as a build, may be silent for longer than a model. */
export const SILENCE_MS = { thinking: 10 * MINUTE, tool: 60 * MINUTE };
export const TICK_MS = 5 * SECOND;
const INTERIM_MS = 10 * SECOND;

/** Hands on the answer so far, once only a command that was left running keeps the turn open. */
export function offerInterim(silentMs: number, transcript: Transcript, turn: Turn): void {
  if (!transcript.idle || silentMs < INTERIM_MS || !turn.interim || !transcript.answer) return;
  turn.interim(transcript.answer);
  transcript.clear();
}

export function isTooSilent(silentMs: number, transcript: Transcript, turn: Turn): boolean {
  const toolRuns = transcript.idle ? !turn.othersWait?.() : transcript.openCalls.size > 0;
  return silentMs >= SILENCE_MS[toolRuns ? 'tool' : 'thinking'];
}

/** How a turn ends that we stopped for its silence. */
export function silencedResult(silentMs: number, { idle, answer: text }: Transcript): TurnResult {
  const time = duration(silentMs);
  if (idle) return { end: 'answered', text, note: `I stopped the command that I had left running, after ${time}.` };
  return {
    end: 'failed',
    error: new AgentProblem('silent', `The agent was silent for ${time}, so I stopped it.`),
    text,
  };
}
