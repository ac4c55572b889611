import type { Agent } from 'node:http';
import { Problem } from './problem.ts';
import { SECOND } from './time.ts';

/** For a tunnel to open, and for an idle one to be kept. */
const TUNNEL_TIMEOUT_MS = 10 * SECOND;
const agents = new Map<string, Agent>();

export function configuredProxy(env = process.env): string | undefined {
  return env.https_proxy || env.HTTPS_PROXY || env.http_proxy || env.HTTP_PROXY;
}

export function requireProxyUrls(): void {
  if ([configuredProxy(), process.env.http_proxy || process.env.HTTP_PROXY].every((one) => !one || isProxyUrl(one)))
    return;
  throw new Problem(
    'HTTPS_PROXY or HTTP_PROXY is not an http:// or https:// URL.',
    'Write it as http://proxy.example:8080. In a password, write % as %25, # as %23 and / as %2F.',
  );
}

function isProxyUrl(value: string): boolean {
  try {
    const { protocol, username, password } = new URL(value);
    decodeURIComponent(`${username}:${password}`);
    return /^https?:$/.test(protocol);
  } catch {
    return false;
  }
}

/** The proxy that the environment names for an address. An entry of NO_PROXY also covers its subdomains. */
export function proxyFor({ protocol, hostname, port }: URL, env = process.env): string | undefined {
  const secure = protocol === 'https:';
  const names = [`.${hostname}`, `.${hostname}:${port || (secure ? 443 : 80)}`];
  const entries = (env.no_proxy ?? env.NO_PROXY ?? '').toLowerCase().match(/[^\s,]+/g) ?? [];
  const covers = (entry: string): boolean =>
    entry === '*' || names.some((name) => name.endsWith(entry.replace(/^(\*?\.)?/, '.')));
  if (entries.some(covers)) return undefined;
  return secure ? configuredProxy(env) : env.http_proxy || env.HTTP_PROXY;
}

/** Node 20 ignores the proxy variables. */
export async function proxyAgentFor(url: URL): Promise<Agent | undefined> {
  const proxy = proxyFor(url);
  if (proxy && !agents.has(proxy)) {
    const { HttpsProxyAgent } = await import('https-proxy-agent');
    agents.set(proxy, new HttpsProxyAgent(proxy, { keepAlive: true, timeout: TUNNEL_TIMEOUT_MS }));
  }
  return proxy ? agents.get(proxy) : undefined;
}
