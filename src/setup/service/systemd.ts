import { homedir } from 'node:os';
import { join } from 'node:path';
import { type Installation, RESTART_SECONDS, type Service } from './service.ts';

const literal = (text: string): string => text.replaceAll('%', '%%');
const quoted = (text: string): string => `"${literal(text).replace(/[\\"]/g, '\\$&')}"`;

export function systemdUnit({ name, root, argv, env }: Service): Installation {
  const unit = `${name}.service`;
  const systemctl = (...args: string[]): string[] => ['systemctl', '--user', ...args];
  // Variables are expanded in the arguments, but not in the program's path.
  const words = argv.map((word, index) => quoted(index ? word.replaceAll('$', '$$$$') : word));
  const variables = Object.entries(env).map(([key, value]) => `Environment=${quoted(`${key}=${value}`)}`);
  return {
    file: join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'systemd', 'user', unit),
    text: `[Unit]
Description=Teams Presence in ${literal(root)}/
StartLimitIntervalSec=0

[Service]
WorkingDirectory=${literal(root)}/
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
