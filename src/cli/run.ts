import { setFlagsFromString } from 'node:v8';
import { loadConfig, placesOf } from '../config/config.ts';
import { requireProject } from '../config/project.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { botSecret } from '../teams/auth/saved-bots.ts';
import { type DaemonOptions, runDaemon } from './daemon.ts';
import { stopOnSignals, tellStarter } from './process.ts';

/** The daemon, in the foreground. */
export async function run({
  interval,
  once,
  service,
}: Pick<DaemonOptions, 'interval' | 'once' | 'service'>): Promise<void> {
  // It mostly waits, so a small heap and no optimising compilers are worth more than peak speed.
  // Set after the imports, since changed flags make Node compile its own modules anew.
  setFlagsFromString('--optimize-for-size --semi-space-growth-factor=1 --liftoff-only --no-opt');
  const project = requireProject();
  const config = loadConfig(project);
  if (config.bot && once)
    throw new Problem('--once polls, and a bot does not.', 'Run without it, or remove teamsConfig.bot.');
  // The daemon learns from its environment what to mask in posts and logs, and then takes this out again.
  if (config.bot) process.env.TEAMS_APP_PASSWORD = botSecret(config.bot.appId) ?? '';
  const warning =
    config.bot && !config.approvers && config.permissions === 'ask'
      ? 'A bot has no default approver, so whatever needs an approval will be refused. Set teamsConfig.approvers.\n'
      : '';
  const listening = `${warning}@${config.name} is listening in ${placesOf(config)}.`;
  const onListening = async (): Promise<void> => {
    if (once || (await tellStarter({ listening }))) return;
    console.log(`${listening} Stop it with Ctrl-C or ${ourCommand('--stop')}.`);
  };
  await runDaemon(
    { project, config },
    { interval, once, service, stop: stopOnSignals(), echo: console.log, rings: true, onListening },
  );
}
