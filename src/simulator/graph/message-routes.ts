import { Hono } from 'hono';
import { z } from 'zod';
import type { ChannelPlace, ChatPlace, Conversation, NewMessage, StoredMessage } from '../conversation.ts';
import { escapeHtml, rewriteHtml, without } from '../html.ts';
import type { Tenant } from '../tenant.ts';
import { listChat, listReplies, listThreads } from './message-lists.ts';
import { messagePayload, quoteOf } from './payload.ts';
import { allowQuery, type GraphContext, type GraphEnv, HttpError, readBody, type Throttle } from './request.ts';
import { requireConsent, requireScope } from './tokens.ts';

type Action = 'list' | 'get' | 'post' | 'edit' | 'react';

function acceptedScopes(tenant: Tenant, inChat: boolean, action: Action): string[] {
  const group = 'Group.ReadWrite.All';
  if (action === 'post') return inChat ? ['ChatMessage.Send', 'Chat.ReadWrite', group] : ['ChannelMessage.Send', group];
  if (action === 'react') return ['ChannelMessage.Send'];
  if (action === 'edit') {
    return [inChat ? 'Chat.ReadWrite' : 'ChannelMessage.ReadWrite', ...(tenant.options.azChangesPosts ? [group] : [])];
  }
  if (inChat) return ['Chat.Read', 'Chat.ReadWrite'];
  return ['ChannelMessage.Read.All', ...(tenant.options.azReadsChannels ? ['Group.Read.All', group] : [])];
}

export function findChannel(tenant: Tenant, c: GraphContext): Conversation<ChannelPlace> {
  const channel = tenant.channels.get(c.req.param('channel') ?? '');
  if (channel && channel.place.teamId === c.req.param('team')?.toLowerCase()) return channel;
  throw new HttpError(404, 'No such team or channel was found.');
}

export function findChat(tenant: Tenant, c: GraphContext): Conversation<ChatPlace> {
  const { user } = c.var.grant;
  const chat = tenant.chat(c.req.param('chat') ?? '', user);
  if (!chat) throw new HttpError(404, 'No such chat was found.');
  if (!chat.place.members.includes(user)) throw new HttpError(403, 'The caller is not a member of the chat.');
  return chat;
}

/** Everything below `…/messages`, for a channel or for a chat. */
export function messageRoutes(tenant: Tenant, throttle: Throttle, kind: 'channel' | 'chat'): Hono<GraphEnv> {
  const inChat = kind === 'chat';

  function admit(c: GraphContext, action: Action): Conversation {
    const { app } = c.var.grant;
    if (app) requireConsent(app, action === 'list' || action === 'get' ? c.req.param('channel') : undefined);
    else requireScope(c.var.grant, acceptedScopes(tenant, inChat, action));
    const conversation = (inChat ? findChat : findChannel)(tenant, c);
    const row = action === 'list' || action === 'get' ? action : 'write';
    throttle.spend([`${row} ${conversation.path}`, ...(row === 'list' ? [] : [`${row} ${c.var.grant.user.id}`])]);
    return conversation;
  }

  function find(c: GraphContext, action: Action): StoredMessage {
    const { root = '', reply } = c.req.param() as Record<string, string>;
    const message = admit(c, action).find(reply ?? root);
    // A writer may use an id that it was just given, although no list shows it yet.
    const found = message && (action === 'get' ? tenant.shows(message) : message.deletedAt === null);
    if (!found || message.threadId !== root) throw new HttpError(404, 'No such message was found.');
    return message;
  }

  function findOwn(c: GraphContext): StoredMessage {
    const message = find(c, 'edit');
    if (message.from !== c.var.grant.user) throw new HttpError(403, 'Only its sender can change a message.');
    return message;
  }

  async function post(c: GraphContext, conversation: Conversation, root?: StoredMessage): Promise<Response> {
    return add(c, conversation, await readPosted(tenant, c), root);
  }

  async function replyWithQuote(c: GraphContext, chat: Conversation): Promise<Response> {
    const { messageIds, replyMessage } = await readBody(c, quotingMessage);
    const quotes = messageIds.map((id) => {
      const quoted = chat.find(id);
      if (quoted?.deletedAt !== null) throw new HttpError(404, 'The quoted message was not found.');
      return quoteOf(quoted);
    });
    const posted = accepted(tenant, replyMessage);
    const html = quotes.map(({ marker }) => marker).join('') + posted.html;
    const attachments = [...quotes.map(({ attachment }) => attachment), ...(posted.attachments ?? [])];
    return add(c, chat, { ...posted, html, attachments });
  }

  function add(c: GraphContext, conversation: Conversation, posted: Accepted, root?: StoredMessage): Response {
    const createdAt = tenant.now();
    const draft = { ...posted, root, from: c.var.grant.user, createdAt, visibleAt: createdAt + c.env.lateMs };
    return c.json(messagePayload(tenant.add(conversation, draft, 'graph')), 201);
  }

  const routes = new Hono<GraphEnv>();
  routes.get('/', (c) => c.json((inChat ? listChat : listThreads)(tenant, c, admit(c, 'list'))));
  routes.post('/', (c) => post(c, admit(c, 'post')));
  if (inChat) routes.post('/replyWithQuote', (c) => replyWithQuote(c, admit(c, 'post')));
  else {
    routes.get('/:root/replies', (c) => c.json(listReplies(tenant, c, find(c, 'get'))));
    routes.post('/:root/replies', (c) => {
      const root = find(c, 'post');
      return post(c, root.conversation, root);
    });
  }
  for (const path of inChat ? ['/:root'] : ['/:root', '/:root/replies/:reply']) {
    routes.get(path, (c) => {
      allowQuery(c, []);
      return c.json(messagePayload(find(c, 'get')));
    });
    routes.patch(path, async (c) => {
      const message = findOwn(c);
      const { html, mentions, attachments } = await readPosted(tenant, c);
      tenant.edit(Object.assign(message, { mentions, attachments }), html);
      return c.body(null, 204);
    });
    routes.get(`${path}/hostedContents/:image/$value`, (c) => {
      const id = c.req.param('image') ?? '';
      const { html, attachments } = find(c, 'get');
      const image = JSON.stringify([html, attachments]).includes(id) && tenant.images.get(id);
      if (!image) throw new HttpError(404, 'No such hosted content was found.');
      return c.body(new Uint8Array(image.bytes), 200, { 'content-type': image.type });
    });
    if (inChat) continue;
    routes.post(`${path}/setReaction`, async (c) => {
      const message = find(c, 'react');
      const { reactionType } = await readBody(c, z.object({ reactionType: z.string() }));
      tenant.react(message, reactionType, c.var.grant.user, true);
      return c.body(null, 204);
    });
    routes.post(`${path}/softDelete`, (c) => {
      tenant.remove(findOwn(c));
      return c.body(null, 204);
    });
  }
  return routes;
}

