import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline/promises';
import { CopilotHome } from '../agent/copilot/home.ts';
import { eventsOf, loanOf, resumeFlag } from '../agent/copilot/loan.ts';
import { foreignConfig } from '../agent/copilot/sandbox/workspace-config.ts';
import { startsPrograms } from '../agent/copilot/worktree.ts';
import { type Config, loadConfig } from '../config/config.ts';
import { type Project, requireProject } from '../config/project.ts';
import { isRunning } from '../daemon/lifetime.ts';
import { type Attachable, attachables, pick } from '../presence/jobs/attachable.ts';
import { currentSession, Hold } from '../presence/jobs/holds.ts';
import { Jobs } from '../presence/jobs/jobs.ts';
import { Tasks } from '../presence/tasks/tasks.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { startProgram } from '../runtime/spawn.ts';
import { sleep } from '../runtime/time.ts';
import { count, printable, shorten } from '../runtime/words.ts';
import { Secrets } from '../secrets/secrets.ts';
import { openStore } from '../store/location.ts';
import type { Store } from '../store/store.ts';
import { type Change, configuresAgentOrGit, snapshot } from '../workspace/change.ts';
import { HostRepository } from '../workspace/host-repository.ts';
import type { Worktree } from '../workspace/worktree.ts';

const MAX_LISTED = 20;

const say = (words: string): void => console.log(printable(words));

/** Opens one of the agent's sessions in the owner's own Copilot, while the daemon keeps off it. */
export async function attach(words: string[]): Promise<void> {
  const project = requireProject();
  const config = loadConfig(project);
  if (!config.agent.isCopilot) {
    throw new Problem(
      'Only a session of Copilot CLI can be opened in a terminal, and teamsConfig.agentCommand names another agent.',
    );
  }
  const store = openStore(project);
  if (store.folder !== project.state)
    throw new Problem('An earlier version is running in this project.', 'Stop it, and start this one.');
  const target = named(attachables(store, config), words.join(' '), config);
  if (!process.stdin.isTTY || !process.stdout.isTTY) throw new Problem('This command needs a terminal.');

  say(`This opens the session of ${target.title} in your own Copilot, with your own approvals.`);
  say('The channel shares its memory: whoever instructs the agent there can learn what you say or show it here.');
  say('What colleagues have told it applies here too. Their instructions wait until you leave.');
  if ((await answerTo('Press Enter to go on, or Ctrl-C to leave. ')) !== '') return say('Nothing was opened.');

  const hold = new Hold(project, target.key);
  const release = await hold.take();
  if (!release) throw new Problem(`Another terminal has the session of ${target.title}.`, 'Leave Copilot there first.');
  try {
    await untilGranted(project, store, hold);
    // The turn that we waited for may have changed the session, or its task.
    const { task } = named(attachables(store, config), target.name, config);
    const home = new CopilotHome(project.root, process.env);
    const loan = loanOf(home, currentSession(store, target.key) as string);
    if (!existsSync(eventsOf(loan))) {
      throw new Problem(
        `Copilot no longer has the session of ${target.title}.`,
        'The next instruction starts a new one.',
      );
    }
    const open = (folder: string): Promise<void> => {
      hold.lend(loan);
      return runInTerminal([...config.agent.argv, '-C', folder, resumeFlag(loan)], project.root);
    };
    if (!task?.worktree) await open(project.root);
    else {
      const { worktree } = task;
      const secrets = await Secrets.scanned(project.root, process.env);
      await refuseForeignConfig(project, worktree);
      const before = await snapshot(project, worktree, secrets);
      if (!(await acceptsRisks(before, worktree, config))) return say('Nothing was opened.');
      // Or else the worktree could be removed, with the owner's edits, to make room for another.
      store.transaction(() => new Tasks(store, Date.now).update(task, { delivered: false }));
      await open(worktree.cwd);
      if ((await snapshot(project, worktree, secrets))?.tree !== before?.tree) {
        say('You changed the task’s files. A review covers only what it showed, so ask in the thread for a new one.');
      }
    }
  } finally {
    await release();
  }
  say(`@${config.name} has the session again. It remembers the conversation, and none of your settings.`);
}

