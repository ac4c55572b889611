import { once } from 'node:events';
import { connect } from 'node:net';
import { createAgent } from '../agent/launch.ts';
import { type Config, placesOf } from '../config/config.ts';
import { CONFIG_FILE } from '../config/project.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { codeOf, explain, Problem } from '../runtime/problem.ts';
import { configuredProxy, requireProxyUrls } from '../runtime/proxy.ts';
import { SECOND } from '../runtime/time.ts';
import { Secrets } from '../secrets/secrets.ts';
import { savedLogin } from '../teams/auth/logins.ts';
import { exchange, GRAPH_ORIGIN, loopbackOverride } from '../teams/http.ts';
import { accessChecks, signInCheck } from './access-checks.ts';
import { alertCheck } from './alert-check.ts';
import { botChecks } from './bot-checks.ts';
import { chatsCheck } from './chat-check.ts';
import { copilotChecks } from './copilot-checks.ts';
import type { Check, Subject } from './findings.ts';
import { taskChecks } from './task-checks.ts';

const DEADLINE_MS = 10 * SECOND;

/** What `doctor` and `setup` check, in order. None of them posts. */
export function checksFor(subject: Subject): Check[] {
  const config = soundConfig(subject);
  return [
    { name: 'config', run: checkConfig },
    { name: 'network', run: checkNetwork },
    ...(config?.bot ? botChecks(config, config.bot) : [{ name: 'az', run: checkAz }, signInCheck, ...accessChecks]),
    ...(config?.chats.length ? [chatsCheck] : []),
    { name: 'agent', needs: ['config'], run: checkAgent },
    ...taskChecks,
    ...copilotChecks,
    alertCheck,
  ];
}

/** The config's own check says what is wrong with it. */
function soundConfig({ config }: Subject): Config | null {
  try {
    return config();
  } catch {
    return null;
  }
}

async function checkConfig(subject: Subject): Promise<string> {
  try {
    const config = subject.config();
    return `@${config.name} in ${placesOf(config)}.`;
  } catch (error) {
    if (!(error instanceof Problem) || error.hint) throw error;
    throw new Problem(error.message, `Correct that in ${CONFIG_FILE}, in ${subject.root}.`);
  }
}

async function checkNetwork(): Promise<string> {
  requireProxyUrls();
  const proxy = URL.parse(configuredProxy() ?? '');
  if (proxy) await reachProxy(proxy);
  const origin = loopbackOverride('TEAMS_PRESENCE_GRAPH_URL') ?? GRAPH_ORIGIN;
  // With no token, Graph's refusal is the proof that it can be reached.
  const { status } = await exchange('Graph', `${origin}/v1.0/me`, {}, { deadlineMs: DEADLINE_MS });
  if (status !== 401) {
    const hint =
      'A proxy or a captive portal may be in the way. Put its user and password in HTTPS_PROXY, or sign in to it.';
    throw new Problem(`Something other than Graph answered at ${origin} (${status}).`, hint);
  }
  return proxy ? `Graph answers, and so does the proxy ${proxy.host}.` : 'Graph answers, with no proxy.';
}

async function reachProxy({ hostname, port, protocol, host }: URL): Promise<void> {
  const socket = connect(Number(port || (protocol === 'https:' ? 443 : 80)), hostname.replace(/^\[|\]$/g, ''));
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(DEADLINE_MS) });
  } catch (error) {
    const cause = codeOf(error) === 'ABORT_ERR' ? 'timed out' : codeOf(error);
    const hint = 'Connect to its network or VPN, or correct or unset HTTPS_PROXY and HTTP_PROXY.';
    throw new Problem(`The proxy ${host} does not answer (${cause}).`, hint);
  } finally {
    socket.destroy();
  }
}

async function checkAz({ auth, graph }: Subject): Promise<string | null> {
  if (auth || savedLogin(auth)) return null;
  await graph.tokens.get();
  return 'The Azure CLI gives a token for Graph.';
}

async function checkAgent({ config, root }: Subject): Promise<string> {
  const { agent: command } = config();
  const secrets = await Secrets.scanned(root, process.env);
  const agent = createAgent(command, root, secrets);
  try {
    await agent.check();
    return `${command.argv[0]} starts, speaks ACP and opens a session.`;
  } catch (error) {
    const hint = (error instanceof Problem && error.hint) || `Run the agent by hand, then ${ourCommand('doctor')}.`;
    throw new Problem(secrets.mask(error instanceof Problem ? error.message : explain(error)), hint);
  } finally {
    await agent.stop();
  }
}
