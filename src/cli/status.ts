import { requireKnownProject } from '../config/project.ts';
import { isRunning, readHealth } from '../daemon/lifetime.ts';
import { PENDING } from '../outbox/rows.ts';
import { readIfPresent, tryJson } from '../runtime/files.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { duration } from '../runtime/words.ts';
import { readStore } from '../store/location.ts';

const NOT_RUNNING = 3;

export function status(json: boolean): void {
  const project = requireKnownProject();
  const running = isRunning(project);
  const health = readHealth(project);
  const queue = readStore(project, (store) =>
    store.get<{ running: number; waiting: number; parked: number; posts: number }>(
      `SELECT total(state = 'running') AS running, total(state = 'queued') AS waiting, total(state = 'parked') AS parked,
       (SELECT count(*) FROM posts WHERE ${PENDING}) AS posts FROM jobs WHERE ended_at IS NULL`,
    ),
  ) ?? { running: 0, waiting: 0, parked: 0, posts: 0 };
  const report = {
    running,
    pid: running ? (health?.pid ?? null) : null,
    lastGoodPoll: health?.lastGoodPoll ?? null,
    watermark: (tryJson(readIfPresent(project.watermark)) ?? null) as { lastSeenTimestamp?: string } | null,
    queue,
    lastError: health?.lastError ?? null,
  };
  process.exitCode = running ? 0 : NOT_RUNNING;
  if (json) return console.log(JSON.stringify(report, null, 2));

  const { pid, lastGoodPoll, watermark, lastError } = report;
  const ago = (time: string): string => `${time} (${duration(Date.now() - Date.parse(time))} ago)`;
  const lines = [
    running ? `Running, PID ${pid}` : `Not running. Start it with ${ourCommand('--detach')}.`,
    `Last good poll  ${lastGoodPoll ? ago(lastGoodPoll) : 'none'}`,
    `Watermark       ${watermark?.lastSeenTimestamp ?? 'none'}`,
    `Queue           ${queue.running} running, ${queue.waiting} waiting, ${queue.parked} parked, ${queue.posts} to post`,
  ];
  if (lastError) lines.push(`Last error      ${ago(lastError.at)}: ${lastError.message}`);
  if (lastError?.cure) lines.push(`Cure            ${lastError.cure}`);
  console.log(lines.join('\n'));
}
