import { defineConfig } from 'vitest/config';

// Apart from `npm test`, because it needs Wine and Windows' Node.js.
export default defineConfig({
  test: {
    include: ['test/wine/*.check.ts'],
    globalSetup: 'test/support/build.ts',
    reporters: 'verbose',
    testTimeout: 240_000,
    hookTimeout: 600_000,
  },
});
