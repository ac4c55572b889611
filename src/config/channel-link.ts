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
