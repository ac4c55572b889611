import { requireKnownProject } from '../config/project.ts';
import { type BotHealth, installedVersion, type Version } from '../daemon/health.ts';
import { isRunning, NOT_RUNNING, readHealth } from '../daemon/lifetime.ts';
import { PENDING } from '../outbox/rows.ts';
import { readIfPresent, tryJson } from '../runtime/files.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { duration, printable } from '../runtime/words.ts';
import { readStore } from '../store/location.ts';

/** It did not say which version it is. */
const FIRST_VERSION: Version = { number: '0.1.0', build: '' };

const ago = (time: string): string => `${time} (${duration(Date.now() - Date.parse(time))} ago)`;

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
  const installed = installedVersion();
  const version = running ? (health?.version ?? FIRST_VERSION) : null;
  const report = {
    running,
    pid: running ? (health?.pid ?? null) : null,
    version: version?.number ?? null,
    installedVersion: installed.number,
    outdated: version !== null && version.build !== installed.build,
    needsRestart: (running && health?.needsRestart) || [],
    lastGoodPoll: health?.lastGoodPoll ?? null,
    watermark: (tryJson(readIfPresent(project.watermark)) ?? null) as { lastSeenTimestamp?: string } | null,
    queue,
    lastError: health?.lastError ?? null,
    // A daemon that has ended holds no socket, whatever it last wrote.
    ...(health?.bot && { bot: running ? health.bot : { ...health.bot, regions: {} } }),
  };
  process.exitCode = running ? 0 : NOT_RUNNING;
  if (json) return console.log(JSON.stringify(report, null, 2));

  const { pid, lastGoodPoll, watermark, lastError } = report;
  const lines = [
    running ? `Running, PID ${pid}` : `Not running. Start it with ${ourCommand('--detach')}.`,
    ...(version ? [`Version         ${version.number}`] : []),
    `Last good poll  ${lastGoodPoll ? ago(lastGoodPoll) : 'none'}`,
    `Watermark       ${watermark?.lastSeenTimestamp ?? 'none'}`,
    `Queue           ${queue.running} running, ${queue.waiting} waiting, ${queue.parked} parked, ${queue.posts} to post`,
    ...(report.bot ? describeBot(report.bot) : []),
  ];
  const restart = `Run ${ourCommand('restart')}.`;
  if (report.outdated) {
    const other = version?.number === installed.number ? `another build of ${installed.number}` : installed.number;
    lines.push(`Warning         What is installed is ${other}. ${restart}`);
  }
  if (report.needsRestart.length) {
    lines.push(
      `Warning         The config’s change to ${report.needsRestart.join(', ')} does not count yet. ${restart}`,
    );
  }
  if (lastError) lines.push(`Last error      ${ago(lastError.at)}: ${lastError.message}`);
  if (lastError?.cure) lines.push(`Cure            ${lastError.cure}`);
  console.log(printable(lines.join('\n')));
}

function describeBot({ regions, missingPermission }: BotHealth): string[] {
  const sockets = Object.entries(regions).map(
    ([name, { state, since, error }]) =>
      `Socket ${name.padEnd(9)}${state} since ${ago(since)}${error ? `: ${error}` : ''}`,
  );
  const channels = Object.entries(missingPermission).map(([channelId, reader]) => {
    const effect = reader === 'user' ? 'the signed-in user reads it' : 'what the bot misses there is lost';
    return `Permission      The bot may not read ${channelId}, so ${effect}. See ${ourCommand('doctor')}.`;
  });
  return [...sockets, ...channels];
}
