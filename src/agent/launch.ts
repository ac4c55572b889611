import type { Config } from '../config/config.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Launch } from './agent-process.ts';
import { copilotEnv, copilotFlags } from './copilot.ts';
import { editGuard } from './copilot-edits.ts';
import { CopilotHome, digest } from './copilot-home.ts';
import { decidingHooks, hookSources } from './copilot-hooks.ts';

/** How the agent must be started, given the secret files that the project holds right now. */
export function launchOf({ argv, isCopilot }: Config['agent'], root: string, secrets: Secrets): Launch {
  secrets.refresh();
  // With these the agent could post as the bot, or answer its own requests.
  const { TEAMS_APP_PASSWORD: _bot, MSTEAMS_INBOUND_SHARED_SECRET: _callback, ...env } = copilotEnv(process.env);
  const launch = { argv, cwd: root, env, isCopilot };
  return isCopilot ? guarded(launch, secrets.files) : launch;
}

/** Copilot, with nothing left that answers in an approver's place. */
function guarded(given: Launch, secretFiles: string[]): Launch {
  const { argv, cwd, env } = given;
  const home = new CopilotHome(cwd, env);
  home.mirror();
  const sources = hookSources(argv, cwd, home.owners);
  const copilot = { ...given, env: { ...env, COPILOT_HOME: home.path } };
  // Named after the sources, so that a new hook brings a new process, which looks for hooks again.
  const plugin = editGuard(home, digest(sources.join()), cwd, secretFiles);
  return {
    ...copilot,
    argv: [...argv, ...copilotFlags(secretFiles), `--plugin-dir=${plugin}`],
    prepare: async () => home.disableHooks(sources.length ? await decidingHooks(copilot, home) : []),
  };
}
