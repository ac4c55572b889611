import type { Log } from '../daemon/log.ts';
import { explain } from '../runtime/problem.ts';
import { AgentProcess, type Launch } from './agent-process.ts';
import type { ProcessMark } from './process-tree.ts';
import { type Session, Sessions } from './sessions.ts';
import { type Prompt, runTurn, type TurnHooks, type TurnResult } from './turn.ts';

export interface Turn extends TurnHooks {
  /** The session to carry on, or null for a new one. */
  sessionId: string | null;
  /** Called once the session is open. */
  prompt(session: Session & { takesImages: boolean }): Promise<Prompt>;
}

export interface GuardedLaunch extends Launch {
  /** Awaited before the agent's request or answer is handed on, so that a secret written during the turn is masked in it. */
  beforeShowing?(): Promise<void>;
}

interface Running {
  launch: GuardedLaunch;
  process: AgentProcess;
  sessions: Sessions;
  /** The sessions in use, one for each turn. */
  turns: Set<Turn>;
  marks: ProcessMark[];
}

/** The agent as the rest of the product sees it: always there, whichever process serves it at the moment. */
export class Agent {
  /** The one that takes new turns. Others only finish theirs. */
  #current: Running | undefined;
  readonly #all = new Set<Running>();
  readonly #ending = new Set<Promise<void>>();
  #stopped = false;

  constructor(
    /** Asked before every turn: when the command changes, a new process takes over. */
    private readonly launch: () => GuardedLaunch | Promise<GuardedLaunch>,
    private readonly log: Log,
    /** Hears of each process tree that would be left behind if we died now. */
    private readonly onTrees: (trees: ProcessMark[][]) => void = () => undefined,
  ) {}

  /** Starts the process and loads sessions ahead of their turns. Rejects if the agent cannot be started. */
  async start(sessionIds: string[] = []): Promise<void> {
    const launch = await this.launch();
    if (this.#stopped) return;
    const { process, sessions } = this.#running(launch);
    await process.ready;
    for (const id of sessionIds) await sessions.load(id).catch((error) => this.log(explain(error)));
  }

  /** Proves that the agent starts and is signed in. */
  async check(): Promise<void> {
    await this.start();
    await this.#running(await this.launch()).sessions.open(null);
  }

  async run(turn: Turn): Promise<TurnResult> {
    if (this.#stopped) return { end: 'cancelled' };
    let running: Running | undefined;
    let result: TurnResult;
    try {
      const launch = await this.launch();
      if (this.#stopped) return { end: 'cancelled' };
      running = this.#running(launch);
      running.turns.add(turn);
      result = await this.#runOn(running, turn);
    } catch (error) {
      result = { end: 'failed', error: error as Error };
    }
    running?.turns.delete(turn);
    // A process that has lost its sign-in fails like any other, and only a new one mends that.
    if ((result.end === 'failed' || !running?.process.alive) && running === this.#current) this.#current = undefined;
    this.#endRetired();
    return result;
  }

  /** Closes the sessions that have long been idle, but for those given. */
  async closeIdle(keep: string[]): Promise<void> {
    const { sessions, turns } = this.#current ?? {};
    const inUse = [...(turns ?? [])].flatMap(({ sessionId }) => sessionId ?? []);
    await sessions?.closeIdle(new Set([...keep, ...inUse])).catch((error) => this.log(explain(error)));
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    for (const running of this.#all) this.#end(running);
    await Promise.all(this.#ending);
    this.onTrees([]);
  }

  async #runOn({ launch, process, sessions }: Running, turn: Turn): Promise<TurnResult> {
    const { promptCapabilities } = await process.ready;
    // A dead agent's shells go before new work starts.
    await Promise.all(this.#ending);
    const session = await sessions.open(turn.sessionId);
    turn.sessionId = session.id;
    const prompt = await turn.prompt({ ...session, takesImages: promptCapabilities?.image === true });
    const permit: Turn['permit'] = async (permission, over) => {
      await launch.beforeShowing?.();
      return !over.aborted && turn.permit(permission, over);
    };
    const result = await runTurn(process, session.id, prompt, { ...turn, permit }).finally(() =>
      sessions.touch(session.id),
    );
    if (result.end !== 'cancelled') await launch.beforeShowing?.();
    return result;
  }

  #running(launch: GuardedLaunch): Running {
    const current = this.#current?.process;
    if (this.#current && current?.alive && current.launch.argv.join() === launch.argv.join()) return this.#current;
    const process = new AgentProcess(launch, this.log, (marks) => {
      running.marks = marks;
      this.onTrees([...this.#all].map((one) => one.marks));
    });
    const running: Running = { launch, process, sessions: new Sessions(process), turns: new Set(), marks: [] };
    this.#all.add(running);
    this.#current = running;
    this.#endRetired();
    return running;
  }

  #endRetired(): void {
    for (const running of this.#all) if (running !== this.#current && !running.turns.size) this.#end(running);
  }

  #end(running: Running): void {
    this.#all.delete(running);
    const ending = running.process.end().finally(() => this.#ending.delete(ending));
    this.#ending.add(ending);
  }
}
