import type { Config } from '../config/config.ts';
import type { Log } from '../daemon/log.ts';
import type { Secrets } from '../secrets/secrets.ts';
import { AcpAgent } from './acp/agent.ts';
import type { Dialect } from './acp/process.ts';
import { Transcript } from './acp/transcript.ts';
import type { Agent } from './agent.ts';
import { copilotLauncher } from './copilot/launch.ts';
import { copilotEnv } from './copilot/settings.ts';
import type { ProcessMark } from './process-tree.ts';

const PLAIN_ACP: Dialect = {
  hints: {
    signIn: 'Sign it in on the machine that hosts me.',
    command: 'Check teamsConfig.agentCommand in federate.config.json.',
  },
  transcript: () => new Transcript(),
};

/** The configured agent, at work in `cwd`. Nothing runs until it is started or given a turn. */
export function createAgent(
  { argv, isCopilot }: Config['agent'],
  cwd: string,
  secrets: Secrets,
  log: Log = () => undefined,
  onTrees?: (trees: ProcessMark[][]) => void,
): Agent {
  // With these the agent could post as the bot, or answer its own requests.
  const { TEAMS_APP_PASSWORD: _bot, MSTEAMS_INBOUND_SHARED_SECRET: _callback, ...env } = copilotEnv(process.env);
  const launch = { argv, cwd, env, dialect: PLAIN_ACP, beforeShowing: () => secrets.refresh() };
  return new AcpAgent(isCopilot ? copilotLauncher(launch, secrets) : () => launch, log, onTrees);
}
