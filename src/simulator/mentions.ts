import type { Mention } from './conversation.ts';
import { escapeHtml } from './html.ts';

/** A person or an app in the list that Teams offers after an `@`. */
export interface Pickable {
  id: string;
  name: string | null;
  kind?: string;
}

const PICKED = /<at picked="([^"]*)"><\/at>/g;

/** Stands in a message's HTML for a name picked from Teams' list, until the message is sent. */
export function picked({ id, name, kind }: Pickable): string {
  return `<at picked="${Buffer.from(JSON.stringify({ id, name, kind })).toString('base64')}"></at>`;
}

/** Teams gives each word of a name its own tag and its own entry, which names only that word. */
export function withMentions(draft: string, given: Mention[] = []): { html: string; mentions: Mention[] } {
  const mentions = [...given];
  const html = draft.replace(PICKED, (_tag, encoded: string) => {
    const { id, name, kind }: Pickable = JSON.parse(Buffer.from(encoded, 'base64').toString());
    const tags = (name ?? 'Unknown').split(/\s+/).map((displayName) => {
      const mentioned =
        kind === 'bot'
          ? { user: null, application: { id, displayName, applicationIdentityType: 'bot' } }
          : { application: null, user: { id, displayName, userIdentityType: 'aadUser' } };
      mentions.push({ id: mentions.length, mentionText: displayName, mentioned });
      return `<at id="${mentions.length - 1}">${escapeHtml(displayName)}</at>`;
    });
    return tags.join('&nbsp;');
  });
  return { html, mentions };
}

/** Takes each typed `@name` outside code as picked from the list. */
export function pickTyped(html: string, list: Pickable[]): string {
  return list.reduce((result, one) => {
    if (!one.name) return result;
    const name = escapeHtml(one.name).replace(/[$()*+.?[\\\]^{|}]/g, '\\$&');
    const typed = new RegExp(`<code>.*?</code>|(?<=^|[\\s>])(@${name})(?![-_./@]?[\\p{L}\\p{N}\\p{M}])`, 'gisu');
    return result.replace(typed, (match, handle?: string) => (handle ? picked(one) : match));
  }, html);
}

/** A reader sees one name, however many tags it has. */
export function joinMentions({ html, mentions }: { html: string; mentions: Mention[] }): string {
  const whom = (atId: number): string | undefined => {
    const { user, application } = mentions.find(({ id }) => id === atId)?.mentioned ?? {};
    return (user ?? application)?.id;
  };
  return html.replace(/<\/at>&nbsp;<at id="(\d+)">/g, (gap, id: string) =>
    whom(Number(id)) && whom(Number(id)) === whom(Number(id) - 1) ? ' ' : gap,
  );
}
