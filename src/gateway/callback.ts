import { createHash, timingSafeEqual } from 'node:crypto';
import { Hono } from 'hono';
import * as z from 'zod';
import type { Log } from '../daemon/log.ts';
import type { Answer } from '../requests/request.ts';
import type { Requests } from '../requests/requests.ts';
import { tryJson } from '../runtime/files.ts';
import { Problem } from '../runtime/problem.ts';
import { AuditLog } from '../store/audit.ts';
import type { Person } from '../teams/message.ts';
import type { Teams } from '../teams/teams.ts';
import { Attempt, Denial } from './attempt.ts';
import { asker, id, words } from './fields.ts';
import {
  findApproval,
  findQuestion,
  type GatewayRequest,
  NO_SUCH_APPROVAL,
  NO_SUCH_QUESTION,
  wasPutTo,
} from './origin.ts';
import type { Settings } from './settings.ts';

interface Answering {
  requests: Requests;
  teams: Teams;
}

const HEADER = 'X-MSTEAMS-MCP-SECRET';

const decisionBody = z.object({
  approval_id: id,
  decision: z.enum(['approved', 'rejected']),
  sender_user_id: id,
  reason: z.string().trim().optional(),
});
const replyBody = z.object({ reply_to: id, text: words(100_000), ...asker });

/** POST /api/messages, by which another program hands over a person's answer. `shared`: a bot's route follows it. */
export function callback(core: Answering, settings: Settings, log: Log, { shared }: { shared: boolean }): Hono {
  const audit = new AuditLog(settings.auditPath);
  return new Hono().post('/api/messages', async (c, next) => {
    const secret = c.req.header(HEADER);
    if (shared && secret === undefined) return next();
    // A bot's port is public, and any web page can reach a local one: neither is let off the secret.
    const waived = !settings.requireSecret && !shared && !c.req.header('origin');
    if (!waived && !matches(secret, settings.secret)) {
      const detail = `${HEADER} is missing or wrong, or MSTEAMS_INBOUND_SHARED_SECRET is not set.`;
      new Attempt(audit, log, 'callback', {}).fail(new Denial(detail));
      return c.json({ detail }, 401);
    }

    const body = z.looseObject({}).safeParse(tryJson(await c.req.text())).data;
    const event = body?.approval_id ? 'approval_callback' : body?.reply_to ? 'reply_callback' : 'callback';
    const attempt = new Attempt(audit, log, event, body ?? {});
    if (!body) return c.json({ detail: attempt.fail(new Problem('The body must be a JSON object.')).reason }, 400);
    try {
      const take = { approval_callback: takeDecision, reply_callback: takeReply, callback: () => receipt(body) }[event];
      const result = take(core, attempt);
      attempt.end('success');
      return c.json({ status: 'received', ...result });
    } catch (error) {
      return c.json({ status: 'error', reason: attempt.fail(error).reason });
    }
  });
}

function matches(given: string | undefined, secret: string | null): boolean {
  const digest = (value: string): Buffer => createHash('sha256').update(value).digest();
  return Boolean(given && secret && timingSafeEqual(digest(given), digest(secret)));
}

function receipt(body: Record<string, unknown>): object {
  return { message_id: typeof body.id === 'string' ? body.id : null, timestamp: new Date() };
}

function takeDecision(core: Answering, attempt: Attempt): object {
  const { approval_id, decision, sender_user_id, reason } = attempt.parse(decisionBody);
  const request = findApproval(core.requests, approval_id);
  if (!request) throw new Problem(NO_SUCH_APPROVAL);
  attempt.subject = request.id;
  if (!wasPutTo(request, sender_user_id)) throw new Denial('Only the person who was asked can decide.');
  record(core, attempt, request, { state: decision, text: reason || null });
  return { approval_id, decision };
}

function takeReply(core: Answering, attempt: Attempt): object {
  const reply = attempt.parse(replyBody);
  const request = findQuestion(core.requests, reply.reply_to, reply);
  if (!request) throw new Problem(NO_SUCH_QUESTION);
  attempt.subject = request.id;
  record(core, attempt, request, { state: 'answered', text: reply.text });
  return { request_id: request.id };
}

function record(
  { requests, teams }: Answering,
  attempt: Attempt,
  { id, responders }: GatewayRequest,
  answer: Pick<Answer, 'state' | 'text'>,
): void {
  attempt.start();
  const result = requests.answer(id, { ...answer, by: responders[0] as Person, at: teams.now(), reach: 'once' });
  if (result === 'late') throw new Denial('The request has expired.');
  if (result !== 'taken') throw new Denial(`The request is already ${requests.get(id)?.state}.`);
}
