import type { Config } from '../config/config.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Launch } from './agent-process.ts';
import { copilotEnv, copilotFlags } from './copilot.ts';
import { editGuard } from './copilot-edits.ts';
import { inOwnHome } from './copilot-home.ts';

/** How the agent must be started, given the secret files that the project holds right now. */
export function launchOf({ argv, isCopilot }: Config['agent'], root: string, secrets: Secrets): Launch {
  secrets.refresh();
  // With these the agent could post as the bot, or answer its own requests.
  const { TEAMS_APP_PASSWORD: _bot, MSTEAMS_INBOUND_SHARED_SECRET: _callback, ...env } = copilotEnv(process.env);
  const launch = { argv, cwd: root, env, isCopilot };
  if (!isCopilot) return launch;
  const { copilot, home, version } = inOwnHome(launch);
  const plugin = editGuard(home, version, root, secrets.files);
  return { ...copilot, argv: [...copilot.argv, ...copilotFlags(secrets.files), `--plugin-dir=${plugin}`] };
}
