import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/browser/**'],
    globalSetup: 'test/support/build.ts',
    testTimeout: 120_000,
    hookTimeout: 60_000,
    // Most tests spend over half their time waiting for a poll or a post.
    maxWorkers: 5,
  },
});
