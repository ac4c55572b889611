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
    change: [/else queue\.interrupt\(job, what\);/, ';'],
  },
  {
    promise: 1,
    breach: 'approval not heard',
    what: 'reactions are not read',
    file: 'src/teams/graph/convert.ts',
    change: [/raw\.reactions \?\? /, ''],
  },
  {
    promise: 1,
    breach: 'correction lost',
    what: 'a correction of a waiting job is left out of its prompt',
    file: 'src/presence/jobs/turn.ts',
    change: [/: now\.remarks;/, ': (now.remarks.length && queue.jobs.update(now, { remarks: [] }), []);'],
  },
  {
    promise: 1,
    breach: 'correction lost',
    what: 'a correction that is read after its job has finished is passed over',
    file: 'src/presence/inbound/decide.ts',
    change: [/thread\.some\(missed\)/, 'false'],
  },
  {
    promise: 1,
    breach: 'yes wasted',
    what: 'a job that carries on after a late yes asks again',
    file: 'src/presence/jobs/turn.ts',
    change: [
      /approvals\.permit\(permission, over\)/,
      'approvals.permit({ ...permission, turn: progress.id ??= Math.random() }, over)',
    ],
  },
  {
    promise: 1,
    breach: 'waiting job dropped',
    what: 'a kill ends a job that waits for an approval',
    file: 'src/presence/jobs/runner.ts',
    change: [/if \(queue\.park\(job\)\)/, 'if (false)'],
  },
  {
    promise: 1,
    breach: 'acknowledgment untrue',
    what: 'an acknowledgment is not edited when its job ends',
    file: 'src/presence/jobs/queue.ts',
    change: [/this\.acknowledgments\.show\(job, \{ is: 'ended'.*/, ''],
  },
  {
    promise: 2,
    breach: 'correction repeated',
    what: 'a turn that carries on gets all corrections again',
    file: 'src/presence/jobs/turn.ts',
    change: [/resumed \? undelivered\(now\) : now\.remarks/, 'now.remarks'],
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
    breach: 'allowed without a yes',
    what: 'a late yes covers whichever call comes next',
    file: 'src/presence/jobs/approvals.ts',
    change: [/JSON\.stringify\(this\.#granted\?\.permission\) === .*;/, 'this.#granted !== undefined;'],
  },
  {
    promise: 4,
    breach: 'allowed without a yes',
    what: 'a yes is not used up by its call',
    file: 'src/presence/jobs/approvals.ts',
    change: [/if \(!outcome \|\| /, 'if (outcome && '],
  },
  {
    promise: 4,
    breach: 'steered by a bystander',
    what: 'any reply corrects a job',
    file: 'src/presence/inbound/decide.ts',
    change: [/rights\.approves \|\| job\.asker\.id === author\.id/, 'true'],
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
  await build({
    ...bundleOptions,
    absWorkingDir: checkout,
    outdir: folder,
    plugins: [...bundleOptions.plugins, breaker],
  });
  writeFileSync(join(folder, 'package.json'), '{"type":"module"}');
  symlinkSync(join(checkout, 'node_modules'), join(folder, 'node_modules'), 'junction');
  return join(folder, 'teams-presence.js');
}
