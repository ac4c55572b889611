import type { Answer, Request } from '../requests/request.ts';
import { deadlineSignal, SECOND } from '../runtime/time.ts';
import type { ApprovalState, GET_APPROVAL, GET_REPLY, QuestionState } from './contract.ts';
import { findRequest, type GatewayCall, type GatewayRequest, type ToolWork } from './gateway.ts';
import { DRY_RUN, underWay } from './sending.ts';

type RequestProgress<State> = {
  status: 'success';
  state: State;
  dry_run: boolean;
  reason: string | null;
  answer: Answer | null;
};

/** How long a look-up waits for a first read of Teams, whatever its `wait_seconds`. */
const CATCH_UP_MS = 15 * SECOND;

export const getReply: ToolWork<typeof GET_REPLY> = async (call, { request_id, wait_seconds, ...key }) => {
  const found = await findRequest(call, request_id, key);
  if ('notFound' in found) {
    call.attempt.event = 'reply_lookup_denied';
    return { status: 'error', request_id, state: 'not_found', reply: null, reason: found.notFound };
  }
  const { answer, ...progress } = await progressOf<QuestionState>(found.holder, found.request, wait_seconds);
  call.attempt.event = answer ? 'reply_lookup_success' : 'reply_lookup_other';
  return { ...progress, request_id, reply: answer?.text ?? null };
};

export const getApproval: ToolWork<typeof GET_APPROVAL> = async (call, { approval_id, wait_seconds }) => {
  const found = await findRequest(call, approval_id);
  if ('notFound' in found) return { status: 'success', approval_id, state: 'not_found', reason: found.notFound };
  const { answer, reason, ...progress } = await progressOf<ApprovalState>(found.holder, found.request, wait_seconds);
  const action_fingerprint = found.request.client.actionFingerprint;
  return { ...progress, approval_id, reason: answer ? answer.text : reason, action_fingerprint };
};

/** How a request stands, once Teams has been read and the wait is over. */
async function progressOf<State>(
  call: GatewayCall,
  found: GatewayRequest,
  waitSeconds: number,
): Promise<RequestProgress<State>> {
  const { requests, poller, attempt, cancelled } = call;
  attempt.target = found.client.target;
  attempt.subject = found.id;
  if (found.state === 'open') {
    await Promise.all([
      poller.catchUp(found, deadlineSignal(CATCH_UP_MS, cancelled)),
      waitSeconds && requests.closed(found.id, deadlineSignal(waitSeconds * SECOND, cancelled)),
    ]);
  }
  const request = requests.get(found.id) ?? found;
  const { answer, post } = request;
  const state = ({ open: 'pending', void: 'failed' }[request.state as string] ?? request.state) as State;
  return { status: 'success', state, dry_run: !post, answer, reason: answer ? null : whyUnanswered(call, request) };
}

/** Null when all is well, and the person has simply not answered. */
function whyUnanswered({ outbox, poller, reach, settings }: GatewayCall, request: Request): string | null {
  if (!request.post) return DRY_RUN;
  const { error } = outbox.delivery(request.post);
  if (request.state === 'void') return error ?? 'It could not be posted.';
  if (request.state === 'expired')
    return request.delivered ? null : `It ran out before it could be posted. ${error ?? ''}`.trim();
  if (settings.dryRun) return 'This server is in dry run, so it neither posts in Teams nor reads answers there.';
  return request.delivered ? (reach.whyUnheard() ?? poller.obstacle(request)) : underWay(error);
}
