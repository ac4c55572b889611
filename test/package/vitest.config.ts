import { defineConfig } from 'vitest/config';

// Apart from `npm test`, because installing needs a registry and takes minutes.
export default defineConfig({ test: { include: ['test/package/*.check.ts'], testTimeout: 900_000 } });
