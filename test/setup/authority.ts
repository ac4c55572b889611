import { createHash, randomUUID } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { guid } from '../../src/simulator/directory.ts';
import { serveOnLoopback } from '../../src/simulator/loopback.ts';

const CHANNEL_SCOPES = ['User.Read', 'User.ReadBasic.All', 'ChannelMessage.Read.All', 'ChannelMessage.Send'];
const ADMIN_ONLY = ['ChannelMessage.Read.All', 'ChannelMessage.ReadWrite'];
const encoded = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
const refuse = (error, error_description) => Response.json({ error, error_description }, { status: 400 });

/** Microsoft Entra on loopback, with one app registration. It issues the simulator's tokens, for all that has consent. */
export async function startAuthority(world, consented = CHANNEL_SCOPES) {
  const { sim } = world;
  const grants = new Map();
  const state = {
    clientId: guid('app'),
    user: sim.people.owner,
    consented: [...consented],
    /** The scopes that each sign-in asked for. */
    asked: [],
    down: false,
    revoke: () => grants.clear(),
  };

  function begin(params) {
    const scopes = params.get('scope').split(' ');
    const asked = scopes.filter((scope) => !['openid', 'profile', 'offline_access'].includes(scope));
    state.asked.push(asked);
    const refused = asked.some((scope) => ADMIN_ONLY.includes(scope) && !state.consented.includes(scope));
    if (!refused) state.consented.push(...asked);
    const code = randomUUID();
    grants.set(code, { user: state.user, refused, challenge: params.get('code_challenge'), pending: true });
    return code;
  }

  function redeem(params) {
    const grant = grants.get(params.get('refresh_token') ?? params.get('device_code') ?? params.get('code'));
    if (!grant) return refuse('invalid_grant', 'AADSTS50173: The grant was revoked. Trace ID: 1');
    if (params.has('device_code') && grant.pending) {
      grant.pending = false;
      return refuse('authorization_pending', 'AADSTS70016: Not yet.');
    }
    const proof = createHash('sha256')
      .update(params.get('code_verifier') ?? '')
      .digest('base64url');
    if (params.has('code') && proof !== grant.challenge)
      return refuse('invalid_grant', 'AADSTS501481: Wrong verifier.');
    if (grant.refused) return refuse('invalid_grant', 'AADSTS65001: An administrator has not consented.');
    const { user } = grant;
    const refresh_token = randomUUID();
    grants.set(refresh_token, { user });
    const identity = {
      aud: state.clientId,
      oid: user.id,
      sub: user.id,
      tid: sim.tenantId,
      preferred_username: user.mail,
    };
    return Response.json({
      token_type: 'Bearer',
      scope: state.consented.join(' '),
      expires_in: 3600,
      access_token: sim.token({ user, scopes: state.consented }),
      refresh_token,
      id_token: `${encoded({ alg: 'none' })}.${encoded(identity)}.x`,
      client_info: encoded({ uid: user.id, utid: sim.tenantId }),
    });
  }

  const server = await serveOnLoopback(async (request) => {
    if (state.down) return new Response('<h1>Busy</h1>', { status: 503 });
    const url = new URL(request.url);
    const params = request.method === 'POST' ? new URLSearchParams(await request.text()) : url.searchParams;
    const [, tenant, endpoint] = url.pathname.match(/^\/([^/]+)\/oauth2\/v2\.0\/(\w+)$/) ?? [];
    if (tenant !== sim.tenantId) return refuse('invalid_request', `AADSTS90002: Tenant '${tenant}' not found.`);
    if (params.get('client_id') !== state.clientId) return refuse('unauthorized_client', 'AADSTS700016: No such app.');
    if (endpoint === 'token') return redeem(params);
    if (endpoint === 'devicecode') {
      return Response.json({
        device_code: begin(params),
        expires_in: 900,
        interval: 1,
        message: 'Enter the code ABCD.',
      });
    }
    // Stands for the page that posts this form back.
    return Response.json({ to: params.get('redirect_uri'), form: { code: begin(params), state: params.get('state') } });
  });
  onTestFinished(server.close);
  world.env.TEAMS_PRESENCE_AUTHORITY_URL = server.url;
  return Object.assign(state, {
    url: server.url,
    auth: { clientId: state.clientId, tenantId: sim.tenantId },
    flags: ['--client-id', state.clientId, '--tenant-id', sim.tenantId],
  });
}
