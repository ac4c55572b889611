import type { Log } from '../daemon/log.ts';
import type { Outbox } from '../outbox/outbox.ts';
import type { Request } from '../requests/request.ts';
import type { Requests } from '../requests/requests.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Store } from '../store/store.ts';
import type { Teams } from '../teams/teams.ts';
import type { Attempt, AuditLog } from './audit.ts';
import type { Contract, questionKey, ToolInput, ToolOutput } from './contract.ts';
import { userIdFrom } from './ids.ts';
import type { ReplyPoller } from './reply-poller.ts';
import type { GatewaySettings } from './settings.ts';
import type { Reachability } from './targets.ts';

/** What the tools work with. */
export interface Gateway {
  settings: GatewaySettings;
  /** The chats that the project's daemon listens in. */
  chats: string[];
  store: Store;
  teams: Teams;
  outbox: Outbox;
  requests: Requests;
  reach: Reachability;
  poller: ReplyPoller;
  audit: AuditLog;
  secrets: Secrets;
  log: Log;
  /** In a project: gives the gateway over the user's own store, if a request is there. */
  earlier: { holderOf(id: string): Promise<Gateway | undefined> } | null;
}

/** One call of a tool. */
export interface GatewayCall extends Gateway {
  attempt: Attempt;
  cancelled: AbortSignal;
}

export type ToolWork<Tool extends Contract> = (call: GatewayCall, input: ToolInput<Tool>) => Promise<ToolOutput<Tool>>;

/** What the gateway keeps with a request. */
export interface ClientDetail {
  /** The person, as the allowlist names them. */
  target: string;
  tool?: string;
  agent?: string;
  actionFingerprint?: string;
}

export type GatewayRequest = Request & { client: ClientDetail };
export type Found<Holder> = { holder: Holder; request: GatewayRequest } | { notFound: string };

/**
 * A client's request, and the same parts over the store that holds it. With a key it is a question, which exists only
 * for someone who names its person, tool and agent. Without, it is an approval.
 */
export async function findRequest<Holder extends Pick<Gateway, 'requests' | 'store' | 'earlier'>>(
  given: Holder,
  id: string,
  key?: Record<keyof typeof questionKey, string>,
): Promise<Found<Holder>> {
  const holder = given.requests.get(id) ? given : { ...given, ...(await given.earlier?.holderOf(id)) };
  const request = holder.requests.get(id) as GatewayRequest | undefined;
  if (request?.requester.type === 'client' && request.type === (key ? 'question' : 'approval')) {
    const { tool, agent } = request.client;
    if (!key || (tool === key.tool_name && agent === key.requester_agent_id && wasPutTo(request, key.target_user_id)))
      return { holder, request };
  }
  const what = key
    ? 'No question has this id, target_user_id, tool_name and requester_agent_id.'
    : 'No approval has this id.';
  const elsewhere = 'A request made in another project, or with another XDG_DATA_HOME, is in another.';
  return { notFound: `${what} The store in ${given.store.folder} was searched. ${elsewhere}` };
}

export function wasPutTo({ client, responders }: GatewayRequest, user: string): boolean {
  return [client.target, ...responders.map(({ id }) => id)].includes(userIdFrom(user));
}
