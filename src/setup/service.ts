import { existsSync, mkdirSync, readFileSync, realpathSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { parse } from 'dotenv';
import writeFileAtomic from 'write-file-atomic';
import { type Project, slugOf, userFolders } from '../config/project.ts';
import { DEFAULT_INTERVAL, selfArgv } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { escapeHtml as xml } from '../teams/text/escape.ts';

/** What any system's service manager is asked to run. */
interface Service {
  /** Unique to the project, and safe in a file name. */
  name: string;
  root: string;
  argv: string[];
  env: Record<string, string>;
}

/** A service in one system's terms. */
export interface ServiceFile {
  file: string;
  text: string;
  encoding?: 'utf16le';
  /** Stops and unloads it. Fails harmlessly if it is not loaded. */
  stop: string[];
  /** Run in order, once the file is written. */
  start: string[][];
  /** Run after `stop`, before the file is deleted. */
  remove: string[][];
}

/** Long enough that a daemon which cannot start, being signed out, does not spin. */
export const RESTART_SECONDS = 30;

/** A service gets none of the shell's variables. These say where things are; secrets go in `secretsFile`. */
const CARRIED =
  /^((https?|no)_proxy|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE|SSL_CERT_(FILE|DIR)|AZURE_CONFIG_DIR|COPILOT_HOME|XDG_(DATA|CONFIG)_HOME|SERVER_(HOST|PORT)|TEAMS_PRESENCE_(?!ALERT_)\w+_URL)$/i;

export function serviceFileFor(
  { root }: Project,
  platform = process.platform,
  interval = DEFAULT_INTERVAL,
): ServiceFile {
  const carried = Object.entries(process.env).filter(([name, value]) => value && CARRIED.test(name));
  // A version manager's folder on PATH may last only as long as this shell. Node's own holds the same programs.
  const folders = new Set([...(process.env.PATH ?? '').split(delimiter), dirname(process.execPath)]);
  const env = { PATH: [...folders].filter(Boolean).join(delimiter), ...Object.fromEntries(carried) };
  const argv = [...selfArgv(), 'service', 'run', '--interval', String(interval)];
  if ([root, ...argv, ...Object.values(env)].some((value) => /\p{Cc}/u.test(value))) {
    throw new Problem("The project's path or a variable holds a line break, which a service file cannot carry.");
  }
  const form = platform === 'win32' ? windowsScheduledTask : platform === 'darwin' ? launchdAgent : systemdUnit;
  const namedFor = (path: string): ServiceFile => form({ name: `teams-presence-${slugOf(path)}`, root, argv, env });
  // Windows gives a folder as it was typed. A service that was installed under that spelling keeps its name.
  return existsSync(namedFor(root).file) ? namedFor(root) : namedFor(realpathSync.native(root));
}

const systemdLiteral = (text: string): string => text.replaceAll('%', '%%');
const systemdQuoted = (text: string): string => `"${systemdLiteral(text).replace(/[\\"]/g, '\\$&')}"`;

function systemdUnit({ name, root, argv, env }: Service): ServiceFile {
  const unit = `${name}.service`;
  const systemctl = (...args: string[]): string[] => ['systemctl', '--user', ...args];
  // Variables are expanded in the arguments, but not in the program's path.
  const words = argv.map((word, index) => systemdQuoted(index ? word.replaceAll('$', '$$$$') : word));
  const variables = Object.entries(env).map(([key, value]) => `Environment=${systemdQuoted(`${key}=${value}`)}`);
  return {
    file: join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'systemd', 'user', unit),
    text: `[Unit]
Description=Teams Presence in ${systemdLiteral(root)}/
StartLimitIntervalSec=0

[Service]
WorkingDirectory=${systemdLiteral(root)}/
ExecStart=${words.join(' ')}
${variables.join('\n')}
Restart=on-failure
RestartSec=${RESTART_SECONDS}
# The daemon ends its agent itself. What the agent launched to run on must outlive both.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
`,
    stop: systemctl('stop', unit),
    start: [systemctl('daemon-reload'), systemctl('enable', '--now', unit)],
    remove: [systemctl('disable', unit)],
  };
}

function launchdAgent({ name, root, argv, env }: Service): ServiceFile {
  const file = join(homedir(), 'Library', 'LaunchAgents', `${name}.plist`);
  const domain = `gui/${userInfo().uid}`;
  const string = (text: string): string => `<string>${xml(text)}</string>`;
  const variables = Object.entries(env).map(([key, value]) => `<key>${xml(key)}</key>${string(value)}`);
  return {
    file,
    text: `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(name)}
  <key>WorkingDirectory</key>${string(root)}
  <key>ProgramArguments</key>
  <array>
    ${argv.map(string).join('\n    ')}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    ${variables.join('\n    ')}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>${RESTART_SECONDS}</integer>
  <key>AbandonProcessGroup</key><true/>
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
`,
    stop: ['launchctl', 'bootout', `${domain}/${name}`],
    start: [['launchctl', 'bootstrap', domain, file]],
    remove: [],
  };
}

