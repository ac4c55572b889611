import { checkedImage } from '../image.ts';
import type { Image } from '../teams.ts';

const MARKS = { png: /^\x89PNG/, jpeg: /^\xff\xd8\xff/, gif: /^GIF8/, webp: /^RIFF.{4}WEBP/s };

/** The connector calls every image `image/*`, so its first bytes must tell the format. */
export function imageOf(bytes: Buffer): Image {
  const start = bytes.toString('latin1', 0, 12);
  const [format] = Object.entries(MARKS).find(([, mark]) => mark.test(start)) ?? [];
  return checkedImage(bytes, format && `image/${format}`);
}
