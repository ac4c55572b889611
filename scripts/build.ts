import { cp, rm, writeFile } from 'node:fs/promises';
import { build } from 'esbuild';
import * as z from 'zod';
import { configSchema } from '../src/config/schema.ts';
import { bundleOptions } from './bundle.ts';
import { licenceNotices } from './licences.ts';

await rm('dist', { recursive: true, force: true });
const { metafile } = await build({ ...bundleOptions, metafile: true });
await cp('src/simulator/page', 'dist/page', { recursive: true });
await writeFile('dist/THIRD-PARTY-LICENSES.txt', licenceNotices(metafile));
const schema = z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' });
await writeFile('dist/federate.config.schema.json', `${JSON.stringify(schema, null, 2)}\n`);
