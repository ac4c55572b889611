import querystring from 'node:querystring';
import { parseChannelLink } from '../config/channel-link.ts';
import { fields, GUID } from '../config/schema.ts';

/** A channel as someone named it. Only a link also gives its team. */
export interface NamedChannel {
  channelId: string;
  teamId?: string;
}

/** Without the quotes, brackets and invisible marks that come along with a paste. */
function bare(pasted: string): string {
  const visible = pasted.replace(/\p{Cf}/gu, '');
  const bracketed = visible.match(/<([^<>]+)>/)?.[1];
  return (bracketed ?? visible).replace(/^[\s"'`“”‘’[{]+/, '').replace(/(?<![\s"'`“”‘’\]}])[\s"'`“”‘’\]}]+$/, '');
}

/** A user's id or mail address, in the one spelling that is compared. */
export function userIdFrom(pasted: string): string {
  return bare(querystring.unescape(pasted))
    .toLowerCase()
    .replace(/^(mailto:|8:orgid:)/, '');
}

/** Whether this, as `userIdFrom` spells it, is an Entra object id or one mail address. */
export function isUserId(id: string): boolean {
  return GUID.test(id) || /^[^\s@*]+@[\p{L}\p{N}-]+(\.[\p{L}\p{N}-]+)+$/u.test(id);
}

export function isChannelId(id: string): boolean {
  return fields.channelId.safeParse(id.toLowerCase()).success;
}

export function channelFrom(pasted: string): NamedChannel {
  return parseChannelLink(bare(pasted)) ?? { channelId: bare(querystring.unescape(pasted)) };
}

export function sameChannel(a: NamedChannel, b: NamedChannel): boolean {
  return a.channelId.toLowerCase() === b.channelId.toLowerCase();
}

/** The listed channel that this names, with whatever either of them says of its team. */
export function channelAmong(channels: NamedChannel[], pasted: string): NamedChannel | undefined {
  const named = channelFrom(pasted);
  const listed = channels.find((one) => sameChannel(one, named));
  return listed && { ...named, ...listed };
}

/** The entries of a list: ids, links, or `Name <address>` as Outlook copies them. */
export function entriesOf(list: string): string[] {
  return (
    list
      .replaceAll('&amp;', '&')
      // The surname of `Patel, Ravi <…>`.
      .replace(/(?<=^|[,;\r\n])[\s"]*[\p{L}'’ .-]+,(?=[^,;<>@\r\n]*<)/gu, '')
      .split(/[,;\r\n]/)
      .flatMap(
        (entry) => entry.match(/<[^<>]+>/g) ?? entry.split(entry.includes('://') ? /\s+(?=https:|19[:%])/ : /\s+/),
      )
      .filter(bare)
  );
}
