import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { loadConfig } from '../config/config.ts';
import { type Project, requireKnownProject, requireProject } from '../config/project.ts';
import { HealthReport } from '../daemon/health.ts';
import { isRunning, readHealth, stopDaemon } from '../daemon/lifetime.ts';
import { fileLog } from '../daemon/log.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { codeOf, explain, Problem } from '../runtime/problem.ts';
import { runProgram } from '../runtime/spawn.ts';
import { MINUTE } from '../runtime/time.ts';
import { ALERT_VARIABLE } from '../secrets/values.ts';
import { keepInSecretsFile, RESTART_SECONDS, readSecretsFile, secretsFile, serviceFileFor } from '../setup/service.ts';
import { alertUrl } from '../teams/webhook.ts';
import { firstPoll, startInBackground } from './background.ts';

interface ServiceOptions {
  print?: boolean;
  platform?: NodeJS.Platform;
  interval?: number;
}

const NOT_CARRIED = /^(TEAMS_APP_|MSTEAMS_|COPILOT_(?!HOME$)|(GH|GITHUB)_TOKEN$)/;

export async function install({ print, platform, interval: wanted }: ServiceOptions): Promise<void> {
  if (platform && !print) throw new Problem('--platform goes with --print.');
  const project = requireProject();
  const running = isRunning(project) ? readHealth(project)?.launch?.interval : undefined;
  const { file, text, encoding, stop, start, remove } = serviceFileFor(project, platform, wanted ?? running);
  if (print) return void process.stdout.write(text);
  const { name } = loadConfig(project);
  // Here, since nobody sees what a service prints as it fails to start.
  const provided = readSecretsFile();
  // Not in the service's own file, which `--print` shows, and which on Windows becomes a command line.
  if (process.env[ALERT_VARIABLE]?.trim()) {
    await keepInSecretsFile(ALERT_VARIABLE, alertUrl().href);
    console.log(`Saved ${ALERT_VARIABLE} in ${secretsFile()}.`);
  }

  const wasRunning = await stopDaemon(project);
  const earlier = readHealth(project)?.pid;
  const installed = existsSync(file) && readFileSync(file);
  await attempt(stop);
  mkdirSync(dirname(file), { recursive: true });
  // A proxy's address may hold a password.
  writeFileSync(file, encoding ? `\uFEFF${text}` : text, { encoding, mode: 0o600 });
  let failure: string | undefined;
  for (const command of start) failure ??= await attempt(command);
  if (failure) {
    if (installed) writeFileSync(file, installed);
    else await Promise.all(remove.map(attempt)).then(() => rmSync(file));
    if (wasRunning) await startInBackground(project, running);
    const hint = wasRunning ? 'The daemon runs in the background, as before.' : `${ourCommand('--detach')} needs none.`;
    throw new Problem(`${installed ? 'The service was not changed' : 'No service was installed'}. ${failure}`, hint);
  }
  console.log(`Installed ${file}.`);
  const left = Object.keys(process.env).filter((variable) => NOT_CARRIED.test(variable) && !(variable in provided));
  if (left.length) console.log(`The service does not get ${left.join(', ')}. Put what it needs in ${secretsFile()}.`);
  // A service has another environment than this shell, so only a poll from inside it shows that it works.
  await firstPoll(project, `The service tries again every ${RESTART_SECONDS} s. See ${ourCommand('logs')}.`, earlier);
  console.log(`@${name} is online, and will start whenever you sign in.`);
}

/** Starts the installed service again. `earlierPid` is the daemon that has just stopped. */
export async function startService(project: Project, earlierPid: number): Promise<string> {
  const { stop, start } = serviceFileFor(project);
  await attempt(stop);
  for (const command of start) {
    const failure = await attempt(command);
    if (failure) throw new Problem(`The daemon is stopped. ${failure}`, `${ourCommand('--detach')} needs no service.`);
  }
  await firstPoll(project, `See ${ourCommand('logs')}.`, earlierPid);
  return 'The service is online again.';
}

export async function uninstall({ print }: ServiceOptions): Promise<void> {
  const project = requireProject();
  const { file, stop, remove } = serviceFileFor(project);
  if (print)
    return console.log([...[stop, ...remove].map((command) => command.join(' ')), `delete ${file}`].join('\n'));
  if (!existsSync(file)) return console.log('No service is installed for this project.');
  // First by our own means: Windows would kill it before it could tell the open threads.
  await stopDaemon(project);
  await attempt(stop);
  for (const failure of await Promise.all(remove.map(attempt))) if (failure) console.log(failure);
  rmSync(file);
  console.log(`Stopped, and removed ${file}.`);
}

/** What the service runs. */
export async function runAsService(interval: number): Promise<void> {
  const project = requireKnownProject();
  // A failure here would be retried, and so undo a later --stop of the daemon that is running.
  if (isRunning(project)) return;
  try {
    for (const [variable, value] of Object.entries(readSecretsFile())) process.env[variable] ??= value;
    await (await import('./run.ts')).run({ interval, service: true });
  } catch (error) {
    // Nobody sees what a service prints, so a failure from before the daemon's own report is put where that would be.
    if (error instanceof Problem && readHealth(project)?.pid !== process.pid) {
      mkdirSync(project.state, { recursive: true, mode: 0o700 });
      const launch = { interval, service: true, rings: false };
      new HealthReport(project, launch, fileLog(project.log, String), String).report('daemon', error);
    }
    throw error;
  }
}

/** Runs a command, and says what went wrong, if anything did. */
async function attempt(argv: string[]): Promise<string | undefined> {
  const failed = (cause: string): string => `\`${argv.join(' ')}\` failed: ${cause}`;
  try {
    const exit = await runProgram(argv, MINUTE);
    return exit?.code === 0 ? undefined : failed(exit?.stderr.trim() ?? 'it did not answer.');
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') return failed(explain(error));
    const manager = argv[0] === 'systemctl' ? 'systemd' : "the system's service manager";
    return `A service needs ${manager}, and \`${argv[0]}\` is not on PATH.`;
  }
}
