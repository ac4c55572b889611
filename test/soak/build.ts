import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { bundleOptions } from '../../scripts/bundle.ts';
import { checkout } from '../support/world.ts';

export function brokenSource({ file, change: [pattern, replacement] }) {
  const source = readFileSync(join(checkout, file), 'utf8');
  if (!pattern.test(source)) throw new Error(`${file} no longer holds ${pattern}. Update test/soak/breaks.ts.`);
  return source.replace(pattern, replacement);
}

/** Builds the command into an empty folder, with one break or none, and gives its path. */
export async function bundle(folder, broken) {
  const breaker = {
    name: 'break',
    setup: (builder) =>
      builder.onLoad({ filter: /\.ts$/ }, ({ path }) =>
        broken && path === join(checkout, broken.file) ? { contents: brokenSource(broken), loader: 'ts' } : undefined,
      ),
  };
  await build({
    ...bundleOptions,
    absWorkingDir: checkout,
    outdir: folder,
    plugins: [...bundleOptions.plugins, breaker],
  });
  writeFileSync(join(folder, 'package.json'), '{"type":"module"}');
  symlinkSync(join(checkout, 'node_modules'), join(folder, 'node_modules'), 'junction');
  return join(folder, 'teams-presence.js');
}
