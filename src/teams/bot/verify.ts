import { createRemoteJWKSet, errors, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { HOUR, SECOND } from '../../runtime/time.ts';
import { networkError, TeamsError } from '../errors.ts';
import { type Activity, activitySchema } from './activity.ts';
import type { Connector } from './connector.ts';
import { type Endpoints, endpointsOf, type Registration } from './registration.ts';

const ISSUER = 'https://api.botframework.com';
const CHANNEL = 'msteams';
const SKEW_SECONDS = 300;

/** `refused` is in our own words, so that it can be logged. */
export type Verified = { activity: Activity } | { refused: string };

const plain = (url: string): string => url.replace(/\/$/, '').toLowerCase();

/** Decides whether a request is an activity that Teams sent to this bot, from this tenant. */
export class Verifier {
  readonly #endpoints: Endpoints;
  readonly #keys: ReturnType<typeof createRemoteJWKSet>;

  constructor(
    private readonly registration: Registration,
    private readonly clock: Pick<Connector, 'now' | 'readClock'>,
  ) {
    this.#endpoints = endpointsOf(registration);
    this.#keys = createRemoteJWKSet(new URL(this.#endpoints.keys), {
      cacheMaxAge: 12 * HOUR,
      timeoutDuration: 10 * SECOND,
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
        audience: this.registration.appId,
        requiredClaims: ['exp'],
        clockTolerance: SKEW_SECONDS,
        currentDate: new Date(this.clock.now()),
      });
      const { data: activity } = activitySchema.safeParse(body);
      if (!activity) return { refused: 'its body is not an activity' };
      const refused = this.#objection(activity, payload.serviceurl, protectedHeader.kid);
      return refused ? { refused } : { activity };
    } catch (error) {
      if (error instanceof TeamsError) throw error;
      // The signature holds, so our idea of the time is the likelier fault.
      if (!clockRead && ['exp', 'nbf'].includes((error as errors.JWTExpired).claim)) {
        await this.clock.readClock();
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

  #objection({ channelId, serviceUrl, conversation, channelData }: Activity, signedUrl: unknown, kid?: string): string {
    if (typeof signedUrl !== 'string' || plain(signedUrl) !== plain(serviceUrl)) {
      return 'its token is for another service URL';
    }
    const reachable = this.#endpoints.local ? /^https?:\/\/(localhost|127\.0\.0\.1|\[::1\]):\d+(\/|$)/ : /^https:\/\//;
    if (!reachable.test(serviceUrl)) return 'its service URL is not safe for our token';
    // In the Bot Framework's other channels, such as Web Chat, the sender can claim any tenant and user.
    const key = this.#keys.jwks()?.keys.find((one) => one.kid === kid) as { endorsements?: string[] } | undefined;
    const endorsed = !key?.endorsements?.length || key.endorsements.includes(CHANNEL);
    if (channelId !== CHANNEL || !endorsed) return 'it did not come through Teams';
    const tenants = [channelData?.tenant?.id, conversation.tenantId].flatMap((id) => id?.toLowerCase() ?? []);
    const ours = tenants.length > 0 && tenants.every((id) => id === this.registration.tenantId);
    return ours ? '' : 'it is not from teamsConfig.bot.tenantId';
  }
}
