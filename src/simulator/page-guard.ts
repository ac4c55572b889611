import { timingSafeEqual } from 'node:crypto';
import type { MiddlewareHandler } from 'hono';

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  // The address holds the secret, so no link may pass it on.
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'cache-control': 'no-store',
};

/**
 * With a real agent the page can run commands. The secret keeps out the machine's other users; it is in the path
 * because a cookie would go to every port. The Host and Origin checks keep out other web sites as well.
 */
export function pageGuard(secret: string): MiddlewareHandler {
  const expected = Buffer.from(secret);
  return async (c, next) => {
    for (const [name, value] of Object.entries(HEADERS)) c.header(name, value);
    const host = c.req.header('host') ?? '';
    const origin = c.req.header('origin') ?? (c.req.method === 'GET' ? `http://${host}` : 'none');
    if (!/^(127\.0\.0\.1|localhost):\d+$/.test(host) || origin !== `http://${host}`) {
      return c.text('The demo answers only its own page.', 403);
    }
    const given = Buffer.from(c.req.path.split('/')[1] ?? '');
    if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
      return c.text('Open the whole address that the demo printed.', 403);
    }
    return next();
  };
}
