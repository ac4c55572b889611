import { dirname } from 'node:path';
import type { CopilotSession, SessionConfig } from '@github/copilot-sdk';
import type { Log } from '../../../daemon/log.ts';
import { codeOf, explain } from '../../../runtime/problem.ts';
import type { Secrets } from '../../../secrets/secrets.ts';
import { type Agent, type Models, modelRefused, type Turn, type TurnResult } from '../../agent.ts';
import type { ProcessMark } from '../../process-tree.ts';
import { CopilotHome } from '../home.ts';
import { hidesTool, mirrored } from '../launch.ts';
import { copilotEnv } from '../settings.ts';
import { proveSandbox } from './canary.ts';
import { Confinement, type SandboxPolicy, withoutSecrets } from './confinement.ts';
import { type OwnerSetup, ownerSetup } from './owner-setup.ts';
import { type CommandResult, SdkProcess } from './process.ts';
import { withoutPreloads } from './toolchains.ts';
import { withTools } from './tools.ts';
import { SandboxedTurn } from './turn.ts';
import { noteUnattendedWork } from './workspace-config.ts';

/** Copilot at work in one sandbox, in one process, through its SDK: over ACP it ignores its sandbox. */
export class SandboxedAgent implements Agent {
  readonly #owner: OwnerSetup;
  readonly #confinement: Confinement;
  readonly #process: SdkProcess;
  readonly #ready: Promise<void>;
  #models: Models | null = null;

