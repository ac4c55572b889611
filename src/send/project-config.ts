import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Config, parseConfig, readConfigFile } from '../config/config.ts';
import { findProject } from '../config/project.ts';
import { explain } from '../runtime/problem.ts';

interface Borrowed {
  copilotCommand?: unknown;
  teamsConfig?: { auth?: unknown };
}

/** `send` uses no channel and no bot. It borrows the sign-in and the Copilot command, from a config that is there. */
export function borrowConfig(warn: (line: string) => void): Config {
  const project = findProject();
  let file: unknown;
  try {
    file = project && readConfigFile(project.config);
  } catch (error) {
    warn(`${explain(error)} Going on without it.`);
  }
  return configOf(file ?? {}, project?.root ?? process.cwd());
}

function configOf({ copilotCommand, teamsConfig }: Borrowed, root: string): Config {
  const unused = { teamId: 'none', channelId: '19:none@thread.tacv2' };
  const config = parseConfig(
    { federationName: 'Teams Presence', copilotCommand, teamsConfig: { ...unused, auth: teamsConfig?.auth } },
    root,
  );
  // The command runs in a scratch folder, where a path from the project would lead nowhere.
  const anchored = (word: string): string =>
    /^[^-].*[\\/.]/.test(word) && statSync(resolve(root, word), { throwIfNoEntry: false })?.isFile()
      ? resolve(root, word)
      : word;
  return { ...config, agent: { ...config.agent, argv: config.agent.argv.map(anchored) } };
}
