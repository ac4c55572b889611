import { execFileSync } from 'node:child_process';

export interface Row {
  measure: string;
  value: string;
  target?: string;
}

export const mean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;

export const percentile = (values: number[], share: number): number =>
  values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1] ?? Number.NaN;

export const median = (values: number[]): number => percentile(values, 0.5);

export const share = (ours: number, theirs: number): string => `${(ours / theirs).toFixed(2)}×`;
export const ms = (value: number): string => `${value.toFixed(value < 10 ? 1 : 0)} ms`;
export const seconds = (value: number): string => `${(value / 1000).toFixed(2)} s`;

/** In millions of bytes. `ps` counts in KiB. */
export const residentMb = (pid: number): number =>
  (Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)])) * 1024) / 1e6;

export async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function medianOf(runs: number, work: () => Promise<number>): Promise<number> {
  const times: number[] = [];
  while (times.length < runs) times.push(await work());
  return median(times);
}
