import manifest from '../../package.json' with { type: 'json' };
import { isRunning } from '../daemon/lifetime.ts';
import type { Log } from '../daemon/log.ts';
import { Access } from '../gateway/access.ts';
import { AuditLog } from '../gateway/audit.ts';
import type { Gateway } from '../gateway/gateway.ts';
import { ReplyPoller } from '../gateway/reply-poller.ts';
import { parseSettings, readDotenv, secretsWith, variablesWith } from '../gateway/settings.ts';
import { HOUR, SECOND, sleep } from '../runtime/time.ts';
import { printable } from '../runtime/words.ts';
import { type Core, findHome, openCore } from './core.ts';
import { stopOnSignals } from './process.ts';

/** What a stop may spend on its last posts. The next process delivers the rest. */
const LAST_POSTS_MS = 3 * SECOND;

export async function serveMcp(): Promise<void> {
  const [{ serveStdio }, { mcpServer }] = await Promise.all([
    import('@modelcontextprotocol/server/stdio'),
    import('../gateway/mcp.ts'),
  ]);
  const stop = stopOnSignals();
  const gateway = await openGateway(stop.signal);
  process.stdin.on('end', () => stop.abort());
  serveStdio(() => mcpServer(gateway, manifest.version));
  await work(gateway, stop.signal);
}

export async function serveCallback(): Promise<void> {
  const [{ serveHttp }, { callback }] = await Promise.all([
    import('../daemon/http.ts'),
    import('../gateway/callback.ts'),
  ]);
  const stop = stopOnSignals();
  const gateway = await openGateway(stop.signal);
  const { settings, log } = gateway;
  const server = await serveHttp([callback(gateway, { shared: false })], log);
  console.log(`Listening on ${server.url}`);
  if (!settings.requireSecret)
    log('MSTEAMS_REQUIRE_INBOUND_AUTH is off: whoever reaches this port can answer for anyone.');
  else if (!settings.secret) log('MSTEAMS_INBOUND_SHARED_SECRET is not set, so every callback gets 401.');
  stop.signal.addEventListener('abort', server.close);
  await work(gateway, stop.signal);
}

async function openGateway(stop: AbortSignal): Promise<Gateway & Core> {
  const dotenv = readDotenv();
  const variables = variablesWith(dotenv);
  const settings = parseSettings(variables);
  // Only these: the rest of a project's .env is not meant for us, or for the az that we start.
  for (const name of ['SERVER_HOST', 'SERVER_PORT', 'TEAMS_APP_PASSWORD']) process.env[name] = variables[name] ?? '';
  const home = findHome();
  const { project, config } = home;
  const secrets = await secretsWith(dotenv, stop);
  // Stdout is the protocol's.
  const log: Log = (line) => {
    if (!settings.quiet) console.error(printable(secrets.mask(line)));
  };
  const core = await openCore(home, secrets, log);
  const access = new Access(
    core.graph,
    config?.channels ?? [],
    project && config?.bot ? () => isRunning(project) : null,
  );
  const audit = new AuditLog(settings.auditPath, secrets);
  return { ...core, settings, log, access, audit, secrets, poller: new ReplyPoller(core, log) };
}

/** Posts, listens and prunes, until a stop is asked for or one of them cannot go on. */
async function work(gateway: Gateway & Core, stop: AbortSignal): Promise<void> {
  const { settings, outbox, courier, requests, access, poller } = gateway;
  const pruning = (async () => {
    for (; !stop.aborted; await sleep(HOUR, stop)) requests.prune();
  })();
  if (settings.dryRun) {
    // A dry run calls nothing in Graph. Without a claim, what it must post for a live request is left to a live process.
    outbox.claim.release();
    return pruning;
  }

  const listening = Promise.race([pruning, ...(access.listens ? [poller.run(stop)] : [])]);
  await courier.during(listening, { drainMs: LAST_POSTS_MS });
  outbox.claim.release();
}