  constructor(
    private readonly command: string[],
    root: string,
    private readonly policy: SandboxPolicy,
    private readonly secrets: Secrets,
    private readonly log: Log,
    onTrees?: (trees: ProcessMark[][]) => void,
  ) {
    const home = new CopilotHome(root, process.env);
    const { argv, env, prepared, prepare } = mirrored({ argv: command, env: copilotEnv(process.env) }, home);
    this.#owner = ownerSetup(argv, env, home);
    this.#confinement = new Confinement(policy, this.#owner.folders, home.path, secrets);
    // With no folder of its own, a command could write all of the system's.
    const temp = { TMPDIR: policy.temp, TMP: policy.temp, TEMP: policy.temp };
    const shown = withoutSecrets(env, secrets);
    const NODE_OPTIONS = withoutPreloads(shown.NODE_OPTIONS);
    // Started in the owner's project, it reads no settings that the agent wrote.
    const launch = { argv, cwd: root, env: { ...shown, ...temp, NODE_OPTIONS } };
    this.#process = new SdkProcess(launch, log, onTrees);
    // The canary brings its own denied file, so it need not wait for the search for secrets.
    const proved = Promise.resolve(prepared || prepare()).then(() => this.#prove());
    this.#ready = Promise.all([proved, this.#confinement.survey()]).then(() => undefined);
  }

  get secretFiles(): string[] {
    return this.#confinement.secretFiles;
  }

  start(): Promise<void> {
    return this.#ready;
  }

  check(): Promise<void> {
    return this.#ready;
  }

  models(): Models | null {
    return this.#models;
  }

  /** A session is closed when its turn ends. */
  async closeIdle(): Promise<void> {}

  async release(): Promise<void> {}

  stop(): Promise<void> {
    return this.#process.end();
  }

  async run(turn: Turn): Promise<TurnResult> {
    const running = new SandboxedTurn(turn, this.#process, this.#confinement);
    let session: CopilotSession | undefined;
    const offered = (turn.tools ?? []).filter((tool) => !hidesTool(this.command, tool));
    try {
      session = await this.#open(turn.sessionId, {
        ...withTools(this.#owner.config, offered, this.log),
        ...running.handlers,
        ...this.#confined(),
      });
      const { sessionId: id, rpc } = session;
      await this.#process.call(() =>
        rpc.permissions.configure({ rules: { approved: [], denied: this.#owner.denied } }),
      );
      await this.#switchModel(session, turn.model);
      const lost = turn.sessionId !== null && turn.sessionId !== id;
      turn.sessionId = id;
      const tools = offered.map(({ name }) => name);
      const result = await running.play(session, await turn.prompt({ id, lost, takesImages: true, tools }));
      if (result.end !== 'cancelled') await this.#confinement.survey();
      return result;
    } catch (error) {
      return this.#process.stopped || turn.signal.aborted
        ? { end: 'cancelled' }
        : { end: 'failed', error: error as Error };
    } finally {
      // This ends its commands, and has the next turn send the policy again.
      if (session) await this.#process.close(session).catch((error) => this.log(explain(error)));
    }
  }

  async runCommand(command: string, signal: AbortSignal): Promise<CommandResult> {
    const { exitCode, output } = await this.#process.shell(this.#confined(), command, signal);
    await this.#confinement.survey();
    return { exitCode, output: this.secrets.mask(output) };
  }

  /** A resumed session keeps the model that it was switched to. */
  async #switchModel(session: CopilotSession, wanted?: string): Promise<void> {
    const { rpc } = session;
    this.#models ??= await this.#askForModels();
    const modelId = wanted ?? this.#models.usual ?? (await this.#autoIfSwitched(session, this.#models));
    if (!modelId || modelId === (await this.#process.call(() => rpc.model.getCurrent())).modelId) return;
    const requireAvailable = !this.#owner.config.provider;
    const result = await this.#process
      .call(() => rpc.model.switchTo({ modelId, requireAvailable }))
      .catch((error: Error) => {
        throw codeOf(error) === 'reported' ? modelRefused(modelId, error.message) : error;
      });
    if (result.modelId !== modelId) throw modelRefused(modelId, result.message ?? 'it gave no reason.');
  }

  /** No call undoes a switch. Where Copilot names no default, `auto` has it pick the model again. */
  async #autoIfSwitched(session: CopilotSession, { available }: Models): Promise<'auto' | null> {
    if (available.length && !available.includes('auto')) return null;
    const events = await this.#process.call(() => session.getEvents());
    return events.some(({ type, data }) => type === 'session.model_change' && data.source === 'sdk') ? 'auto' : null;
  }

  /** Only a new session tells which model Copilot picks by itself. */
  async #askForModels(): Promise<Models> {
    const { model, provider } = this.#owner.config;
    if (provider) return { usual: model ?? null, available: [] };
    return this.#process.call(async (client) => {
      const { rpc, sessionId } = await client.createSession({ ...this.#confined(), model });
      // Signed out, it has no list. The prompt then fails, and says why.
      const [{ modelId }, { list }] = await Promise.all([
        rpc.model.getCurrent(),
        rpc.model.list().catch(() => ({ list: [] })),
      ]);
      await client.deleteSession(sessionId);
      return { usual: modelId ?? null, available: list.map((one) => String(Object(one).id)) };
    });
  }

  async #prove(): Promise<void> {
    const { packageFolder } = await proveSandbox(this.#confinement, (command, denied) =>
      this.#process.shell(this.#confined(denied), command),
    );
    // Copilot's search is a program in there.
    if (packageFolder) this.#confinement.readable.push(dirname(packageFolder));
    noteUnattendedWork(this.policy);
  }

  /** A session that is resumed without this is not sandboxed. */
  #confined(alsoDenied: string[] = []): SessionConfig {
    return {
      workingDirectory: this.policy.cwd,
      // An organisation's policy is fetched with it.
      gitHubToken: this.#owner.config.gitHubToken,
      sandboxConfig: this.#confinement.sandboxConfig(alsoDenied),
      // The agent writes this folder, so no hook, server or custom agent is taken from it, and no git runs on the host.
      enableFileHooks: false,
      enableConfigDiscovery: false,
      enableHostGitOperations: false,
      enableManagedSettings: true,
      enforceManagedModelDefaults: true,
    };
  }

  async #open(wanted: string | null, config: SessionConfig): Promise<CopilotSession> {
    const resumed =
      wanted &&
      (await this.#process
        .call((client) => client.resumeSession(wanted, config))
        .catch((error: unknown) => {
          // A dead agent says nothing about the session.
          if (codeOf(error) !== 'reported') throw error;
          this.log(`The session cannot be resumed: ${explain(error)}`);
        }));
    return resumed || this.#process.call((client) => client.createSession(config));
  }
}
