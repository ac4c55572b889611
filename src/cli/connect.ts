import type { Config } from '../config/config.ts';
import type { Log } from '../daemon/log.ts';
import { requireProxyUrls } from '../runtime/proxy.ts';
import type { Store } from '../store/store.ts';
import { graphTokens } from '../teams/auth/sign-in.ts';
import { type Token, Tokens } from '../teams/auth/tokens.ts';
import type { Bot } from '../teams/bot/bot-teams.ts';
import { GraphClient } from '../teams/graph/client.ts';
import { graphTeams } from '../teams/graph/graph-teams.ts';
import type { Teams } from '../teams/teams.ts';

export interface Connection {
  teams: Teams;
  /** Graph as the signed-in user. Nothing signs in before the first call. */
  graph: GraphClient;
  bot?: Bot;
}

/** The way to Teams that the config names. */
export async function connect(config: Config | null, store: Store, log: Log): Promise<Connection> {
  requireProxyUrls();
  const teamId = config?.channels[0]?.teamId;
  const graph = new GraphClient(graphTokens(config ?? {}, teamId ? (token) => findsTeam(teamId, token) : undefined));
  if (!config?.bot) return { graph, teams: graphTeams(graph) };
  const { botTeams } = await import('../teams/bot/bot-teams.ts');
  return { graph, ...botTeams(config.bot, config, store, graph, log) };
}

/** In doubt the answer is no, and the next token is asked again. */
function findsTeam(teamId: string, token: Token): Promise<boolean> {
  return new GraphClient(new Tokens(async () => token)).get(`/teams/${teamId}`, { doing: 'find the team' }).then(
    () => true,
    () => false,
  );
}
