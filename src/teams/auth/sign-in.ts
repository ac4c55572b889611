import { ourCommand } from '../../runtime/invocation.ts';
import { TeamsError } from '../errors.ts';
import { azToken } from './az.ts';
import { type Registration, savedLogin } from './logins.ts';
import { type Token, Tokens } from './tokens.ts';

/** The signed-in user's tokens for Graph: from a saved login, or else from `az`. */
export function graphTokens(auth: Registration | undefined): Tokens {
  const fetchToken = async (): Promise<Token> => {
    const login = savedLogin(auth);
    if (login) return (await import('./entra.ts')).renew(login);
    if (!auth) return azToken();
    // Never az instead: that would post under another name than the config intends.
    const message = 'Nobody is signed in through the app registration in teamsConfig.auth.';
    throw new TeamsError('signed-out', message, `Run ${ourCommand('login')}.`);
  };
  return new Tokens(fetchToken, () => savedLogin(auth)?.id);
}
