import type { Store } from '../../store/store.ts';
import { type Address, addressKey, conversationOf } from '../../teams/address.ts';
import type { Person } from '../../teams/message.ts';
import type { Job } from '../jobs/jobs.ts';

/** When something runs: by a cron pattern, or with none only once. */
export interface Timing {
  cron: string | null;
  timeZone: string;
  /** The next run, on Teams' clock. */
  dueAt: number;
}

/** An instruction that runs later, or again and again. */
export interface Schedule extends Timing {
  id: number;
  /** That of its request. */
  code: string;
  request: string;
  /** `proposed`: it waits for an approver. `paused`: its runs kept failing. */
  state: 'proposed' | 'active' | 'paused';
  instruction: string;
  /** One masked line. */
  summary: string;
  /** Whose rights its runs have. */
  creator: Person;
  /** Where and when it was asked for. */
  address: Address;
  askedAt: number;
  /** The job of its latest run, until it is known how that ended. A paused schedule keeps it. */
  run: number | null;
  /** How many runs in a row have failed. */
  failures: number;
}

export const MAX_SCHEDULES = 20;

/** The stored schedules. Only the daemon writes them, so it keeps them at hand. */
export class Schedules {
  #all: Schedule[] = [];
  #rollbacks = -1;

  constructor(private readonly store: Store) {}

  all(): Schedule[] {
    if (this.#rollbacks !== this.store.rollbacks) {
      const rows = this.store.all<{ id: number; detail: string }>('SELECT * FROM schedules ORDER BY id');
      this.#all = rows.map(({ id, detail }) => ({ ...JSON.parse(detail), id }));
    }
    this.#rollbacks = this.store.rollbacks;
    return this.#all;
  }

  /** Those of a channel or chat. */
  in(conversation: string): Schedule[] {
    return this.all().filter(({ address }) => conversationOf(address) === conversation);
  }

  askedIn(thread: Address): Schedule[] {
    return this.all().filter(({ address }) => addressKey(address) === addressKey(thread));
  }

  add(schedule: Omit<Schedule, 'id'>): void {
    this.#write('INSERT INTO schedules (detail) VALUES (?)', JSON.stringify(schedule));
  }

  update({ id, ...schedule }: Schedule, changes: Partial<Omit<Schedule, 'id'>>): Schedule {
    this.#write('UPDATE schedules SET detail = ? WHERE id = ?', JSON.stringify({ ...schedule, ...changes }), id);
    return { id, ...schedule, ...changes };
  }

  remove({ id }: Schedule): void {
    this.#write('DELETE FROM schedules WHERE id = ?', id);
  }

  #write(sql: string, ...values: (string | number)[]): void {
    this.store.run(sql, ...values);
    this.#rollbacks = -1;
  }
}

/** Whether it would run now. A run that has not ended holds back the next. */
export const isDue = ({ state, run, dueAt }: Schedule, now: number): boolean =>
  state === 'active' && run === null && dueAt <= now;

/** Of a conversation's schedules, those that were asked for in a thread, or have run there as one of its `jobs`. */
export function schedulesAbout(schedules: Schedule[], thread: Address, jobs: Job[]): Schedule[] {
  return schedules.filter(
    ({ address, code }) =>
      addressKey(address) === addressKey(thread) ||
      jobs.some(({ origin }) => origin.type === 'schedule' && origin.code === code),
  );
}

export const removalHint = ({ code }: Schedule, name: string): string =>
  `To remove it, write "@${name} unschedule ${code}".`;

/** Such as "Mon 4 Jan 2027, 09:00". */
export function localTime(at: number, timeZone: string): string {
  const day = { weekday: 'short', day: 'numeric', month: 'short', year: 'numeric' } as const;
  const format = new Intl.DateTimeFormat('en-GB', { ...day, hour: '2-digit', minute: '2-digit', timeZone });
  return format.format(at).replace(/^(\w+),/, '$1');
}

export const nextRunOf = ({ dueAt, timeZone }: Timing): string => `${localTime(dueAt, timeZone)} (${timeZone})`;
