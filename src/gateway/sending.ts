import { randomBytes } from 'node:crypto';
import { DELIVERY_MS } from '../outbox/retry-policy.ts';
import type { NewRequest } from '../requests/requests.ts';
import { deadlineSignal, HOUR, SECOND } from '../runtime/time.ts';
import { count, duration } from '../runtime/words.ts';
import type { Store } from '../store/store.ts';
import { conversationOf } from '../teams/address.ts';
import { NOTES } from '../teams/graph/directory.ts';
import { type Block, text } from '../teams/post.ts';
import { Denial } from './audit.ts';
import type { ASK, NOTIFY, REQUEST_APPROVAL, ToolOutput } from './contract.ts';
import type { ClientDetail, GatewayCall, ToolWork } from './gateway.ts';
import { allowedChannel, allowedUser, inTime, placeToAsk, placeToNotify } from './targets.ts';

const SEVERITIES = { info: 'ℹ️', low: '🟢 Low:', medium: '🟡 Medium:', high: '🟠 High:', critical: '🔴 Critical:' };

export const DRY_RUN =
  "Dry run: nothing was sent to Teams. The server's owner can set MSTEAMS_NOTIFICATION_DRY_RUN=false.";

const heading = (value: string): Block => ({ type: 'heading', text: value });
const randomId = (bytes: number): string => randomBytes(bytes).toString('base64url');

export const notify: ToolWork<typeof NOTIFY> = async (call, input) => {
  const { settings, store, outbox, attempt } = call;
  const { target_type, target_id, title, message, severity } = input;
  const target = (target_type === 'user' ? allowedUser : allowedChannel)(settings, target_id);
  attempt.target = typeof target === 'string' ? target : target.channelId;
  attempt.subject = `notif-${randomId(9)}`;
  const named = { notification_id: attempt.subject, target_type, target_id, dry_run: settings.dryRun };
  if (settings.dryRun) return { status: 'success', ...named, delivered: false, reason: DRY_RUN };

  attempt.start();
  const { address, id } = await inTime(() => placeToNotify(call, target), call.cancelled);
  const blocks = [heading(`${SEVERITIES[severity]} ${title}`), text(message)];
  const post = store.transaction(() => {
    spendQuota(store, id, settings.hourlyLimit);
    return outbox.add(address, { kind: 'notice', blocks }, { failFast: true });
  });
  return { ...named, ...(await deliveryOf(call, post)) };
};

export const ask: ToolWork<typeof ASK> = async (call, input) => {
  const { target_user_id, question, tool_name: tool, requester_agent_id: agent } = input;
  const id = randomId(32);
  const blocks = [heading(`❓ A question ${agent === 'unknown' ? 'for you' : `from ${agent}`}`), text(question)];
  const opened = await open(call, input, { id, type: 'question', blocks, client: { tool, agent } });
  return { request_id: id, target_user_id, ...opened };
};

export const requestApproval: ToolWork<typeof REQUEST_APPROVAL> = async (call, input) => {
  const { title, description, risk_level, action_fingerprint: actionFingerprint } = input;
  const id = `app-${randomBytes(6).toString('hex')}`;
  const blocks = [heading(`🔐 Approval needed: ${title}`), text(description)];
  if (risk_level) blocks.push(text(`Risk: ${risk_level}`));
  const opened = await open(call, input, { id, type: 'approval', blocks, client: { actionFingerprint } });
  return { approval_id: id, ...opened };
};

type NewClientRequest = Pick<NewRequest, 'id' | 'type' | 'blocks'> & { client: Omit<ClientDetail, 'target'> };
type Opened = Omit<ToolOutput<typeof ASK>, 'state'> & { state: 'pending' | 'failed' };

async function open(
  call: GatewayCall,
  input: { target_user_id: string; expires_in_seconds: number },
  asking: NewClientRequest,
): Promise<Opened> {
  const { settings, store, requests, teams, poller, attempt } = call;
  const target = allowedUser(settings, input.target_user_id);
  attempt.target = target;
  attempt.subject = asking.id;
  attempt.start();
  const { address, person, detour } = settings.dryRun
    ? { address: null, person: { id: target, name: null }, detour: null }
    : await inTime(() => placeToAsk(call, target), call.cancelled);

  // Where the daemon listens, a plain reply may be people's own talk, or an instruction.
  const shared = address?.kind === 'chat' && call.chats.includes(address.chatId);
  const { post, deadline } = store.transaction(() => {
    if (address) spendQuota(store, person.id, settings.hourlyLimit);
    return requests.open({
      ...asking,
      address: shared ? { ...address, shared } : address,
      requester: { type: 'client' },
      responders: [person],
      needsCode: shared || (address !== null && conversationOf(address) === conversationOf(NOTES)),
      client: { ...asking.client, target },
      expiresAt: teams.source.now() + input.expires_in_seconds * SECOND,
    });
  });
  const opened = { state: 'pending', expires_at: new Date(deadline).toISOString(), dry_run: !post } as const;
  if (!post || !address) return { status: 'success', ...opened, delivered: false, reason: DRY_RUN };

  poller.want(conversationOf(address));
  const { status, delivered, reason } = await deliveryOf(call, post);
  if (status === 'error') return { status, ...opened, state: 'failed', delivered, reason };
  return { status: 'success', ...opened, delivered, reason: [reason, detour].filter(Boolean).join(' ') || null };
}

async function deliveryOf(
  { outbox, cancelled }: GatewayCall,
  post: number,
): Promise<{ status: 'success' | 'pending' | 'error'; delivered: boolean | null; reason: string | null }> {
  const { state, error, doubted } = await outbox.outcome(post, deadlineSignal(DELIVERY_MS, cancelled));
  if (state === 'sent') return { status: 'success', delivered: true, reason: null };
  if (state === 'dropped') return { status: 'error', delivered: doubted ? null : false, reason: error };
  return { status: 'pending', delivered: null, reason: underWay(error) };
}

export function underWay(error: string | null): string {
  return `Delivery is still under way and will be retried, so do not send it again. ${error ?? ''}`.trim();
}

/** Counts one post to a person or channel, across all processes, or refuses it. Call it in the post's transaction. */
function spendQuota(store: Store, target: string, hourlyLimit: number): void {
  const now = Date.now();
  // An entry far in the future comes from a clock that has since been set back.
  store.run('DELETE FROM quota WHERE target = ? AND abs(spent_at - ?) >= ?', target, now, HOUR);
  const oldest = store.get<{ spent_at: number }>(
    'SELECT spent_at FROM quota WHERE target = ? ORDER BY spent_at DESC LIMIT 1 OFFSET ?',
    target,
    hourlyLimit - 1,
  );
  if (oldest) {
    throw new Denial(
      `This target has had ${count(hourlyLimit, 'message')} in the last hour, which is MSTEAMS_MAX_MESSAGES_PER_HOUR.`,
      `Try again in ${duration(oldest.spent_at + HOUR - now)}.`,
    );
  }
  store.run('INSERT INTO quota VALUES (?, ?)', target, now);
}
