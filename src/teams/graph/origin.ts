import { Problem } from '../../runtime/problem.ts';

export const GRAPH_ORIGIN = 'https://graph.microsoft.com';

/** A variable that replaces a service's origin. Tokens go there, so only this machine is accepted. */
export function loopbackOverride(variable: string): string | undefined {
  const value = process.env[variable]?.trim();
  if (!value) return undefined;
  const url = URL.parse(value);
  if (url && /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?\/$/.test(url.href)) return url.origin;
  throw new Problem(`${variable} must be a loopback origin, such as http://127.0.0.1:4000.`);
}
