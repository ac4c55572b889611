import { type Command, Option } from 'commander';
import { FEATURES } from '../teams/auth/scopes.ts';

export function addSetupCommands(main: Command): void {
  main
    .command('setup')
    .description('connect a channel, start the daemon and introduce it')
    .option('--name <name>', 'the name that people will mention')
    .addOption(new Option('--link <url>', 'a link to the channel, in quotes').conflicts(['teamId', 'channelId']))
    .option('--team-id <id>', 'with --channel-id, in place of a link')
    .option('--channel-id <id>', 'with --team-id, in place of a link')
    .option('--approver <address...>', 'who else may approve')
    .option('-y, --yes', 'ask nothing')
    .option('--bot', 'use a registered bot in place of polling, and write its Teams app package')
    .addOption(new Option('--app-id <id>', "the bot's application id").implies({ bot: true }))
    .addOption(new Option('--tenant-id <id>', "the bot's directory id").implies({ bot: true }))
    .action(async (options) =>
      options.bot ? (await import('./setup-bot.ts')).setupBot(options) : (await import('./setup.ts')).setup(options),
    );
  main
    .command('doctor')
    .description('check the config, the network, the sign-in, the channel and the agent; posts nothing')
    .option('--json', 'print JSON')
    .action(async (options) => (await import('./doctor.ts')).doctor(options));
  main
    .command('login')
    .description('sign in through your own app registration, in place of az')
    .option('--client-id <id>', "the registration's application id")
    .option('--tenant-id <id>', 'its directory id')
    .option('--device-code', 'sign in on another device, with a code')
    .addOption(new Option('--for <feature...>', 'ask for consent to these').choices(Object.keys(FEATURES)))
    .addOption(new Option('--forget', 'delete the saved sign-in').conflicts(['for', 'deviceCode']))
    .action(async (options) => (await import('./login.ts')).login(options));

  const service = main.command('service').description('start the daemon whenever you sign in to this machine');
  const load = (): Promise<typeof import('./service.ts')> => import('./service.ts');
  service
    .command('install')
    .description('install and start a systemd user unit, a launchd agent or a scheduled task')
    .option('--print', 'print the file, and change nothing')
    .addOption(new Option('--platform <name>', 'with --print: for this system').choices(['linux', 'darwin', 'win32']))
    .action(async (options) => (await load()).install(options));
  service
    .command('uninstall')
    .description('stop the daemon and remove the service')
    .option('--print', 'print what would be done, and change nothing')
    .action(async (options) => (await load()).uninstall(options));
  service.command('run', { hidden: true }).action(async () => (await load()).runAsService());
}
