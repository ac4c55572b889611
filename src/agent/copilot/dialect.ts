import type { SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { GUID } from '../../config/schema.ts';
import type { Dialect } from '../acp/process.ts';
import { Transcript } from '../acp/transcript.ts';

/** One of Copilot's raw events. It sends those that a client names, beside the ACP updates. */
interface CopilotEvent {
  type: string;
  /** Set for a sub-agent's. */
  agentId?: string;
  data?: { message?: string; infoType?: string; warningType?: string };
}

/** A notice looks like the model's text. Only the event that comes just before it tells the two apart. */
const NOTICES: Record<string, string> = {
  'session.info': 'Info',
  'session.warning': 'Warning',
  'session.error': 'Error',
};
const IDLE = 'assistant.idle';

const CHECK_COMMAND = 'Check copilotCommand in federate.config.json.';

export const COPILOT: Dialect = {
  hints: {
    signIn: 'Run `copilot login` on the machine that hosts me.',
    install: `Install Copilot CLI with \`npm install -g @github/copilot\`. ${CHECK_COMMAND}`,
    command: CHECK_COMMAND,
  },
  capabilities: { _meta: { 'github.com/copilot': { events: [...Object.keys(NOTICES), IDLE] } } },
  eventMethod: 'github.com/copilot/sessionEvent',
  transcript: (stray) => new CopilotTranscript(stray),
};

const inputOf = (call: ToolCallUpdate): Record<string, unknown> => Object(call.rawInput);

/** A turn of Copilot's, without what Copilot adds to the model's words. */
class CopilotTranscript extends Transcript {
  readonly #notices: string[] = [];
  readonly #ownShells = new Set<string>();
  #reporting = false;

  constructor(private readonly stray: (update: SessionUpdate) => void) {
    super();
  }

  override event({ type, agentId, data }: CopilotEvent): void {
    if (this.#reporting) return;
    if (type in NOTICES) this.#notices.push(`${NOTICES[type]}: ${data?.message}`);
    if (agentId) return;
    if (type === IDLE) this.idle = true;
    if (type === 'session.error') this.failure = data?.message ?? 'The model failed.';
    if (data?.warningType === 'image_error') this.refusedImages = true;
    // A retried stream says its text again from the start.
    if (data?.infoType === 'model_retry') this.dropParagraph();
  }

  override take(update: SessionUpdate): void {
    const shell = update.sessionUpdate === 'tool_call' ? endedShell(update) : undefined;
    // Once this turn has answered, what the model says of another turn's shell belongs to another thread.
    if (shell && !this.#ownShells.has(shell) && (this.idle || this.failure || this.closingText)) this.#reporting = true;
    if (this.#reporting) this.stray(update);
    else if (update.sessionUpdate === 'agent_message_chunk') this.#say(update);
    else if (update.sessionUpdate === 'tool_call' && (shell || updatesTodos(update))) {
      // Neither is work that turns the text before it into narration.
      this.idle = false;
      this.endParagraph();
    } else {
      if (update.sessionUpdate === 'tool_call') this.idle = false;
      if (update.sessionUpdate === 'tool_call_update') this.#noteShell(update);
      super.take(update);
    }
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

  #noteShell({ rawOutput }: ToolCallUpdate): void {
    const { content } = Object(rawOutput);
    const [state = '', shellId] = /<[^<>]*shellId: ([^\s>]+)[^>]*>\s*$/.exec(String(content).slice(-500)) ?? [];
    if (!shellId) return;
    this.#ownShells.add(shellId);
    if (/detached|exit code/.test(state)) this.openShells.delete(shellId);
    else this.openShells.add(shellId);
  }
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
