import { type Config, loadConfigIfSetUp } from '../config/config.ts';
import { findProject, type Project } from '../config/project.ts';
import type { Log } from '../daemon/log.ts';
import { Courier } from '../outbox/courier.ts';
import { Outbox } from '../outbox/outbox.ts';
import { Answers } from '../requests/answers.ts';
import { Requests } from '../requests/requests.ts';
import type { Secrets } from '../secrets/secrets.ts';
import { openStore } from '../store/location.ts';
import type { Store } from '../store/store.ts';
import { type Connection, connect } from './connect.ts';

/** Where a command works: a project, or for the gateway and `send` the user's own data folder. */
export interface Home {
  project: Project | null;
  config: Config | null;
  /** In place of the one that the config names, for the demo. */
  connection?: Connection;
}

/** What presence, the gateway and `send` share. */
export interface Core extends Connection {
  store: Store;
  outbox: Outbox;
  /** Whoever opens the core runs this. */
  courier: Courier;
  requests: Requests;
  answers: Answers;
  close(): void;
}

export function findHome(): Home {
  const project = findProject();
  return { project, config: project && loadConfigIfSetUp(project) };
}

export async function openCore(
  { project, config, connection: given }: Home,
  secrets: Secrets,
  log: Log,
  onPosting?: (error: Error | null) => void,
): Promise<Core> {
  const name = config?.name ?? 'Teams Presence';
  const store = openStore(project);
  const connection = given ?? (await connect(config, store, log));
  const { teams } = connection;
  const outbox = new Outbox(store, secrets, name);
  const requests = new Requests(store, outbox, () => teams.source.now());
  return {
    ...connection,
    store,
    outbox,
    courier: new Courier(store, outbox, teams.sender, log, onPosting),
    requests,
    answers: new Answers(store, outbox, requests, name),
    close() {
      outbox.claim.release();
      store.close();
    },
  };
}
