import { ourCommand } from '../../runtime/invocation.ts';
import { TeamsError } from '../errors.ts';
import { azToken } from './az.ts';
import { type Registration, savedLogin } from './logins.ts';
import { type Token, Tokens } from './tokens.ts';

/** What a project's config says about signing in. */
export interface SignIn {
  auth?: Registration;
  tenantId?: string;
}

/** The signed-in user's tokens for Graph: from a saved login, or else from `az`. Null stands for no project. */
export function graphTokens(project: SignIn | null): Tokens {
  const auth = project?.auth;
  const fetchToken = async (lastTenantId?: string): Promise<Token> => {
    const login = savedLogin(auth);
    if (login) return (await import('./entra.ts')).renew(login);
    // A project's channel stays in its tenant when its owner switches az to another for other work.
    if (!auth) return azToken(project ? (project.tenantId ?? lastTenantId) : undefined);
    // Never az instead: that would post under another name than the config intends.
    const message = 'Nobody is signed in through the app registration in teamsConfig.auth.';
    throw new TeamsError('signed-out', message, `Run ${ourCommand('login')}.`);
  };
  return new Tokens(fetchToken, () => savedLogin(auth)?.id);
}
