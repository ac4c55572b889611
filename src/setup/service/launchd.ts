import { homedir, userInfo } from 'node:os';
import { join } from 'node:path';
import { escapeHtml as xml } from '../../teams/text/escape.ts';
import { type Installation, RESTART_SECONDS, type Service } from './service.ts';

export function launchdAgent({ name, root, argv, env }: Service): Installation {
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
