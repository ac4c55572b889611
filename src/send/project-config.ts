import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Config, loadSignIn, parseConfig, readConfigFile } from '../config/config.ts';
import { findProject } from '../config/project.ts';
import type { SignIn } from '../teams/auth/sign-in.ts';

/** `send` uses no channel and no bot. It borrows the sign-in and the Copilot command, from a config that is there. */
export function borrowConfig(): Config {
  const project = findProject();
  if (!project) return configOf(undefined, {}, process.cwd());
  // A file that cannot be read stops the run: it may name another account than az's, or another reviewer.
  return configOf(readConfigFile(project.config).copilotCommand, loadSignIn(project), project.root);
}

function configOf(copilotCommand: unknown, signIn: SignIn, root: string): Config {
  const unused = { teamId: 'none', channelId: '19:none@thread.tacv2' };
  const config = parseConfig(
    { federationName: 'Teams Presence', copilotCommand, teamsConfig: { ...unused, ...signIn } },
    root,
  );
  // The command runs in a scratch folder, where a path from the project would lead nowhere.
  // A program's bare name is no such path: it comes from PATH.
  const anchored = (word: string, index: number): string =>
    (index ? /^[^-].*[\\/.]/ : /[\\/]/).test(word) && statSync(resolve(root, word), { throwIfNoEntry: false })?.isFile()
      ? resolve(root, word)
      : word;
  return { ...config, agent: { ...config.agent, argv: config.agent.argv.map(anchored) } };
}
