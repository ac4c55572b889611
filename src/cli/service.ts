import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import spawn from 'cross-spawn';
import { loadConfig } from '../config/config.ts';
import { type Project, requireProject } from '../config/project.ts';
import { isRunning, stopDaemon } from '../daemon/lifetime.ts';
import { readHealth } from '../daemon/status.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { codeOf, explain, Problem } from '../runtime/problem.ts';
import { MINUTE } from '../runtime/time.ts';
import { firstPoll } from '../setup/first-poll.ts';
import { launchdAgent } from '../setup/service/launchd.ts';
import { type Installation, RESTART_SECONDS, secretsFile, serviceFor } from '../setup/service/service.ts';
import { systemdUnit } from '../setup/service/systemd.ts';
import { scheduledTask } from '../setup/service/task.ts';

interface ServiceOptions {
  print?: boolean;
  platform?: NodeJS.Platform;
}

const NOT_CARRIED = /^(TEAMS_APP_|MSTEAMS_|COPILOT_(?!HOME$)|(GH|GITHUB)_TOKEN$)/;

export async function install({ print, platform }: ServiceOptions): Promise<void> {
  if (platform && !print) throw new Problem('--platform goes with --print.');
  const project = requireProject();
  const { file, text, encoding, stop, start } = installationOf(project, platform);
  if (print) return void process.stdout.write(text);
  const { name } = loadConfig(project);

  const wasRunning = await stopDaemon(project);
  const earlier = readHealth(project)?.pid;
  attempt(stop);
  mkdirSync(dirname(file), { recursive: true });
  // A proxy's address may hold a password.
  writeFileSync(file, encoding ? `\uFEFF${text}` : text, { encoding, mode: 0o600 });
  const failure = start.reduce<string | undefined>((first, command) => first ?? attempt(command), undefined);
  if (failure) {
    rmSync(file);
    if (wasRunning) await (await import('./detach.ts')).startInBackground(project);
    const cure = wasRunning ? 'The daemon runs in the background, as before.' : `${ourCommand('--detach')} needs none.`;
    throw new Problem(`No service was installed. ${failure}`, cure);
  }
  console.log(`Installed ${file}.`);
  const left = Object.keys(process.env).filter((variable) => NOT_CARRIED.test(variable));
  if (left.length) console.log(`The service does not get ${left.join(', ')}. Put what it needs in ${secretsFile()}.`);
  // A service has another environment than this shell, so only a poll from inside it shows that it works.
  await firstPoll(project, `The service tries again every ${RESTART_SECONDS} s. See ${ourCommand('logs')}.`, earlier);
  console.log(`@${name} is online, and will start whenever you sign in.`);
}

export async function uninstall({ print }: ServiceOptions): Promise<void> {
  const project = requireProject();
  const { file, stop, remove } = installationOf(project);
  if (print)
    return console.log([...[stop, ...remove].map((command) => command.join(' ')), `delete ${file}`].join('\n'));
  if (!existsSync(file)) return console.log('No service is installed for this project.');
  // First by our own means: Windows would kill it before it could tell the open threads.
  await stopDaemon(project);
  attempt(stop);
  for (const failure of remove.map(attempt)) if (failure) console.log(failure);
  rmSync(file);
  console.log(`Stopped, and removed ${file}.`);
}

/** What the service runs. */
export async function runAsService(): Promise<void> {
  // A failure here would be retried, and so undo a later --stop of the daemon that is running.
  if (isRunning(requireProject())) return;
  if (existsSync(secretsFile())) process.loadEnvFile(secretsFile());
  await (await import('./run.ts')).run({ interval: 30 });
}

function installationOf(project: Project, platform = process.platform): Installation {
  const form = platform === 'win32' ? scheduledTask : platform === 'darwin' ? launchdAgent : systemdUnit;
  return form(serviceFor(project));
}

/** Runs a command, and says what went wrong, if anything did. */
function attempt([program = '', ...args]: string[]): string | undefined {
  const { status, stderr, error } = spawn.sync(program, args, { encoding: 'utf8', timeout: MINUTE, windowsHide: true });
  if (codeOf(error) === 'ENOENT') {
    return `A service needs ${program === 'systemctl' ? 'systemd' : "the system's service manager"}, and \`${program}\` is not on PATH.`;
  }
  if (status !== 0) return `\`${[program, ...args].join(' ')}\` failed: ${error ? explain(error) : stderr.trim()}`;
}
