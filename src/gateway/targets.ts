import { explain, Problem } from '../runtime/problem.ts';
import { within } from '../runtime/time.ts';
import { type Address, conversationOf } from '../teams/address.ts';
import { type Failure, failedAs, withRetries } from '../teams/errors.ts';
import type { Person } from '../teams/message.ts';
import { Denial } from './audit.ts';
import type { Gateway } from './gateway.ts';
import { channelFrom, type NamedChannel, sameChannel, userIdFrom } from './ids.ts';
import type { GatewaySettings } from './settings.ts';

const PASSING: Failure[] = ['throttled', 'unconfirmed'];

export function allowedUser({ users }: GatewaySettings, pasted: string): string {
  const user = userIdFrom(pasted);
  if (!users.includes(user)) throw denial('MSTEAMS_ALLOWED_USER_IDS', users);
  return user;
}

export function allowedChannel({ channels }: GatewaySettings, pasted: string): NamedChannel {
  const named = channelFrom(pasted);
  const listed = channels.find((one) => sameChannel(one, named));
  if (!listed) throw denial('MSTEAMS_ALLOWED_CHANNEL_IDS', channels);
  return { ...named, ...listed };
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
  return withRetries(once, PASSING, { signal: cancelled }).catch((error: unknown) => {
    throw failedAs(error, ...PASSING) ? new Problem(explain(error), 'Nothing was sent. Try again later.') : error;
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
  if (typeof target !== 'string') return { address: await gateway.access.addressOf(target), id: target.channelId };
  const { id } = await personNamed(gateway, target);
  return { address: await gateway.teams.directory.chatWith(id), id };
}

/** Where a request goes: only where its answer can be read, and into a channel only if the owner has named one. */
export async function placeToAsk(
  gateway: Gateway,
  user: string,
): Promise<{ address: Address; person: Person; detour: string | null }> {
  const { teams, access, poller, settings } = gateway;
  const person = await personNamed(gateway, user);
  try {
    const address = await teams.directory.chatWith(person.id);
    if (!poller.wasJustRead(conversationOf(address))) await access.verifyReadable(address);
    return { address, person, detour: null };
  } catch (error) {
    if (!failedAs(error, 'forbidden', 'gone')) throw error;
    if (!settings.fallback) {
      const hint = "Or the server's owner can name a channel to ask in, with MSTEAMS_FALLBACK_CHANNEL_ID.";
      throw new Problem(`Nothing was sent, as no answer could be read. ${explain(error)}`, hint);
    }
    const address = await access.addressOf(settings.fallback);
    await access.verifyReadable(address);
    return { address, person, detour: `It goes to the fallback channel, not to their chat. ${error.message}` };
  }
}
