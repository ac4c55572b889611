import { Hono } from 'hono';
import { z } from 'zod';
import type { ChatPlace } from '../conversation.ts';
import { NOTES, type Tenant } from '../tenant.ts';
import { findChat, messageRoutes } from './message-routes.ts';
import { collection, type Payload, timestamp } from './payload.ts';
import { allowQuery, type GraphEnv, HttpError, readBody, type Throttle } from './request.ts';
import { requireScope } from './tokens.ts';

const LIST_SCOPES = ['Chat.ReadBasic', 'Chat.Read', 'Chat.ReadWrite'];

const newChat = z.object({
  chatType: z.literal('oneOnOne'),
  members: z.array(z.object({ roles: z.tuple([z.enum(['owner', 'guest'])]), 'user@odata.bind': z.url() })).length(2),
});

function chatPayload({ chatId, createdAt }: ChatPlace): Payload {
  return { id: chatId, topic: null, chatType: 'oneOnOne', createdDateTime: timestamp(createdAt) };
}

export function chatRoutes(tenant: Tenant, throttle: Throttle): Hono<GraphEnv> {
  return new Hono<GraphEnv>()
    .get('/', (c) => {
      const { grant } = c.var;
      requireScope(grant, LIST_SCOPES);
      allowQuery(c, ['$top', '$select']);
      throttle.spend([`chats ${grant.user.id}`]);
      const places = [...tenant.chats.values()].map((chat) => chat.place);
      const listed = places.filter((place) => place.chatId !== NOTES && place.members.includes(grant.user));
      return c.json(collection(listed.map(chatPayload)));
    })
    .post('/', async (c) => {
      const { grant } = c.var;
      requireScope(grant, ['Chat.Create', 'Chat.ReadWrite']);
      throttle.spend([`write ${grant.user.id}`]);
      const members = (await readBody(c, newChat)).members.map((member) => {
        const [, quoted, bare] = /\/users(?:\('(.+)'\)|\/(.+))$/.exec(member['user@odata.bind']) ?? [];
        const person = tenant.directory.find(decodeURIComponent(quoted?.replaceAll("''", "'") ?? bare ?? ''));
        if (!person) throw new HttpError(404, 'Failed to find a user among the members.');
        return person;
      });
      if (!members.includes(grant.user)) throw new HttpError(400, 'The caller must be one of the members.');
      if (members[0] === members[1]) throw new HttpError(400, 'Duplicate chat members are specified.');
      return c.json(chatPayload(tenant.chatBetween(members).place), 201);
    })
    .get('/:chat', (c) => {
      requireScope(c.var.grant, LIST_SCOPES);
      return c.json(chatPayload(findChat(tenant, c).place));
    })
    .get('/:chat/members', (c) => {
      requireScope(c.var.grant, LIST_SCOPES);
      return c.json(
        collection(findChat(tenant, c).place.members.map(({ id, name }) => ({ userId: id, displayName: name }))),
      );
    })
    .route('/:chat/messages', messageRoutes(tenant, throttle, 'chat'));
}