/** Windows Terminal ignores `-WindowStyle Hidden`, and closing its window would end the daemon. This console has none. */
const HEADLESS_POWERSHELL = '--headless %SystemRoot%\\System32\\WindowsPowerShell\\v1.0\\powershell.exe';

/** PowerShell takes curly quotes for straight ones. Task Scheduler expands %NAME%, and the command line ends at ". */
function powerShellLiteral(text: string): string {
  const escaped = text.replace(/['‘’‚‛]/g, '$&$&').replace(/["%]/g, (mark) => `'+[char]${mark.charCodeAt(0)}+'`);
  return `('${escaped}')`;
}

function windowsScheduledTask({ name, root, argv, env }: Service): ServiceFile {
  const file = join(userFolders().config, `${name}.xml`);
  const user = xml([process.env.USERDOMAIN, userInfo().username].filter(Boolean).join('\\'));
  // A scheduled task has no variables of its own, and restarts only what failed to launch, so PowerShell does both.
  const script = [
    ...Object.entries(env).map(([key, value]) => `$env:${key} = ${powerShellLiteral(value)}`),
    `Set-Location -LiteralPath ${powerShellLiteral(root)}`,
    `while ($true) { & ${argv.map(powerShellLiteral).join(' ')}; if ($LASTEXITCODE -eq 0) { break }; Start-Sleep ${RESTART_SECONDS} }`,
  ].join('; ');
  const schtasks = (verb: string, ...args: string[]): string[] => ['schtasks', verb, '/TN', name, ...args];
  return {
    file,
    encoding: 'utf16le',
    text: `<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>Teams Presence in ${xml(root)}</Description></RegistrationInfo>
  <Triggers><LogonTrigger><UserId>${user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="Owner">
      <UserId>${user}</UserId>
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <IdleSettings><StopOnIdleEnd>false</StopOnIdleEnd></IdleSettings>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="Owner">
    <Exec>
      <Command>%SystemRoot%\\System32\\conhost.exe</Command>
      <Arguments>${HEADLESS_POWERSHELL} -NoProfile -NonInteractive -Command "${xml(script)}"</Arguments>
    </Exec>
  </Actions>
</Task>
`,
    stop: schtasks('/End'),
    start: [schtasks('/Create', '/XML', file, '/F'), schtasks('/Run')],
    remove: [schtasks('/Delete', '/F')],
  };
}

export const secretsFile = (): string => join(userFolders().config, 'service.env');

/** The variables that the user keeps for every service, in UTF-8 or in the UTF-16 that Windows PowerShell writes. */
export function readSecretsFile(): Record<string, string> {
  const path = secretsFile();
  return existsSync(path) ? parseVariables(legacyHookDecode(readFileSync(path)), path) : {};
}

/** Sets one variable there, and keeps the rest as it was written. The value holds no quote or line break. */
export async function keepInSecretsFile(name: string, value: string): Promise<void> {
  const path = secretsFile();
  const lines = existsSync(path)
    ? legacyHookDecode(readFileSync(path))
        .trimEnd()
        .split(/\r\n?|\n/)
    : [];
  const others = lines.filter((line) => !(name in parse(line)));
  mkdirSync(dirname(path), { recursive: true });
  await writeFileAtomic(path, [...others, `${name}='${value}'`, ''].join('\n'), { mode: 0o600 });
}

/** dotenv skips what it cannot read. Here such a line is refused, by its number alone, as it may hold a secret. */
function parseVariables(text: string, path: string): Record<string, string> {
  if (/[\0\ufffd]/.test(text)) throw new Problem(`${path} is not UTF-8.`, 'Save it as UTF-8.');
  const variables = parse(text);
  const continuations = Object.values(variables).flatMap((value) => value.split('\n').slice(1));
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    const continues = continuations.some((part) => [line, line.replace(/["'`]\s*(#.*)?$/, '')].includes(part));
    const fault = continues ? undefined : faultIn(line.trim(), variables);
    if (fault) throw new Problem(`${path}, line ${index + 1}: ${fault}.`);
  }
  return variables;
}

function faultIn(line: string, variables: Record<string, string>): string | undefined {
  if (!line || line.startsWith('#')) return undefined;
  const [, name, value = ''] = line.match(/^(?:export\s+)?([\w.-]+)\s*=\s*(.*)/) ?? [];
  if (!name) return 'this is not NAME=value';
  if (/^[‘“„]/.test(value)) return 'quotes must be straight';
  if (/^["'`]/.test(value)) return variables[name]?.startsWith(value.charAt(0)) ? 'the quote is not closed' : undefined;
  return /^\S*\S#/.test(value) ? 'a value with # in it needs quotes' : undefined;
}
