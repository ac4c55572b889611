import type { Region } from '../../daemon/health.ts';
import { explain } from '../../runtime/problem.ts';
import { Bell, SECOND, sleep, within } from '../../runtime/time.ts';
import { asTeamsError, TeamsError } from '../errors.ts';
import { activitySchema, objectionToSender } from './activity.ts';
import type { Connector } from './connector.ts';
import type { Receiver } from './inbox.ts';
import type { Link } from './push.ts';
import { type OnActivity, openSocket, REGIONS, type Socket, SocketRefused } from './socket.ts';

const MAX_BACK_OFF_MS = 15 * SECOND;
/** A socket that closes sooner counts as one more failure, so that a flapping service is not hammered. */
const STABLE_MS = 30 * SECOND;

/** Microsoft's 1, 2, 4, 8 and then 15 s, and up to a quarter more, so that clients do not all come back at once. */
export function reconnectMs(failures: number, retryAfterMs = 0, random = Math.random()): number {
  return Math.max(retryAfterMs, Math.min(SECOND * 2 ** (failures - 1), MAX_BACK_OFF_MS)) * (1 + random / 4);
}

/** Keeps a socket open in each region, and hands what comes over them to the receiver. */
export class Regions implements Link {
  readonly changed = new Bell();
  gaps = 0;
  readonly #states = new Map<string, Region['state']>();
  #everConnected = false;

  constructor(
    private readonly connector: Connector,
    private readonly receiver: Receiver,
    private readonly report: (region: string, state: Region['state'], error: TeamsError | null) => void,
  ) {
    for (const region of REGIONS) this.#set(region, 'connecting', null);
  }

  get whole(): boolean {
    return [...this.#states.values()].every((state) => state === 'connected');
  }

  get opening(): boolean {
    const states = [...this.#states.values()];
    return states.includes('connecting') || states.every((state) => state === 'stopped');
  }

  /** A daemon that has been at work outlasts a refusal, since Graph still brings its channels. A new one fails. */
  async run(signal: AbortSignal): Promise<void> {
    const [refusal] = await Promise.all(REGIONS.map((region) => this.#keep(region, signal)));
    if (refusal && !this.#everConnected) throw refusal;
  }

  /** Resolves on abort, or to Teams' refusal of any further socket. */
  async #keep(region: string, signal: AbortSignal): Promise<SocketRefused | undefined> {
    let current: Socket | undefined;
    signal.addEventListener('abort', () => current?.close());
    for (let failures = 0; !signal.aborted; ) {
      const opening = openSocket(this.connector, region, this.#take, current?.id);
      let outcome: Socket | TeamsError | undefined = await opening.catch(asTeamsError);
      if (!(outcome instanceof TeamsError)) {
        const socket = outcome;
        const openedAt = performance.now();
        void current?.retire();
        current = socket;
        if (signal.aborted) socket.close();
        this.#set(region, 'connected', null);
        // Also while its replacement is being opened.
        void socket.closed.then((cause) => {
          if (current !== socket || signal.aborted) return;
          current = undefined;
          this.#set(region, 'reconnecting', cause);
        });
        outcome = await within(socket.lifeMs, socket.closed);
        if (performance.now() - openedAt > STABLE_MS) failures = 0;
      }
      if (!outcome || signal.aborted) continue;
      if (outcome instanceof SocketRefused) {
        current?.close();
        current = undefined;
        this.#set(region, 'stopped', outcome);
        return outcome;
      }
      const { retryAfterMs } = outcome as TeamsError;
      if (!current) this.#set(region, 'reconnecting', outcome);
      await sleep(reconnectMs(++failures, retryAfterMs), signal);
    }
    return undefined;
  }

  #set(region: string, state: Region['state'], error: TeamsError | null): void {
    if (state === 'connected' && this.#states.get(region) !== state) this.gaps++;
    this.#everConnected ||= state === 'connected';
    this.#states.set(region, state);
    this.report(region, state, error);
    this.changed.ring();
  }

  /** No token vouches for what a socket brings, so the service URL must be the one that we know. */
  readonly #take: OnActivity = async (payload) => {
    const { connector, receiver } = this;
    const { data: activity } = activitySchema.safeParse(payload);
    const refused = !activity
      ? 'its body is not an activity'
      : URL.parse(activity.serviceUrl)?.origin !== new URL(connector.urls.service).origin
        ? 'its service URL is not safe for our token'
        : objectionToSender(activity, connector.registration.tenantId);
    if (!activity || refused) {
      receiver.logOnce(`An activity was refused: ${refused}.`);
      return { status: 403 };
    }
    return receiver.receive(activity, connector.now()).catch((error: unknown) => {
      receiver.logOnce(`An activity could not be stored: ${explain(error)}`);
      // Teams never sends it again.
      this.gaps++;
      this.changed.ring();
      return { status: 500 };
    });
  };
}
