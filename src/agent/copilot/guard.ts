import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { explain } from '../../runtime/problem.ts';
import { aborted } from '../../runtime/time.ts';
import type { CopilotHome } from './home.ts';
import { deny, GUARDED_TOOLS, type GuardScope, rule } from './tools.ts';

const PLUGIN = 'teams-presence-guard';
const ADDRESS = 'TEAMS_PRESENCE_GUARD';
const TIMEOUT_SECONDS = 60;

/**
 * Runs on its own before each guarded tool call, so it is text that no bundler rewrites. Copilot refuses the call if
 * a hook fails, but allows it if one times out, so this gives up first.
 */
const HOOK = `
const [port, token] = process.env.${ADDRESS}.split(' ');
const call = JSON.parse(require('node:fs').readFileSync(0, 'utf8'));
const finish = (ruling) => process.stdout.write(JSON.stringify(ruling), () => process.exit());
setTimeout(finish, ${TIMEOUT_SECONDS * 500}, ${JSON.stringify(deny('The check for secret files took too long. Try again, or name a smaller folder.'))});
const socket = require('node:net').connect(port, '127.0.0.1').end(JSON.stringify({ ...call, token, pid: process.ppid }));
require('node:stream/consumers').json(socket).then(finish);
`;

/** Writes the plugin that asks us before Copilot reads a file, and gives its folder. */
export function guardPlugin(home: CopilotHome): string {
  const command = { type: 'command', exec: process.execPath, args: [join(home.path, PLUGIN, 'hook.cjs')] };
  const preToolUse = [{ ...command, matcher: [...GUARDED_TOOLS, 'sql'].join('|'), timeoutSec: TIMEOUT_SECONDS }];
  return home.writePlugin(PLUGIN, HOOK, { preToolUse });
}

/** Answers the plugin until `stop`, or for as long as this process lives. Gives the variable by which it finds us. */
export async function serveGuard(scope: GuardScope, stop?: AbortSignal): Promise<NodeJS.ProcessEnv> {
  const token = randomUUID();
  const server = createServer({ allowHalfOpen: true }, async (socket) => {
    socket.on('error', () => socket.destroy());
    // `text` destroys the stream that it has read, and the answer has yet to be written.
    const ruling = await text(socket.iterator({ destroyOnReturn: false }))
      .then(JSON.parse)
      .then((call) => (call.token === token ? rule(call, scope) : deny('This call is not from my agent.')))
      .catch((error) => deny(`The check for secret files failed: ${explain(error)}`));
    socket.end(JSON.stringify(ruling));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { port } = server.address() as AddressInfo;
  if (stop) void aborted(stop).then(() => server.close());
  return { [ADDRESS]: `${port} ${token}` };
}
