import { userInfo } from 'node:os';
import { join } from 'node:path';
import { userFolders } from '../../config/user-folders.ts';
import { escapeHtml as xml } from '../../teams/text/escape.ts';
import { type Installation, RESTART_SECONDS, type Service } from './service.ts';

/** Windows Terminal ignores `-WindowStyle Hidden`, and closing its window would end the daemon. This console has none. */
const HEADLESS_POWERSHELL = '--headless %SystemRoot%\\System32\\WindowsPowerShell\\v1.0\\powershell.exe';

/** PowerShell takes curly quotes for straight ones. Task Scheduler expands %NAME%, and the command line ends at ". */
function literal(text: string): string {
  const escaped = text.replace(/['‘’‚‛]/g, '$&$&').replace(/["%]/g, (mark) => `'+[char]${mark.charCodeAt(0)}+'`);
  return `('${escaped}')`;
}

export function scheduledTask({ name, root, argv, env }: Service): Installation {
  const file = join(userFolders().config, `${name}.xml`);
  const user = xml([process.env.USERDOMAIN, userInfo().username].filter(Boolean).join('\\'));
  // A task has no variables of its own, and restarts only what failed to launch, so PowerShell does both.
  const script = [
    ...Object.entries(env).map(([key, value]) => `$env:${key} = ${literal(value)}`),
    `Set-Location -LiteralPath ${literal(root)}`,
    `while ($true) { & ${argv.map(literal).join(' ')}; if ($LASTEXITCODE -eq 0) { break }; Start-Sleep ${RESTART_SECONDS} }`,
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
