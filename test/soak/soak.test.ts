import { expect, test } from 'vitest';
import { BREAKS } from './breaks.ts';
import { brokenSource } from './build.ts';
import { soak } from './soak.ts';

test('keeps the five promises through faults and kills', { timeout: 400_000 }, async () => {
  const run = { seed: 1, instructions: 100, kills: 3, speed: 30, patienceMs: 60_000, limitMs: 360_000 };
  const { findings, crashes, settled, kills, seen } = await soak(run);

  expect({ findings, crashes, settled, kills }).toEqual({ findings: [], crashes: [], settled: true, kills: 3 });
  // A daemon that refused everything would keep every promise too.
  expect(seen.answers).toBeGreaterThan(50);
  expect(seen['answers in parts']).toBeGreaterThan(0);
  for (const what of ['calls allowed', 'turns steered', 'turns after a late yes'])
    expect(seen[what], what).toBeGreaterThan(0);
});

test.each(BREAKS)('can still break the source so that $what', (broken) => {
  expect(() => brokenSource(broken)).not.toThrow();
});
