import { join } from 'node:path';
import type { Config } from '../config/config.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { GuardedLaunch } from './agent.ts';
import { COPILOT_FLAGS, copilotEnv } from './copilot.ts';
import { guardPlugin, serveGuard } from './copilot-guard.ts';
import { inOwnHome } from './copilot-home.ts';

const guards = new WeakMap<Secrets, Promise<NodeJS.ProcessEnv>>();

/** How the agent must be started, given the owner's settings as they are right now. */
export async function launchOf(
  { argv, isCopilot }: Config['agent'],
  root: string,
  secrets: Secrets,
): Promise<GuardedLaunch> {
  // With these the agent could post as the bot, or answer its own requests.
  const { TEAMS_APP_PASSWORD: _bot, MSTEAMS_INBOUND_SHARED_SECRET: _callback, ...env } = copilotEnv(process.env);
  const launch = { argv, cwd: root, env, isCopilot };
  const beforeShowing = (): Promise<void> => secrets.refresh();
  if (!isCopilot) return { ...launch, beforeShowing };
  const { copilot, home, version } = await inOwnHome(launch);
  const guard = guards.get(secrets) ?? serveGuard({ root, sessions: join(home.path, 'session-state'), secrets });
  guards.set(secrets, guard);
  return {
    ...copilot,
    argv: [...copilot.argv, ...COPILOT_FLAGS, `--plugin-dir=${guardPlugin(home, version)}`],
    env: { ...copilot.env, ...(await guard) },
    beforeShowing,
  };
}
