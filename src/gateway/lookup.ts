import { SECOND, withDeadline } from '../runtime/time.ts';
import type { GET_APPROVAL, GET_REPLY, ToolInput, ToolOutput } from './contract.ts';
import {
  findApproval,
  findQuestion,
  type GatewayRequest,
  holding,
  noSuchApproval,
  noSuchQuestion,
  type ToolCall,
} from './gateway.ts';
import { DRY_RUN, underWay } from './sending.ts';

/** How long a look-up waits for a first read of Teams, whatever its `wait_seconds`. */
const CATCH_UP_MS = 15 * SECOND;

export async function getReply(
  given: ToolCall,
  input: ToolInput<typeof GET_REPLY>,
): Promise<ToolOutput<typeof GET_REPLY>> {
  const { request_id, wait_seconds } = input;
  const call = await holding(given, request_id);
  const found = findQuestion(call.requests, request_id, input);
  if (!found) {
    call.attempt.event = 'reply_lookup_denied';
    return { status: 'error', request_id, state: 'not_found', reply: null, reason: noSuchQuestion(call.store) };
  }
  const request = await latest(call, found, wait_seconds);
  call.attempt.event = request.answer ? 'reply_lookup_success' : 'reply_lookup_other';
  const { state, ...rest } = progressOf(call, request);
  return {
    ...rest,
    request_id,
    state: state as ToolOutput<typeof GET_REPLY>['state'],
    reply: request.answer?.text ?? null,
  };
}

export async function getApproval(
  given: ToolCall,
  input: ToolInput<typeof GET_APPROVAL>,
): Promise<ToolOutput<typeof GET_APPROVAL>> {
  const { approval_id, wait_seconds } = input;
  const call = await holding(given, approval_id);
  const found = findApproval(call.requests, approval_id);
  if (!found) return { status: 'success', approval_id, state: 'not_found', reason: noSuchApproval(call.store) };
  const request = await latest(call, found, wait_seconds);
  const { state, reason, ...rest } = progressOf(call, request);
  return {
    ...rest,
    approval_id,
    state: state as ToolOutput<typeof GET_APPROVAL>['state'],
    reason: request.answer ? request.answer.text : reason,
    action_fingerprint: request.origin.actionFingerprint,
  };
}

async function latest(call: ToolCall, request: GatewayRequest, waitSeconds: number): Promise<GatewayRequest> {
  const { requests, poller, attempt, cancelled } = call;
  attempt.target = request.origin.target;
  attempt.subject = request.id;
  if (request.state !== 'open') return request;
  await Promise.all([
    withDeadline(CATCH_UP_MS, cancelled, (signal) => poller.catchUp(request, signal)),
    waitSeconds && withDeadline(waitSeconds * SECOND, cancelled, (signal) => requests.closed(request.id, signal)),
  ]);
  return { ...request, ...requests.get(request.id), origin: request.origin };
}

function progressOf(
  call: ToolCall,
  request: GatewayRequest,
): { status: 'success'; state: string; dry_run: boolean; reason: string | null } {
  const state = { open: 'pending', void: 'failed' }[request.state as string] ?? request.state;
  return {
    status: 'success',
    state,
    dry_run: !request.post,
    reason: request.answer ? null : whyUnanswered(call, request),
  };
}

/** Null when all is well, and the person has simply not answered. */
function whyUnanswered({ outbox, poller, access, settings }: ToolCall, request: GatewayRequest): string | null {
  if (!request.post) return DRY_RUN;
  const { error } = outbox.delivery(request.post);
  if (request.state === 'void') return error ?? 'It could not be posted.';
  if (request.state === 'expired')
    return request.delivered ? null : `It ran out before it could be posted. ${error ?? ''}`.trim();
  if (settings.dryRun) return 'This server is in dry run, so it neither posts in Teams nor reads answers there.';
  return request.delivered ? (access.whyUnheard() ?? poller.obstacle(request)) : underWay(error);
}
