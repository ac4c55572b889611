import { cp, rm, writeFile } from 'node:fs/promises';
import { build } from 'esbuild';
import * as z from 'zod';
import { configSchema } from '../src/config/schema.ts';
import { licenceNotices } from './licences.ts';

await rm('dist', { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: ['scripts/teams-presence.ts'],
  outdir: 'dist',
  bundle: true,
  // Each command loads only its own chunks.
  splitting: true,
  minify: true,
  metafile: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  mainFields: ['module', 'main'],
  external: ['@photostructure/sqlite'],
  // Bundled CommonJS libraries still call require() for Node's own modules, and one reads __filename.
  define: { __filename: 'import.meta.url' },
  banner: { js: "import{createRequire as __require}from'node:module';const require=__require(import.meta.url);" },
});
await cp('src/sandbox/page', 'dist/page', { recursive: true });
await writeFile('dist/THIRD-PARTY-LICENSES.txt', licenceNotices(metafile));
const schema = z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' });
await writeFile('dist/federate.config.schema.json', `${JSON.stringify(schema, null, 2)}\n`);
