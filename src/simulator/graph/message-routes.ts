import { Hono } from 'hono';
import type { ChannelPlace, ChatPlace, Conversation, StoredMessage } from '../conversation.ts';
import type { Tenant } from '../tenant.ts';
import { listChat, listReplies, listThreads } from './message-lists.ts';
import { messagePayload } from './payload.ts';
import { readPosted } from './posted.ts';
import { allowQuery, type GraphContext, type GraphEnv, Refusal, type Throttle } from './request.ts';
import { requireScope } from './tokens.ts';

type Action = 'list' | 'get' | 'post' | 'edit';

function acceptedScopes(tenant: Tenant, inChat: boolean, action: Action): string[] {
  const group = 'Group.ReadWrite.All';
  if (action === 'post') return inChat ? ['ChatMessage.Send', 'Chat.ReadWrite', group] : ['ChannelMessage.Send', group];
  if (action === 'edit') return [inChat ? 'Chat.ReadWrite' : 'ChannelMessage.ReadWrite', group];
  if (inChat) return ['Chat.Read', 'Chat.ReadWrite'];
  return ['ChannelMessage.Read.All', ...(tenant.options.azReadsChannels ? ['Group.Read.All', group] : [])];
}

export function findChannel(tenant: Tenant, c: GraphContext): Conversation<ChannelPlace> {
  const channel = tenant.channels.get(c.req.param('channel') ?? '');
  if (channel && channel.place.teamId === c.req.param('team')?.toLowerCase()) return channel;
  throw new Refusal(404, 'No such team or channel was found.');
}

export function findChat(tenant: Tenant, c: GraphContext): Conversation<ChatPlace> {
  const { user } = c.var.grant;
  const chat = tenant.chat(c.req.param('chat') ?? '', user);
  if (!chat) throw new Refusal(404, 'No such chat was found.');
  if (!chat.place.members.includes(user)) throw new Refusal(403, 'The caller is not a member of the chat.');
  return chat;
}

/** Everything below `…/messages`, for a channel or for a chat. */
export function messageRoutes(tenant: Tenant, throttle: Throttle, kind: 'channel' | 'chat'): Hono<GraphEnv> {
  const inChat = kind === 'chat';

  function admit(c: GraphContext, action: Action): Conversation {
    requireScope(c.var.grant, acceptedScopes(tenant, inChat, action));
    const conversation = (inChat ? findChat : findChannel)(tenant, c);
    const row = action === 'post' || action === 'edit' ? 'write' : action;
    throttle.spend([`${row} ${conversation.path}`, ...(row === 'list' ? [] : [`${row} ${c.var.grant.user.id}`])]);
    return conversation;
  }

  function find(c: GraphContext, action: Action): StoredMessage {
    const { root = '', reply } = c.req.param() as Record<string, string>;
    const message = admit(c, action).find(reply ?? root);
    // A writer may use an id that it was just given, although no list shows it yet.
    const found = message && (action === 'get' ? tenant.shows(message) : message.deletedAt === null);
    if (!found || message.threadId !== root) throw new Refusal(404, 'No such message was found.');
    return message;
  }

  async function post(c: GraphContext, conversation: Conversation, root?: StoredMessage): Promise<Response> {
    const posted = await readPosted(tenant, c);
    const createdAt = tenant.now();
    const draft = { ...posted, root, from: c.var.grant.user, createdAt, visibleAt: createdAt + c.env.lateMs };
    return c.json(messagePayload(tenant.add(conversation, draft, 'graph')), 201);
  }

  const routes = new Hono<GraphEnv>();
  routes.get('/', (c) => c.json((inChat ? listChat : listThreads)(tenant, c, admit(c, 'list'))));
  routes.post('/', (c) => post(c, admit(c, 'post')));
  if (!inChat) {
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
      const message = find(c, 'edit');
      if (message.from !== c.var.grant.user) throw new Refusal(403, 'Only its sender can edit a message.');
      const { html, mentions, attachments } = await readPosted(tenant, c);
      tenant.edit(Object.assign(message, { mentions, attachments }), html);
      return c.body(null, 204);
    });
    routes.get(`${path}/hostedContents/:image/$value`, (c) => {
      const id = c.req.param('image') ?? '';
      const { html, attachments } = find(c, 'get');
      const image = JSON.stringify([html, attachments]).includes(id) && tenant.images.get(id);
      if (!image) throw new Refusal(404, 'No such hosted content was found.');
      return c.body(new Uint8Array(image.bytes), 200, { 'content-type': image.type });
    });
  }
  return routes;
}
