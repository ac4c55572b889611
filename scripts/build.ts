import { readdirSync, readFileSync } from 'node:fs';
import { chmod, cp, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build, type Metafile, type Plugin, transform } from 'esbuild';
import * as z from 'zod';
import { configSchema } from '../src/config/schema.ts';
import { bundleOptions } from './bundle.ts';

const FILE_URL = 'const __fileUrl=require("node:url").pathToFileURL(__filename).href;';

/** CommonJS has no top-level await, so what follows each program's imports goes into a function. */
const asyncPrograms: Plugin = {
  name: 'async-programs',
  setup: (build) =>
    build.onLoad({ filter: /(teams-presence|plan-hooks)\.ts$/ }, ({ path }) => ({
      loader: 'ts',
      contents: readFileSync(path, 'utf8').replace(/^(.* from '[^']+';)(.*)/s, '$1 (async () => {$2})();'),
    })),
};

await rm('dist', { recursive: true, force: true });
await mkdir('dist');
const plugins = [...(bundleOptions.plugins ?? []), asyncPrograms];
const { metafile, outputFiles } = await build({ ...bundleOptions, plugins, banner: {}, metafile: true, write: false });
for (const { path, text } of outputFiles) await writeFile(path, await asCommonJs(text));
await chmod('dist/teams-presence.js', 0o755);
await writeFile('dist/package.json', '{ "type": "commonjs" }\n');
await cp('src/simulator/page', 'dist/page', { recursive: true });
await cp('src/setup/icons', 'dist/icons', { recursive: true });
await writeFile('dist/THIRD-PARTY-LICENSES.txt', licenceNotices(metafile));
const schema = z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' });
await writeFile('dist/federate.config.schema.json', `${JSON.stringify(schema, null, 2)}\n`);

/** esbuild splits only ES modules, but Node loads CommonJS chunks faster: by a fifth of the time of `--status`. */
async function asCommonJs(chunk: string): Promise<string> {
  const { code } = await transform(chunk, {
    format: 'cjs',
    target: bundleOptions.target,
    minify: true,
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': '__fileUrl' },
    banner: `"use strict";${chunk.includes('import.meta.url') ? FILE_URL : ''}`,
  });
  return code;
}

/** The licence of every library that has code in the bundle. */
function licenceNotices({ outputs }: Metafile): string {
  const sources = Object.values(outputs).flatMap(({ inputs }) => Object.keys(inputs));
  const folders = new Set(sources.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const notices = [...folders].map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const texts = readdirSync(folder)
      .filter((file) => /^(licen[cs]e|notice|copying)/i.test(file))
      .map((file) => readFileSync(join(folder, file), 'utf8').trim());
    return [`${name} ${version} (${license})`, ...texts].join('\n\n');
  });
  return `${[...new Set(notices)].sort().join(`\n\n${'='.repeat(80)}\n\n`)}\n`;
}
