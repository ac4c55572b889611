import { Hono } from 'hono';
import { createRemoteJWKSet, customFetch, errors, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { tryJson } from '../../runtime/files.ts';
import { fetchThroughProxy } from '../../runtime/http-client.ts';
import { explain } from '../../runtime/problem.ts';
import { HOUR, SECOND } from '../../runtime/time.ts';
import { asTeamsError, networkError, TeamsError } from '../errors.ts';
import { isLoopback } from '../http.ts';
import { type Activity, activitySchema, CHANNEL, objectionToSender } from './activity.ts';
import type { Connector } from './connector.ts';
import type { Receiver } from './inbox.ts';

/** `/api/messages`, the route by which Teams pushes activities over HTTPS. Anyone can reach it. */
export function botEndpoint(connector: Connector, receiver: Receiver): Hono {
  const verifier = new Verifier(connector);
  // Now, so that the first activity does not wait for them.
  verifier.loadKeys().catch((error: unknown) => receiver.logOnce(explain(error)));
  return new Hono().post('/api/messages', async (c) => {
    const verified = await verifier
      .verify(c.req.header('authorization'), tryJson(await c.req.text()))
      .catch(asTeamsError);
    if (verified instanceof TeamsError) {
      receiver.logOnce(`An activity could not be verified. ${explain(verified)}`);
      return c.json({ detail: 'The token cannot be checked now.' }, 503);
    }
    if ('refused' in verified) {
      receiver.logOnce(`An activity was refused: ${verified.refused}.`);
      return c.json({ detail: 'Unauthorized.' }, 401);
    }
    const { status, body } = await receiver.receive(verified.activity, connector.now());
    return body ? c.json(body, status) : c.body(null, status);
  });
}

const ISSUER = 'https://api.botframework.com';
const SKEW_SECONDS = 300;

/** `refused` is in our own words, so that it can be logged. */
type Verified = { activity: Activity } | { refused: string };

const plain = (url: string): string => url.replace(/\/$/, '').toLowerCase();

/** Decides whether a request is an activity that Teams sent to this bot, from this tenant. */
export class Verifier {
  readonly #keys: ReturnType<typeof createRemoteJWKSet>;

  constructor(private readonly connector: Connector) {
    this.#keys = createRemoteJWKSet(new URL(connector.urls.keys), {
      cacheMaxAge: 12 * HOUR,
      timeoutDuration: 10 * SECOND,
      [customFetch]: fetchThroughProxy,
    });
  }

  async loadKeys(): Promise<void> {
    await this.#keys.reload().catch((error: unknown) => {
      throw networkError("The Bot Framework's key server", error);
    });
  }

  /** Rejects with a `TeamsError` only if the keys cannot be had. */
  async verify(authorization: string | undefined, body: unknown, clockRead = false): Promise<Verified> {
    const token = /^Bearer (\S+)$/i.exec(authorization ?? '')?.[1];
    if (!token) return { refused: 'it has no token' };
    try {
      const { payload, protectedHeader } = await jwtVerify(token, this.#key, {
        algorithms: ['RS256'],
        issuer: ISSUER,
        audience: this.connector.registration.appId,
        requiredClaims: ['exp'],
        clockTolerance: SKEW_SECONDS,
        currentDate: new Date(this.connector.now()),
      });
      const { data: activity } = activitySchema.safeParse(body);
      if (!activity) return { refused: 'its body is not an activity' };
      const refused = this.#objection(activity, payload.serviceurl, protectedHeader.kid);
      return refused ? { refused } : { activity };
    } catch (error) {
      if (error instanceof TeamsError) throw error;
      // The signature holds, so our idea of the time is the likelier fault.
      if (!clockRead && ['exp', 'nbf'].includes((error as errors.JWTExpired).claim)) {
        await this.connector.readClock();
        return this.verify(authorization, body, true);
      }
      if (error instanceof errors.JWTExpired) return { refused: 'its token has expired' };
      if (!(error instanceof errors.JWTClaimValidationFailed)) return { refused: "its token is not Microsoft's" };
      if (error.claim === 'aud') return { refused: 'its token is not for teamsConfig.bot.appId' };
      return { refused: `its token has a wrong "${error.claim}"` };
    }
  }

  readonly #key: JWTVerifyGetKey = async (header, token) => {
    if (!this.#keys.fresh) await this.loadKeys();
    return this.#keys(header, token);
  };

  #objection(activity: Activity, signedUrl: unknown, kid?: string): string {
    const { serviceUrl } = activity;
    if (typeof signedUrl !== 'string' || plain(signedUrl) !== plain(serviceUrl)) {
      return 'its token is for another service URL';
    }
    const url = URL.parse(serviceUrl);
    const safe = url && (this.connector.urls.override ? isLoopback(url) : url.protocol === 'https:');
    if (!safe) return 'its service URL is not safe for our token';
    const key = this.#keys.jwks()?.keys.find((one) => one.kid === kid) as { endorsements?: string[] } | undefined;
    const endorsed = !key?.endorsements?.length || key.endorsements.includes(CHANNEL);
    if (!endorsed) return 'it did not come through Teams';
    return objectionToSender(activity, this.connector.registration.tenantId);
  }
}
