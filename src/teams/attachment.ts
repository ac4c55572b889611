import { tryJson } from '../runtime/files.ts';
import { TeamsError } from './errors.ts';
import type { Quote } from './message.ts';
import type { Image } from './teams.ts';
import { adaptiveCardText, olderCardText } from './text/card.ts';

/** Graph gives the content as JSON text, and a bot's activity as an object. */
interface Attachment {
  contentType?: string | null;
  content?: unknown;
  name?: string | null;
}

const OLDER_CARD = /\.card\.(hero|thumbnail|o365connector|list|receipt)$/;
const ANNOUNCEMENT = /\.(card\.announcement|messaging-announcementbanner)$/;

/** The string at a key of an attachment's content, if there is one. */
function field(content: unknown, key: string): string | undefined {
  const value = (content as Record<string, unknown> | null | undefined)?.[key];
  return typeof value === 'string' ? value : undefined;
}

/** A card, an announcement's banner or a code snippet, as quotation. Null for what we cannot read. */
export function cardIn(attachment: Attachment): Quote | null {
  const type = attachment.contentType?.toLowerCase() ?? '';
  const content = typeof attachment.content === 'string' ? tryJson(attachment.content) : attachment.content;
  const quote = { messageId: null, author: null };
  if (ANNOUNCEMENT.test(type)) return { ...quote, kind: 'announcement', text: field(content, 'title') ?? '' };
  if (type.endsWith('.card.codesnippet')) {
    const src = field(content, 'codeSnippetUrl');
    const title = [field(content, 'name') ?? attachment.name, field(content, 'language')].filter(Boolean).join(', ');
    return src ? { ...quote, kind: 'snippet', text: title, src } : null;
  }
  const read = type.endsWith('.card.adaptive') ? adaptiveCardText : OLDER_CARD.test(type) ? olderCardText : null;
  const text = read?.(content);
  return text ? { ...quote, kind: 'card', text } : null;
}

/** What to call an attachment that we cannot read. */
export const nameOf = ({ name }: Attachment): string => name || 'a card';

const MAX_BYTES = 5 << 20;

/** An image for the agent, if it is one that we pass on. No `format` means one that we do not take. */
export function checkedImage(bytes: Buffer, format: string | undefined): Image {
  if (!format) throw new TeamsError('refused', 'Its format is not supported.');
  if (bytes.length > MAX_BYTES) throw new TeamsError('too-big', 'It is over 5 MB.');
  return { mimeType: `image/${format}`, base64: bytes.toString('base64') };
}

const MARKS = { png: /^\x89PNG/, jpeg: /^\xff\xd8\xff/, gif: /^GIF8/, webp: /^RIFF.{4}WEBP/s };

/** The connector calls every image `image/*`, so its first bytes must tell the format. */
export function imageOf(bytes: Buffer): Image {
  const start = bytes.toString('latin1', 0, 12);
  const [format] = Object.entries(MARKS).find(([, mark]) => mark.test(start)) ?? [];
  return checkedImage(bytes, format);
}
