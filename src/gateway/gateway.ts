import type { Log } from '../daemon/log.ts';
import type { Outbox } from '../outbox/outbox.ts';
import type { Request } from '../requests/request.ts';
import type { Requests } from '../requests/requests.ts';
import type { Secrets } from '../secrets/secrets.ts';
import type { Store } from '../store/store.ts';
import type { Teams } from '../teams/teams.ts';
import type { Access } from './access.ts';
import type { Attempt, AuditLog } from './audit.ts';
import type { questionKey } from './contract.ts';
import { userIdFrom } from './ids.ts';
import type { ReplyPoller } from './reply-poller.ts';
import type { GatewaySettings } from './settings.ts';

/** What the tools work with. */
export interface Gateway {
  settings: GatewaySettings;
  store: Store;
  teams: Teams;
  outbox: Outbox;
  requests: Requests;
  access: Access;
  poller: ReplyPoller;
  audit: AuditLog;
  secrets: Secrets;
  log: Log;
  /** In a project: gives the gateway over the user's own store, if a request is there. */
  earlier: { holderOf(id: string): Promise<Gateway | undefined> } | null;
}

/** One call of a tool. */
export interface ToolCall extends Gateway {
  attempt: Attempt;
  cancelled: AbortSignal;
}

/** What the gateway keeps with a request. */
export interface ClientDetail {
  /** The person, as the allowlist names them. */
  target: string;
  tool?: string;
  agent?: string;
  actionFingerprint?: string;
}

export type GatewayRequest = Request & { origin: ClientDetail };

type QuestionKey = Record<keyof typeof questionKey, string>;

/** The same parts, over whichever store holds this request. */
export async function holding<Parts extends Pick<Gateway, 'requests' | 'earlier'>>(
  parts: Parts,
  id: string,
): Promise<Parts> {
  return parts.requests.get(id) ? parts : { ...parts, ...(await parts.earlier?.holderOf(id)) };
}

function find(requests: Requests, id: string, type: 'question' | 'approval'): GatewayRequest | undefined {
  const request = requests.get(id);
  return request?.requester.type === 'client' && request.type === type ? (request as GatewayRequest) : undefined;
}

export function findApproval(requests: Requests, id: string): GatewayRequest | undefined {
  return find(requests, id, 'approval');
}

/** A question exists only for someone who names its person, tool and agent. */
export function findQuestion(requests: Requests, id: string, key: QuestionKey): GatewayRequest | undefined {
  const request = find(requests, id, 'question');
  const theirs = request?.origin.tool === key.tool_name && request.origin.agent === key.requester_agent_id;
  return theirs && wasPutTo(request, key.target_user_id) ? request : undefined;
}

export function wasPutTo({ origin, responders }: GatewayRequest, user: string): boolean {
  return [origin.target, ...responders.map(({ id }) => id)].includes(userIdFrom(user));
}

/** The store depends on the folder that a server starts in, and on where it takes the data folder to be. */
const searched = ({ folder }: Store): string =>
  `The store in ${folder} was searched. A request made in another project, or with another XDG_DATA_HOME, is in another.`;

export const noSuchQuestion = (store: Store): string =>
  `No question has this id, target_user_id, tool_name and requester_agent_id. ${searched(store)}`;
export const noSuchApproval = (store: Store): string => `No approval has this id. ${searched(store)}`;
