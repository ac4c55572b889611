import { readdirSync, readFileSync } from 'node:fs';
import { cp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build, type Metafile } from 'esbuild';
import * as z from 'zod';
import { configSchema } from '../src/config/schema.ts';
import { bundleOptions } from './bundle.ts';

await rm('dist', { recursive: true, force: true });
const { metafile } = await build({ ...bundleOptions, metafile: true });
await cp('src/simulator/page', 'dist/page', { recursive: true });
await cp('src/setup/icons', 'dist/icons', { recursive: true });
await writeFile('dist/THIRD-PARTY-LICENSES.txt', licenceNotices(metafile));
const schema = z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' });
await writeFile('dist/federate.config.schema.json', `${JSON.stringify(schema, null, 2)}\n`);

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
