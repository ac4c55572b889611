import { Problem } from './problem.ts';

export function configuredProxy(): string | undefined {
  const { https_proxy, HTTPS_PROXY, http_proxy, HTTP_PROXY } = process.env;
  return https_proxy || HTTPS_PROXY || http_proxy || HTTP_PROXY;
}

/** Node 20's `fetch` ignores the proxy variables. undici is large, so it loads only when one is set. */
export async function useProxy(): Promise<void> {
  if (!configuredProxy()) return;
  const { EnvHttpProxyAgent, setGlobalDispatcher } = (await import('undici')).default;
  try {
    setGlobalDispatcher(new EnvHttpProxyAgent());
  } catch {
    throw new Problem('HTTPS_PROXY or HTTP_PROXY is not a URL.', 'Write it as http://proxy.example:8080.');
  }
}
