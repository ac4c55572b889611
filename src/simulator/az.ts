import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { guid, type Person, principalName } from './directory.ts';
import type { TokenIssuer } from './graph/tokens.ts';

export interface AzState {
  runs: number;
  signedIn: boolean;
  scopes: string[];
  ttlSeconds: number;
  user: Person;
  /** Another tenant of the same account, which `az account set` has made the default. */
  switchedTo?: string;
  /** What az prints in place of a token, as when a policy demands a new sign-in. */
  refusal?: string;
}

interface AzOutput {
  stdout?: string;
  stderr?: string;
}

/** Writes an `az` into `binDir` that signs in to the simulator. Only its owner can read the secret that it holds. */
export function installAz(binDir: string, sim: { azUrl: string }): void {
  const script = resolve(binDir, 'az-stand-in.cjs');
  const quoted = (path: string): string => `'${path.replaceAll("'", "'\\''")}'`;
  const files = {
    'az-stand-in.cjs': `
const request = require('node:http').request(${JSON.stringify(sim.azUrl)}, { method: 'POST', agent: false });
request.on('response', async (response) => finish(await require('node:stream/consumers').json(response)));
request.on('error', (error) => finish({ stderr: 'ERROR: The simulator does not answer: ' + error.message }));
request.end(JSON.stringify(process.argv.slice(2)));
function finish({ stdout, stderr }) {
  if (stdout) console.log(stdout);
  if (stderr) console.error(stderr);
  process.exitCode = stderr ? 1 : 0;
}
`,
    az: `#!/bin/sh\nexec ${quoted(process.execPath)} ${quoted(script)} "$@"\n`,
    'az.cmd': `@"${process.execPath}" "%~dp0az-stand-in.cjs" %*\r\n`,
  };
  mkdirSync(binDir, { recursive: true });
  for (const [name, content] of Object.entries(files)) writeFileSync(join(binDir, name), content, { mode: 0o700 });
}

/** What the Azure CLI would print for these arguments. */
export function runAz(args: string[], state: AzState, tokens: TokenIssuer): AzOutput {
  state.runs++;
  const text = { type: 'string' } as const;
  const { values, positionals } = parseArgs({
    args,
    strict: false,
    options: { output: { ...text, short: 'o' }, resource: text, 'resource-type': text, scope: text, tenant: text },
  });
  const command = positionals.join(' ');
  if (command !== 'account get-access-token' && command !== 'account show') {
    return { stderr: `ERROR: The stand-in for az does not know '${args.join(' ')}'.` };
  }
  if (!state.signedIn) return { stderr: "ERROR: Please run 'az login' to setup account." };
  const tenantId = String(values.tenant ?? state.switchedTo ?? state.user.tenantId);
  const subscription = guid('subscription');
  if (command === 'account show') {
    return printed({ id: subscription, tenantId, user: { name: principalName(state.user), type: 'user' } });
  }
  if (state.refusal) return { stderr: state.refusal };
  if (tenantId !== state.user.tenantId && tenantId !== state.switchedTo) {
    return { stderr: `ERROR: AADSTS90002: Tenant '${tenantId}' not found.` };
  }
  const user = tenantId === state.user.tenantId ? state.user : { ...state.user, id: guid(tenantId), tenantId };
  const { token, expiresOn } = tokens.issue({ ...state, user });
  const forGraph = /graph/.test(String(values.resource ?? values.scope ?? values['resource-type']));
  const localTime = new Date(expiresOn * 1000).toLocaleString('sv');
  return printed({
    // Without a resource az answers with a token for Azure itself, which Graph refuses.
    accessToken: forGraph ? token : `${token}-azure`,
    expiresOn: `${localTime}.000000`,
    expires_on: expiresOn,
    subscription,
    tenant: tenantId,
    tokenType: 'Bearer',
  });
}

function printed(value: object): AzOutput {
  return { stdout: JSON.stringify(value, null, 2) };
}
