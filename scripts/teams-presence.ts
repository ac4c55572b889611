#!/usr/bin/env node
import { delimiter, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { main } from '../src/cli/main.ts';

// npx and npm put a checkout's own tools first on PATH. The Copilot CLI pinned there is for the tests, not the user.
const ownTools = fileURLToPath(new URL('../node_modules/.bin', import.meta.url));
process.env.PATH =
  process.env.PATH?.split(delimiter)
    .filter((folder) => resolve(folder) !== ownTools)
    .join(delimiter) ?? '';

await main();