const postedMessage = z.object({
  subject: z.string().nullish(),
  body: z.object({ contentType: z.enum(['html', 'text']).default('text'), content: z.string() }),
  mentions: z
    .array(
      z.object({
        id: z.int(),
        mentionText: z.string(),
        mentioned: z.looseObject({ user: z.looseObject({ id: z.string() }).nullish() }),
      }),
    )
    .default([]),
  attachments: z.array(z.looseObject({ id: z.string() })).default([]),
  hostedContents: z
    .array(z.object({ '@microsoft.graph.temporaryId': z.string(), contentBytes: z.base64(), contentType: z.string() }))
    .default([]),
});

const quotingMessage = z.object({ messageIds: z.array(z.string()).min(1).max(10), replyMessage: postedMessage });

type Accepted = Pick<NewMessage, 'html' | 'subject' | 'mentions' | 'attachments'>;

async function readPosted(tenant: Tenant, c: GraphContext): Promise<Accepted> {
  return accepted(tenant, await readBody(c, postedMessage));
}

/** What Teams keeps of the message in a POST or PATCH, if Graph accepts it. */
function accepted(tenant: Tenant, posted: z.output<typeof postedMessage>): Accepted {
  const { body, subject, mentions, attachments, hostedContents } = posted;
  if (!body.content.trim()) throw new HttpError(400, 'Missing body content.');
  const size = [...mentions, ...attachments].reduce((sum, item) => sum + JSON.stringify(item).length, 0);
  const { maxBytes, tooBig, drops } = tenant.options;
  if ((body.content.length + size) * 2 > maxBytes && tooBig !== 'cut') {
    throw new HttpError(tooBig, 'The message is too large.');
  }

  const content = body.content.slice(0, maxBytes / 2);
  let html = body.contentType === 'html' ? without(drops, rewriteHtml(content)) : escapeHtml(content);
  const marked = [...html.matchAll(/<at(?: id="([^"]*)")?>(.*?)<\/at>/gs)].map(([, id, name]) => `${id} ${name}`);
  const listed = mentions.map((mention) => `${mention.id} ${escapeHtml(mention.mentionText)}`);
  if (marked.sort().join() !== listed.sort().join()) {
    throw new HttpError(400, 'The mention markers in the body do not match the mentions.');
  }
  const unmarked = attachments.find(({ id }) => !html.includes(`<attachment id="${escapeHtml(id)}">`));
  if (unmarked) throw new HttpError(400, `Body does not contain marker for attachment with Id '${unmarked.id}'.`);

  for (const image of hostedContents) {
    if (image.contentBytes.length > 4_000_000) throw new HttpError(413, 'The hosted content is too large.');
    const src = tenant.addImage(Buffer.from(image.contentBytes, 'base64'), image.contentType);
    html = html.replaceAll(`../hostedContents/${image['@microsoft.graph.temporaryId']}/$value`, () => src);
  }
  return { html, subject, mentions, attachments };
}
