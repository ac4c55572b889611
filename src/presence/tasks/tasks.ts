import { randomBytes } from 'node:crypto';
import type { Store } from '../../store/store.ts';
import { type Address, addressKey } from '../../teams/address.ts';
import type { Person } from '../../teams/message.ts';
import type { Change } from '../../workspace/change.ts';
import type { Publication } from '../../workspace/publish.ts';
import type { Worktree } from '../../workspace/worktree.ts';

/** A thread's own piece of work on the project's files. Its jobs run in its worktree. */
export interface Task {
  id: number;
  /** Names its folder, and ends the name of its branch. */
  name: string;
  address: Address;
  asker: Person;
  /** The branch that it was asked to start from. */
  base?: string;
  /** The thread's instructions go to it. */
  open: boolean;
  touchedAt: number;
  worktree?: Worktree;
  /** `tasks.setup` has run in the worktree. */
  prepared?: boolean;
  /** The thread knows that it has no sandbox. */
  toldUnsandboxed?: boolean;
  /** The worktree holds nothing that is not published or applied, so it can make room for another. */
  delivered?: boolean;
  published?: Publication & { tree: string };
  /** What stands in the owner's checkout, until an `undo`. */
  applied?: Change;
}

/** A change as it was put to the approvers. */
export interface Review {
  job: number;
  change: Change;
  branch: string;
  title: string;
  /** The agent's account of it, masked. */
  description: string;
}

/** What we owe a task's thread. A review is due once its request is closed. */
export type Step =
  { type: 'review'; request: string; review: Review } | { type: 'diff' | 'undo'; by: Person; about: string };

export type StoredStep = Step & { id: number; task: number };

interface Row {
  id: number;
  open: number;
  touched_at: number;
  detail: string;
}

const IS_OPEN = "EXISTS (SELECT 1 FROM requests WHERE requests.id = request AND state = 'open')";

/** The stored tasks, and their steps. */
export class Tasks {
  /** Goes up each time that a task is closed, and so leaves a worktree to remove. */
  closings = 0;

  constructor(
    private readonly store: Store,
    /** Teams' clock. */
    private readonly now: () => number,
  ) {}

  add(task: Pick<Task, 'address' | 'asker' | 'base'>): Task {
    const detail = JSON.stringify({ ...task, name: randomBytes(3).toString('hex') });
    const row = { thread: addressKey(task.address), open: 1, touched_at: this.now(), detail };
    return this.get(this.store.insert('tasks', row));
  }

  get(id: number): Task {
    return this.#where('id = ?', id)[0] as Task;
  }

  /** Any update counts as activity, which keeps the task from lapsing. */
  update({ id }: Pick<Task, 'id'>, changes: Partial<Task> = {}): Task {
    const { id: _, open, touchedAt: __, ...detail } = { ...this.get(id), ...changes };
    if (changes.open === false) this.closings++;
    this.store.update('tasks', id, { open: Number(open), touched_at: this.now(), detail: JSON.stringify(detail) });
    return this.get(id);
  }

  latestIn(address: Address): Task | undefined {
    return this.#where('thread = ? ORDER BY id DESC LIMIT 1', addressKey(address))[0];
  }

  /** Those that are open or can be undone, the longest untouched first. */
  kept(): Task[] {
    return this.#where("open OR detail -> 'applied' IS NOT NULL ORDER BY touched_at");
  }

  addStep({ id }: Pick<Task, 'id'>, step: Step): void {
    const request = step.type === 'review' ? step.request : null;
    this.store.insert('task_steps', { task: id, request, detail: JSON.stringify(step) });
  }

  /** The oldest step that waits for nobody. */
  dueStep(): StoredStep | undefined {
    return this.#steps(`NOT ${IS_OPEN} ORDER BY id LIMIT 1`)[0];
  }

  stepsOf({ id }: Pick<Task, 'id'>): StoredStep[] {
    return this.#steps('task = ? ORDER BY id', id);
  }

  /** The review that waits for an answer. */
  openReview({ id }: Pick<Task, 'id'>): Extract<Step, { type: 'review' }> | undefined {
    return this.#steps(`task = ? AND ${IS_OPEN}`, id).find((step) => step.type === 'review');
  }

  finishStep({ id }: StoredStep): void {
    this.store.run('DELETE FROM task_steps WHERE id = ?', id);
  }

  prune(before: number): void {
    this.store.run('DELETE FROM tasks WHERE NOT open AND touched_at < ?', before);
  }

  #where(condition: string, ...values: (string | number)[]): Task[] {
    return this.store
      .all<Row>(`SELECT * FROM tasks WHERE ${condition}`, ...values)
      .map(({ id, open, touched_at, detail }) => ({ ...JSON.parse(detail), id, open: !!open, touchedAt: touched_at }));
  }

  #steps(condition: string, ...values: number[]): StoredStep[] {
    return this.store
      .all<{ id: number; task: number; detail: string }>(`SELECT * FROM task_steps WHERE ${condition}`, ...values)
      .map(({ id, task, detail }) => ({ ...JSON.parse(detail), id, task }));
  }
}
