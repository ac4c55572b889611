import { tryJson } from '../../runtime/files.ts';
import { MINUTE, SECOND } from '../../runtime/time.ts';

export interface Token {
  value: string;
  expiresAt: number;
}

/** `az` hands out the same token until five minutes remain. */
const REFRESH_WITHIN_MS = 4 * MINUTE;
const REFRESH_GAP_MS = 30 * SECOND;

/** Keeps a token until the service refuses it, since our clock may be wrong, and gets the next one ahead of time. */
export class Tokens {
  #token: Token | null = null;
  #fetching: Promise<Token> | null = null;
  #fetchedAt = 0;
  #source: string | undefined;

  constructor(
    private readonly fetchToken: () => Promise<Token>,
    /** Names the sign-in in use. When that changes, the token that we hold may be another account's. */
    private readonly source: () => string | undefined = () => undefined,
  ) {}

  async get(): Promise<string> {
    const source = this.source();
    if (source !== this.#source) {
      await this.#fetching?.catch(() => undefined);
      this.#source = source;
      this.#token = null;
    }
    if (!this.#token) return (await this.#fetch()).value;
    if (this.#token.expiresAt - Date.now() < REFRESH_WITHIN_MS) this.refresh();
    return this.#token.value;
  }

  /** The service refused this token, so the next call gets a new one. */
  refused(value: string): void {
    if (this.#token?.value === value) this.#token = null;
  }

  /** Gets the next token while this one stays in use. A failure here shows when the one that we hold is refused. */
  refresh(): void {
    if (performance.now() - this.#fetchedAt > REFRESH_GAP_MS) this.#fetch().catch(() => undefined);
  }

  #fetch(): Promise<Token> {
    this.#fetchedAt = performance.now();
    this.#fetching ??= this.fetchToken()
      .then((token) => {
        this.#token = token;
        return token;
      })
      .finally(() => {
        this.#fetching = null;
      });
    return this.#fetching;
  }
}

/** A token's tenant, user and scopes, unverified. Empty where the token is not a JWT. */
export function claimsOf(token: string): { tid?: string; oid?: string; scp?: string } {
  return tryJson(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()) ?? {};
}
