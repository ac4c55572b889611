import { loadConfig } from '../config/config.ts';
import { type Project, requireProject } from '../config/project.ts';
import { requireDaemon, stopWhenIdle } from '../daemon/lifetime.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { explain, Problem } from '../runtime/problem.ts';
import { ALERT_VARIABLE } from '../secrets/values.ts';
import { botSecret } from '../teams/auth/saved-bots.ts';
import { startInBackground } from './background.ts';

export async function restart(): Promise<void> {
  console.log(await restartDaemon(requireProject(), console.log));
}

/** Starts the daemon anew once it is idle: as a service if it was one, and otherwise in the background. Gives what to say. */
export async function restartDaemon(project: Project, say: (text: string) => void): Promise<string> {
  const { pid, launch } = requireDaemon(project);
  // What the old one has and the new one would lack is found while the old one still runs.
  const { bot } = loadConfig(project);
  if (!launch.service) {
    const missing =
      (bot && !botSecret(bot.appId) && 'TEAMS_APP_PASSWORD') ||
      (launch.rings && !process.env[ALERT_VARIABLE]?.trim() && ALERT_VARIABLE);
    if (missing) throw new Problem(`The new daemon would lack ${missing}.`, 'Set it in this shell, and try again.');
  }
  await stopWhenIdle(project, (isFirst) => {
    // The daemon does not stop while its config is broken.
    loadConfig(project);
    if (isFirst) say('Waiting until the daemon is idle. Ctrl-C leaves it as it is.');
  });
  if (launch.service) return (await import('./service.ts')).startService(project, pid);
  return startInBackground(project, launch.interval).catch((error) => {
    throw new Problem(explain(error), `The daemon is stopped now. Then start it with ${ourCommand('--detach')}.`);
  });
}
