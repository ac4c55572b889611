import { join } from 'node:path';
import type { Config } from '../config/config.ts';
import type { Project } from '../config/project.ts';
import { HealthReport } from '../daemon/health.ts';
import { becomeDaemon, isRestartWanted } from '../daemon/lifetime.ts';
import { fileLog, type Log } from '../daemon/log.ts';
import { keepOwnCode } from '../daemon/own-code.ts';
import type { Alerts } from '../presence/alerts.ts';
import { takeAsks } from '../presence/asks.ts';
import { ATTACH_FILE } from '../presence/files/attach.ts';
import { Intake } from '../presence/inbound/intake.ts';
import { Queue } from '../presence/jobs/queue.ts';
import { Runner } from '../presence/jobs/runner.ts';
import type { TurnParts } from '../presence/jobs/turn.ts';
import { LiveConfig } from '../presence/live-config.ts';
import { SCHEDULE } from '../presence/schedules/tool.ts';
import { START_TASK } from '../presence/tasks/hand-over.ts';
import { keepTasks } from '../presence/tasks/keeper.ts';
import { explain, Problem } from '../runtime/problem.ts';
import { aborted, MINUTE, SECOND, sleep, within } from '../runtime/time.ts';
import { Secrets } from '../secrets/secrets.ts';
import { ALERT_VARIABLE } from '../secrets/values.ts';
import { TeamsError } from '../teams/errors.ts';
import { isInGit } from '../workspace/git.ts';
import { openCheckout, openHost } from '../workspace/workspace.ts';
import { type Core, type Home, openCore } from './core.ts';

export interface DaemonOptions {
  /** The idle pace, in seconds. */
  interval: number;
  once?: boolean;
  /** A service manager has started it. */
  service?: boolean;
  stop: AbortController;
  /** Gets each line of the log too. */
  echo?: Log;
  /** Whether it may ring the owner's phone, which a demo must not. */
  rings?: boolean;
  onListening?(): Promise<void> | void;
}

/** What a stop may spend on its last posts. */
const LAST_POSTS_MS = 3 * SECOND;
const LAST_ALERT_MS = 5 * SECOND;
const TASKS_STOP_MS = 8 * SECOND;
const DESK_MS = SECOND / 4;

/** Runs a project's daemon in this process, until it is stopped. */
export async function runDaemon(
  home: Home & { project: Project; config: Config },
  options: DaemonOptions,
): Promise<void> {
  const { project, config } = home;
  const { interval, service = false } = options;
  const rings = Boolean(options.rings && process.env[ALERT_VARIABLE]?.trim());
  const inGit = isInGit(project.root);
  const release = await becomeDaemon(project, config, options.stop);
  const secrets = Secrets.watching(project.root, process.env, options.stop.signal);
  const mask = (text: string): string => secrets.mask(text);
  const log = fileLog(project.log, mask, options.echo);
  const health = new HealthReport(project, { interval, service, rings }, log, mask);
  // Not at once, so that it costs a start nothing.
  void sleep(MINUTE, options.stop.signal)
    .then(() => (options.stop.signal.aborted || project.scratch ? undefined : keepOwnCode(join(project.state, 'code'))))
    .catch((error) => log(`Stop the daemon before an upgrade, as its code could not be copied: ${explain(error)}`));
  let alerts: Alerts | undefined;
  try {
    const core = await openCore(home, secrets, log, (error) => {
      health.report('posting', error);
      alerts?.note(error);
      // Nobody waits for a sign-in or a consent to come.
      if (options.once && error instanceof TeamsError && error.lasting) throw error;
    });
    core.store.verify();
    core.store.onUnwritable = (problem) => {
      health.report('disk', problem);
      if (problem && (options.once || options.stop.signal.aborted)) throw problem;
    };
    const queue = new Queue({ ...core, config, log, inGit: await inGit, now: () => core.teams.source.now() });
    const host = await openHost({ store: core.store, config, secrets, log });
    const tools = [...(queue.hasTasks ? [START_TASK] : []), ATTACH_FILE, SCHEDULE];
    const workspace = openCheckout(host, project.root, tools);
    if (config.bot) await (await import('./bot-server.ts')).serveBot(core, config, health, log);
    if (rings) {
      const { Alerts } = await import('../presence/alerts.ts');
      alerts = new Alerts({ ...core, config, queue }, (error) => health.report('alerts', error));
    }
    await serve({ ...core, config, project, queue, host, workspace, log, alerts }, health, options);
    if (options.stop.signal.reason instanceof Problem) throw options.stop.signal.reason;
    log('Stopped');
  } catch (error) {
    health.report('daemon', error as Error);
    throw error;
  } finally {
    release();
  }
}

