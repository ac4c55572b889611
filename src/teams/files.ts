import { type HttpRequest, MAX_REDIRECTS, openRequest } from '../runtime/http-client.ts';
import { MINUTE } from '../runtime/time.ts';
import { failureOf, networkError, TeamsError } from './errors.ts';

/** The largest file that goes in or out. */
export const MAX_FILE_MB = 10;
/** Enough for the largest file on a slow line. */
export const TRANSFER_MS = 2 * MINUTE;

export function refuseIfTooBig(bytes: number): void {
  if (bytes > MAX_FILE_MB << 20)
    throw new TeamsError('too-big', `It is over ${MAX_FILE_MB} MB.`, 'Send the part that matters.');
}

/** A call to an address that Teams has signed for one file. It needs no token, and gets none. */
export async function transfer(url: string, doing: string, init: HttpRequest = {}): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    const response = await openRequest(url, {
      ...init,
      redirects: MAX_REDIRECTS,
      signal: AbortSignal.timeout(TRANSFER_MS),
    });
    if (!response.ok) {
      response.body.destroy();
      // It is the link that has run out, and not our sign-in.
      const failure = response.status === 401 ? 'forbidden' : failureOf(response.status);
      throw new TeamsError(failure, `SharePoint refused to ${doing}: ${response.status}.`);
    }
    for await (const chunk of response.body) {
      size += chunk.length;
      refuseIfTooBig(size);
      chunks.push(chunk);
    }
  } catch (error) {
    if (error instanceof TeamsError) throw error;
    // Never `unsent`, which is waited out: a firewall may bar SharePoint for good, while Teams is reached.
    const { message, hint } = networkError('SharePoint', error);
    throw new TeamsError('unconfirmed', message, hint);
  }
  return Buffer.concat(chunks);
}
