import { tryJson } from '../runtime/files.ts';
import { TeamsError } from './errors.ts';
import type { Quote, SharedFile } from './message.ts';
import type { Placement } from './post.ts';
import type { Image } from './teams.ts';
import { adaptiveCardText, olderCardText } from './text/card.ts';

/** Graph gives the content as JSON text, and a bot's activity as an object. */
interface Attachment {
  contentType?: string | null;
  content?: unknown;
  contentUrl?: string | null;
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

/** A file that a person attached: a link to SharePoint or, in a bot's personal chat, a signed one. */
export function fileIn(
  { contentType, contentUrl, content, name }: Attachment,
  by: string | undefined,
): SharedFile | null {
  const signed = contentType === 'application/vnd.microsoft.teams.file.download.info';
  const url = signed ? field(content, 'downloadUrl') : contentType === 'reference' && contentUrl;
  return url && by ? { name: name || 'a file', url, by, ...(signed && { signed }) } : null;
}

/** A file's name with nothing in it that a file system, SharePoint or a shell would read as more. */
export function plainName(name: string): string {
  const plain = name.replace(/[^\p{L}\p{M}\p{N}._-]+/gu, '_').replace(/\.{2,}/g, '.');
  // From the end, which holds the extension.
  return Array.from(plain).slice(-60).join('').replace(/\.$/, '') || 'file';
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
  return checkedImage(bytes, formatOf(bytes));
}

function formatOf(bytes: Buffer): string | undefined {
  const start = bytes.toString('latin1', 0, 12);
  return Object.entries(MARKS).find(([, mark]) => mark.test(start))?.[0];
}

/** Set for a file that Teams can show in a post. */
export function pictureIn(bytes: Buffer, maxBytes: number): Placement | undefined {
  const format = formatOf(bytes);
  return format && format !== 'webp' && bytes.length <= maxBytes
    ? { as: 'picture', type: `image/${format}` }
    : undefined;
}
