import { loadConfig } from '../config/config.ts';
import { requireProject } from '../config/project.ts';
import { requireDaemon, stopWhenIdle } from '../daemon/lifetime.ts';
import { Problem } from '../runtime/problem.ts';
import { ALERT_VARIABLE } from '../secrets/values.ts';
import { botSecret } from '../teams/auth/saved-bots.ts';
import { detach } from './background.ts';

/** Starts the daemon anew once it is idle: as a service if it was one, and otherwise in the background. */
export async function restart(): Promise<void> {
  const project = requireProject();
  const { pid, launch } = requireDaemon(project);
  // Whatever would keep the new one from working is found while the old one still runs.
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
    if (isFirst) console.log('Waiting until the daemon is idle. Ctrl-C leaves it as it is.');
  });
  if (launch.service) await (await import('./service.ts')).startService(project, pid);
  else await detach(launch.interval);
}
