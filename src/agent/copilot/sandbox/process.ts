import { randomUUID } from 'node:crypto';
import type { CopilotClient, CopilotSession, SessionConfig } from '@github/copilot-sdk';
import type { Log } from '../../../daemon/log.ts';
import { explain } from '../../../runtime/problem.ts';
import { aborted, MINUTE, SECOND, within } from '../../../runtime/time.ts';
import { withoutTerminalEscapes } from '../../acp/output.ts';
import type { Launch } from '../../acp/process.ts';
import { AgentProblem } from '../../agent.ts';
import { type ProcessMark, ProcessTree } from '../../process-tree.ts';
import { COPILOT } from '../dialect.ts';
import { clientOf, SERVER_FLAGS } from '../sdk.ts';

export interface CommandResult {
  /** Null if it was cancelled or did not start. */
  exitCode: number | null;
  output: string;
}

const CALL_DEADLINE_MS = 2 * MINUTE;
const CLOSE_TIMEOUT_MS = 10 * SECOND;
const MAX_OUTPUT = 20_000;

/** One running Copilot that speaks the protocol of its SDK, and the calls to it. */
export class SdkProcess {
  /** We have ended it. */
  stopped = false;
  /** Set once it has gone, or is of no use. */
  problem: AgentProblem | undefined;
  readonly tree: ProcessTree;
  readonly #client: Promise<CopilotClient>;
  readonly #exited: Promise<AgentProblem>;
  #ending: Promise<void> | undefined;

  constructor(
    { argv, cwd, env }: Pick<Launch, 'argv' | 'cwd' | 'env'>,
    private readonly log: Log,
    private readonly onTrees?: (trees: ProcessMark[][]) => void,
  ) {
    const onMarks = (): void => onTrees?.([this.tree.marks]);
    this.tree = new ProcessTree({ argv: [...argv, ...SERVER_FLAGS], cwd, env }, log, onMarks);
    const { child, exited } = this.tree;
    this.#exited = new Promise<AgentProblem>((resolve) => {
      void exited.then(() => resolve(this.tree.problem({ notStarted: COPILOT.hints.install })));
      // A command that always speaks ACP answers with no header, and the SDK would wait for one for ever.
      child.stdout.once('data', (first) => {
        const onlyAcp = `The agent's command "${argv[0]}" does not speak the protocol of Copilot's SDK.`;
        if (String(first).startsWith('{')) resolve(new AgentProblem('not-started', onlyAcp, COPILOT.hints.command));
      });
    }).then((problem) => (this.problem = problem));
    this.#client = clientOf(child).then(async (client) => {
      // The SDK leaves a write to a process that never started unhandled.
      if (!child.pid) throw await this.#exited;
      await client.start();
      void this.tree.mark();
      return client;
    });
    // The first call reports it.
    this.#client.catch(() => undefined);
  }

  async call<Answer>(ask: (client: CopilotClient) => Promise<Answer>, ms = CALL_DEADLINE_MS): Promise<Answer> {
    const answered = await within(ms, this.#unlessGone(ask));
    if (!answered) throw new AgentProblem('silent', 'The agent did not answer.', COPILOT.hints.command);
    return answered.answer;
  }

  /** Runs a command in a session of its own, since a session's model is told of every command that ran in it. */
  async shell(config: SessionConfig, command: string, signal = new AbortController().signal): Promise<CommandResult> {
    if (signal.aborted) return { exitCode: null, output: '' };
    const session = await this.call((client) => client.createSession(config));
    const requestId = randomUUID();
    try {
      // `shell.exec` would run outside the sandbox.
      const running = this.#unlessGone(() => session.rpc.shell.executeUserRequested({ requestId, command }));
      await Promise.race([running, aborted(signal)]);
      if (signal.aborted) await this.call(() => session.rpc.shell.cancelUserRequested({ requestId }));
      const result = (await within(CLOSE_TIMEOUT_MS, running))?.answer;
      const output = withoutTerminalEscapes(result?.output || result?.error || '');
      // From the start of a line, so that no secret is cut in two before it is masked.
      const end = output.length > MAX_OUTPUT ? output.slice(-MAX_OUTPUT).replace(/^.*\n|^\S*/, '') : output;
      return { exitCode: result?.exitCode ?? null, output: end };
    } finally {
      await this.call((client) => client.deleteSession(session.sessionId)).catch((error) => this.log(explain(error)));
    }
  }

  /** Stops a session's work and unloads it. A process that does not heed that is ended. */
  async close(session: CopilotSession): Promise<void> {
    if (this.problem || this.stopped) return;
    await this.call(() => session.abort().then(() => session.disconnect()), CLOSE_TIMEOUT_MS).catch(async (error) => {
      await this.end();
      throw error;
    });
  }

  end(): Promise<void> {
    this.stopped = true;
    this.#ending ??= this.tree.end().then(() => this.onTrees?.([]));
    return this.#ending;
  }

  async #unlessGone<Answer>(ask: (client: CopilotClient) => Promise<Answer>): Promise<{ answer: Answer }> {
    if (this.problem) throw this.problem;
    const asked = this.#client.then(ask).then(
      (answer) => ({ answer }),
      // A call fails a moment before the exit that caused it is known.
      async (error: Error) => (await within(SECOND / 4, this.#exited)) ?? new AgentProblem('reported', error.message),
    );
    const outcome = await Promise.race([asked, this.#exited]);
    if (outcome instanceof Error) throw outcome;
    return outcome;
  }
}
