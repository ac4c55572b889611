import type { Permission } from '../../agent/agent.ts';
import { Bell } from '../../runtime/time.ts';
import type { Store } from '../../store/store.ts';
import { type Address, addressKey, conversationOf } from '../../teams/address.ts';
import type { Message, Person } from '../../teams/message.ts';

/** What the agent is to do. */
export interface Input extends Pick<Message, 'text' | 'subject' | 'images' | 'quotes' | 'files' | 'unreadable'> {
  /** One masked line, for posts and the history. */
  summary: string;
  /** It asks for a task, from the branch `base`. `ownWords`: the asker's, where the text is the agent's account of them. */
  task?: { base?: string; ownWords?: string };
  /** How it has read since an edit that came too late for this job. */
  edited?: Input;
}

export function plainInput(text: string, summary = ''): Input {
  return { text, summary, subject: null, images: [], quotes: [], unreadable: [] };
}

export type MessageRef = Pick<Message, 'id' | 'createdAt'>;

/** Why a job exists. `message` asked for the run. A retry's words are those of its `source`, if a message gave them. */
export type Origin =
  | { type: 'message'; message: MessageRef }
  | { type: 'retry'; message: MessageRef; of: number; source: MessageRef | null }
  /** Another job handed it over to a task. `first` is that one's origin. */
  | { type: 'job'; message?: MessageRef; of: number; first: Origin }
  /** An app's post matched a trigger. */
  | { type: 'trigger'; message: MessageRef }
  | { type: 'schedule'; message?: undefined; code: string; repeats: boolean }
  /** `review`: a change or a schedule was rejected with a reason. */
  | { type: 'command-line' | 'review'; message?: undefined };

/** `skipped`: never run, as when it was too old. `interrupted`: we stopped, or died, during its turn. */
export type Ending = 'done' | 'failed' | 'rejected' | 'cancelled' | 'interrupted' | 'skipped';

/** What a person adds to a job that has not ended: a reply, or the reason for a rejection. */
export interface Remark {
  by: Person;
  input: Input;
  /** The reply. A rejection's reason has none. */
  message?: MessageRef;
  /** The agent has been told. */
  delivered: boolean;
}

/** The request that a job waits for. */
export interface Awaiting {
  request: string;
  permission: Permission;
}

export interface NewJob {
  origin: Origin;
  /** Whose rights it runs with. */
  asker: Person;
  /** Where it answers. Given a channel, it opens a thread there. */
  address: Address;
  input: Input;
  askedAt: number;
  remarks?: Remark[];
  /** A post that already acknowledges it. */
  acknowledgment?: number | null;
}

export interface Job extends NewJob {
  id: number;
  conversation: string;
  /** The task in whose worktree it runs. Null in the owner's checkout. */
  task: number | null;
  /** Jobs that share it run one at a time, in order. */
  sessionKey: string;
  /** How many times `new` had been said for its session key. */
  generation: number;
  /** The agent's session, once that has heard of the job and can be expected to remember it. */
  sessionId: string | null;
  /** `parked`: it waits for a person, and its session is free meanwhile. */
  state: 'queued' | 'running' | 'parked' | Ending;
  remarks: Remark[];
  awaiting: Awaiting | null;
  /** The posts that began and ended it. */
  acknowledgment: number | null;
  ending: number | null;
  /** The agent has asked a question, so the next reply needs no mention. */
  asksBack: boolean;
  /** Its author deleted it, or edited the instruction away, so nobody can retry it. */
  withdrawn: boolean;
  startedAt: number | null;
  endedAt: number | null;
}

/** The message that holds a job's words. Only that is watched for edits. */
export function sourceOf({ origin }: Pick<Job, 'origin'>): MessageRef | null {
  return origin.type === 'retry' ? origin.source : (origin.message ?? null);
}

export const firstOriginOf = ({ origin }: Pick<Job, 'origin'>): Origin =>
  origin.type === 'job' ? origin.first : origin;

/** Whether a person asked for a job, for one of the `thread` that it retries or took over, or for its `task`. */
export function isAskedBy(job: Job, person: Person, thread: Job[], task?: { id: number; asker: Person }): boolean {
  if (job.asker.id === person.id || (task?.asker.id === person.id && job.task === task.id)) return true;
  const earlier = thread.find(({ id }) => 'of' in job.origin && job.origin.of === id);
  return earlier !== undefined && isAskedBy(earlier, person, thread);
}

export const lacksThread = (address: Address): boolean => address.kind === 'channel' && !address.threadId;

/** Nobody waits for a run that comes again and again, so its answer calls nobody's attention. */
export const isRoutine = (origin: Origin): boolean => origin.type === 'schedule' && origin.repeats;

/** What the asker wrote, also where the job's text is the agent's account of it. */
export const ownWordsOf = ({ input }: Job): string => input.task?.ownWords ?? input.text;

/** Tasks have slots of their own, so that they never hold up a channel's session. */
export const sharesSlots = (a: Job, b: Job): boolean => (a.task === null) === (b.task === null);

/** Its first post has gone over to a task, which also tells the thread how it ends. */
export const hasHandedOver = ({ acknowledgment }: Job): boolean => acknowledgment === null;

export const undelivered = ({ remarks }: Job): Remark[] => remarks.filter(({ delivered }) => !delivered);

