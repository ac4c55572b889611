import { randomUUID } from 'node:crypto';

const CODES: Record<number, string> = {
  400: 'BadRequest',
  401: 'InvalidAuthenticationToken',
  403: 'Forbidden',
  404: 'NotFound',
  413: 'RequestEntityTooLarge',
  429: 'TooManyRequests',
  502: 'BadGateway',
  503: 'ServiceUnavailable',
  504: 'GatewayTimeout',
};

/** An error in Graph's own shape. Routes throw it. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly details: { code?: string; retryAfter?: number } = {},
  ) {
    super(message);
  }

  toResponse(): Response {
    const { code = CODES[this.status] ?? 'UnknownError', retryAfter } = this.details;
    return Response.json(
      { error: { code, message: this.message, innerError: { 'request-id': randomUUID() } } },
      { status: this.status, headers: retryAfter === undefined ? {} : { 'retry-after': String(retryAfter) } },
    );
  }
}
