import { generateKeyPairSync, type KeyObject, randomBytes, sign } from 'node:crypto';
import { Hono } from 'hono';
import { guid } from '../directory.ts';
import { HttpError } from '../graph/request.ts';

const TOKEN_SECONDS = 3599;
const CONNECTOR_SCOPE = 'https://api.botframework.com/.default';
const GRAPH_SCOPE = 'https://graph.microsoft.com/.default';

export interface Forgery {
  claims?: Record<string, unknown>;
  header?: Record<string, unknown>;
  key?: KeyObject;
}

/** Microsoft's part in a bot's trust: it signs what is sent to the bot, and gives the bot its own tokens. */
export class Authority {
  readonly appId = guid('bot');
  readonly password = `bot~${randomBytes(16).toString('hex')}`;
  readonly #pair = generateKeyPairSync('rsa', { modulusLength: 2048 });
  readonly #expiries = new Map<string, number>();

  constructor(
    private readonly tenantId: string,
    private readonly now: () => number,
    private readonly graphToken: () => string,
  ) {}

  /** A token for an activity from this service URL. `forgery` changes it. */
  sign(serviceUrl: string, { claims, header, key = this.#pair.privateKey }: Forgery = {}): string {
    const nbf = Math.floor(this.now() / 1000);
    const signed = [
      { alg: 'RS256', typ: 'JWT', kid: 'teams', ...header },
      { iss: 'https://api.botframework.com', aud: this.appId, serviceurl: serviceUrl, nbf, exp: nbf + 3600, ...claims },
    ]
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
    return `${signed}.${sign('sha256', Buffer.from(signed), key).toString('base64url')}`;
  }

  revokeTokens(): void {
    this.#expiries.clear();
  }

  admit(authorization: string | undefined): void {
    const expiry = this.#expiries.get(authorization?.replace(/^Bearer /, '') ?? '') ?? 0;
    if (expiry <= this.now()) throw new HttpError(401, 'Authorization has been denied for this request.');
  }

  routes(): Hono {
    const jwk = { ...this.#pair.publicKey.export({ format: 'jwk' }), use: 'sig' };
    const keys = [
      { ...jwk, kid: 'teams', endorsements: ['skype', 'msteams'] },
      { ...jwk, kid: 'webchat', endorsements: ['webchat', 'directline'] },
    ];
    return new Hono()
      .get('/v1/.well-known/keys', (c) => c.json({ keys }))
      .post('/:tenant/oauth2/v2.0/token', async (c) => {
        const form = await c.req.parseBody();
        const refuse = (error: string, error_description: string, status: 400 | 401 = 400): Response =>
          c.json({ error, error_description: `${error_description} Trace ID: ${guid('trace')}` }, status);
        if (c.req.param('tenant') !== this.tenantId) return refuse('invalid_request', 'AADSTS90002: No such tenant.');
        if (form.grant_type !== 'client_credentials' || ![CONNECTOR_SCOPE, GRAPH_SCOPE].includes(String(form.scope))) {
          return refuse('invalid_scope', 'AADSTS70011: The grant or its scope is not valid.');
        }
        if (form.client_id !== this.appId) return refuse('unauthorized_client', 'AADSTS700016: No such application.');
        if (form.client_secret !== this.password) {
          return refuse('invalid_client', 'AADSTS7000215: Invalid client secret provided.', 401);
        }
        const access_token = form.scope === GRAPH_SCOPE ? this.graphToken() : randomBytes(32).toString('base64url');
        if (form.scope === CONNECTOR_SCOPE) this.#expiries.set(access_token, this.now() + TOKEN_SECONDS * 1000);
        return c.json({ token_type: 'Bearer', expires_in: TOKEN_SECONDS, access_token });
      });
  }
}
