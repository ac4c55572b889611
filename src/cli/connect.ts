import type { Config } from '../config/config.ts';
import type { Log } from '../daemon/log.ts';
import { useProxy } from '../runtime/proxy.ts';
import type { Store } from '../store/store.ts';
import { graphTokens } from '../teams/auth/sign-in.ts';
import { GraphClient } from '../teams/graph/client.ts';
import { GraphTeams } from '../teams/graph/graph-teams.ts';
import type { Teams } from '../teams/teams.ts';

export interface Connection {
  teams: Teams;
  /** Graph as the signed-in user. Nothing signs in before the first call. */
  graph: GraphClient;
}

/** The way to Teams that the config names. */
export async function connect(config: Config | null, _store: Store, _log: Log): Promise<Connection> {
  await useProxy();
  const graph = new GraphClient(graphTokens(config?.auth));
  return { graph, teams: new GraphTeams(graph) };
}
