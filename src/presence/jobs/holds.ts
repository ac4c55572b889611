import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { digest } from '../../agent/copilot/home.ts';
import { type Loan, lend, takeBack } from '../../agent/copilot/loan.ts';
import type { Project } from '../../config/project.ts';
import { readIfPresent, tryJson } from '../../runtime/files.ts';
import { explain } from '../../runtime/problem.ts';
import { SECOND, sleep } from '../../runtime/time.ts';
import { tryLock } from '../../store/lock.ts';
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
  take(): (() => void) | null {
    mkdirSync(folderIn(this.project), { recursive: true, mode: 0o700 });
    const unlock = tryLock(this.#path('lock'), 1000);
    if (!unlock) return null;
    this.#clear();
    this.#record();
    // After the record, so that a grant which is still on its way is good for this hold too.
    rmSync(this.#path('granted'), { force: true });
    return () => {
      this.#clear();
      unlock();
    };
  }

  /** Returns false if its terminal still has it. */
  clearIfAbandoned(): boolean {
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

  #record(loan?: Loan): void {
    writeFileAtomic.sync(this.#path('json'), JSON.stringify({ key: this.key, loan }));
  }

  #clear(): void {
    const loan = recordIn(this.#path('json'))?.loan;
    if (loan) takeBack(loan);
    rmSync(this.#path('json'), { force: true });
  }
}

/** The daemon's side. It looks once as it is made, which is before any session is loaded. */
export class HoldKeeper {
  /** No turn starts in these sessions. */
  readonly keys: Set<string>;
  #lastError = '';

  constructor(
    private readonly parts: TurnParts,
    private readonly hasTurn: (key: string) => boolean,
  ) {
    this.keys = parts.queue.acknowledgments.held;
    this.#look();
  }

  async run(signal: AbortSignal): Promise<void> {
    const { store, workspace } = this.parts;
    for (; !signal.aborted; await sleep(LOOK_MS, signal)) {
      for (const hold of this.#look().filter(({ isGranted, key }) => !isGranted && !this.hasTurn(key))) {
        const id = currentSession(store, hold.key);
        if (id) await workspace.agent.release(id);
        this.#outlast(() => hold.grant());
      }
    }
  }

  #look(): Hold[] {
    const { project, queue, log } = this.parts;
    const holds = Hold.all(project).filter((hold) => !this.#outlast(() => hold.clearIfAbandoned()));
    const changed = [
      ...holds.map(({ key }) => key).filter((key) => !this.keys.has(key)),
      ...[...this.keys].filter((key) => !holds.some((hold) => hold.key === key)),
    ];
    for (const key of changed) {
      if (this.keys.has(key)) this.keys.delete(key);
      else this.keys.add(key);
      log(`The session of ${key} is ${this.keys.has(key) ? 'held for' : 'back from'} a terminal`);
      queue.jobs.changed.ring();
    }
    return holds;
  }

  /** On a full disk the session stays held, and the next look tries again. */
  #outlast<T>(work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (this.#lastError !== explain(error)) this.parts.log(`A session cannot be handed over: ${explain(error)}`);
      this.#lastError = explain(error);
      return undefined;
    }
  }
}
