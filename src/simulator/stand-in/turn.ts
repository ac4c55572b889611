import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';
import { journal } from './journal.ts';
import { askServer } from './mcp.ts';
import { mixedMarkdown, type Step } from './script.ts';
import type { StoredSession } from './session.ts';
import { LONGEST_SLEEP_MS, launchDetached, runShell } from './shells.ts';

const PERMISSION_OPTIONS: acp.PermissionOption[] = [
  { optionId: 'allow_once', kind: 'allow_once', name: 'Allow once' },
  { optionId: 'allow_always', kind: 'allow_always', name: 'Always allow' },
  { optionId: 'reject_once', kind: 'reject_once', name: 'Deny' },
];

/** What it reports for each prompt. */
export const USAGE = { inputTokens: 1000, outputTokens: 100, cost: 1, initiator: 'user' };

type Tool = Pick<acp.ToolCall, 'title' | 'kind' | 'rawInput'>;

/** Plays a script's steps, with the updates that Copilot sends for the like. */
export class ScriptPlayer {
  /** A hung agent does not even leave when its input closes. */
  hung = false;
  private over = false;

  constructor(
    private readonly client: acp.AgentContext,
    private readonly session: StoredSession,
    private readonly signal: AbortSignal,
    /** The raw events that the client has asked for. */
    private readonly events: string[],
  ) {}

  async play(steps: Step[]): Promise<acp.StopReason> {
    this.session.playing++;
    try {
      for (const step of steps) {
        if (this.over || this.signal.aborted) break;
        await this.perform(step);
      }
    } catch (error) {
      if (!this.signal.aborted) throw error;
    } finally {
      this.session.playing--;
      for (const step of steps) {
        if ('late' in step) setTimeout(() => this.say(step.late), step.afterMs);
      }
    }
    await this.event('assistant.usage', USAGE);
    await this.event('assistant.idle', this.signal.aborted ? { aborted: true } : {});
    if (!this.signal.aborted) return 'end_turn';
    return steps.find((step) => 'cancelAs' in step)?.cancelAs ?? 'cancelled';
  }

  private async perform(step: Step): Promise<void> {
    if ('say' in step) return this.say(step.say);
    if ('big' in step) return this.say(mixedMarkdown(step.big));
    if ('sayFile' in step) return this.say(readFileSync(step.sayFile, 'utf8'));
    if ('recall' in step) return this.say(this.recollection());
    if ('error' in step) return this.fail(step.error);
    if ('retry' in step) return this.notice('Info', { infoType: 'model_retry', message: step.retry });
    if ('plan' in step) return this.showPlan(step.plan);
    if ('wait' in step) return this.wait(step.wait);
    if ('waitFor' in step) return this.waitFor(step.waitFor);
    if ('chatter' in step) return this.chatter(step.chatter, step.every);
    if ('tool' in step) return this.use({ title: step.tool, kind: 'other' }, () => this.wait(step.ms ?? 0));
    if ('shell' in step) return this.use({ title: 'Sleep', kind: 'execute' }, () => runShell(step.shell, this.signal));
    if ('detach' in step) return this.use({ title: 'Launch', kind: 'execute' }, () => launchDetached(step.detach));
    if ('report' in step) return this.detach(step);
    if ('call' in step) return this.call(step.call, step.args);
    if ('write' in step) return this.write(resolve(this.session.cwd, step.write), step.text);
    if ('ask' in step) {
      const title = 'Run a command';
      return this.ask(step.ask, { title, kind: 'execute', rawInput: { command: step.ask, description: title } });
    }
    if ('askEdit' in step) {
      return this.ask(step.askEdit.fileName, { title: 'Edit a file', kind: 'edit', rawInput: step.askEdit });
    }
    if ('askRead' in step) {
      return this.ask(step.askRead, { title: 'Read a file', kind: 'read', rawInput: { path: step.askRead } });
    }
    if ('authError' in step) throw acp.RequestError.authRequired();
    if ('die' in step) process.exit(1);
    if ('hang' in step) {
      this.hung = true;
      await sleep(LONGEST_SLEEP_MS);
      process.exit(1);
    }
  }

  private update(update: acp.SessionUpdate): Promise<void> {
    return this.client.notify('session/update', { sessionId: this.session.id, update });
  }

