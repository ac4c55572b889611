import type { Config } from '../config/config.ts';
import type { Log } from '../daemon/log.ts';
import type { Core } from './core.ts';

export async function serveBot(_core: Core, _config: Config, _log: Log): Promise<void> {}
