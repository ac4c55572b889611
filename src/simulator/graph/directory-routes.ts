import { Hono } from 'hono';
import type { ChannelPlace } from '../conversation.ts';
import { type Person, principalName } from '../directory.ts';
import type { Tenant } from '../tenant.ts';
import { findChannel } from './message-routes.ts';
import { collection, type Payload } from './payload.ts';
import { allowQuery, type GraphContext, type GraphEnv, HttpError } from './request.ts';
import { requireScope } from './tokens.ts';

const FULL_PROFILE = ['User.Read.All', 'User.ReadWrite.All', 'Directory.Read.All', 'Directory.AccessAsUser.All'];
const GROUPS = ['Group.Read.All', 'Group.ReadWrite.All'];

function profile(c: GraphContext, person: Person | undefined, query = ['$select']): Payload {
  allowQuery(c, query);
  const { user, scopes } = c.var.grant;
  const full = person === user ? ['User.Read', ...FULL_PROFILE] : FULL_PROFILE;
  const readsAll = full.some((scope) => scopes.includes(scope));
  if (!readsAll && !scopes.includes('User.ReadBasic.All')) {
    throw new HttpError(403, 'Insufficient privileges to complete the operation.', {
      code: 'Authorization_RequestDenied',
    });
  }
  if (!person) throw new HttpError(404, 'The user does not exist.', { code: 'Request_ResourceNotFound' });
  const [givenName = null, surname = null] = person.name?.split(' ') ?? [];
  const { id, name: displayName, mail } = person;
  const basic = { id, displayName, givenName, surname, mail, userPrincipalName: principalName(person) };
  const userType = person.kind === 'guest' ? 'Guest' : 'Member';
  const all: Payload = { ...basic, userType: readsAll ? userType : null };
  const selected = c.req.query('$select')?.split(',');
  return selected ? Object.fromEntries(selected.map((field) => [field, all[field.trim()]])) : basic;
}

/** People, teams and channels. */
export function directoryRoutes(tenant: Tenant): Hono<GraphEnv> {
  const channels = (): ChannelPlace[] => [...tenant.channels.values()].map(({ place }) => place);
  const teams = (c: GraphContext): Payload[] => {
    requireScope(c.var.grant, ['Team.ReadBasic.All', ...FULL_PROFILE]);
    const names = new Map(channels().map((channel) => [channel.teamId, channel.teamName]));
    return [...names].map(([id, displayName]) => ({ id, displayName, tenantId: tenant.directory.tenantId }));
  };
  const channelPayload = (place: ChannelPlace): Payload => ({
    id: place.channelId,
    displayName: place.name,
    membershipType: 'standard',
    webUrl:
      `https://teams.microsoft.com/l/channel/${encodeURIComponent(place.channelId)}/` +
      `${encodeURIComponent(place.name)}?groupId=${place.teamId}&tenantId=${tenant.directory.tenantId}`,
  });
  const admitChannels = (c: GraphContext): void => {
    allowQuery(c, ['$select']);
    requireScope(c.var.grant, ['Channel.ReadBasic.All', ...GROUPS]);
  };

  return new Hono<GraphEnv>()
    .get('/me', (c) => c.json(profile(c, c.var.grant.user)))
    .get('/users', (c) => {
      const mail = c.req.query('$filter')?.match(/^mail eq '((?:[^']|'')*)'$/)?.[1];
      if (mail === undefined) throw new HttpError(400, 'The simulator lists users only by mail address.');
      const found = tenant.directory.withMail(mail.replaceAll("''", "'"));
      return c.json(collection(found.map((person) => profile(c, person, ['$select', '$filter']))));
    })
    .get('/users/:user', (c) => c.json(profile(c, tenant.directory.find(c.req.param('user')))))
    .get('/me/joinedTeams', (c) => {
      allowQuery(c, ['$select']);
      return c.json(collection(teams(c)));
    })
    .get('/teams/:team', (c) => {
      const team = teams(c).find(({ id }) => id === c.req.param('team').toLowerCase());
      if (!team) throw new HttpError(404, 'No such team was found.');
      return c.json(team);
    })
    .get('/teams/:team/channels', (c) => {
      admitChannels(c);
      const found = channels().filter(({ teamId }) => teamId === c.req.param('team').toLowerCase());
      if (found.length === 0) throw new HttpError(404, 'No such team was found.');
      return c.json(collection(found.map(channelPayload)));
    })
    .get('/teams/:team/channels/:channel', (c) => {
      admitChannels(c);
      return c.json(channelPayload(findChannel(tenant, c).place));
    });
}
