import { pollDelayMs } from '../src/teams/graph/poll.ts';
import { seededRandom } from '../test/support/random.ts';
import { mean, type Row, seconds } from './figures.ts';

const DAY = 86_400_000;
const INTERVAL = 30_000;
/** As the daemon spaces its sweeps. The "idle" section counts them on the real one. */
const SWEEP_GAP = 4 * INTERVAL;

interface Conversation {
  start: number;
  steps: { turn: number; pause: number }[];
}

/** 20 conversations of three instructions. Turns and pauses are exponential, with a mean of 60 s. */
function seededDay(seed: number): Conversation[] {
  const random = seededRandom(seed);
  const minuteOrSo = (): number => -60_000 * Math.log(1 - random());
  return Array.from({ length: 20 }, (_, n) => ({
    start: (n + 0.6 * random()) * (DAY / 20),
    steps: [0, 1, 2].map(() => ({ turn: minuteOrSo(), pause: minuteOrSo() })),
  }));
}

/** Plays the day against a pace, with an instant Graph. */
function play(day: Conversation[], delay: (quietMs: number) => number, sweeps: boolean) {
  const waits = { first: [] as number[], live: [] as number[] };
  let [now, busyUntil, reads, sweptAt] = [0, -DAY, 0, 0];
  const pollUntil = (time: number): void => {
    for (; now < time; reads++) {
      let gap = 1000;
      while (gap < delay(Math.max(0, now + gap - busyUntil))) gap += 100;
      now += gap;
      if (sweeps && now - sweptAt >= SWEEP_GAP) [sweptAt, reads] = [now, reads + 1];
    }
  };
  for (const { start, steps } of day) {
    let askedAt = Math.max(start, busyUntil);
    for (const [n, { turn, pause }] of steps.entries()) {
      pollUntil(askedAt);
      waits[n ? 'live' : 'first'].push(now - askedAt);
      busyUntil = now + turn;
      askedAt = busyUntil + pause;
    }
  }
  pollUntil(DAY);
  return { first: mean(waits.first), live: mean(waits.live), reads };
}

/** In simulated time: the product's own pace beside a fixed 30-second poller, on the same days. */
export function measureDay(): Row[] {
  const days = Array.from({ length: 20 }, (_, seed) => seededDay(seed + 1));
  const ours = days.map((day) => play(day, (quietMs) => pollDelayMs(quietMs, INTERVAL), true));
  const fixed = days.map((day) => play(day, () => INTERVAL, false));
  const both = (key: 'first' | 'live' | 'reads', show: (value: number) => string): string =>
    `${show(mean(ours.map((day) => day[key])))} (baseline ${show(mean(fixed.map((day) => day[key])))})`;
  return [
    { measure: 'Simulated day: wait in a live conversation, mean', value: both('live', seconds), target: '1.5 s' },
    { measure: 'Simulated day: wait for a conversation’s first instruction, mean', value: both('first', seconds) },
    { measure: 'Simulated day: Graph reads', value: both('reads', (reads) => reads.toFixed(0)), target: '8,640' },
  ];
}
