import { randomBytes } from 'node:crypto';
import { type Person, principalName } from '../directory.ts';
import type { Tenant } from '../tenant.ts';
import { HttpError } from './request.ts';

/** The fixed set that the Azure CLI is given for Graph. */
export const AZ_SCOPES = [
  'Application.ReadWrite.All',
  'AppRoleAssignment.ReadWrite.All',
  'AuditLog.Read.All',
  'DelegatedPermissionGrant.ReadWrite.All',
  'Directory.AccessAsUser.All',
  'email',
  'Group.ReadWrite.All',
  'openid',
  'profile',
  'User.Read.All',
  'User.ReadWrite.All',
];

/** An app's own token, with no user behind it. */
export interface AppGrant {
  id: string;
  /** Whether the channel's team has granted it ChannelMessage.Read.Group. Asked at each call, not put in the token. */
  mayRead(channelId: string): boolean;
}

export interface TokenRequest {
  user?: Person;
  scopes?: string[];
  ttlSeconds?: number;
  app?: AppGrant;
}

export interface Grant {
  user: Person;
  scopes: string[];
  app?: AppGrant;
  /** Issued by another tenant, in which none of the simulator's teams and chats exist. */
  foreign: boolean;
  /** Epoch seconds. */
  expiresOn: number;
}

export class TokenIssuer {
  private readonly grants = new Map<string, Grant>();

  constructor(private readonly tenant: Tenant) {}

  issue(request: TokenRequest = {}): Grant & { token: string } {
    const { owner } = this.tenant.directory.people;
    const { app, scopes = app ? [] : AZ_SCOPES, ttlSeconds = 3600 } = request;
    // An app has rate limits of its own, which are counted by this id.
    const user = app ? { ...owner, id: app.id } : (request.user ?? owner);
    const issuedOn = Math.floor(this.tenant.now() / 1000);
    const foreign = user.tenantId !== this.tenant.directory.tenantId;
    const grant = { user, scopes: [...scopes], app, foreign, expiresOn: issuedOn + ttlSeconds };
    const claims = {
      aud: 'https://graph.microsoft.com',
      oid: user.id,
      tid: user.tenantId,
      ...(app ? { idtyp: 'app' } : { scp: scopes.join(' '), name: user.name, upn: principalName(user) }),
      iat: issuedOn,
      exp: grant.expiresOn,
    };
    const token = [JSON.stringify({ typ: 'JWT', alg: 'RS256' }), JSON.stringify(claims), randomBytes(32)]
      .map((part) => Buffer.from(part).toString('base64url'))
      .join('.');
    this.grants.set(token, grant);
    return { ...grant, token };
  }

  revokeAll(): void {
    this.grants.clear();
  }

  verify(authorization: string | undefined): Grant {
    if (!authorization) throw new HttpError(401, 'Access token is empty.');
    const grant = this.grants.get(/^Bearer (.+)$/i.exec(authorization)?.[1] ?? '');
    if (!grant) throw new HttpError(401, 'Access token validation failure.');
    if (grant.expiresOn * 1000 <= this.tenant.now()) {
      throw new HttpError(401, 'Lifetime validation failed, the token is expired.');
    }
    return grant;
  }
}

export function requireScope({ scopes, foreign }: Grant, accepted: string[]): void {
  if (foreign) throw new HttpError(404, 'Not found in this tenant.');
  if (accepted.some((scope) => scopes.includes(scope))) return;
  throw new HttpError(
    403,
    `Missing scope permissions on the request. API requires one of '${accepted.join(', ')}'. ` +
      `Scopes on the request '${scopes.join(', ')}'`,
  );
}

/** With no channel, the call is one that a team's consent never covers: a write, or anything in a chat. */
export function requireConsent(app: AppGrant, channelId: string | undefined): void {
  if (channelId && app.mayRead(channelId)) return;
  throw new HttpError(
    403,
    "Missing role permissions on the request. API requires one of 'ChannelMessage.Read.All, ChannelMessage.Read.Group'. " +
      "Roles on the request ''. Resource specific consent grants on the request ''.",
  );
}
