import type { Conversation, StoredMessage } from '../conversation.ts';
import { messagePath, type Tenant } from '../tenant.ts';
import type { Position, Timeline } from '../timeline.ts';
import { collection, messagePayload, type Payload } from './payload.ts';
import { allowQuery, type GraphContext, HttpError } from './request.ts';

export function listThreads(tenant: Tenant, c: GraphContext, channel: Conversation): Payload {
  allowQuery(c, ['$top', '$expand', '$skiptoken']);
  const expand = c.req.query('$expand');
  if (expand !== undefined && expand !== 'replies') throw new HttpError(400, `Cannot expand '${expand}'.`);
  const timeline = tenant.options.order === 'activity' ? channel.byActivity : channel.byCreation;
  const { messages, nextLink } = readPage(tenant, timeline, new URL(c.req.url));
  const roots = messages.map((root) => ({ ...messagePayload(root), ...(expand && inlineReplies(tenant, root)) }));
  return collection(roots, nextLink);
}

function inlineReplies(tenant: Tenant, root: StoredMessage): Payload {
  const url = new URL(`/v1.0${messagePath(root)}/replies`, tenant.origin);
  const { messages, nextLink } = takePage(tenant, root.conversation.repliesTo(root), url, tenant.options.inlineReplies);
  const replies = messages.map(messagePayload);
  if (nextLink && tenant.options.omitRepliesLink) return { replies };
  const count = tenant.options.omitRepliesCount ? 0 : replies.length;
  return { 'replies@odata.count': count || undefined, 'replies@odata.nextLink': nextLink, replies };
}

export function listReplies(tenant: Tenant, c: GraphContext, root: StoredMessage): Payload {
  allowQuery(c, ['$top', '$skiptoken']);
  const { messages, nextLink } = readPage(tenant, root.conversation.repliesTo(root), new URL(c.req.url));
  return collection(messages.map(messagePayload), nextLink);
}

export function listChat(tenant: Tenant, c: GraphContext, chat: Conversation): Payload {
  allowQuery(c, ['$top', '$orderby', '$filter', '$skiptoken']);
  const orderBy = c.req.query('$orderby');
  const field = orderBy && /^(lastModifiedDateTime|createdDateTime) desc$/.exec(orderBy)?.[1];
  if (orderBy && !field) throw new HttpError(400, `QueryOptions to order by '${orderBy}' is not supported.`);
  // Graph ignores a filter that comes without the matching order.
  const bounds = (c.req.query('$filter')?.split(' and ') ?? []).map(parseBound).filter((it) => it.field === field);
  const byCreation = field === 'createdDateTime';
  const { messages, nextLink } = readPage(
    tenant,
    byCreation ? chat.byCreation : chat.byActivity,
    new URL(c.req.url),
    (message) => bounds.every((bound) => bound.admits(byCreation ? message.createdAt : message.modifiedAt)),
  );
  return collection(messages.map(messagePayload), nextLink);
}

function parseBound(clause: string): { field: string; admits: (at: number) => boolean } {
  const [, field, operator, date = ''] = /^(lastModifiedDateTime|createdDateTime) (gt|lt) (\S+)$/.exec(clause) ?? [];
  const limit = Date.parse(date);
  if (!field || Number.isNaN(limit) || (field === 'createdDateTime' && operator === 'gt')) {
    throw new HttpError(400, `The filter '${clause}' is not supported.`);
  }
  return { field, admits: (at) => (operator === 'gt' ? at > limit : at < limit) };
}

/** With `shortPages`, the share of `$top` that successive pages hold. */
const SHORT_PAGES = [0.5, 0, 1, 0.1];

type MessagePage = { messages: StoredMessage[]; nextLink?: string };

/** The page of the timeline that `url` asks for, newest first. */
function readPage(
  tenant: Tenant,
  timeline: Timeline<StoredMessage>,
  url: URL,
  wanted: (message: StoredMessage) => boolean = () => true,
): MessagePage {
  const top = Number(url.searchParams.get('$top') ?? 20);
  if (!Number.isInteger(top) || top < 1 || top > 50) {
    throw new HttpError(400, "Invalid value for the Top query. The limit is '50'.");
  }
  const cursor = decode(url.searchParams.get('$skiptoken'));
  const share = tenant.options.shortPages ? (SHORT_PAGES[cursor.page % SHORT_PAGES.length] ?? 1) : 1;
  return takePage(tenant, timeline, url, Math.ceil(top * share), cursor, wanted);
}

function takePage(
  tenant: Tenant,
  timeline: Timeline<StoredMessage>,
  url: URL,
  size: number,
  cursor: SkipToken = { page: 0 },
  wanted: (message: StoredMessage) => boolean = () => true,
): MessagePage {
  const messages: StoredMessage[] = [];
  let { before } = cursor;
  for (const { item, position } of timeline.newestFirst(before)) {
    if (!tenant.shows(item) || !wanted(item)) continue;
    if (messages.length === size) return { messages, nextLink: link(tenant, url, { page: cursor.page + 1, before }) };
    messages.push(item);
    before = position;
  }
  return { messages };
}

interface SkipToken {
  page: number;
  before?: Position;
}

function link(tenant: Tenant, url: URL, { page, before }: SkipToken): string {
  const query = [...url.searchParams]
    .filter(([name]) => name !== '$skiptoken')
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}&`);
  // Real tokens hold characters that break when a client decodes or encodes them once too often.
  const token = `+${Buffer.from([page, ...(before ?? [])].join()).toString('base64')}#=`;
  return `${tenant.origin}${url.pathname}?${query.join('')}$skiptoken=${encodeURIComponent(token)}`;
}

function decode(token: string | null): SkipToken {
  if (token === null) return { page: 0 };
  const text = Buffer.from(/^\+(.+)#=$/.exec(token)?.[1] ?? '', 'base64').toString();
  const [, page, time, id] = /^(\d+)(?:,(-?\d+),(\d+))?$/.exec(text) ?? [];
  if (!page) throw new HttpError(400, 'The skip token is not valid.');
  return { page: Number(page), before: time ? [Number(time), Number(id)] : undefined };
}
