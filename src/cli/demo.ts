import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { AgentProblem } from '../agent/agent.ts';
import { type Config, parseConfig, readConfigFile } from '../config/config.ts';
import { findProject, type Project, scratchProject } from '../config/project.ts';
import { writeWatermark } from '../presence/inbound/cursors.ts';
import { selfArgv } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { aborted, HOUR, MINUTE, within } from '../runtime/time.ts';
import { isGitTooOld } from '../setup/task-checks.ts';
import type { Channel } from '../simulator/conversation.ts';
import { typedToHtml } from '../simulator/markup.ts';
import { pickTyped } from '../simulator/mentions.ts';
import { startPage } from '../simulator/page-server.ts';
import { type Simulator, startSimulator } from '../simulator/simulator.ts';
import { salesFiles } from '../simulator/stand-in/sales.ts';
import { SHOP } from '../simulator/stand-in/shop.ts';
import { threadAsText } from '../simulator/terminal.ts';
import { Tokens } from '../teams/auth/tokens.ts';
import { GraphClient } from '../teams/graph/client.ts';
import { graphTeams } from '../teams/graph/graph-teams.ts';
import { git } from '../workspace/git.ts';
import { runDaemon } from './daemon.ts';
import { stopOnSignals } from './process.ts';

interface Stage {
  sim: Simulator;
  project: Project;
  config: Config;
  /** The real agent's command, or undefined for the stand-in. */
  agent: string | undefined;
  stop: AbortController;
  run(options: { once?: boolean; onListening?(): Promise<void> | void; stop?: AbortController }): Promise<void>;
}

