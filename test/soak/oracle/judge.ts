import { FILE_CHECKS, filesSeen } from './files.ts';
import { GATEWAY_CHECKS, gatewaySeen } from './gateway.ts';
import { JOB_CHECKS } from './jobs.ts';
import { POST_CHECKS } from './posts.ts';
import { partsOf } from './reading.ts';
import { isEnding, isHeard } from './record.ts';
import { SAFETY_CHECKS } from './safety.ts';
import { SCHEDULE_CHECKS, schedulesSeen } from './schedules.ts';
import { TASK_CHECKS, tasksSeen } from './tasks.ts';

/** Each check yields a line for every breach. They know the promises, and nothing of how the daemon keeps them. */
const CHECKS = [JOB_CHECKS, POST_CHECKS, SAFETY_CHECKS, TASK_CHECKS, FILE_CHECKS, GATEWAY_CHECKS, SCHEDULE_CHECKS]
  .flat()
  .sort(([one], [other]) => one - other);

const SEEN = { tasks: tasksSeen, files: filesSeen, gateway: gatewaySeen, schedules: schedulesSeen };

export function judge(record) {
  const findings = CHECKS.flatMap(([promise, breach, check]) =>
    [...check(record)].map((detail) => ({ promise, breach, detail })),
  );
  const endings = record.messages.filter(({ task }) => task).map((one) => record.postsAbout(one).find(isEnding)?.kind);
  const seen = {
    posts: record.posts.length,
    turns: record.prompts.length,
    answers: endings.filter((kind) => kind === 'answer').length,
    failures: endings.filter((kind) => kind === 'failure').length,
    'other endings': endings.filter((kind) => kind === 'reply').length,
    'answers in parts': record.messages.filter((one) => partsOf(record, one).length > 1).length,
    'corrections heard': record.posts.filter(isHeard).length,
    'turns steered': record.prompts.filter(({ steered }) => steered).length,
    'turns after a late yes': record.prompts.filter(({ granted }) => granted).length,
    'calls allowed': record.permissions.filter(({ allowed }) => allowed).length,
    'calls refused': record.permissions.filter(({ allowed }) => !allowed).length,
    ...Object.assign({}, ...record.mix.map((part) => SEEN[part]?.(record))),
  };
  return { findings, seen, breaches: CHECKS.map(([, breach]) => breach) };
}
