import { TeamsError } from '../errors.ts';
import type { Image } from '../teams.ts';

const MAX_BYTES = 5 << 20;
const MARKS = { png: /^\x89PNG/, jpeg: /^\xff\xd8\xff/, gif: /^GIF8/, webp: /^RIFF.{4}WEBP/s };

/** The connector calls every image `image/*`, so its first bytes must tell the format. */
export function imageOf(bytes: Buffer): Image {
  const start = bytes.toString('latin1', 0, 12);
  const [format] = Object.entries(MARKS).find(([, mark]) => mark.test(start)) ?? [];
  if (!format) throw new TeamsError('refused', 'Its format is not supported.');
  if (bytes.length > MAX_BYTES) throw new TeamsError('too-big', 'It is over 5 MB.');
  return { mimeType: `image/${format}`, base64: bytes.toString('base64') };
}
