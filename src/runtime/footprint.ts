import { setFlagsFromString } from 'node:v8';

/**
 * For a process that mostly waits: a small heap and no optimising compilers are worth more than peak speed.
 * Call it after the imports, since changed flags make Node compile its own modules anew.
 */
export function preferSmallFootprint(): void {
  setFlagsFromString('--optimize-for-size --semi-space-growth-factor=1 --liftoff-only --no-opt');
}
