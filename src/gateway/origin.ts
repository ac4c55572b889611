import { CONFIG_FILE } from '../config/project.ts';
import type { Request } from '../requests/request.ts';
import type { Requests } from '../requests/requests.ts';
import type { Store } from '../store/store.ts';
import { userIdFrom } from './ids.ts';

/** What the gateway keeps with a request. */
export interface Origin {
  /** The person, as the allowlist names them. */
  target: string;
  tool?: string;
  agent?: string;
  actionFingerprint?: string;
}

export type GatewayRequest = Request & { origin: Origin };

export interface Asker {
  target_user_id: string;
  tool_name: string;
  requester_agent_id: string;
}

function find(requests: Requests, id: string, type: 'question' | 'approval'): GatewayRequest | undefined {
  const request = requests.get(id);
  return request?.requester.type === 'client' && request.type === type ? (request as GatewayRequest) : undefined;
}

export function findApproval(requests: Requests, id: string): GatewayRequest | undefined {
  return find(requests, id, 'approval');
}

/** A question exists only for someone who names its person, tool and agent. */
export function findQuestion(requests: Requests, id: string, asker: Asker): GatewayRequest | undefined {
  const request = find(requests, id, 'question');
  const theirs = request?.origin.tool === asker.tool_name && request.origin.agent === asker.requester_agent_id;
  return theirs && wasPutTo(request, asker.target_user_id) ? request : undefined;
}

export function wasPutTo({ origin, responders }: GatewayRequest, user: string): boolean {
  return [origin.target, ...responders.map(({ id }) => id)].includes(userIdFrom(user));
}

/** The store changes with the folder that a server starts in, and when `setup` adds a config there. */
const searched = ({ folder }: Store): string =>
  `The store in ${folder} was searched. A request made in another project, or before this one had a ${CONFIG_FILE}, is in another.`;

export const noSuchQuestion = (store: Store): string =>
  `No question has this id, target_user_id, tool_name and requester_agent_id. ${searched(store)}`;
export const noSuchApproval = (store: Store): string => `No approval has this id. ${searched(store)}`;
