import type { Route } from '../daemon/http.ts';
import type { Log } from '../daemon/log.ts';
import { AuditLog } from '../gateway/audit.ts';
import { callback } from '../gateway/callback.ts';
import { parseSettings, readDotenv, variablesWith } from '../gateway/settings.ts';
import type { Core } from './core.ts';

/** The gateway's callback for the daemon's server. A request without the secret's header goes on to the bot's route. */
export function callbackRoute(core: Core, log: Log): Route {
  const settings = parseSettings(variablesWith(readDotenv()));
  const audit = new AuditLog(settings.auditPath, core.outbox);
  return callback({ ...core, settings, audit, log }, { shared: true });
}
