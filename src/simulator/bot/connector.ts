import { Hono } from 'hono';
import { z } from 'zod';
import { type Person, principalName } from '../directory.ts';
import { HttpError } from '../graph/request.ts';
import type { Simulator } from '../simulator.ts';
import type { Installation } from './installation.ts';
import { readActivity } from './posted.ts';

/** Writes to one thread: how many, in how many milliseconds. */
const LIMITS = [
  [7, 1000],
  [8, 2000],
  [60, 30_000],
] as const;
/** Teams' smallest page is 50. This one makes every roster take several. */
const PAGE_SIZE = 2;

const opening = z.object({
  bot: z.object({ id: z.string() }),
  tenantId: z.string(),
  members: z.array(z.object({ id: z.string() })).default([]),
  channelData: z.object({ channel: z.object({ id: z.string() }).optional() }).optional(),
  activity: z.unknown().optional(),
});

export const accountOf = ({ id, name }: Person): object => ({ id: `29:${id}`, name, aadObjectId: id });

function memberOf(person: Person): object {
  const userRole = person.kind === 'guest' ? 'guest' : 'user';
  const { mail: email, tenantId } = person;
  return { ...accountOf(person), email, userPrincipalName: principalName(person), tenantId, userRole };
}

/** The Bot Framework connector's `/v3/conversations`. */
export function conversationRoutes(sim: Simulator, app: Installation): Hono {
  const writes = new Map<string, number[]>();
  function spend(conversationId: string): void {
    const now = sim.options.now();
    const times = [...(writes.get(conversationId) ?? []).slice(-60), now];
    writes.set(conversationId, times);
    if (sim.options.throttle && LIMITS.some(([most, ms]) => times.filter((at) => now - at < ms).length > most)) {
      throw new HttpError(429, 'API calls quota exceeded.', { code: 'Throttled', retryAfter: 2 });
    }
  }
  const membersOf = (conversationId: string): Person[] => {
    const spot = app.spot(conversationId);
    return 'chat' in spot ? spot.chat.place.members : app.members;
  };
  const among = (people: Person[], key = ''): Person => {
    const person = people.find((one) => [one.id, `29:${one.id}`, principalName(one)].includes(key));
    if (!person) throw new HttpError(404, 'No such member.', { code: 'MemberNotFoundInConversation' });
    return person;
  };

  return new Hono()
    .post('/', async (c) => {
      const { data } = opening.safeParse(await c.req.json());
      if (data?.bot.id !== `28:${app.appId}` || data.tenantId !== sim.tenantId) {
        throw new HttpError(400, 'The bot or its tenant is not named.', { code: 'BadArgument' });
      }
      const channelId = data.channelData?.channel?.id;
      if (!channelId) return c.json({ id: app.chatWith(among(app.members, data.members[0]?.id)).place.chatId }, 201);
      spend(channelId);
      const { id } = app.post(app.spot(channelId), readActivity(data.activity, sim.options.maxBytes));
      return c.json({ id: `${channelId};messageid=${id}`, activityId: id }, 201);
    })
    .post('/:conversation/activities', async (c) => {
      const posted = readActivity(await c.req.json(), sim.options.maxBytes);
      spend(c.req.param('conversation'));
      return c.json({ id: app.post(app.spot(c.req.param('conversation')), posted).id }, 201);
    })
    .put('/:conversation/activities/:id', async (c) => {
      const { conversation, id } = c.req.param();
      const posted = readActivity(await c.req.json(), sim.options.maxBytes);
      spend(conversation);
      app.edit(app.spot(conversation), id, posted);
      return c.json({ id });
    })
    .get('/:conversation/members/:key', (c) =>
      c.json(memberOf(among(membersOf(c.req.param('conversation')), c.req.param('key')))),
    )
    .get('/:conversation/pagedmembers', (c) => {
      const all = membersOf(c.req.param('conversation'));
      const end = Number(c.req.query('continuationToken') ?? 0) + PAGE_SIZE;
      const continuationToken = end < all.length ? String(end) : undefined;
      return c.json({ members: all.slice(end - PAGE_SIZE, end).map(memberOf), continuationToken });
    });
}
