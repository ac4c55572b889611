import { Bell } from '../runtime/time.ts';
import type { Store } from '../store/store.ts';
import { type Address, addressKey, conversationOf } from '../teams/address.ts';
import type { Message, Person } from '../teams/message.ts';

/** A message addressed to us, as far as a turn needs it. */
export interface Instruction
  extends Pick<Message, 'id' | 'address' | 'createdAt' | 'text' | 'subject' | 'images' | 'quotes' | 'unreadable'> {
  asker: Person;
  /** One masked line, for posts and the history. */
  summary: string;
  /** How it has read since an edit that came too late for this job. */
  edited?: Instruction;
}

/** `skipped`: never queued, as when it was too old. `interrupted`: we stopped, or died, during its turn. */
export type Ending = 'done' | 'failed' | 'rejected' | 'cancelled' | 'interrupted' | 'skipped';

export interface Job {
  id: number;
  conversation: string;
  /** The message that asked for this run: the instruction, or a `retry`. */
  messageId: string;
  /** Jobs that share it run one at a time, in order. */
  sessionKey: string;
  /** How many times `new` had been said for its session key. */
  generation: number;
  sessionId: string | null;
  state: 'queued' | 'running' | Ending;
  instruction: Instruction;
  /** The posts that began and ended it. */
  acknowledgment: number | null;
  ending: number | null;
  /** Its answer ended in a question, so the asker's next reply needs no mention. */
  asksBack: number;
  /** It has been retried or taken back, so `retry` passes it over. */
  retried: number;
  askedAt: number;
  startedAt: number | null;
  endedAt: number | null;
}

type NewJob = Pick<Job, 'messageId' | 'sessionKey' | 'generation' | 'instruction' | 'askedAt'>;

const COLUMNS = `id, conversation, message_id AS messageId, session_key AS sessionKey, generation, session_id AS sessionId,
  state, instruction, acknowledgment, ending, asks_back AS asksBack, retried,
  asked_at AS askedAt, started_at AS startedAt, ended_at AS endedAt`;

/** The job queue. Only the daemon writes to it, so it keeps the live jobs at hand. */
export class Jobs {
  /** Rung when a job is added or ends. */
  readonly changed = new Bell();
  #live: Job[] = [];
  #rollbacks = -1;

  constructor(private readonly store: Store) {}

  add(job: NewJob): Job {
    const { address } = job.instruction;
    const { id } = this.store.run(
      `INSERT INTO jobs (conversation, thread, message_id, session_key, generation, state, instruction, asked_at)
       VALUES (?, ?, ?, ?, ?, 'queued', ?, ?)`,
      ...[conversationOf(address), addressKey(address), job.messageId, job.sessionKey, job.generation],
      ...[JSON.stringify(job.instruction), job.askedAt],
    );
    return this.#reload(id);
  }

  /** The queued and running jobs, oldest first. */
  live(): Job[] {
    if (this.#rollbacks !== this.store.rollbacks) this.#live = this.#where('ended_at IS NULL ORDER BY id');
    this.#rollbacks = this.store.rollbacks;
    return this.#live;
  }

  isLive(job: Job): boolean {
    return this.live().some(({ id }) => id === job.id);
  }

  /** A thread's latest jobs, newest first: more than the queue holds, so all that are live. */
  inThread(address: Address): Job[] {
    return this.#where('thread = ? ORDER BY id DESC LIMIT 250', addressKey(address));
  }

  /** The job that a message asked for. */
  askedBy(conversation: string, messageId: string): Job | undefined {
    return this.#where('conversation = ? AND message_id = ? ORDER BY id DESC LIMIT 1', conversation, messageId)[0];
  }

  latest(limit: number): Job[] {
    return this.#where('1 ORDER BY id DESC LIMIT ?', limit);
  }

  /** Once this has returned, the job is never started again unless a person asks. */
  start(job: Job, now: number): Job {
    return this.#set(job, "state = 'running', started_at = ?", now);
  }

  end(job: Job, state: Ending, post: number, now: number): Job {
    return this.#set(job, 'state = ?, ending = ?, ended_at = ?', state, post, now);
  }

  acknowledged(job: Job, post: number): Job {
    return this.#set(job, 'acknowledgment = ?', post);
  }

  reword(job: Job, instruction: Instruction): Job {
    return this.#set(job, 'instruction = ?', JSON.stringify(instruction));
  }

  ranIn(job: Job, sessionId: string): Job {
    return this.#set(job, 'session_id = ?', sessionId);
  }

  setAsksBack(job: Job, asksBack: boolean): Job {
    return this.#set(job, 'asks_back = ?', Number(asksBack));
  }

  markRetried(job: Job): Job {
    return this.#set(job, 'retried = 1');
  }

  prune(before: number): void {
    this.store.run('DELETE FROM jobs WHERE ended_at < ?', before);
  }

  #set(job: Job, assignments: string, ...values: (string | number)[]): Job {
    this.store.run(`UPDATE jobs SET ${assignments} WHERE id = ?`, ...values, job.id);
    return this.#reload(job.id);
  }

  #reload(id: number): Job {
    const [job] = this.#where('id = ?', id) as [Job];
    const others = this.live().filter((other) => other.id !== id);
    this.#live = job.endedAt === null ? [...others, job].sort((a, b) => a.id - b.id) : others;
    this.changed.ring();
    return job;
  }

  #where(condition: string, ...values: (string | number)[]): Job[] {
    return this.store
      .all<Omit<Job, 'instruction'> & { instruction: string }>(
        `SELECT ${COLUMNS} FROM jobs WHERE ${condition}`,
        ...values,
      )
      .map((row) => ({ ...row, instruction: JSON.parse(row.instruction) }));
  }
}
