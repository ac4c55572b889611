import type { Conversation, StoredMessage } from '../conversation.ts';
import { messagePath, type Tenant } from '../tenant.ts';
import { readPage, takePage } from './paging.ts';
import { collection, messagePayload, type Payload } from './payload.ts';
import { allowQuery, type GraphContext, Refusal } from './request.ts';

export function listThreads(tenant: Tenant, c: GraphContext, channel: Conversation): Payload {
  allowQuery(c, ['$top', '$expand', '$skiptoken']);
  const expand = c.req.query('$expand');
  if (expand !== undefined && expand !== 'replies') throw new Refusal(400, `Cannot expand '${expand}'.`);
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
  return { 'replies@odata.count': replies.length || undefined, 'replies@odata.nextLink': nextLink, replies };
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
  if (orderBy && !field) throw new Refusal(400, `QueryOptions to order by '${orderBy}' is not supported.`);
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
    throw new Refusal(400, `The filter '${clause}' is not supported.`);
  }
  return { field, admits: (at) => (operator === 'gt' ? at > limit : at < limit) };
}
