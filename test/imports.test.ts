import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { expect, test } from 'vitest';
import { checkout } from './support/world.ts';

/** The list in docs/architecture.md. A folder may import only those in later rows. */
const ROWS = [
  ['cli'],
  ['setup'],
  ['presence', 'gateway', 'send'],
  ['workspace'],
  ['requests'],
  ['outbox'],
  ['agent'],
  ['teams'],
  ['daemon'],
  ['secrets'],
  ['store'],
  ['config'],
  ['runtime'],
];

const src = join(checkout, 'src');
const folderOf = (path) => relative(src, path).split(sep)[0];
const rowOf = (folder) => ROWS.findIndex((row) => row.includes(folder));

function mayImport(from, to) {
  // The simulator stands alone, so that it cannot share a mistake with the product. Only the demo starts it.
  if (to === 'simulator') return from === 'cli';
  // The agent knows nothing of Teams.
  if (from === 'agent' && to === 'teams') return false;
  return rowOf(from) >= 0 && rowOf(from) < rowOf(to);
}

test('imports point down the list of folders', () => {
  const files = readdirSync(src, { recursive: true }).filter((file) => file.endsWith('.ts'));
  const crossings = files.flatMap((file) => {
    const path = join(src, file);
    return [...readFileSync(path, 'utf8').matchAll(/(?:from |import[ (])'(\.[^']+\.ts)'/g)]
      .map(([, target]) => ({ file, from: folderOf(path), to: folderOf(join(dirname(path), target)) }))
      .filter(({ from, to }) => from !== to);
  });
  expect(crossings).not.toEqual([]);
  expect(crossings.filter(({ from, to }) => !mayImport(from, to))).toEqual([]);
});
