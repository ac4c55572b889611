import { Cron } from 'croner';
import { explain, Problem } from '../../runtime/problem.ts';
import { DAY, MINUTE } from '../../runtime/time.ts';
import { localTime, type Timing } from './schedules.ts';

const MIN_GAP_MS = 15 * MINUTE;
const MAX_AHEAD_MS = 366 * DAY;
/** More than a day's runs at the shortest gap. */
const SAMPLE = 100;

/** The runs after a time. One in an hour that daylight saving skips or repeats happens once. */
export function runsAfter({ cron, timeZone }: Omit<Timing, 'dueAt'>, after: number, count = 1): number[] {
  return cron ? new Cron(cron, { timezone: timeZone }).nextRuns(count, new Date(after)).map(Number) : [];
}

/** Checks what the model asked for. With no time zone, it is this machine's. */
export function timingOf(given: { cron?: string; at?: string; timeZone?: string }, now: number): Timing {
  if (!given.cron === !given.at) throw new Problem('Give either cron or at.');
  const timeZone = zoneNamed(given.timeZone);
  const cron = given.cron?.split(/\s+/).join(' ') || null;
  const dueAt = cron ? firstRun(cron, timeZone, now) : onlyRun(given.at ?? '', timeZone, now);
  if (dueAt - now > MAX_AHEAD_MS) throw new Problem('The first run must be within a year.');
  return { cron, timeZone, dueAt };
}

function zoneNamed(name: string | undefined): string {
  try {
    return new Intl.DateTimeFormat('en', { timeZone: name || undefined }).resolvedOptions().timeZone ?? 'UTC';
  } catch {
    throw new Problem(`${name} is no time zone.`, 'Give an IANA name, such as Europe/Berlin.');
  }
}

function firstRun(cron: string, timeZone: string, now: number): number {
  if (cron.split(' ').length !== 5) throw new Problem('cron must have five fields: minute, hour, day, month, weekday.');
  // In UTC, since daylight saving may bring two runs closer on one day of the year.
  const runs = parsed(cron, () => runsAfter({ cron, timeZone: 'UTC' }, now, SAMPLE));
  if (runs.some((at, index) => at - (runs[index - 1] ?? -Infinity) < MIN_GAP_MS)) {
    throw new Problem(`Runs must be at least ${MIN_GAP_MS / MINUTE} minutes apart.`);
  }
  const [first] = runsAfter({ cron, timeZone }, now);
  if (first === undefined) throw new Problem(`${cron} never comes.`);
  return first;
}

function onlyRun(at: string, timeZone: string, now: number): number {
  if (!/^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/.test(at)) throw new Problem('at must look like 2030-01-31T09:00.');
  const due = Number(parsed(at, () => new Cron(at.replace(' ', 'T'), { timezone: timeZone }).getOnce()));
  if (due > now) return due;
  throw new Problem(`${at} has passed. It is now ${localTime(now, timeZone)} in ${timeZone}.`);
}

function parsed<T>(text: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new Problem(`${text} cannot be read: ${explain(error)}`);
  }
}
