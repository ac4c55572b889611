import { tryJson } from '../../runtime/files.ts';
import { ourCommand } from '../../runtime/invocation.ts';
import { shorten } from '../../runtime/words.ts';
import { failureOf, retryAfterMs, TeamsError } from '../errors.ts';

/** Graph's error response, as what happened and what to do. */
export function refusal(response: Response, body: string, doing: string): TeamsError {
  const failure = failureOf(response.status);
  const said = (tryJson(body) as { error?: { message?: string } } | undefined)?.error?.message ?? '';
  const scope = said.match(/API requires one of '([\w.]+)/)?.[1];
  const refused = `Graph refused to ${doing}`;

  if (failure === 'forbidden' && scope) {
    const hint = `Sign in through your own app registration with ${ourCommand('login')}; ${ourCommand('doctor')} has the text for your administrator.`;
    return new TeamsError(failure, `${refused}: the token lacks ${scope}.`, hint);
  }
  const hints: Partial<Record<typeof failure, string>> = {
    // Until it is signed out, az hands out the same token, revoked or not.
    'signed-out': `Run \`az logout\` and then \`az login --allow-no-subscriptions\`, or ${ourCommand('login')} if you use your own app registration.`,
    forbidden: `Check that the signed-in user has access there, and run ${ourCommand('doctor')}.`,
    gone: 'Check the ids, and that the signed-in user is a member.',
  };
  const detail = said ? ` (${shorten(said, 200).replace(/\.$/, '')})` : '';
  return new TeamsError(failure, `${refused}: ${response.status}${detail}.`, hints[failure], retryAfterMs(response));
}
