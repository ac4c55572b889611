import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CopilotHome } from '../agent/copilot/home.ts';
import { hookSwitch, userSettings } from '../agent/copilot/settings.ts';
import { readConfigFile } from '../config/config.ts';
import { CONFIG_FILE } from '../config/project.ts';
import { ourCommand } from '../runtime/invocation.ts';
import type { Check, CheckResult, Subject } from './findings.ts';

const warning = (detail: string, hint: string): CheckResult => ({ status: 'warning', detail, hint });

const ofCopilot =
  (check: (home: CopilotHome) => CheckResult | null): Check['run'] =>
  async ({ config, root }) =>
    config().agent.isCopilot ? check(new CopilotHome(root, process.env)) : null;

/** The federation's setup script leaves these. */
const isFederation = (root: string): boolean =>
  ['.squad/teams.json', 'stop-presence.js'].some((name) => existsSync(join(root, name)));

/** What differs between Copilot in the owner's terminal and in the channel, and where the federation disagrees with us. */
export const copilotChecks: Check[] = [
  { name: 'sandbox', needs: ['config', 'agent'], run: ofCopilot(checkSandboxSetting) },
  { name: 'hooks', needs: ['config', 'agent'], run: ofCopilot(checkHooks) },
  { name: 'project trust', needs: ['config', 'agent'], run: ofCopilot(checkTrust) },
  { name: 'team launch', needs: ['config'], run: checkTeamLaunch },
  { name: 'federation', run: checkFederationSetup },
];

function checkSandboxSetting(home: CopilotHome): CheckResult | null {
  if (!userSettings(home.owners).sandbox?.enabled) return null;
  return warning(
    "You have turned on Copilot's sandbox, but Copilot ignores that over ACP: commands from the channel run outside it.",
    'Keep "permissions" at "ask", and approve only what may run as you.',
  );
}

function checkHooks({ hookPlan: { unrelayed }, owners }: CopilotHome): CheckResult | null {
  if (!unrelayed.length) return null;
  return warning(
    `An HTTP hook in ${unrelayed.join(', ')} could approve in an approver's place, so every call that it matches is denied.`,
    `Make it a command hook that calls the same address, for example in ${join(owners, 'hooks')}.`,
  );
}

function checkTrust({ root }: CopilotHome): CheckResult | null {
  const path = hookSwitch(root);
  if (!path) return null;
  return warning(
    "disableAllHooks would turn off the guard on secret files, so the agent's Copilot trusts no folder and starts none of the project's MCP servers.",
    `Remove disableAllHooks from ${path}.`,
  );
}

async function checkTeamLaunch({ root }: Subject): Promise<CheckResult | null> {
  if (!isFederation(root) || !Array.isArray(readConfigFile(join(root, CONFIG_FILE)).copilotCommand)) return null;
  return warning(
    "copilotCommand is a list. The federation's launch.ts takes only a string and exits with 1, so no team starts.",
    `Write it as one string in ${CONFIG_FILE}, such as "my-wrapper copilot".`,
  );
}

async function checkFederationSetup({ root }: Subject): Promise<CheckResult | null> {
  if (!isFederation(root)) return null;
  return warning(
    `Running the federation's setup script again rewrites ${CONFIG_FILE} and starts the earlier Teams Presence, which would run every instruction too.`,
    `Run ${ourCommand('--stop')} before that script. After it, run \`node stop-presence.js\`, restore your teamsConfig and start again.`,
  );
}
