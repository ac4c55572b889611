/** A channel's id as Graph wants it, from the percent-encoded form in links too. */
export function channelIdFrom(pasted: string): string {
  return pasted.trim().replace(/%3a/gi, ':').replace(/%40/g, '@');
}

/** The ids in a link copied from Teams, to a channel, a team or a message. Null if it holds none. */
export function parseChannelLink(link: string): { teamId: string; channelId: string } | null {
  const url = URL.parse(link.trim().replaceAll('&amp;', '&'));
  const channel = url?.pathname.match(/^\/l\/(?:channel|team|message)\/([^/]+)/)?.[1];
  const team = url?.searchParams.get('groupId');
  return channel && team ? { teamId: team.toLowerCase(), channelId: channelIdFrom(channel) } : null;
}

/** The tenant that such a link names, if it does. */
export function tenantOfLink(link: string): string | undefined {
  return link.match(/[?&;]tenantId=([\da-f-]{36})\b/i)?.[1]?.toLowerCase();
}

/** The id in a link to a chat or to a message in one, or a bare id. Null for anything else, such as a channel's. */
export function parseChatLink(link: string): string | null {
  const url = URL.parse(link.trim().replaceAll('&amp;', '&'));
  const linked = url?.searchParams.has('groupId') ? '' : url?.pathname.match(/^\/l\/(?:chat|message)\/([^/]+)/)?.[1];
  const id = channelIdFrom(linked ?? link).replace(/^notes$/i, '48:notes');
  return /^(48:notes|19:[\w=.-]+@(thread\.(v2|skype)|unq\.gbl\.spaces))$/.test(id) ? id : null;
}
