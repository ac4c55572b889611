import { Hono } from 'hono';
import type { Log } from '../../daemon/log.ts';
import { tryJson } from '../../runtime/files.ts';
import { explain } from '../../runtime/problem.ts';
import { conversationOf } from '../address.ts';
import { TeamsError } from '../errors.ts';
import type { TeamsEvent, Verdict } from '../teams.ts';
import type { Activity } from './activity.ts';
import { clickSchema } from './compose.ts';
import { addressOf, authorOf, eventOf, type Us } from './convert.ts';
import type { Inbox } from './inbox.ts';
import type { Verifier } from './verify.ts';

/** Why a click on the request with this code will not count, in words for whoever clicked. Null if it will. */
export type Objection = (conversation: string, code: string, verdict: Verdict) => Promise<string | null>;

interface Parts {
  us: Us;
  verifier: Verifier;
  inbox: Inbox;
  log: Log;
  now(): number;
  keepServiceUrl(url: string): void;
  objection: Objection;
}

/** `/api/messages`: verifies an activity, stores what it means, and answers without waiting for it to be heard. */
export function botEndpoint(parts: Parts): Hono {
  const { us, verifier, inbox } = parts;
  const logged = new Set<string>();
  // Anyone can reach this address, so each cause is logged once.
  const logOnce = (line: string): void => {
    if (!logged.has(line)) parts.log(line);
    logged.add(line);
  };

  return new Hono().post('/api/messages', async (c) => {
    const body = tryJson(await c.req.text());
    const verified = await verifier.verify(c.req.header('authorization'), body).catch((error: unknown) => {
      if (error instanceof TeamsError) return error;
      throw error;
    });
    if (verified instanceof TeamsError) {
      logOnce(`An activity could not be verified. ${explain(verified)}`);
      return c.json({ detail: 'The token cannot be checked now.' }, 503);
    }
    if ('refused' in verified) {
      logOnce(`An activity was refused: ${verified.refused}.`);
      return c.json({ detail: 'Unauthorized.' }, 401);
    }

    const { activity } = verified;
    const { type, id, timestamp, conversation } = activity;
    parts.keepServiceUrl(activity.serviceUrl);
    const at = Date.parse(timestamp ?? '') || parts.now();
    const address = addressOf(activity, us);
    // An edit or a deletion bears the id of its message.
    const key = JSON.stringify([type, conversation.id, id, type === 'message' ? null : at]);
    const keep = (event: TeamsEvent): void => inbox.add(key, { conversation: conversationOf(address), event });

    if (type === 'invoke') {
      if (activity.name !== 'adaptiveCard/action') return c.body(null, 501);
      const value = await click(activity, at, parts, keep);
      return c.json({ statusCode: 200, type: 'application/vnd.microsoft.activity.message', value });
    }
    const event = eventOf(activity, us, at);
    if (event) keep(event);
    if (event && address.kind === 'channel' && !us.channels.some((one) => one.channelId === address.channelId)) {
      logOnce(`${address.channelId} is not in teamsConfig, so instructions there are not taken.`);
    }
    return c.body(null, 200);
  });
}

/** Resolves to words that only the person who clicked will see. Everyone sees the card change afterwards. */
async function click(activity: Activity, at: number, parts: Parts, keep: (event: Verdict) => void): Promise<string> {
  const action = clickSchema.safeParse(activity.value).data?.action;
  const by = authorOf(activity);
  if (!action || !activity.replyToId) return 'I do not know this button.';
  if (!by) return 'I cannot tell who you are, so that does not count.';
  const { verb, data } = action;
  if (verb === 'answer' && !data.answer) return 'Write your answer in the box first.';
  const verdict: Verdict = {
    type: 'verdict',
    messageId: activity.replyToId,
    by: { id: by.id, name: by.name },
    approve: verb !== 'reject' && verb !== 'answer',
    scope: verb === 'turn' || verb === 'always' ? verb : 'once',
    text: data.answer,
    at,
  };
  const objection = await parts.objection(conversationOf(addressOf(activity, parts.us)), data.code, verdict);
  if (!objection) keep(verdict);
  return objection ?? 'Thanks, I have your answer.';
}
