import { ourCommand } from '../../runtime/invocation.ts';
import { TeamsError } from '../errors.ts';
import { azToken } from './az.ts';
import { type Registration, savedLogin } from './logins.ts';
import { claimsOf, type Token, Tokens } from './tokens.ts';

/** What a project's config says about signing in. */
export interface SignIn {
  auth?: Registration;
  tenantId?: string;
}

/** Whether this token's tenant is the one that holds the project's team. */
type TeamCheck = (token: Token) => Promise<boolean>;

/** The signed-in user's tokens for Graph: from a saved login, or else from `az`. */
export function graphTokens({ auth, tenantId }: SignIn, findsTeam?: TeamCheck): Tokens {
  const fromAz = tenantId || !findsTeam ? (): Promise<Token> => azToken(tenantId) : inTeamsTenant(findsTeam);
  const fetchToken = async (): Promise<Token> => {
    const login = savedLogin(auth);
    if (login) return (await import('./entra.ts')).renew(login);
    if (!auth) return fromAz();
    // Never az instead: that would post under another name than the config intends.
    const message = 'Nobody is signed in through the app registration in teamsConfig.auth.';
    throw new TeamsError('signed-out', message, `Run ${ourCommand('login')}.`);
  };
  return new Tokens(fetchToken, () => savedLogin(auth)?.id);
}

/** Where the config names no tenant: follows az to another one only if the team is there. */
function inTeamsTenant(findsTeam: TeamCheck): () => Promise<Token> {
  let tenantId: string | undefined;
  return async () => {
    const token = await azToken(undefined);
    const { tid } = claimsOf(token.value);
    if (tenantId && tid !== tenantId && !(await findsTeam(token))) return azToken(tenantId);
    tenantId = tid;
    return token;
  };
}