  private say(text: string): Promise<void> {
    this.session.record({ said: text });
    return this.update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });
  }

  private async event(type: string, data: object): Promise<void> {
    if (this.events.includes(type))
      await this.client.notify('github.com/copilot/sessionEvent', { sessionId: this.session.id, type, data });
  }

  private async notice(level: 'Info' | 'Error', data: { message: string; infoType?: string }): Promise<void> {
    await this.event(`session.${level.toLowerCase()}`, data);
    await this.say(`${level}: ${data.message}`);
  }

  private fail(message: string): Promise<void> {
    this.over = true;
    return this.notice('Error', { message });
  }

  private recollection(): string {
    const earlier = this.session.instructions.slice(0, -1);
    if (earlier.length === 0) return 'No earlier instructions.';
    return `Earlier instructions:\n\n${earlier.map((instruction) => `- ${instruction}`).join('\n')}`;
  }

  private showPlan(plan: (string | Omit<acp.PlanEntry, 'priority'>)[]): Promise<void> {
    const entries = plan.map((entry, index): acp.PlanEntry => {
      const status = index === 0 ? 'in_progress' : 'pending';
      return { priority: 'medium', ...(typeof entry === 'string' ? { content: entry, status } : entry) };
    });
    return this.update({ sessionUpdate: 'plan', entries });
  }

  private wait(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.signal });
  }

  private async waitFor(path: string): Promise<void> {
    while (!existsSync(path)) await this.wait(20);
  }

  private async chatter(forMs: number, everyMs: number): Promise<void> {
    for (const end = performance.now() + forMs; performance.now() < end; await this.wait(everyMs)) {
      await this.update({ sessionUpdate: 'agent_thought_chunk', content: { type: 'text', text: 'Thinking. ' } });
    }
  }

  /** As with Copilot, a call that is cancelled gets no final update. */
  private async use(tool: Tool, work: (toolCallId: string) => Promise<void>): Promise<void> {
    const toolCallId = randomUUID();
    await this.update({ sessionUpdate: 'tool_call', toolCallId, status: 'pending', ...tool });
    await work(toolCallId);
    await this.update({ sessionUpdate: 'tool_call_update', toolCallId, status: this.over ? 'failed' : 'completed' });
  }

  /** Once the command has ended and the session is free, it reads the shell and reports, with no prompt. */
  private async detach({ report, ms, until }: Extract<Step, { report: string }>): Promise<void> {
    const shellId = randomUUID().slice(0, 8);
    const run = async (call: Tool, content: string): Promise<void> => {
      const toolCallId = randomUUID();
      await this.update({ sessionUpdate: 'tool_call', toolCallId, status: 'pending', ...call });
      await this.update({ sessionUpdate: 'tool_call_update', toolCallId, status: 'completed', rawOutput: { content } });
    };
    await run(
      { title: 'Launch', kind: 'execute' },
      `<command started in detached background with shellId: ${shellId}>`,
    );
    void sleep(ms).then(async () => {
      do await sleep(50);
      while (this.session.playing || (until && !existsSync(until)));
      this.session.playing++;
      const read = { title: 'Read the output', kind: 'read' as const, rawInput: { shellId } };
      await run(read, `<detached command with shellId: ${shellId} completed with exit code 0>`);
      await this.say(report);
      await this.event('assistant.idle', {});
      this.session.playing--;
    });
  }

  /** As a model would, it goes on after a tool's error. */
  private call(name: string, args: object): Promise<void> {
    return this.use({ title: `presence-${name}`, kind: 'other', rawInput: args }, async () => {
      const { content, isError = false } = Object(
        await askServer(this.session.mcpServers, 'tools/call', { name, arguments: args }).catch((error: Error) => ({
          content: [{ text: error.message }],
          isError: true,
        })),
      );
      journal('call', { sessionId: this.session.id, name, args, text: content[0].text, isError });
    });
  }

  private write(fileName: string, text: string): Promise<void> {
    const marked = (mark: string, lines: string): string =>
      lines.replace(/.*\n|.+/g, (line) => `${mark}${line.trimEnd()}\n`);
    const before = existsSync(fileName) ? readFileSync(fileName, 'utf8') : '';
    const diff = `--- a${fileName}\n+++ b${fileName}\n${marked('-', before)}${marked('+', text)}`;
    return this.ask(fileName, { title: 'Edit a file', kind: 'edit', rawInput: { fileName, diff } }, () => {
      mkdirSync(dirname(fileName), { recursive: true });
      writeFileSync(fileName, text);
    });
  }

  private async ask(command: string, tool: Tool, onAllowed?: () => void): Promise<void> {
    const { session } = this;
    let choice = 'unasked';
    await this.use(tool, async (toolCallId) => {
      const waived = session.allowAll || session.alwaysAllowed.has(command) || process.env.COPILOT_ALLOW_ALL === 'true';
      if (!waived) choice = await this.requestPermission({ toolCallId, status: 'pending', ...tool });
      if (choice === 'allow_always') session.alwaysAllowed.add(command);
      const allowed = waived || choice.startsWith('allow');
      journal('permission', { sessionId: session.id, command, allowed, choice });
      this.over = !allowed;
      this.signal.throwIfAborted();
      if (allowed) onAllowed?.();
    });
    if (choice === 'reject_once')
      await this.notice('Info', { infoType: 'cancellation', message: 'Operation cancelled by user' });
  }

  /** The chosen option, or `cancelled`. An approval that comes after a cancel is ignored. */
  private requestPermission(toolCall: acp.ToolCallUpdate): Promise<string> {
    return new Promise((resolve, reject) => {
      if (this.signal.aborted) return resolve('cancelled');
      this.signal.addEventListener('abort', () => resolve('cancelled'));
      this.client
        .request('session/request_permission', { sessionId: this.session.id, toolCall, options: PERMISSION_OPTIONS })
        .then(({ outcome }) => resolve(outcome.outcome === 'selected' ? outcome.optionId : 'cancelled'), reject);
    });
  }
}
