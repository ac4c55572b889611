import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { bundleOptions } from '../../scripts/bundle.ts';
import { checkout } from './world.ts';

/** The commit that released format 1. */
const FORMAT_1 = '9b0e03c';

export const hasHistory = spawnSync('git', ['cat-file', '-e', FORMAT_1], { cwd: checkout }).status === 0;

/** Builds that release from git's history into a new folder, and gives its command. */
export async function buildFormat1(folder) {
  mkdirSync(folder);
  const archive = ['archive', FORMAT_1, 'src', 'scripts', 'plugin', 'package.json'];
  execFileSync('tar', ['-x'], { cwd: folder, input: execFileSync('git', archive, { cwd: checkout, maxBuffer: 1e8 }) });
  symlinkSync(join(checkout, 'node_modules'), join(folder, 'node_modules'), 'junction');
  const entryPoints = ['scripts/teams-presence.ts'];
  await build({ ...bundleOptions, entryPoints, absWorkingDir: folder, packages: 'external', minify: false });
  return join(folder, 'dist', 'teams-presence.js');
}
