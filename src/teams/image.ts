import { TeamsError } from './errors.ts';
import type { Image } from './teams.ts';

const MAX_BYTES = 5 << 20;

/** An image for the agent, if it is one that we pass on. No `mimeType` means a format that we do not take. */
export function checkedImage(bytes: Buffer, mimeType: string | undefined): Image {
  if (!mimeType) throw new TeamsError('refused', 'Its format is not supported.');
  if (bytes.length > MAX_BYTES) throw new TeamsError('too-big', 'It is over 5 MB.');
  return { mimeType, base64: bytes.toString('base64') };
}