/** The real daemon against a simulated Teams. All that it stores goes in a scratch folder. */
export async function demo({ agent, once }: { agent?: string; once?: string }): Promise<void> {
  const stop = stopOnSignals();
  const scratch = mkdtempSync(join(tmpdir(), 'teams-presence-demo-'));
  const sim = await startSimulator();
  try {
    const own = agent ? findProject() : null;
    const root = agent ? (own?.root ?? process.cwd()) : join(scratch, 'shop');
    const project = { ...scratchProject(scratch), root };
    // A yes in the demo must not push to the remote of the user's real project.
    const hasTasks = !agent && (await createShop(root));
    const config = demoConfig(sim, project, own, agent, hasTasks);
    process.env.STAND_IN_HOME = join(scratch, 'stand-in');
    // Not through az or a saved sign-in: a real agent keeps the user's own PATH, and no real token is touched.
    const scopes = [...sim.az.scopes, 'Files.ReadWrite.All'];
    const graph = new GraphClient(
      new Tokens(async () => ({ value: sim.token({ scopes }), expiresAt: Date.now() + HOUR })),
      sim.url,
    );
    const connection = { graph, teams: graphTeams(graph) };
    const run: Stage['run'] = (options) =>
      runDaemon({ project, config, connection }, { interval: 2, stop, ...options });
    const stage = { sim, project, config, agent, run, stop };
    await (once === undefined ? inBrowser(stage, stop.signal) : inTerminal(stage, once));
  } catch (error) {
    // The usual hint names a config file, which the demo does not use.
    if (agent === 'copilot' || !(error instanceof AgentProblem) || error.code === 'signed-out' || !error.hint)
      throw error;
    throw new Problem(error.message, 'Check the command after --agent.');
  } finally {
    await sim.close();
    rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Makes the stand-in's project anew, and tells whether git could make it a repository for tasks. */
async function createShop(root: string): Promise<boolean> {
  rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  mkdirSync(root);
  for (const [name, content] of Object.entries({ ...SHOP, ...salesFiles() })) writeFileSync(join(root, name), content);
  // The user's git settings could sign our commits, or lead to another repository.
  for (const name of Object.keys(process.env)) if (/^GIT_(?!EXEC_PATH)/i.test(name)) delete process.env[name];
  const none = join(root, '.git', 'none');
  Object.assign(process.env, { GIT_CONFIG_NOSYSTEM: '1', GIT_CONFIG_GLOBAL: none });
  if (await isGitTooOld(root).catch(() => true)) return false;
  await git(root, ['init', '--template=', '--initial-branch=main']);
  const settings = {
    'user.name': 'Dana Whitfield',
    'user.email': 'dana@contoso.example',
    'commit.gpgSign': 'false',
    'core.excludesFile': none,
    'core.attributesFile': none,
  };
  for (const setting of Object.entries(settings)) await git(root, ['config', ...setting]);
  await git(root, ['add', '.']);
  await git(root, ['commit', '--message=Open the shop']);
  return true;
}

/** With a real agent, the project's own name and settings apply, as far as they make sense without its people. */
function demoConfig(
  sim: Simulator,
  project: Project,
  own: Project | null,
  agent: string | undefined,
  hasTasks: boolean,
): Config {
  const file = (own && readConfigFile(own.config)) as { teamsConfig?: Record<string, unknown> } | null;
  const { permissions, sessions } = file?.teamsConfig ?? {};
  const agentCommand = agent === 'copilot' ? undefined : (agent ?? [...selfArgv(), 'stand-in']);
  const teamsConfig = { ...sim.channel, permissions, sessions, agentCommand, tasks: hasTasks && {} };
  return parseConfig({ federationName: 'artemis', ...file, teamsConfig }, project.root);
}

/** A reset stops the daemon, drops all that it stored, and starts it again in a new channel. */
async function inBrowser({ sim, project, config, agent, run }: Stage, ended: AbortSignal): Promise<void> {
  let stop = new AbortController();
  let onRestarted: (() => void) | undefined;
  ended.addEventListener('abort', () => stop.abort());
  async function reset(): Promise<Channel> {
    stop.abort();
    await new Promise<void>((resolve) => (onRestarted = resolve));
    return config.channels[0] as Channel;
  }
  const agentLabel = agent ?? 'Scripted stand-in';
  const page = await startPage(sim, { name: config.name, agentLabel, scripted: !agent, reset });
  const who = agent
    ? `The agent is ${agent}, working in ${project.root}. Keep the address to yourself: it can approve commands.`
    : 'The agent is a scripted stand-in, not an AI. Add --agent copilot to use a real one.';
  const onListening = (): void =>
    console.log(`A local Teams is waiting at\n\n  ${page.url}\n\n${who}\nCtrl-C ends the demo.`);
  try {
    await run({ onListening, stop });
    while (onRestarted && !ended.aborted) {
      const onListening = onRestarted;
      onRestarted = undefined;
      stop = new AbortController();
      for (const path of [project.state, project.watermark]) rmSync(path, { recursive: true, force: true });
      if (!agent) await createShop(project.root);
      config.channels = [sim.addChannel()];
      await run({ onListening, stop });
    }
  } finally {
    await page.close();
  }
}

async function inTerminal({ sim, project, config, agent, run, stop }: Stage, typed: string): Promise<void> {
  mkdirSync(project.state, { recursive: true });
  await writeWatermark(project, { at: Date.now() - MINUTE, messageId: '' });
  const root = sim.say(pickTyped(typedToHtml(typed), [{ id: 'presence', name: config.name }]));
  const asked = new Set<string>();
  sim.onChange((post) => {
    if (!sim.posts.includes(post) || asked.has(post.id) || !/approve \w{4} or reject/.test(post.text)) return;
    asked.add(post.id);
    void (agent ? askOwner(threadAsText(sim, root), stop) : Promise.resolve(true)).then((yes) =>
      sim.react(post, yes ? '👍' : '👎'),
    );
  });
  const ended = new Promise<void>((resolve) =>
    sim.onChange((post) => sim.posts.includes(post) && / · AI agent · [afr]\.\S+$/.test(post.text) && resolve()),
  );
  // A single run ends at a review, which is no job, so it is held open until the 👍 has had its effect.
  async function onListening(): Promise<void> {
    if (config.tasks && root.mentions.length) await within(MINUTE, Promise.race([ended, aborted(stop.signal)]));
  }
  await run({ once: true, onListening });
  console.log(threadAsText(sim, root));
  if (asked.size && !agent) console.log('\n(The demo gave the owner’s 👍 for you, as the stand-in runs nothing.)');
  if (!sim.posts.length) throw new Problem(`Nothing answered: the message does not mention @${config.name}.`);
}

/** A real agent's command really runs, so with nobody to ask the answer is no. */
async function askOwner(thread: string, stop: AbortController): Promise<boolean> {
  if (!process.stdin.isTTY) {
    console.error('The agent asked for an approval, and there is no terminal to ask in, so it is rejected.');
    return false;
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr }).on('SIGINT', () => stop.abort());
  const answer = await terminal.question(`${thread}\n\nApprove? [y/N] `, { signal: stop.signal }).catch(() => 'no');
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}
