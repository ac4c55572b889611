import { expect, test } from 'vitest';
import { localTime } from '../../src/presence/schedules/schedules.ts';
import { runsAfter, timingOf } from '../../src/presence/schedules/timing.ts';

const NOW = Date.parse('2027-03-01T12:00Z');
const iso = (at) => new Date(at).toISOString().slice(5, 16);

test.each([
  [
    'keeps its local hour in spring',
    '0 9 * * *',
    'Europe/Berlin',
    '03-27T00:00',
    '03-27T08:00 03-28T07:00 03-29T07:00',
  ],
  ['in the hour that is skipped', '30 2 * * *', 'Europe/Berlin', '03-27T00:00', '03-27T01:30 03-28T01:00 03-29T00:30'],
  ['in the hour that repeats', '30 2 * * *', 'Europe/Berlin', '10-30T00:00', '10-30T00:30 10-31T00:30 11-01T01:30'],
  [
    'seen from that hour’s repeat',
    '30 1 * * *',
    'America/New_York',
    '11-07T06:10',
    '11-08T06:30 11-09T06:30 11-10T06:30',
  ],
  ['on weekdays', '0 9 * * MON-FRI', 'Asia/Kolkata', '03-05T00:00', '03-05T03:30 03-08T03:30 03-09T03:30'],
  ['from the very time of a run', '0 9 * * *', 'UTC', '03-05T09:00', '03-06T09:00 03-07T09:00 03-08T09:00'],
])('a schedule %s runs once a day', (_, cron, timeZone, after, runs) => {
  expect(
    runsAfter({ cron, timeZone }, Date.parse(`2027-${after}Z`), 3)
      .map(iso)
      .join(' '),
  ).toBe(runs);
});

test.each([
  [{ cron: ' 0  9 * * 1-5'.trim(), timeZone: 'europe/berlin' }, '0 9 * * 1-5', 'Europe/Berlin', '03-02T08:00'],
  [{ cron: '*/15 * * * *', timeZone: 'UTC' }, '*/15 * * * *', 'UTC', '03-01T12:15'],
  [{ at: '2027-03-28T09:00', timeZone: 'Europe/Berlin' }, null, 'Europe/Berlin', '03-28T07:00'],
  [{ at: '2027-03-28 09:00:00', cron: '', timeZone: 'Europe/Berlin' }, null, 'Europe/Berlin', '03-28T07:00'],
  [{ at: '2027-03-01T13:00Z', timeZone: 'Asia/Tokyo' }, null, 'Asia/Tokyo', '03-01T13:00'],
  [{ at: '2027-03-01T13:00:00.000-05:00', timeZone: 'UTC' }, null, 'UTC', '03-01T18:00'],
])('%j is understood', (given, cron, timeZone, due) => {
  const timing = timingOf(given, NOW);
  expect({ ...timing, dueAt: iso(timing.dueAt) }).toEqual({ cron, timeZone, dueAt: due });
});

test.each([
  [{}, 'either cron or at'],
  [{ cron: '0 9 * * *', at: '2027-03-02T09:00' }, 'either cron or at'],
  [{ cron: '* * * * *' }, '15 minutes apart'],
  [{ cron: '0,50 9,10 * * 1' }, '15 minutes apart'],
  [{ cron: '0 0 9 * * *' }, 'five fields'],
  [{ cron: '0 25 * * *' }, 'hour: 25'],
  [{ cron: '0 9 31 2 *' }, 'never comes'],
  [{ cron: '0 9 * * *', timeZone: 'Mars/Olympus' }, 'no time zone'],
  [{ at: 'in an hour' }, 'must look like'],
  [{ at: '2027-03-01T11:00Z', timeZone: 'UTC' }, 'has passed. It is now Mon 1 Mar 2027, 12:00 in UTC'],
  [{ at: '2027-04-31T09:00' }, 'cannot be read'],
  [{ at: '2029-01-01T09:00' }, 'within a year'],
])('%j is refused with its cause', (given, cause) => {
  expect(() => timingOf(given, NOW)).toThrow(cause);
});

test('a time is shown as a clock in its zone shows it', () => {
  expect(localTime(Date.parse('2027-03-28T22:05Z'), 'Europe/Berlin')).toBe('Mon 29 Mar 2027, 00:05');
});
