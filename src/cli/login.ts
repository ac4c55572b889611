import open from 'open';
import { loadSignIn } from '../config/config.ts';
import { checkedAs } from '../config/parse.ts';
import { findProject } from '../config/project.ts';
import { fields } from '../config/schema.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { requireProxyUrls } from '../runtime/proxy.ts';
import { MINUTE, within } from '../runtime/time.ts';
import { printable } from '../runtime/words.ts';
import { checkScopes } from '../setup/access-checks.ts';
import { forAdministrator } from '../setup/consent.ts';
import { type CheckResult, describeFinding } from '../setup/findings.ts';
import { NoConsent, type SignInFlow, signIn } from '../teams/auth/entra.ts';
import { type AppRegistration, changeLogins, keyOf, loginsFile, savedLogin } from '../teams/auth/logins.ts';
import { type Feature, scopesFor } from '../teams/auth/scopes.ts';
import { graphTokens } from '../teams/auth/sign-in.ts';
import { GraphClient } from '../teams/graph/client.ts';
import { GraphDirectory } from '../teams/graph/directory.ts';

interface LoginOptions {
  clientId?: string;
  tenantId?: string;
  deviceCode?: boolean;
  for?: Feature[];
  forget?: boolean;
}

const BY_CODE: SignInFlow = { by: 'device code', show: async (sentence) => console.log(printable(sentence)) };
const BY_BROWSER: SignInFlow = {
  by: 'browser',
  async show(url) {
    console.log(`Sign in at this address. With no browser on this machine, use --device-code.\n${url}`);
    // The address is on the screen, so a browser that will not open is no failure.
    if (process.stdout.isTTY) (await open(url).catch(() => null))?.on('error', () => undefined);
  },
};

export async function login(options: LoginOptions): Promise<void> {
  const project = findProject();
  const configured = project ? loadSignIn(project).auth : undefined;
  const given = registrationIn(options);
  const registration = given ?? configured ?? savedLogin(undefined);
  if (options.forget) return forget(registration);
  if (!registration) {
    const hint = `Run ${ourCommand('login --client-id <id> --tenant-id <id>')}, or set teamsConfig.auth.`;
    throw new Problem('Signing in needs your own app registration.', hint);
  }

  requireProxyUrls();
  // One scope without consent fails a whole sign-in, so only those are asked for that the user names.
  const features = options.for ?? [];
  const signingIn = signIn(registration, scopesFor(features), options.deviceCode ? BY_CODE : BY_BROWSER);
  const made = await within(15 * MINUTE, signingIn).catch((error: unknown) => {
    if (!(error instanceof NoConsent)) throw error;
    // An administrator is asked once, so a bare sign-in that is refused asks for what presence needs too.
    const wanted: Feature[] = features.length ? features : ['channel'];
    const consent = { features: wanted, scopes: scopesFor(wanted), registration };
    throw new Problem(error.message, `\n${forAdministrator([{ consent }])}`);
  });
  if (!made) throw new Problem('Nobody signed in within 15 minutes.');
  // A project's own account must not become the user of every other project.
  const forProject = configured !== undefined && keyOf(configured) === keyOf(made);
  await changeLogins((logins) => {
    logins.saved[keyOf(made)] = made;
    if (!forProject) logins.standing = keyOf(made);
  });

  const graph = new GraphClient(graphTokens({ auth: made }));
  const me = await new GraphDirectory(graph).me();
  const reach = forProject
    ? 'wherever teamsConfig.auth names this registration'
    : 'in place of az, wherever no teamsConfig.auth is set';
  console.log(printable(`Signed in as ${me.name ?? me.id}, ${reach}. Kept in ${loginsFile()}.`));
  if (configured && !forProject) console.log('This project sets teamsConfig.auth, so it will not use this sign-in.');
  const outcomes: CheckResult[] = [];
  for (const feature of ['channel', 'edit', 'chat'] as const) {
    const outcome = await checkScopes({ graph, auth: made }, feature, 'warning');
    console.log(describeFinding({ name: `${feature} scopes`, ...outcome }));
    outcomes.push(outcome);
  }
  process.stdout.write(forAdministrator(outcomes));
}

function registrationIn({ clientId, tenantId }: LoginOptions): AppRegistration | undefined {
  if (clientId === undefined && tenantId === undefined) return undefined;
  return {
    clientId: checkedAs('--client-id', fields.id, clientId),
    tenantId: checkedAs('--tenant-id', fields.id, tenantId),
  };
}

async function forget(registration: AppRegistration | undefined): Promise<void> {
  if (!registration || !savedLogin(registration)) return console.log('No sign-in is saved.');
  await changeLogins((logins) => {
    delete logins.saved[keyOf(registration)];
    if (logins.standing === keyOf(registration)) delete logins.standing;
  });
  console.log(`The sign-in through ${registration.clientId} is forgotten.`);
}
