import { homedir } from 'node:os';
import { extname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import type { Problem } from '../../runtime/problem.ts';
import { startProgram } from '../../runtime/spawn.ts';
import type { Secrets } from '../../secrets/secrets.ts';
import type { Launch } from '../acp/process.ts';
import { AgentProblem, TOOL_SERVER, type ToolDefinition } from '../agent.ts';
import { followDetached, keepDetached } from './detached.ts';
import { COPILOT } from './dialect.ts';
import { guardPlugin, serveGuard } from './guard.ts';
import { CopilotHome, digest, type HookPlan, NO_HOOKS } from './home.ts';
import { refuseUnattendedConfig } from './sandbox/workspace-config.ts';
import { configuredModel, hookSources, localPlugins, userSettings, valuesOf } from './settings.ts';
import { startsPrograms, WorktreeHome } from './worktree.ts';

/** The folder holds what an earlier version stored. */
const FLAGS = ['--acp', '--deny-tool=read(.squad/presence/**)'];

interface Launcher {
  launch(): Promise<Launch>;
  close(): void;
}

/** The version that each mirror's hook plan was last made for. */
const planned = new Map<string, string>();

/** Gives Copilot's launch for the owner's settings of the moment, with nothing left that answers in an approver's place. */
export function copilotLauncher(given: Launch, secrets: Secrets, isWorktree = false): Launcher {
  const home = new (isWorktree ? WorktreeHome : CopilotHome)(given.cwd, given.env);
  let guard: Promise<NodeJS.ProcessEnv> | undefined;
  const closed = new AbortController();
  const launch = async (): Promise<Launch> => {
    refuseUnattendedConfig(home.root);
    const { argv, env, version, prepare } = mirrored(given, home, closed.signal);
    guard ??= serveGuard({ root: home.root, sessions: join(home.path, 'session-state'), secrets }, closed.signal);
    return {
      ...given,
      argv: [...argv, ...FLAGS, `--plugin-dir=${guardPlugin(home)}`],
      env: { ...env, ...(await guard) },
      dialect: COPILOT,
      editsAsk: isWorktree && startsPrograms(argv, home),
      detached: {
        keep: (sessionId) => keepDetached(join(home.sessions, sessionId)),
        follow: (sessionId, shellId) => followDetached(join(home.sessions, sessionId), shellId, closed.signal),
      },
      customModel: env.COPILOT_PROVIDER_BASE_URL ? configuredModel(argv, env, home.owners) : undefined,
      version,
      prepare,
    };
  };
  const close = (): void => {
    closed.abort();
    if (home instanceof WorktreeHome) home.remove();
  };
  return { launch, close };
}

/** Whether the owner's flags keep one of our tools from the model. Copilot says so only once it has been prompted. */
export function hidesTool(argv: string[], { name }: ToolDefinition): boolean {
  const listIn = (flag: string): string[] => valuesOf(argv, flag).flatMap((value) => value.match(/[^\s,]+/g) ?? []);
  const available = listIn('--available-tools');
  const barred = ['--excluded-tools', '--deny-tool', '--disable-mcp-server'].flatMap(listIn);
  const names = [TOOL_SERVER, `${TOOL_SERVER}-${name}`, `${TOOL_SERVER}(${name})`, 'mcp:*'];
  const isIn = (list: string[]): boolean => names.some((one) => list.includes(one));
  return isIn(barred) || (available.length > 0 && !isIn(available));
}

/** Copilot's command in the mirror of its home, whatever the protocol. `prepared`: its hook plan is up to date. */
export function mirrored(
  given: Pick<Launch, 'argv' | 'env'>,
  home: CopilotHome,
  closed?: AbortSignal,
): Required<Pick<Launch, 'argv' | 'env' | 'version' | 'prepare'>> & { prepared: boolean } {
  const { owners, root } = home;
  home.mirror();
  const argv = [...given.argv, ...localPlugins(owners, root).map(({ cache_path }) => `--plugin-dir=${cache_path}`)];
  const sources = hookSources(argv, owners, root);
  const env = { ...given.env, COPILOT_HOME: home.path, COPILOT_SKILLS_DIRS: skillFolders(owners, given.env).join() };
  const version = digest([...sources, env.COPILOT_SKILLS_DIRS].join());
  return {
    argv,
    env,
    version,
    prepared: planned.get(home.path) === version,
    async prepare() {
      await home.adoptSessions();
      const plan = sources.length ? await planHooks({ argv, cwd: root, env }, given.env) : NO_HOOKS;
      if (closed?.aborted) return;
      home.applyHookPlan(plan);
      planned.set(home.path, version);
    },
  };
}

/** Copilot skips `~/.agents/skills` when COPILOT_HOME is set, and over ACP it skips `skillDirectories` too. */
function skillFolders(owners: string, { COPILOT_HOME, COPILOT_SKILLS_DIRS }: NodeJS.ProcessEnv): string[] {
  const personal = COPILOT_HOME ? [] : [join(homedir(), '.agents', 'skills')];
  return [...personal, ...(userSettings(owners).skillDirectories ?? []), COPILOT_SKILLS_DIRS ?? []].flat();
}

/** The program lies beside this file, in the source as in the bundle. */
async function planHooks(copilot: object, env: NodeJS.ProcessEnv): Promise<HookPlan> {
  const program = fileURLToPath(new URL(`plan-hooks${extname(import.meta.url)}`, import.meta.url));
  const child = startProgram([process.execPath, ...process.execArgv, program], { env });
  child.on('error', () => undefined).stderr.resume();
  child.stdin.on('error', () => undefined).end(JSON.stringify(copilot));
  const answer = await json(child.stdout).catch(() => ({ message: "The listing of Copilot's hooks broke off." }));
  const { plan, message, hint } = answer as Problem & { plan?: HookPlan };
  if (plan) return plan;
  throw new AgentProblem('not-started', message, hint);
}
