import type { Config } from '../config/config.ts';
import type { Log } from '../daemon/log.ts';
import { FolderSecrets } from '../secrets/folder.ts';
import type { Secrets } from '../secrets/secrets.ts';
import { AcpAgent } from './acp/agent.ts';
import type { Dialect } from './acp/process.ts';
import { ToolServer } from './acp/tool-server.ts';
import { Transcript } from './acp/transcript.ts';
import type { Agent, ToolDefinition } from './agent.ts';
import { copilotLauncher, hidesTool } from './copilot/launch.ts';
import { copilotEnv } from './copilot/settings.ts';
import type { ProcessMark } from './process-tree.ts';

const PLAIN_ACP: Dialect = {
  hints: {
    signIn: 'Sign it in on the machine that hosts me.',
    command: 'Check teamsConfig.agentCommand in federate.config.json.',
  },
  transcript: () => new Transcript(),
};

interface Options {
  /** Offered to every session. A call goes to the running turn's tool of that name. */
  tools?: ToolDefinition[];
  /** `cwd` is a task's worktree, where edits need no approval. `secrets` stays the project's. */
  isWorktree?: boolean;
}

/** The configured agent, at work in `cwd`. Nothing runs until it is started or given a turn. */
export function createAgent(
  { argv, isCopilot }: Config['agent'],
  cwd: string,
  secrets: Secrets,
  log: Log = () => undefined,
  onTrees?: (trees: ProcessMark[][]) => void,
  { tools = [], isWorktree = false }: Options = {},
): Agent {
  // With these the agent could post as the bot, or answer its own requests.
  const { TEAMS_APP_PASSWORD: _bot, MSTEAMS_INBOUND_SHARED_SECRET: _callback, ...env } = copilotEnv(process.env);
  const own = isWorktree ? new FolderSecrets(cwd, secrets) : secrets;
  const mask = (token: string): Promise<unknown> => secrets.holdsSecret('.env', `TOOLS_TOKEN=${token}`);
  const offered = tools.filter((tool) => !(isCopilot && hidesTool(argv, tool)));
  const toolServer = offered.length ? new ToolServer({ tools: offered, unasked: isCopilot, mask, log }) : undefined;
  const launch = {
    argv,
    cwd,
    env: toolServer ? withDirectLoopback(env) : env,
    dialect: PLAIN_ACP,
    toolServer,
    beforeShowing: () => own.refresh(),
  };
  const copilot = isCopilot ? copilotLauncher(launch, own, isWorktree) : undefined;
  const close = (): Promise<unknown> => Promise.all([toolServer?.close(), copilot?.close()]);
  return new AcpAgent(copilot?.launch ?? (() => launch), log, onTrees, close);
}

/** Copilot sends even loopback requests to a proxy, which would get the token and could not reach us. */
function withDirectLoopback(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const direct = (hosts?: string): string => (hosts === '*' ? hosts : [hosts || [], '127.0.0.1'].flat().join());
  return { ...env, NO_PROXY: direct(env.NO_PROXY ?? env.no_proxy), no_proxy: direct(env.no_proxy ?? env.NO_PROXY) };
}
