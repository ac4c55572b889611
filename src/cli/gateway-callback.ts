import { type Route, serveHttp } from '../daemon/http.ts';
import type { Log } from '../daemon/log.ts';
import { AuditLog } from '../gateway/audit.ts';
import { callback } from '../gateway/callback.ts';
import { parseSettings, readVariables } from '../gateway/settings.ts';
import type { Core } from './core.ts';
import { EarlierRequests, runGateway } from './gateway.ts';

export function serveCallback(): Promise<void> {
  return runGateway(async (gateway, stop) => {
    const { settings, log } = gateway;
    const server = await serveHttp([callback(gateway, { shared: false })], log);
    console.log(`Listening on ${server.url}`);
    if (!settings.requireSecret)
      log('MSTEAMS_REQUIRE_INBOUND_AUTH is off: whoever reaches this port can answer for anyone.');
    else if (!settings.secret) log('MSTEAMS_INBOUND_SHARED_SECRET is not set, so every callback gets 401.');
    stop.signal.addEventListener('abort', server.close);
  });
}

/** The gateway's callback for the daemon's server. A request without the secret's header goes on to the bot's route. */
export function callbackRoute(core: Core, log: Log): Route {
  const settings = parseSettings(readVariables());
  const audit = new AuditLog(settings.auditPath, core.outbox);
  // Like the server, it lasts as long as the process.
  const earlier = new EarlierRequests(settings, new AbortController().signal);
  return callback({ ...core, settings, audit, log, earlier }, { shared: true });
}
