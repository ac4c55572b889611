import { type HttpReply, NotConnected } from '../runtime/http-client.ts';
import { codeOf, explain, Problem } from '../runtime/problem.ts';
import { configuredProxy } from '../runtime/proxy.ts';
import { SECOND, sleep } from '../runtime/time.ts';

export type Failure =
  | 'throttled'
  /** The call never left this machine. */
  | 'unsent'
  /** The call may or may not have been carried out. */
  | 'unconfirmed'
  | 'signed-out'
  | 'forbidden'
  | 'gone'
  | 'too-big'
  | 'refused';

export class TeamsError extends Problem {
  constructor(
    readonly failure: Failure,
    message: string,
    hint?: string,
    readonly retryAfterMs?: number,
  ) {
    super(message, hint);
  }

  /** Trying again cannot help until a person acts. */
  get lasting(): boolean {
    return !['throttled', 'unsent', 'unconfirmed'].includes(this.failure);
  }
}

/** Graph refused a call because the token lacks a scope, and not because the user lacks access. */
export class MissingScope extends TeamsError {}

export function failedAs(error: unknown, ...failures: Failure[]): error is TeamsError {
  return error instanceof TeamsError && failures.includes(error.failure);
}

/** For a `catch`: gives a failure of Teams as a value, and lets any other error through. */
export function asTeamsError(error: unknown): TeamsError {
  if (error instanceof TeamsError) return error;
  throw error;
}

const BY_STATUS: Record<number, Failure> = {
  401: 'signed-out',
  403: 'forbidden',
  404: 'gone',
  407: 'unsent',
  408: 'unconfirmed',
  410: 'gone',
  412: 'throttled',
  413: 'too-big',
  429: 'throttled',
};

export function failureOf(status: number): Failure {
  // A redirect is what a proxy answers once its own sign-in has lapsed, so it may pass.
  return BY_STATUS[status] ?? (status >= 400 && status < 500 ? 'refused' : 'unconfirmed');
}

export function retryAfterMs({ headers }: HttpReply): number | undefined {
  const seconds = Number(headers['retry-after']);
  return seconds > 0 ? seconds * SECOND : undefined;
}

/** For a request that gave no response. */
export function networkError(service: string, error: unknown): TeamsError {
  let cause = error;
  while (cause instanceof Error && cause.cause) cause = cause.cause;
  const detail = explain(cause) || String(codeOf(cause));
  if (/CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(`${codeOf(cause)} ${detail}`)) {
    const hint = "If your company inspects traffic, set NODE_EXTRA_CA_CERTS to its certificate's PEM file.";
    return new TeamsError('unsent', `${service}'s certificate is not trusted: ${detail}.`, hint);
  }
  const unsent = error instanceof NotConnected;
  return new TeamsError(
    unsent ? 'unsent' : 'unconfirmed',
    `${service} ${unsent ? 'cannot be reached' : 'did not answer'}: ${detail}.`,
    configuredProxy()
      ? 'Check the network, and the proxy that HTTPS_PROXY names.'
      : 'Check the network. Behind a proxy, set HTTPS_PROXY.',
  );
}

/** How long to rest after this many failed reads or sign-ins in a row. */
export const backOffMs = (failures: number): number => Math.min(SECOND * 2 ** failures, 30 * SECOND);

/** MCP clients give up after a minute, and delivery has a wait of its own. */
const RETRIES_TIMEOUT_MS = 25 * SECOND;

/** Repeats work that is safe to repeat while it fails in one of these ways. Out of time, it throws the last failure. */
export async function withRetries<T>(
  work: (leftMs: number) => Promise<T>,
  failures: Failure[],
  { signal, leastRestMs = 0 }: { signal?: AbortSignal; leastRestMs?: number },
): Promise<T> {
  const end = performance.now() + RETRIES_TIMEOUT_MS;
  for (;;) {
    try {
      return await work(end - performance.now());
    } catch (error) {
      if (!failedAs(error, ...failures)) throw error;
      const restMs = Math.max(leastRestMs, error.retryAfterMs ?? 2 * SECOND);
      if (performance.now() + restMs > end) throw error;
      await sleep(restMs, signal);
    }
  }
}
