import { Agent } from '../agent/agent.ts';
import { launchOf } from '../agent/launch.ts';
import { endTree, type ProcessMark } from '../agent/process-tree.ts';
import type { Config } from '../config/config.ts';
import type { Project } from '../config/project.ts';
import { becomeDaemon } from '../daemon/lifetime.ts';
import { fileLog, type Log } from '../daemon/log.ts';
import { HealthReport } from '../daemon/status.ts';
import { Jobs } from '../presence/jobs.ts';
import { listenerFor } from '../presence/listener.ts';
import type { Presence } from '../presence/presence.ts';
import { Worker } from '../presence/worker.ts';
import { Problem } from '../runtime/problem.ts';
import { SECOND, within } from '../runtime/time.ts';
import { Secrets } from '../secrets/secrets.ts';
import { TeamsError } from '../teams/errors.ts';
import { type Core, type Home, openCore } from './core.ts';
import { FirstReads } from './first-reads.ts';

export interface DaemonOptions {
  /** The idle pace, in seconds. */
  interval: number;
  once?: boolean;
  stop: AbortController;
  /** Gets each line of the log too. */
  echo?: Log;
  onListening?(): Promise<void> | void;
}

const AGENT_TREES = 'agent processes';
/** What a stop may spend on its last posts. */
const LAST_POSTS_MS = 3 * SECOND;

/** Runs a project's daemon in this process, until it is stopped. */
export async function runDaemon(
  home: Home & { project: Project; config: Config },
  options: DaemonOptions,
): Promise<void> {
  const { project, config } = home;
  const release = await becomeDaemon(project, config, options.stop);
  const secrets = Secrets.watching(project.root, process.env, options.stop.signal);
  const mask = (text: string): string => secrets.mask(text);
  const log = fileLog(project.log, mask, options.echo);
  const health = new HealthReport(project, log, mask);
  try {
    const core = await openCore(home, secrets, log, (error) => {
      health.report('posting', error);
      // Nobody waits for a sign-in or a consent to come.
      if (options.once && error instanceof TeamsError && error.lasting) throw error;
    });
    core.store.verify();
    const presence: Presence = { ...core, config, project, log, jobs: new Jobs(core.store) };
    const agent = new Agent(
      () => launchOf(config.agent, project.root, secrets),
      log,
      (trees) => core.store.setNote(AGENT_TREES, trees),
    );
    if (config.bot) await (await import('./bot-server.ts')).serveBot(core, log);
    await serve(presence, core, agent, health, options);
    if (options.stop.signal.reason instanceof Problem) throw options.stop.signal.reason;
    log('Stopped');
  } catch (error) {
    health.report('daemon', error as Error);
    throw error;
  } finally {
    release();
  }
}

/** Listening, working and posting: three loops, until a stop is asked for or one of them cannot go on. */
async function serve(
  presence: Presence,
  core: Core,
  agent: Agent,
  health: HealthReport,
  { interval, once = false, stop, onListening }: DaemonOptions,
): Promise<void> {
  const { config, store, teams, outbox, jobs, log } = presence;
  const worker = new Worker(presence, agent, (error) => health.report('agent', error));
  const firstReads = new FirstReads(config.channels, once);
  const listener = listenerFor(presence, {
    intervalMs: interval * SECOND,
    once,
    health,
    onRead(conversation, error) {
      if (!error) worker.caughtUp(conversation);
      firstReads.take(conversation, error);
    },
  });
  for (const tree of store.note<ProcessMark[][]>(AGENT_TREES) ?? []) await endTree(tree, log);
  worker.interruptAll('I was shut down while I worked on this.');

  const lastPost = new AbortController();
  const posting = core.courier.run(lastPost.signal);
  const started = agent.start(worker.standingSessions());
  const working = started.then(() => worker.run(stop.signal));
  const ready = Promise.all([started, firstReads.done]).then(async () => {
    log(`Listening as @${config.name}, PID ${process.pid}`);
    await onListening?.();
    while (once && jobs.live().some((job) => firstReads.succeeded(job.conversation)) && !stop.signal.aborted) {
      await jobs.changed.wait(SECOND, stop.signal);
    }
    if (once) await outbox.drained(stop.signal).then(() => stop.abort());
  });
  const listening = teams.listen(listener, stop.signal);

  try {
    const stopped = new Promise((resolve) =>
      stop.signal.aborted ? resolve(null) : stop.signal.addEventListener('abort', resolve),
    );
    await Promise.race([stopped, Promise.all([posting, working, ready, listening])]);
  } finally {
    stop.abort();
    // The worker's last act is to tell the open threads.
    await within(
      100,
      working.catch(() => undefined),
    );
    await Promise.all([agent.stop(), outbox.drained(AbortSignal.timeout(LAST_POSTS_MS))]);
    lastPost.abort();
    await within(
      SECOND,
      posting.catch(() => undefined),
    );
    core.close();
  }
}