/** Runs the daemon's loops side by side, until a stop is asked for or one of them cannot go on. */
async function serve(
  parts: Core & TurnParts & { alerts?: Alerts },
  health: HealthReport,
  options: DaemonOptions,
): Promise<void> {
  const { config, project, teams, outbox, courier, queue, workspace, log, alerts } = parts;
  const { interval, once = false, stop, onListening } = options;
  const runner = new Runner(parts, (error) => health.report('agent', error));
  const liveConfig = new LiveConfig(parts, health);
  const intake: Intake = new Intake(parts, {
    intervalMs: interval * SECOND,
    once,
    beforeBatch: () => liveConfig.refresh(),
    onTwin: (problem) => health.report('name', problem),
    onRead(conversation, result) {
      alerts?.note(result);
      if (result instanceof Error) health.report(conversation, result);
      else if (result.complete) health.polled(conversation);
      if (result instanceof Error) firstReads.take(conversation, result);
      else if (!result.early) {
        runner.caughtUp(conversation);
        firstReads.take(conversation);
      }
    },
  });

  const firstReads = new FirstReads([...config.channels.map(({ channelId }) => channelId), ...intake.chats], once);

  // The first reads show which of the last daemon's posts stand in their threads already.
  courier.adopts = false;
  const read = firstReads.done.then(() => {
    courier.adopts = true;
    outbox.changed.ring();
  });
  const started = workspace.agent.start(runner.standingSessions());
  const working = started.then(() => runner.run(stop.signal));
  const keeping = read.then(() => keepTasks(parts, runner.tasksInUse, stop.signal));
  const ringing = alerts?.run(stop.signal);
  const desk = async (): Promise<void> => {
    for (; !stop.signal.aborted; await sleep(DESK_MS, stop.signal)) {
      await liveConfig.refresh();
      await takeAsks(parts);
      if (stop.signal.aborted || !isRestartWanted(project) || !liveConfig.isSound) continue;
      if (runner.work().some((one) => one !== 'asking')) continue;
      health.stopsForRestart();
      stop.abort();
    }
  };
  const ready = Promise.all([started, read]).then(async () => {
    log(`Listening as @${config.name}, PID ${process.pid}`);
    await onListening?.();
    if (!once) return;
    while (runner.work().length && !stop.signal.aborted) await queue.jobs.changed.wait(SECOND, stop.signal);
    await outbox.drained(stop.signal);
    stop.abort();
  });
  const loops = Promise.race([
    aborted(stop.signal),
    Promise.all([working, keeping, ringing, ready, desk(), teams.source.listen(intake, stop.signal)]),
  ]);

  let agentStopped: Promise<unknown> | undefined;
  const wound = loops.finally(async () => {
    stop.abort();
    // The runner's last act is to tell the open threads.
    await within(100, Promise.allSettled([working]));
    // A step that is cut short is taken again at the next start.
    const tasksStopped = within(TASKS_STOP_MS, Promise.allSettled([runner.tasksStopped(), keeping]));
    agentStopped = Promise.all([
      workspace.agent.stop(),
      tasksStopped,
      within(LAST_ALERT_MS, Promise.allSettled([ringing])),
    ]);
  });
  try {
    await courier.during(wound, { drainMs: LAST_POSTS_MS });
  } finally {
    stop.abort();
    await Promise.allSettled([wound]);
    await agentStopped;
    parts.close();
  }
}

/** A start fails only if no channel or chat can be read, and waiting would not help as it does for a late network. */
class FirstReads {
  readonly done: Promise<void>;
  readonly #results = new Map<string, Error | undefined>();
  #settle: (error?: Error) => void = () => undefined;

  constructor(
    private readonly conversations: string[],
    /** Nobody will wait, so any failure counts. */
    private readonly failFast: boolean,
  ) {
    this.done = new Promise((resolve, reject) => {
      this.#settle = (error) => (error ? reject(error) : resolve());
    });
  }

  take(conversation: string, error?: Error): void {
    if (this.#results.has(conversation) || !this.conversations.includes(conversation)) return;
    this.#results.set(conversation, error);
    if (this.#results.size < this.conversations.length) return;
    const errors = [...this.#results.values()];
    const hopeless = errors.every((one) => one && (this.failFast || (one instanceof TeamsError && one.lasting)));
    this.#settle(hopeless ? errors[0] : undefined);
  }
}
