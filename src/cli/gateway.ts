import manifest from '../../package.json' with { type: 'json' };
import { isRunning } from '../daemon/lifetime.ts';
import type { Log } from '../daemon/log.ts';
import { AuditLog } from '../gateway/audit.ts';
import type { Gateway } from '../gateway/gateway.ts';
import { ReplyPoller } from '../gateway/reply-poller.ts';
import { type GatewaySettings, parseSettings, readVariables, watchSecrets } from '../gateway/settings.ts';
import { Reachability } from '../gateway/targets.ts';
import { HOUR, SECOND, sleep } from '../runtime/time.ts';
import { printable } from '../runtime/words.ts';
import { readStore } from '../store/location.ts';
import { type Core, findHome, type Home, openCore } from './core.ts';
import { stopOnSignals } from './process.ts';

/** What a stop may spend on its last posts. The next process delivers the rest. */
const LAST_POSTS_MS = 3 * SECOND;

export function serveMcp(): Promise<void> {
  return runGateway(async (gateway, stop) => {
    const [{ serveStdio }, { mcpServer }] = await Promise.all([
      import('@modelcontextprotocol/server/stdio'),
      import('../gateway/mcp.ts'),
    ]);
    process.stdin.on('end', () => stop.abort());
    serveStdio(() => mcpServer(gateway, manifest.version));
  });
}

/** Opens the gateway, lets `serve` offer it, and works until it is stopped. */
export async function runGateway(serve: (gateway: Gateway, stop: AbortController) => Promise<void>): Promise<void> {
  const stop = stopOnSignals();
  const variables = readVariables();
  const settings = parseSettings(variables);
  // Only these: the rest of a project's .env is not meant for us, or for the az that we start.
  for (const name of ['SERVER_HOST', 'SERVER_PORT', 'TEAMS_APP_PASSWORD']) process.env[name] = variables[name] ?? '';
  const home = findHome();
  const earlier = home.project && new EarlierRequests(settings, stop.signal);
  const gateway = { ...(await openGateway(home, settings, stop.signal)), earlier };
  await serve(gateway, stop);
  await work(gateway, stop.signal);
  await earlier?.working;
}

/** What was asked before the project had a config stays in the user's own store, which other folders share. */
export class EarlierRequests {
  working: Promise<void> | undefined;
  #gateway: Promise<Gateway> | undefined;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly stop: AbortSignal,
  ) {}

  async holderOf(id: string): Promise<Gateway | undefined> {
    if (!readStore(null, (store) => store.get('SELECT 1 FROM requests WHERE id = ?', id))) return undefined;
    this.#gateway ??= openGateway({ project: null, config: null }, this.settings, this.stop).then((gateway) => {
      this.working = work(gateway, this.stop);
      return gateway;
    });
    return this.#gateway;
  }
}

async function openGateway(home: Home, settings: GatewaySettings, stop: AbortSignal): Promise<Gateway & Core> {
  const { project, config } = home;
  const secrets = await watchSecrets(stop);
  // Stdout is the protocol's.
  const log: Log = (line) => {
    if (!settings.quiet) console.error(printable(secrets.mask(line)));
  };
  const core = await openCore(home, secrets, log);
  const daemonRuns = project && config?.bot ? () => isRunning(project) : null;
  const reach = new Reachability(core.graph, config?.channels ?? [], daemonRuns);
  const audit = new AuditLog(settings.auditPath, secrets);
  const chats = config?.chats ?? [];
  return { ...core, chats, settings, log, reach, audit, secrets, poller: new ReplyPoller(core, log), earlier: null };
}

/** Posts, listens and prunes, until a stop is asked for or one of them cannot go on. */
async function work(gateway: Gateway & Core, stop: AbortSignal): Promise<void> {
  const { settings, outbox, courier, requests, reach, poller } = gateway;
  const pruning = (async () => {
    for (; !stop.aborted; await sleep(HOUR, stop)) requests.prune();
  })();
  if (!settings.dryRun) {
    const listening = Promise.race([pruning, ...(reach.listens ? [poller.run(stop)] : [])]);
    await courier.during(listening, { drainMs: LAST_POSTS_MS });
  }
  // A dry run calls nothing in Graph. Without a claim, what it must post for a live request is left to a live process.
  outbox.claim.release();
  await pruning;
}
