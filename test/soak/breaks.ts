import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { bundleOptions } from '../../scripts/bundle.ts';
import { checkout } from '../support/world.ts';

/** Deliberate faults in the source, each with the breach that the oracle must then name. */
export const BREAKS = [
  {
    promise: 1,
    breach: 'lost',
    what: 'a turn that died with the daemon is passed over in silence',
    file: 'src/presence/jobs/runner.ts',
    change: [/queue\.interrupt\(job, 'I was shut down.*\);/, ';'],
  },
  {
    promise: 1,
    breach: 'approval not heard',
    what: 'reactions are not read',
    file: 'src/teams/graph/convert.ts',
    change: [/raw\.reactions \?\? /, ''],
  },
  {
    promise: 2,
    breach: 'run twice',
    what: '"started" is not stored before the turn',
    file: 'src/presence/jobs/runner.ts',
    change: [/state: 'running', startedAt/, 'startedAt'],
  },
  {
    promise: 3,
    breach: 'posted twice',
    what: 'a post in doubt is sent again although the thread shows it',
    file: 'src/outbox/courier.ts',
    change: [/else if \(typeof found === 'object'\)/, 'else if (false)'],
  },
  {
    promise: 3,
    breach: 'out of order',
    what: 'a post may overtake one in doubt',
    file: 'src/outbox/courier.ts',
    change: [/AND id < post\.id/, 'AND 0'],
  },
  {
    promise: 3,
    breach: 'posted in part',
    what: 'a long answer ends with its first part',
    file: 'src/outbox/courier.ts',
    change: [/if \(next === null\)/, 'if (true)'],
  },
  {
    promise: 3,
    breach: 'misrouted',
    what: 'a failure is posted outside its thread',
    file: 'src/outbox/outbox.ts',
    change: [
      /const draft: Draft = \{/,
      "if (post.kind === 'failure') address = { ...address, threadId: undefined }; $&",
    ],
  },
  {
    promise: 4,
    breach: 'outsider obeyed',
    what: 'everyone counts as a member',
    file: 'src/teams/graph/directory.ts',
    change: [/async isMember\(.*\{/, '$& return true;'],
  },
  {
    promise: 4,
    breach: 'allowed without a yes',
    what: "anyone's answer to a request counts",
    file: 'src/requests/request.ts',
    change: [/id === by\.id/, 'true'],
  },
  {
    promise: 4,
    breach: 'secret posted',
    what: 'posts are not masked',
    file: 'src/outbox/outbox.ts',
    change: [/this\.mask\(block\.text\)/, 'block.text'],
  },
  {
    promise: 5,
    breach: 'presence obeyed',
    what: 'signatures are not heeded',
    file: 'src/outbox/outbox.ts',
    change: [/if \(!signature\) return false;/, 'return false;'],
  },
];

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
  await build({ ...bundleOptions, absWorkingDir: checkout, outdir: folder, plugins: [breaker] });
  writeFileSync(join(folder, 'package.json'), '{"type":"module"}');
  symlinkSync(join(checkout, 'node_modules'), join(folder, 'node_modules'), 'junction');
  return join(folder, 'teams-presence.js');
}
