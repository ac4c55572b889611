import { requireKnownProject } from '../config/project.ts';
import { Jobs } from '../presence/jobs/jobs.ts';
import { describePersonUsage, describeUsage, usageByPerson, usageOf } from '../presence/jobs/usage.ts';
import { DAY } from '../runtime/time.ts';
import { duration, printable, shorten } from '../runtime/words.ts';
import { Secrets } from '../secrets/secrets.ts';
import { readStore } from '../store/location.ts';
import { type Decision, decisionsOf } from '../workspace/grants.ts';

const HOW: Record<Decision['how'], string> = {
  once: '',
  turn: ', for the whole turn',
  always: ', always',
  config: ' by the config',
  unanswered: ', as nobody answered',
  'read-only': ', as it only reads',
  pattern: '',
  task: ', as it is in the task’s worktree',
  sandbox: ', as it is sandboxed',
};

const matched = (patterns: string[] = []): string =>
  patterns.length > 0 ? `, as allowCommands has ${patterns.map((one) => `"${one}"`).join(' and ')}` : '';

export async function history({ json, limit }: { json?: boolean; limit: number }): Promise<void> {
  const project = requireKnownProject();
  const secrets = await Secrets.scanned(project.root, process.env);
  const { entries = [], people = [] } =
    readStore(project, (store) => ({
      people: json ? [] : usageByPerson(store, Date.now() - 30 * DAY),
      entries: new Jobs(store)
        .latest(limit)
        .reverse()
        .map(({ id, conversation, origin, task, asker, input, state, askedAt, startedAt, endedAt }) => ({
          id,
          askedAt: new Date(askedAt).toISOString(),
          asker,
          conversation,
          origin: origin.type,
          task,
          messageId: origin.message?.id ?? null,
          instruction: secrets.mask(input.text),
          state,
          durationMs: startedAt && endedAt && Math.max(0, endedAt - startedAt),
          approvals: decisionsOf(store, id),
          usage: usageOf(store, id),
        })),
    })) ?? {};
  if (json) return console.log(JSON.stringify(entries, null, 2));

  const lines = entries.flatMap(({ askedAt, asker, task, instruction, state, durationMs, approvals, usage }) => [
    `${askedAt.slice(0, 16).replace('T', ' ')} UTC  ${asker.name ?? asker.id}${task ? `, in task ${task}` : ''}: ${shorten(instruction, 100)}`,
    ...approvals.map(
      ({ allowed, by, how, patterns, asked }) =>
        `    ${allowed ? 'approved' : 'rejected'}${by ? ` by ${by}` : ''}${HOW[how]}${matched(patterns)}: ${shorten(asked, 200)}`,
    ),
    [`    ${state}${durationMs === null ? '' : ` after ${duration(durationMs)}`}`, usage && describeUsage(usage)]
      .filter(Boolean)
      .join('; '),
  ]);
  if (people.length) lines.push('', 'In the last 30 days:', ...people.map((one) => `    ${describePersonUsage(one)}`));
  console.log(printable(lines.join('\n')) || 'No instructions yet.');
}
