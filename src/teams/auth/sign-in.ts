import type { Config } from '../../config/config.ts';
import { azToken } from './az.ts';
import { Tokens } from './tokens.ts';

/** The signed-in user's tokens for Graph. */
export function graphTokens(_auth: Config['auth']): Tokens {
  return new Tokens(azToken);
}
