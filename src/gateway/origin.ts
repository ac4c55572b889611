import type { Request } from '../requests/request.ts';
import type { Requests } from '../requests/requests.ts';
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

/** A turn's requests for permission have other types, so they are out of the gateway's reach. */
function find(requests: Requests, id: string, type: 'question' | 'approval'): GatewayRequest | undefined {
  const request = requests.get(id);
  return request?.type === type ? (request as GatewayRequest) : undefined;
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

export const NO_SUCH_QUESTION = 'No question has this id, target_user_id, tool_name and requester_agent_id.';
export const NO_SUCH_APPROVAL = 'No approval has this id.';
