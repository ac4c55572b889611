// A stand-in for Microsoft's Teams CLI. It takes only the commands and options of Microsoft's command reference.
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { Command, Option } from 'commander';

const [file, ...args] = process.argv.slice(2);
const state = JSON.parse(readFileSync(file, 'utf8'));
const print = (value) => console.log(JSON.stringify(value, null, 2));

function refuse(code, message, suggestion) {
  print({ ok: false, error: { code, message, suggestion } });
  process.exit(1);
}

const teams = new Command('teams').version(state.version).option('-y, --yes').option('--disable-auto-update');
teams
  .command('login')
  .option('--device-code')
  .action(() => {
    state.loggedIn = true;
    console.log(`Logged in as ${state.username}`);
  });
teams
  .command('status')
  .requiredOption('--json')
  .action(() => {
    const { loggedIn, username, sideloading, credentials } = state;
    const tdp = { connected: true, sideloading: { tenant: sideloading, user: true } };
    print(loggedIn ? { loggedIn, username, tenantId: credentials.TENANT_ID, tdp } : { loggedIn, username: null });
  });

const app = teams.command('app').hook('preAction', () => {
  if (!state.loggedIn) refuse('AUTH_REQUIRED', 'Not logged in.', 'Run `teams login` first.');
  if (state.refusal) refuse('API_ERROR', state.refusal, 'Ask an administrator.');
});
app
  .command('create')
  .requiredOption('-n, --name <name>')
  .addOption(new Option('--messaging-mode <mode>').choices(['socket', 'http']).conflicts('endpoint'))
  .option('-e, --endpoint <url>')
  .requiredOption('--env <path>')
  .option('--teams-managed')
  .option('--color-icon <path>')
  .option('--outline-icon <path>')
  .requiredOption('--json')
  .action(({ name, messagingMode, env, colorIcon, outlineIcon }) => {
    const widthOf = (png) => readFileSync(png).readUInt32BE(16);
    if (name.length > 30) refuse('VALIDATION_FORMAT', 'The name must be 30 characters or less.');
    if (widthOf(colorIcon) !== 192 || widthOf(outlineIcon) !== 32)
      refuse('VALIDATION_FORMAT', 'An icon has the wrong size.');
    const lines = Object.entries(state.credentials).map(([key, value]) => `${key}=${value}`);
    writeFileSync(env, lines.join('\n'));
    const teamsAppId = randomUUID();
    state.apps.push({ teamsAppId, name, messagingMode });
    print({ appName: name, teamsAppId, botId: state.credentials.CLIENT_ID, endpoint: null, credentialsFile: env });
  });
app
  .command('manifest')
  .command('upload <file-path> <appId>')
  .requiredOption('--json')
  .action((filePath, teamsAppId) => {
    const found = state.apps.find((one) => one.teamsAppId === teamsAppId) ?? refuse('NOT_FOUND_APP', 'No such app.');
    found.manifest = JSON.parse(readFileSync(filePath, 'utf8'));
    print({ teamsAppId, filePath });
  });

teams.parse(args, { from: 'user' });
writeFileSync(file, JSON.stringify(state));
