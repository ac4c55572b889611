import type { HttpReply, HttpRequest } from '../runtime/http-client.ts';
import { Problem } from '../runtime/problem.ts';
import { SECOND } from '../runtime/time.ts';
import { ALERT_VARIABLE } from '../secrets/values.ts';
import { failureOf, retryAfterMs, TeamsError } from './errors.ts';
import { exchange, isLoopback } from './http.ts';

/** What the owner's phone shows. */
export interface Alert {
  words: string;
  link?: string;
}

const DEADLINE_MS = 15 * SECOND;
const COPY_AGAIN = `In Teams, open Workflows, check that the workflow is on, and copy its whole URL into ${ALERT_VARIABLE}.`;

/** The owner's Workflows webhook. No error quotes it, as it is a secret. */
export function alertUrl(): URL {
  const value = process.env[ALERT_VARIABLE]?.trim() ?? '';
  const url = /[\s"'`]/.test(value) ? null : URL.parse(value);
  if (!url || !(url.protocol === 'https:' || isLoopback(url)) || url.username || url.password) {
    throw new Problem(`${ALERT_VARIABLE} must be an https:// URL, with no spaces, quotes or user name.`, COPY_AGAIN);
  }
  return url;
}

/** Posts once. Workflows answers before the flow has run, so only the phone shows that it arrived. */
export async function ring(url: URL, { words, link }: Alert): Promise<void> {
  const content = {
    type: 'AdaptiveCard',
    version: '1.4',
    // A TextRun is never read as Markdown, so a person's name stays text.
    body: [{ type: 'RichTextBlock', inlines: [{ type: 'TextRun', text: words.replace(/[{}<>]/g, '') }] }],
    actions: link ? [{ type: 'Action.OpenUrl', title: 'Open in Teams', url: link }] : [],
  };
  const attachments = [{ contentType: 'application/vnd.microsoft.card.adaptive', content }];
  const response = await call(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ type: 'message', attachments }),
  });
  if (response.ok) return;
  const { status } = response;
  const hint =
    status === 401 ? `Let "Anyone" trigger the workflow. ${COPY_AGAIN}` : status < 500 ? COPY_AGAIN : undefined;
  const failure = status === 503 ? 'unsent' : failureOf(status);
  throw new TeamsError(failure, `The alert webhook answered ${status}.`, hint, retryAfterMs(response));
}

/** Whether the webhook's host answers. The call leaves out the path, so that it cannot start the flow. */
export async function reachWebhook({ origin }: URL): Promise<void> {
  await call(new URL(origin), { method: 'HEAD' });
}

const call = (url: URL, init: HttpRequest): Promise<HttpReply> =>
  exchange('The alert webhook', url, init, { deadlineMs: DEADLINE_MS });