const JSON_FIELDS = ['origin', 'asker', 'address', 'input', 'remarks', 'awaiting'];
const FLAGS = ['asksBack', 'withdrawn'];
const PLAIN =
  'id conversation task sessionKey generation sessionId state acknowledgment ending askedAt startedAt endedAt';

const columnOf = (field: string): string =>
  field
    .replace(/^input$/, 'instruction')
    .replace(/[A-Z]/g, '_$&')
    .toLowerCase();
const SELECT = [...PLAIN.split(' '), ...JSON_FIELDS, ...FLAGS].map((one) => `${columnOf(one)} AS ${one}`).join();

/** The columns and values that store these fields, and those by which jobs are looked up. */
function rowOf(fields: Partial<Job>): Record<string, string | number | null> {
  const stored = Object.entries(fields).map(([field, value]) => [
    columnOf(field),
    typeof value === 'boolean' ? Number(value) : value && typeof value === 'object' ? JSON.stringify(value) : value,
  ]);
  const { address, origin } = fields;
  return {
    ...Object.fromEntries(stored),
    ...(address && { conversation: conversationOf(address), thread: addressKey(address) }),
    ...(origin && { message_id: origin.message?.id ?? '' }),
  };
}

/** The stored jobs. Only the daemon writes them, so it keeps the live ones at hand. */
export class Jobs {
  /** Rung when a job is added or changes. */
  readonly changed = new Bell();
  #live: Job[] = [];
  #rollbacks = -1;

  constructor(private readonly store: Store) {}

  add(job: NewJob & Pick<Job, 'task' | 'sessionKey' | 'generation'>): Job {
    return this.#reload(this.store.insert('jobs', rowOf({ ...job, remarks: job.remarks ?? [], state: 'queued' })));
  }

  update({ id }: Job, changes: Partial<Job>): Job {
    this.store.update('jobs', id, rowOf(changes));
    return this.#reload(id);
  }

  /** The jobs that have not ended, oldest first. */
  live(): Job[] {
    if (this.#rollbacks !== this.store.rollbacks) this.#live = this.#where('ended_at IS NULL ORDER BY id');
    this.#rollbacks = this.store.rollbacks;
    return this.#live;
  }

  /** A job as it is now, unless it has ended. */
  current({ id }: Pick<Job, 'id'>): Job | undefined {
    return this.live().find((job) => job.id === id);
  }

  /** A thread's latest jobs, newest first: more than the queue holds, so all that are live. */
  inThread(address: Address): Job[] {
    return this.#where('thread = ? ORDER BY id DESC LIMIT 250', addressKey(address));
  }

  /** What a job has become: itself, or the last of the hand-overs and retries that follow from it. */
  successorOf(id: number): Job | undefined {
    const [first, ...later] = this.#where(
      'thread = (SELECT thread FROM jobs WHERE id = ?1) AND id >= ?1 ORDER BY id',
      id,
    );
    return later.reduce((last, job) => ('of' in job.origin && job.origin.of === last?.id ? job : last), first);
  }

  /** How many alerts in an address's channel have set off a trigger since then. */
  countTriggered(address: Address, since: number): number {
    const condition = "(ended_at IS NULL OR ended_at > ?1) AND asked_at > ?1 AND origin ->> 'type' = 'trigger'";
    return this.#where(condition, since).filter(({ conversation }) => conversation === conversationOf(address)).length;
  }

  /** The job that a message asked for. */
  askedBy(conversation: string, messageId: string): Job | undefined {
    return this.#where('conversation = ? AND message_id = ? ORDER BY id DESC LIMIT 1', conversation, messageId)[0];
  }

  /** The jobs that a message corrects, and that may yet run. */
  correctedBy(conversation: string, messageId: string): Job[] {
    const names = "EXISTS (SELECT 1 FROM json_each(remarks) WHERE value ->> '$.message.id' = ?)";
    return this.#where(`conversation = ? AND state != 'done' AND ${names}`, conversation, messageId);
  }

  /** The jobs that have ended since then, more than `afterMs` after they were asked. */
  endedLate(since: number, afterMs: number): Job[] {
    return this.#where('ended_at > ? AND ended_at - asked_at > ? ORDER BY ended_at', since, afterMs);
  }

  latest(limit: number): Job[] {
    return this.#where('1 ORDER BY id DESC LIMIT ?', limit);
  }

  prune(before: number): void {
    this.store.run('DELETE FROM jobs WHERE ended_at < ?', before);
  }

  #reload(id: number): Job {
    const [job] = this.#where('id = ?', id) as [Job];
    const others = this.live().filter((other) => other.id !== id);
    this.#live = job.endedAt === null ? [...others, job].sort((a, b) => a.id - b.id) : others;
    this.changed.ring();
    return job;
  }

  #where(condition: string, ...values: (string | number)[]): Job[] {
    const rows = this.store.all<Record<string, unknown>>(`SELECT ${SELECT} FROM jobs WHERE ${condition}`, ...values);
    for (const row of rows) {
      for (const field of JSON_FIELDS) row[field] = JSON.parse(String(row[field]));
      for (const field of FLAGS) row[field] = Boolean(row[field]);
    }
    return rows as unknown as Job[];
  }
}
