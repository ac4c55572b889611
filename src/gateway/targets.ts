import { cached } from '../runtime/cache.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { explain, Problem } from '../runtime/problem.ts';
import { within } from '../runtime/time.ts';
import { type Address, type Channel, conversationOf } from '../teams/address.ts';
import { missingScopes } from '../teams/auth/scopes.ts';
import { claimsOf } from '../teams/auth/tokens.ts';
import { type Failure, failedAs, withRetries } from '../teams/errors.ts';
import type { GraphClient } from '../teams/graph/client.ts';
import { tryReading } from '../teams/graph/messages.ts';
import type { Person } from '../teams/message.ts';
import { Denial } from './audit.ts';
import type { Gateway } from './gateway.ts';
import { channelAmong, type NamedChannel, sameChannel, userIdFrom } from './ids.ts';
import type { GatewaySettings } from './settings.ts';

const TRANSIENT: Failure[] = ['throttled', 'unconfirmed'];

export function allowedUser({ users }: GatewaySettings, pasted: string): string {
  const user = userIdFrom(pasted);
  if (!users.includes(user)) throw denial('MSTEAMS_ALLOWED_USER_IDS', users);
  return user;
}

export function allowedChannel({ channels }: GatewaySettings, pasted: string): NamedChannel {
  const listed = channelAmong(channels, pasted);
  if (!listed) throw denial('MSTEAMS_ALLOWED_CHANNEL_IDS', channels);
  return listed;
}

function denial(variable: string, list: unknown[]): Denial {
  return list.length
    ? new Denial(`The target is not in ${variable}.`, 'msteams_health_check lists those that are.')
    : new Denial(`${variable} is empty, which denies everyone.`, "Only the server's owner may add to it.");
}

/** Bounds the look-ups before a post. Nothing has been stored yet, so it is safe both to repeat them and to give up. */
export async function inTime<T>(find: () => Promise<T>, cancelled: AbortSignal): Promise<T> {
  const once = async (leftMs: number): Promise<T> => {
    const found = await within(leftMs, find());
    if (cancelled.aborted) throw new Problem('The call was cancelled, and nothing was sent.');
    if (!found) throw new Problem('Teams or the sign-in did not answer in time, and nothing was sent.', 'Try again.');
    return found;
  };
  return withRetries(once, TRANSIENT, { signal: cancelled }).catch((error: unknown) => {
    throw failedAs(error, ...TRANSIENT) ? new Problem(explain(error), 'Nothing was sent. Try again later.') : error;
  });
}

async function personNamed({ teams }: Gateway, user: string): Promise<Person> {
  const person = await teams.directory.person(user);
  if (person) return person;
  throw new Problem(`The directory knows nobody as ${user}.`, 'Allow their Entra object id or sign-in name instead.');
}

/** Where a notification goes, and the id that its quota is kept under. */
export async function placeToNotify(
  gateway: Gateway,
  target: string | NamedChannel,
): Promise<{ address: Address; id: string }> {
  if (typeof target !== 'string') return { address: await gateway.reach.addressOf(target), id: target.channelId };
  const { id } = await personNamed(gateway, target);
  return { address: await gateway.teams.directory.chatWith(id), id };
}

/** Where a request goes: only where its answer can be read, and into a channel only if the owner has named one. */
export async function placeToAsk(
  gateway: Gateway,
  user: string,
): Promise<{ address: Address; person: Person; detour: string | null }> {
  const { teams, reach, poller, settings } = gateway;
  const person = await personNamed(gateway, user);
  try {
    const address = await teams.directory.chatWith(person.id);
    if (!poller.wasJustRead(conversationOf(address))) await reach.verifyReadable(address);
    return { address, person, detour: null };
  } catch (error) {
    if (!failedAs(error, 'forbidden', 'gone')) throw error;
    if (!settings.fallback) {
      const hint = "Or the server's owner can name a channel to ask in, with MSTEAMS_FALLBACK_CHANNEL_ID.";
      throw new Problem(`Nothing was sent, as no answer could be read. ${explain(error)}`, hint);
    }
    const address = await reach.addressOf(settings.fallback);
    await reach.verifyReadable(address);
    return { address, person, detour: `It goes to the fallback channel, not to their chat. ${error.message}` };
  }
}

const LINK_HINT = 'In MSTEAMS_ALLOWED_CHANNEL_IDS, put the link to the channel (⋯ beside its name, then Copy link).';

/** What this process can reach in Teams, and why not. */
export class Reachability {
  constructor(
    private readonly graph: GraphClient,
    private readonly configured: Channel[],
    /** Given in bot mode, where only the daemon hears answers. */
    private readonly daemonRuns: (() => boolean) | null,
  ) {}

  get listens(): boolean {
    return !this.daemonRuns;
  }

  /** Why no answer can be heard anywhere, if that is so. */
  whyUnheard(): string | null {
    if (!this.daemonRuns || this.daemonRuns()) return null;
    return `With a bot only the daemon hears answers, and it is not running. Start it with ${ourCommand('--detach')}.`;
  }

  /** Throws unless an answer written there could be read. A real read, since scopes alone do not settle that. */
  async verifyReadable(address: Address): Promise<void> {
    const whyUnheard = this.whyUnheard();
    if (whyUnheard) throw new Problem(whyUnheard);
    if (this.listens) await tryReading(this.graph, address);
  }

  /** The scopes that the token lacks. A bot needs none, and a token that cannot be read shows none. */
  async missing(feature: 'chat' | 'channel'): Promise<string[]> {
    const token = this.listens ? await this.graph.tokens.get() : '';
    return claimsOf(token).scp ? missingScopes(feature, token) : [];
  }

  /** Graph posts in a channel only by way of its team. */
  async addressOf(named: NamedChannel): Promise<Address> {
    const { channelId, teamId } = named;
    const channel = teamId
      ? { channelId, teamId }
      : (this.configured.find((one) => sameChannel(one, named)) ?? (await this.#search(channelId)));
    return { kind: 'channel', ...channel };
  }

  readonly #search = cached(async (channelId): Promise<Channel> => {
    const unknown = (cause: string): Problem =>
      new Problem(`The team of ${channelId} is not known. ${cause}`, LINK_HINT);
    const list = (path: string, doing: string): Promise<{ id: string }[]> => this.graph.list(path, { doing });
    const teams = await list('/me/joinedTeams', 'list your teams').catch((error: unknown) => {
      throw failedAs(error, 'forbidden') ? unknown(error.message) : error;
    });
    let cause = 'None of your teams has this channel.';
    for (const { id: teamId } of teams) {
      try {
        const channels = await list(`/teams/${encodeURIComponent(teamId)}/channels?$select=id`, 'list channels');
        const found = channels.find(({ id }) => sameChannel({ channelId: id }, { channelId }));
        if (found) return { teamId, channelId: found.id };
      } catch (error) {
        // One closed or archived team must not hide the others.
        if (!failedAs(error, 'forbidden', 'gone')) throw error;
        cause = explain(error);
      }
    }
    throw unknown(cause);
  });
}
