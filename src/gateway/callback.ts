import { createHash, timingSafeEqual } from 'node:crypto';
import { type Context, Hono } from 'hono';
import * as z from 'zod';
import type { Route } from '../daemon/http.ts';
import type { Answer } from '../requests/request.ts';
import { tryJson } from '../runtime/files.ts';
import { Problem } from '../runtime/problem.ts';
import type { Person } from '../teams/message.ts';
import { Attempt, Denial } from './audit.ts';
import { id, questionKey, words } from './contract.ts';
import { type Found, findRequest, type Gateway, wasPutTo } from './gateway.ts';

type Answering = Pick<Gateway, 'requests' | 'teams' | 'store' | 'settings' | 'audit' | 'log' | 'earlier'>;

const PATH = '/api/messages';
const HEADER = 'X-MSTEAMS-MCP-SECRET';

const decisionBody = z.object({
  approval_id: id,
  decision: z.enum(['approved', 'rejected']),
  sender_user_id: id,
  reason: z.string().trim().optional(),
});
const replyBody = z.object({ reply_to: id, text: words(100_000), ...questionKey });

/** POST /api/messages, by which another program hands over a person's answer. `shared`: a bot's route follows it. */
export function callback(core: Answering, { shared }: { shared: boolean }): Route {
  const { settings, audit, log } = core;
  const isOurs = ({ req }: Context): boolean =>
    req.method === 'POST' && req.path === PATH && !(shared && req.header(HEADER) === undefined);
  const refuse = (detail: string): void => void new Attempt(audit, log, 'callback', {}).fail(new Denial(detail));
  const route: Route = new Hono();
  route.onTooBig = (c, detail) => isOurs(c) && refuse(detail);
  route.post(PATH, async (c, next) => {
    if (!isOurs(c)) return next();
    // A bot's port is public, and any web page can reach a local one: neither is let off the secret.
    const waived = !settings.requireSecret && !shared && !c.req.header('origin');
    if (!waived && !matches(c.req.header(HEADER), settings.secret)) {
      const detail = `${HEADER} is missing or wrong, or MSTEAMS_INBOUND_SHARED_SECRET is not set.`;
      refuse(detail);
      return c.json({ detail }, 401);
    }

    const body = z.looseObject({}).safeParse(tryJson(await c.req.text().catch(() => null))).data;
    const event = eventOf(body ?? {});
    const attempt = new Attempt(audit, log, event, body ?? {});
    if (!body) return c.json({ detail: attempt.fail(new Problem('The body must be a JSON object.')).reason }, 400);
    try {
      const take = { approval_callback: takeDecision, reply_callback: takeReply, callback: () => receipt(body) }[event];
      const result = await take(core, attempt);
      attempt.end('success');
      return c.json({ status: 'received', ...result });
    } catch (error) {
      return c.json({ status: 'error', reason: attempt.fail(error).reason });
    }
  });
  return route;
}

/** A body that only looks like an answer is checked as one, so that its sender hears which key is missing. */
function eventOf(body: Record<string, unknown>): 'approval_callback' | 'reply_callback' | 'callback' {
  if (body.approval_id) return 'approval_callback';
  if (body.reply_to) return 'reply_callback';
  const has = (names: RegExp): boolean =>
    Object.entries(body).some(([key, value]) => value !== null && names.test(key.replace(/[\s_-]/g, '')));
  if (has(/^(approval(id)?|decision|approved|senderuserid)$/i)) return 'approval_callback';
  return has(/^(reply(to)?|answer|(request|question|targetuser)id)$/i) ? 'reply_callback' : 'callback';
}

function matches(given: string | undefined, secret: string | null): boolean {
  const digest = (value: string): Buffer => createHash('sha256').update(value).digest();
  return Boolean(given && secret && timingSafeEqual(digest(given), digest(secret)));
}

function receipt(body: Record<string, unknown>): object {
  return { message_id: typeof body.id === 'string' ? body.id : null, timestamp: new Date() };
}

async function takeDecision(core: Answering, attempt: Attempt): Promise<object> {
  const { approval_id, decision, sender_user_id, reason } = attempt.parse(decisionBody);
  const found = await findRequest(core, approval_id);
  record(found, attempt, sender_user_id, { state: decision, text: reason || null });
  return { approval_id, decision };
}

async function takeReply(core: Answering, attempt: Attempt): Promise<object> {
  const { reply_to, text, ...key } = attempt.parse(replyBody);
  record(await findRequest(core, reply_to, key), attempt, key.target_user_id, { state: 'answered', text });
  return { request_id: reply_to };
}

function record(
  found: Found<Answering>,
  attempt: Attempt,
  sender: string,
  answer: Pick<Answer, 'state' | 'text'>,
): void {
  if ('notFound' in found) throw new Problem(found.notFound);
  const { holder, request } = found;
  attempt.subject = request.id;
  if (!wasPutTo(request, sender)) throw new Denial('Only the person who was asked can decide.');
  attempt.start();
  const by = request.responders[0] as Person;
  const objection = holder.requests.answer(request, { ...answer, by, at: holder.teams.source.now(), scope: 'once' });
  if (objection?.code === 'late') throw new Denial('The request has expired.');
  if (objection) throw new Denial(`The request is already ${holder.requests.get(request.id)?.state}.`);
}
