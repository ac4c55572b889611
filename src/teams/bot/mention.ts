import { escapeHtml } from '../text/escape.ts';

/** Teams gives each word of a name its own tag. */
const RUN = /<at id="bot"><\/at>(?:(?:\s|&nbsp;)*<at id="bot"><\/at>)*/g;

/** Makes each mention of the bot read as our handle, whatever Teams calls the bot. */
export function withOurHandle(html: string, isBot: (atId: string) => boolean, name: string): string {
  return html
    .replace(/<at id="([^"]*)">[^<]*<\/at>/g, (tag, id: string) => (isBot(id) ? '<at id="bot"></at>' : tag))
    .replace(RUN, () => `<at>${escapeHtml(name)}</at>`);
}
