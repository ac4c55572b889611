import type { Log } from '../daemon/log.ts';
import type { Outbox } from '../outbox/outbox.ts';
import type { Requests } from '../requests/requests.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { AuditLog } from '../store/audit.ts';
import type { Store } from '../store/store.ts';
import type { Teams } from '../teams/teams.ts';
import type { Access } from './access.ts';
import type { Attempt } from './attempt.ts';
import type { ReplyPoller } from './reply-poller.ts';
import type { Settings } from './settings.ts';

/** What the tools work with. */
export interface Gateway {
  settings: Settings;
  store: Store;
  teams: Teams;
  outbox: Outbox;
  requests: Requests;
  access: Access;
  poller: ReplyPoller;
  audit: AuditLog;
  secrets: Secrets;
  log: Log;
}

/** One call of a tool. */
export interface Call extends Gateway {
  attempt: Attempt;
  cancelled: AbortSignal;
}
