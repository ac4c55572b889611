import type { Config } from '../config/config.ts';
import type { Project } from '../config/project.ts';
import type { Log } from '../daemon/log.ts';
import type { Outbox } from '../outbox/outbox.ts';
import type { Answers } from '../requests/answers.ts';
import type { Requests } from '../requests/requests.ts';
import type { Store } from '../store/store.ts';
import type { Teams } from '../teams/teams.ts';
import type { Jobs } from './jobs.ts';

/** What the parts of a presence work with. */
export interface Presence {
  config: Config;
  project: Project;
  store: Store;
  teams: Teams;
  outbox: Outbox;
  requests: Requests;
  answers: Answers;
  jobs: Jobs;
  log: Log;
}
