import type { Log } from '../../daemon/log.ts';
import { explain } from '../../runtime/problem.ts';
import type { Agent, Models, Turn, TurnResult } from '../agent.ts';
import type { ProcessMark } from '../process-tree.ts';
import { AgentProcess, type Launch } from './process.ts';
import { playTurn } from './turn.ts';

/** Any agent that speaks ACP. It is started when needed, and replaced when it fails or its launch changes. */
export class AcpAgent implements Agent {
  /** The process that takes new turns. Others only finish theirs. */
  #current: AgentProcess | undefined;
  /** Each process, with its running turns. */
  readonly #turns = new Map<AgentProcess, Set<Turn>>();
  readonly #ending = new Set<Promise<void>>();
  /** What the last process said, until the next has opened a session. */
  #earlierModels: Models | null = null;
  #stopped = false;

  constructor(
    /** Asked before every turn. */
    private readonly launch: () => Launch | Promise<Launch>,
    private readonly log: Log,
    /** Hears of each process tree that would be left behind if we died now. */
    private readonly onTrees?: (trees: ProcessMark[][]) => void,
    /** Frees what the launches shared, once their processes have ended. */
    private readonly onStopped?: () => Promise<unknown>,
  ) {}

  async start(sessionIds: string[] = []): Promise<void> {
    const process = this.#processFor(await this.#launch());
    await process?.ready;
    for (const id of sessionIds) await process?.sessions.load(id).catch((error) => this.log(explain(error)));
  }

  async check(): Promise<void> {
    await this.start();
    await this.#current?.sessions.open(null);
  }

  async run(turn: Turn): Promise<TurnResult> {
    let process: AgentProcess | undefined;
    try {
      process = this.#processFor(await this.#launch());
      if (!process) return { end: 'cancelled' };
      this.#turns.get(process)?.add(turn);
      const result = await this.#runOn(process, turn);
      // A process that has lost its sign-in fails like any other, and only a new one mends that.
      process.retired ||= result.end === 'failed';
      return result;
    } catch (error) {
      if (process) process.retired = true;
      return { end: 'failed', error: error as Error };
    } finally {
      if (process) this.#turns.get(process)?.delete(turn);
      this.#endRetired();
    }
  }

  models(): Models | null {
    return this.#current?.sessions.models ?? this.#earlierModels;
  }

  async closeIdle(keep: string[]): Promise<void> {
    if (!this.#current?.alive) return;
    const inUse = [...(this.#turns.get(this.#current) ?? [])].flatMap(({ sessionId }) => sessionId ?? []);
    await this.#current.sessions.closeIdle(new Set([...keep, ...inUse])).catch((error) => this.log(explain(error)));
  }

  async release(sessionId: string): Promise<void> {
    for (const process of this.#turns.keys()) {
      await process.sessions.release(sessionId).catch((error: unknown) => {
        this.log(explain(error));
        process.retired = true;
      });
    }
    this.#endRetired();
    await Promise.all(this.#ending);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    for (const process of this.#turns.keys()) {
      process.stopping = true;
      this.#end(process);
    }
    await Promise.all(this.#ending);
    await this.onStopped?.();
    this.onTrees?.([]);
  }

  async #runOn(process: AgentProcess, turn: Turn): Promise<TurnResult> {
    const { promptCapabilities } = await process.ready;
    // A dead agent's shells go before new work starts.
    await Promise.all(this.#ending);
    const session = await process.sessions.open(turn.sessionId);
    const lost = turn.sessionId !== null && turn.sessionId !== session.id;
    turn.sessionId = session.id;
    session.usedAt = performance.now();
    const model = turn.model ?? process.sessions.models?.usual;
    if (model) await session.switchTo(model);
    const offered = turn.tools?.length && (await session.hasTools()) ? (session.tools?.names ?? []) : [];
    const tools = offered.filter((name) => turn.tools?.some((tool) => tool.name === name));
    const takesImages = promptCapabilities?.image === true;
    const prompt = await turn.prompt({ id: session.id, lost, takesImages, tools });
    const result = await playTurn(session, prompt, turn);
    session.usedAt = performance.now();
    if (result.end !== 'cancelled') await process.launch.beforeShowing?.();
    return result;
  }

  async #launch(): Promise<Launch | undefined> {
    return this.#stopped ? undefined : this.launch();
  }

  /** None once we have stopped. */
  #processFor(launch: Launch | undefined): AgentProcess | undefined {
    if (!launch || this.#stopped) return undefined;
    if (this.#current?.alive && this.#current.launch.version === launch.version) return this.#current;
    if (this.#current) this.#current.retired = true;
    this.#earlierModels = this.models();
    const onMarks = (): void => this.onTrees?.([...this.#turns.keys()].map(({ tree }) => tree.marks));
    this.#current = new AgentProcess(launch, this.log, onMarks);
    this.#endRetired();
    this.#turns.set(this.#current, new Set());
    return this.#current;
  }

  #endRetired(): void {
    for (const [process, turns] of this.#turns) if (!process.alive && !turns.size) this.#end(process);
  }

  #end(process: AgentProcess): void {
    this.#turns.delete(process);
    const ending = process.end().finally(() => this.#ending.delete(ending));
    this.#ending.add(ending);
  }
}
