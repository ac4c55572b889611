import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { digest } from '../../agent/copilot/home.ts';
import { isOpen, type Loan, lend, takeBack } from '../../agent/copilot/loan.ts';
import type { Project } from '../../config/project.ts';
import { readIfPresent, tryJson } from '../../runtime/files.ts';
import { explain } from '../../runtime/problem.ts';
import { SECOND, sleep } from '../../runtime/time.ts';
import { isLocked, tryLock } from '../../store/lock.ts';
import type { Store } from '../../store/store.ts';
import type { TurnParts } from './turn.ts';

const LOOK_MS = SECOND / 2;

interface HoldRecord {
  key: string;
  loan?: Loan;
}

const folderIn = ({ state }: Project): string => join(state, 'attached');
const recordIn = (path: string): HoldRecord | undefined => tryJson(readIfPresent(path)) as HoldRecord | undefined;

export function taskNumberIn(key: string): number | undefined {
  return Number(/^task (\d+)$/.exec(key)?.[1]) || undefined;
}

/** The agent's session under a key, unless `new` has been said since. */
export function currentSession(store: Store, key: string): string | undefined {
  const sql = 'SELECT id FROM sessions WHERE key = ? AND generation = next_generation';
  return store.get<{ id: string | null }>(sql, key)?.id ?? undefined;
}

/**
 * A terminal's hold on a session. It takes the lock and writes the record, and the daemon grants the hold once it has
 * let go. Whoever has the lock next takes the session back, so a killed terminal leaves nothing behind.
 */
export class Hold {
  readonly #path: (ending: 'lock' | 'json' | 'granted') => string;

  constructor(
    private readonly project: Project,
    readonly key: string,
  ) {
    this.#path = (ending) => join(folderIn(project), `${digest(key)}.${ending}`);
  }

  /** Those that a terminal has, or had when it was killed. */
  static all(project: Project): Hold[] {
    const folder = folderIn(project);
    return (existsSync(folder) ? readdirSync(folder) : [])
      .flatMap((name) => (name.endsWith('.json') && recordIn(join(folder, name))) || [])
      .map(({ key }) => new Hold(project, key));
  }

  /** Gives what ends the hold, or null if another terminal has it. */
  async take(): Promise<(() => Promise<void>) | null> {
    mkdirSync(folderIn(this.project), { recursive: true, mode: 0o700 });
    const unlock = !(await this.#isOpen()) && tryLock(this.#path('lock'), 1000);
    if (!unlock) return null;
    this.#clear();
    this.#record();
    // After the record, so that a grant which is still on its way is good for this hold too.
    rmSync(this.#path('granted'), { force: true });
    return async () => {
      while (await this.#isOpen()) await sleep(LOOK_MS);
      this.#clear();
      unlock();
    };
  }

  /** Returns false if its terminal still has it. */
  async clearIfAbandoned(): Promise<boolean> {
    if (isLocked(this.#path('lock')) || (await this.#isOpen())) return false;
    const unlock = tryLock(this.#path('lock'));
    try {
      if (unlock) this.#clear();
      return unlock !== null;
    } finally {
      unlock?.();
    }
  }

  get isGranted(): boolean {
    return existsSync(this.#path('granted'));
  }

  grant(): void {
    writeFileSync(this.#path('granted'), '');
  }

  lend(loan: Loan): void {
    this.#record(loan);
    lend(loan);
  }

  async #isOpen(): Promise<boolean> {
    const loan = recordIn(this.#path('json'))?.loan;
    return loan !== undefined && isOpen(loan);
  }

  #record(loan?: Loan): void {
    writeFileAtomic.sync(this.#path('json'), JSON.stringify({ key: this.key, loan }));
  }

  #clear(): void {
    const loan = recordIn(this.#path('json'))?.loan;
    if (loan) takeBack(loan);
    rmSync(this.#path('json'), { force: true });
  }
}

/** The daemon's side. It notes the holds as it is made, which is before any session is loaded. */
export class HoldKeeper {
  /** No turn starts in these sessions. */
  readonly keys: Set<string>;
  #lastError = '';

  constructor(
    private readonly parts: TurnParts,
    private readonly hasTurn: (key: string) => boolean,
  ) {
    this.keys = parts.queue.acknowledgments.held;
    this.#note();
  }

  async run(signal: AbortSignal): Promise<void> {
    for (; !signal.aborted; await sleep(LOOK_MS, signal)) {
      for (const hold of this.#note()) {
        // On a full disk the session stays held, and the next look tries again.
        await this.#serve(hold, signal).catch((error: unknown) => {
          if (this.#lastError !== explain(error)) this.parts.log(`A session cannot be handed over: ${explain(error)}`);
          this.#lastError = explain(error);
        });
      }
    }
  }

  async #serve(hold: Hold, signal: AbortSignal): Promise<void> {
    const cleared = await hold.clearIfAbandoned();
    if (cleared || hold.isGranted || this.hasTurn(hold.key) || signal.aborted) return;
    const id = currentSession(this.parts.store, hold.key);
    if (id) await this.parts.workspace.agent.release(id);
    hold.grant();
  }

  #note(): Hold[] {
    const { project, queue, log } = this.parts;
    const holds = Hold.all(project);
    const now = new Set(holds.map(({ key }) => key));
    for (const key of new Set([...this.keys, ...now])) {
      if (this.keys.has(key) === now.has(key)) continue;
      if (now.has(key)) this.keys.add(key);
      else this.keys.delete(key);
      log(`The session of ${key} is ${now.has(key) ? 'held for' : 'back from'} a terminal`);
      queue.jobs.changed.ring();
    }
    return holds;
  }
}
