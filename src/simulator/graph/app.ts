import { Hono } from 'hono';
import type { Tenant } from '../tenant.ts';
import { chatRoutes } from './chat-routes.ts';
import { directoryRoutes } from './directory-routes.ts';
import { messageRoutes } from './message-routes.ts';
import { Refusal } from './refusal.ts';
import type { GraphEnv } from './request.ts';
import { Throttle } from './throttle.ts';
import type { Tokens } from './tokens.ts';

export function graphApp(tenant: Tenant, tokens: Tokens): Hono<GraphEnv> {
  const throttle = new Throttle(tenant.options);
  const chats = chatRoutes(tenant, throttle);
  return new Hono<GraphEnv>()
    .use((c, next) => {
      c.set('grant', tokens.verify(c.req.header('authorization')));
      return next();
    })
    .route('/v1.0', directoryRoutes(tenant))
    .route('/v1.0/teams/:team/channels/:channel/messages', messageRoutes(tenant, throttle, 'channel'))
    .route('/v1.0/chats', chats)
    .route('/v1.0/me/chats', chats)
    .notFound((c) => new Refusal(400, `Resource not found for the segment '${c.req.path}'.`).toResponse())
    .onError((error) => (error instanceof Refusal ? error : new Refusal(500, String(error))).toResponse());
}
