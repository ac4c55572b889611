/** What is appended to the user's `copilot` command. The folder holds what an earlier version stored. */
export const COPILOT_FLAGS = ['--acp', '--deny-tool=read(.squad/presence/**)'];

/** The environment without the variables that let Copilot skip permission requests, or answer them itself. */
export function copilotEnv(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const skipsRequests = /^COPILOT_(ALLOW_|ASSISTED_APPROVAL)/i;
  return Object.fromEntries(Object.entries(env).filter(([name]) => !skipsRequests.test(name)));
}
