import type { Hono } from 'hono';
import type { Log } from '../daemon/log.ts';
import { callback } from '../gateway/callback.ts';
import { parseSettings, readDotenv, variablesWith } from '../gateway/settings.ts';
import type { Core } from './core.ts';

/** The gateway's callback for the daemon's server. A request without the secret's header goes on to the bot's route. */
export function callbackRoute(core: Core, log: Log): Hono {
  return callback(core, parseSettings(variablesWith(readDotenv())), log, { shared: true });
}