function named(all: Attachable[], name: string, { channels }: Config): Attachable {
  const found = pick(all, name || (channels[0]?.channelId ?? ''));
  if (found) return found;
  const what = name ? `No session is named "${shorten(name, 80)}".` : 'The main channel has no session now.';
  if (!all.length) throw new Problem(what, 'One begins with the next instruction in Teams.');
  const lines = all
    .slice(0, MAX_LISTED)
    .map(({ name, title, code, summary }) => `  ${name}  ${title}${code ? `, in review ${code}` : ''}: ${summary}`);
  throw new Problem(
    what,
    `Run ${ourCommand('attach <name>')} with a link from Teams, or one of these:\n${lines.join('\n')}`,
  );
}

/** Null after Ctrl-C or Ctrl-D. */
async function answerTo(question: string): Promise<string | null> {
  const lines = createInterface({ input: process.stdin, output: process.stdout });
  const answer = await Promise.race([lines.question(question), once(lines, 'close').then(() => null)]).catch(
    () => null,
  );
  lines.close();
  return answer?.trim() ?? null;
}

/** A daemon that starts from now on finds the hold before it loads any session. */
async function untilGranted(project: Project, store: Store, hold: Hold): Promise<void> {
  for (let told = ''; isRunning(project) && !hold.isGranted; await sleep(100)) {
    const job = new Jobs(store).live().find(({ sessionKey, state }) => sessionKey === hold.key && state === 'running');
    const what = job?.awaiting ? 'which waits for an approval in Teams' : 'which is still running';
    const words = job && `Waiting for ${job.asker.name ?? 'someone'}’s instruction, ${what}: ${job.input.summary}`;
    if (words && words !== told) say(words);
    told = words ?? told;
  }
}

/** In a terminal Copilot has no sandbox, and would start whatever the task's agent has set up for it. */
async function refuseForeignConfig(project: Project, worktree: Worktree): Promise<void> {
  if (!existsSync(worktree.cwd)) throw new Problem('This task’s folder was deleted.');
  const [name] = foreignConfig(worktree, (await HostRepository.open(project)).top);
  if (!name) return;
  throw new Problem(
    `The task’s ${name} is not as in your checkout, and Copilot could run what it says with no sandbox.`,
    `Read it in ${worktree.folder}. Then delete it, or make the two alike.`,
  );
}

async function acceptsRisks(change: Change | null, { cwd, folder }: Worktree, { agent }: Config): Promise<boolean> {
  const paths = change?.files.map(({ path }) => path) ?? [];
  const steering = paths.filter(configuresAgentOrGit);
  const risks = [
    steering.length
      ? `The task has changed ${shorten(steering.join(', '), 300)}, which Copilot or git may follow.`
      : [],
    startsPrograms(agent.argv, new CopilotHome(cwd, process.env), { inTerminal: true })
      ? 'Your hooks or servers start in this folder unasked, and may run what the task’s agent wrote.'
      : [],
  ].flat();
  say(`The task has changed ${count(paths.length, 'file')} in ${folder}. Here, commands run with no sandbox.`);
  for (const risk of risks) say(risk);
  return !risks.length || (await answerTo('Type "yes" to open it all the same: '))?.toLowerCase() === 'yes';
}

/** Outlasts Copilot whatever the signal, so that the session can be taken back. */
async function runInTerminal(argv: string[], cwd: string): Promise<void> {
  const child = startProgram(argv, { cwd, stdio: 'inherit' as 'pipe' });
  // The terminal sends Ctrl-C to Copilot itself.
  process.on('SIGINT', () => undefined);
  for (const signal of ['SIGTERM', 'SIGHUP'] as const) process.on(signal, () => child.kill(signal));
  const [code] = await once(child, 'exit').catch(() => {
    throw new Problem(`"${argv[0]}" cannot be started.`, 'Check copilotCommand in federate.config.json.');
  });
  process.exitCode = code ?? 1;
}
