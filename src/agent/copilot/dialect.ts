import type { SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { GUID } from '../../config/schema.ts';
import type { Dialect } from '../acp/process.ts';
import { Transcript } from '../acp/transcript.ts';
import type { Usage } from '../agent.ts';

/** One of Copilot's raw events. It sends those that a client names, beside the ACP updates. */
interface CopilotEvent {
  type: string;
  /** Set for a sub-agent's. */
  agentId?: string;
  data?: { message?: string; infoType?: string; warningType?: string; aborted?: boolean };
}

/** A notice looks like the model's text. Only the event that comes just before it tells the two apart. */
const NOTICES: Record<string, string> = {
  'session.info': 'Info',
  'session.warning': 'Warning',
  'session.error': 'Error',
};
const IDLE = 'assistant.idle';
const USAGE = 'assistant.usage';

const CHECK_COMMAND = 'Check copilotCommand in federate.config.json.';

export const COPILOT: Dialect = {
  hints: {
    signIn: 'Run `copilot login` on the machine that hosts me.',
    install: `Install Copilot CLI with \`npm install -g @github/copilot\`. ${CHECK_COMMAND}`,
    command: CHECK_COMMAND,
  },
  capabilities: { _meta: { 'github.com/copilot': { events: [...Object.keys(NOTICES), IDLE, USAGE] } } },
  eventMethod: 'github.com/copilot/sessionEvent',
  listsToolsAtOnce: true,
  transcript: () => new CopilotTranscript(),
  shellNews,
  usageIn,
};

/** Each call of the model has an event, a sub-agent's too. Only one that a prompt began counts as a premium request. */
export function usageIn(event: object): Usage | undefined {
  const { type, agentId, data } = event as CopilotEvent;
  if (type !== USAGE) return undefined;
  const { inputTokens = 0, outputTokens = 0, cost = 0, initiator = 'user' } = Object(data);
  return { inputTokens, outputTokens, premiumRequests: initiator === 'user' && !agentId ? cost : 0 };
}

const inputOf = (call: ToolCallUpdate): Record<string, unknown> => Object(call.rawInput);

/** A turn of Copilot's, without what Copilot adds to the model's words. */
class CopilotTranscript extends Transcript {
  readonly #notices: string[] = [];

  override event({ type, agentId, data }: CopilotEvent): void {
    if (type in NOTICES) this.#notices.push(`${NOTICES[type]}: ${data?.message}`);
    if (agentId) return;
    // That of a cancelled prompt may come after the next one has begun.
    if (type === IDLE && !data?.aborted) this.idle = true;
    if (type === 'session.error') this.failure = data?.message ?? 'The model failed.';
    if (data?.warningType === 'image_error') this.refusedImages = true;
    // A retried stream says its text again from the start.
    if (data?.infoType === 'model_retry') this.dropParagraph();
  }

  override take(update: SessionUpdate): void {
    if (update.sessionUpdate === 'tool_call') this.idle = false;
    if (update.sessionUpdate === 'agent_message_chunk') this.#say(update);
    // Neither is work that turns the text before it into narration.
    else if (update.sessionUpdate === 'tool_call' && (endedShell(update) || updatesTodos(update))) this.endParagraph();
    else super.take(update);
  }

  /** A sub-agent's call stays open while it thinks or asks. Its commands are calls of their own. */
  override get workingCalls(): ToolCallUpdate[] {
    return super.workingCalls.filter((call) => !inputOf(call).agent_type);
  }

  #say(chunk: SessionUpdate & { sessionUpdate: 'agent_message_chunk' }): void {
    const text = chunk.content.type === 'text' ? chunk.content.text : '';
    const notice = this.#notices.findIndex((one) => text.trimStart().startsWith(one));
    if (notice >= 0) this.#notices.splice(notice, 1);
    // While a sub-agent runs, the text is its own.
    else if (![...this.openCalls.values()].some((call) => inputOf(call).agent_type)) {
      this.failure = null;
      this.idle = false;
      super.take(chunk);
    }
  }
}

function shellNews(update: SessionUpdate): ReturnType<NonNullable<Dialect['shellNews']>> {
  const ended = update.sessionUpdate === 'tool_call' && endedShell(update);
  if (ended) return { id: ended, state: 'announced' };
  if (update.sessionUpdate !== 'tool_call_update') return undefined;
  const output = String(Object(update.rawOutput).content).slice(-500);
  const [words = '', id] = /<[^<>]*(?:shellId|with id): ([^\s>]+)[^>]*>\s*$/.exec(output) ?? [];
  if (!id) return undefined;
  if (/exit code|(completed|stopped)>/.test(words)) return { id, state: 'ended' };
  return { id, state: words.includes('detached') ? 'detached' : 'open' };
}

/** When a shell ends, Copilot slips a read of it, under an id of its own making, into whichever turn runs. */
function endedShell(call: ToolCallUpdate): string | undefined {
  const { shellId } = inputOf(call);
  return call.kind === 'read' && GUID.test(call.toolCallId) && typeof shellId === 'string' ? shellId : undefined;
}

/** Copilot's to-do list is a table, which the model changes with its `sql` tool. */
function updatesTodos(call: ToolCallUpdate): boolean {
  return /^\s*(insert|update|delete)\b[\w\s]{0,30}\btodos\b/i.test(String(inputOf(call).query));
}
