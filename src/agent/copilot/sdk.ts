import type { ChildProcess } from 'node:child_process';
import type { CopilotClient } from '@github/copilot-sdk';

/** With these Copilot speaks the protocol of its SDK. */
export const SERVER_FLAGS = ['--server', '--stdio'];

/**
 * The SDK's own start needs a file that runs with no shell: not a name on PATH, nor npm's copilot.cmd. It also adds
 * --no-auto-update, which can run another version than ACP does. So we replace that private step.
 */
export async function clientOf(child: ChildProcess): Promise<CopilotClient> {
  const { CopilotClient, RuntimeConnection } = await import('@github/copilot-sdk');
  const client = new CopilotClient({ connection: RuntimeConnection.forStdio({ path: child.spawnfile }) });
  return Object.assign(client, { startCLIServer: () => Object.assign(client, { cliProcess: child }) }) as CopilotClient;
}
