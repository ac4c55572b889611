import { createHash } from 'node:crypto';

/** Whole numbers of 32 bits, the same for the same seed. */
export function seededIntegers(seed) {
  let drawn = 0;
  return () => createHash('sha256').update(`${seed} ${drawn++}`).digest().readUInt32BE();
}

/** The same, as numbers from 0 up to 1. */
export function seededRandom(seed) {
  const draw = seededIntegers(seed);
  return () => draw() / 2 ** 32;
}
