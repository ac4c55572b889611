import type { BuildOptions, Plugin } from 'esbuild';

/** Zod's messages in other languages are more than half of it, and every command would load them. */
const englishOnly: Plugin = {
  name: 'english-only',
  setup: (build) =>
    build.onLoad({ filter: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({
      contents: "export { default as en } from './en.js';",
    })),
};

export const bundleOptions: BuildOptions = {
  entryPoints: ['scripts/teams-presence.ts', 'src/agent/copilot/plan-hooks.ts'],
  entryNames: '[name]',
  outdir: 'dist',
  bundle: true,
  // Each command loads only its own chunks.
  splitting: true,
  minify: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  mainFields: ['module', 'main'],
  plugins: [englishOnly],
  external: ['@photostructure/sqlite'],
  // Bundled CommonJS libraries still call require() for Node's own modules, and one reads __filename.
  define: { __filename: 'import.meta.url' },
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
  },
};
