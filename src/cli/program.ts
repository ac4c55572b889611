import { Command, InvalidArgumentError, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { DEFAULT_INTERVAL, ourCommand } from '../runtime/invocation.ts';
import { FEATURES } from '../teams/auth/scopes.ts';
import { addSendCommand } from './send-command.ts';

const MODES = {
  detach: 'run in the background',
  once: 'poll once, finish what was found, and exit',
  status: 'show how the daemon is; exits 3 if it is not running',
  stop: 'stop the daemon',
  mcp: 'serve the gateway to an MCP agent on stdio',
  http: "serve the gateway's callback over HTTP",
};

type MainOptions = { interval: number } & Partial<Record<keyof typeof MODES | 'json', boolean>>;

const atLeast =
  (least: number) =>
  (value: string): number => {
    if (!/^\d{1,9}$/.test(value) || Number(value) < least)
      throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
    return Number(value);
  };

const intervalOption = (): Option =>
  new Option('--interval <seconds>', 'the pace of polling while the channel is idle').argParser(atLeast(2));

/** The command line. Each action imports its own code, so that a command loads only what it uses. */
export function program(): Command {
  const main: Command = new Command('teams-presence')
    .description(`${manifest.description}. With no command, runs the daemon in the foreground.`)
    .version(manifest.version)
    .enablePositionalOptions()
    .allowExcessArguments()
    .addOption(intervalOption().default(DEFAULT_INTERVAL))
    .hook('preSubcommand', (_, command) => {
      const given = Object.keys(main.opts()).find((name) => main.getOptionValueSource(name) === 'cli');
      if (given) main.error(`error: --${given} cannot stand before '${command.name()}'. See --help.`);
    });
  for (const [mode, description] of Object.entries(MODES)) {
    main.addOption(
      new Option(`--${mode}`, description).conflicts(Object.keys(MODES).filter((other) => other !== mode)),
    );
  }
  main.option('--json', 'with --status: print JSON').action(async (options: MainOptions) => {
    if (main.args.length) main.error(`error: unknown command '${main.args[0]}'. See --help.`);
    if (options.json && !options.status) main.error('error: --json goes with --status');
    if (options.status) return (await import('./status.ts')).status(options.json ?? false);
    if (options.stop) return (await import('./background.ts')).stop();
    if (options.detach) return (await import('./background.ts')).detach(options.interval);
    if (options.mcp) return (await import('./gateway.ts')).serveMcp();
    if (options.http) return (await import('./gateway-callback.ts')).serveCallback();
    return (await import('./run.ts')).run(options);
  });

  main
    .command('demo')
    .description('try it in a local Teams in the browser, with no account')
    .option('--agent <command>', '"copilot", or any ACP command: a real agent, in the current project')
    .option('--once <message>', 'post one message, print its thread here, and exit')
    .action(async (options, demo: Command) => {
      // In PowerShell, `npm run demo -- --once "…"` loses the option's name on its way here.
      if (demo.args.length) {
        demo.error(
          `error: '${demo.args[0]}' follows no option. Run ${ourCommand('demo --once "<message>"')}, or see --help.`,
        );
      }
      await (await import('./demo.ts')).demo(options);
    });
  addSetupCommands(main);
  addSendCommand(main);
  main
    .command('ask')
    .description('hand an instruction to the running daemon, which answers in a new thread')
    .argument('<instruction...>', 'what to do; "-" reads it from standard input')
    .option('--wait', 'print the answer; the exit code tells how it ended')
    .option('--json', 'print JSON')
    .action(async (words, options) => (await import('./ask.ts')).ask(words, options));
  main
    .command('restart')
    .description('start the daemon anew, as soon as it is idle')
    .action(async () => (await import('./restart.ts')).restart());
  main
    .command('attach')
    .description("open the channel's session, or a task's, in your own Copilot; its instructions wait meanwhile")
    .argument('[name...]', "a task's number or review code, or a link to a channel, thread or chat")
    .action(async (words) => (await import('./attach.ts')).attach(words));
  main
    .command('logs')
    .description("print the end of the daemon's log")
    .option('-f, --follow', 'keep printing new lines')
    .option('-n, --lines <count>', 'how many lines', atLeast(1), 100)
    .action(async (options) => (await import('./logs.ts')).logs(options));
  main
    .command('history')
    .description('who asked what, how it ended, what it used, and why each command was allowed')
    .option('--json', 'print JSON')
    .option('-n, --limit <count>', 'how many of the latest instructions', atLeast(1), 50)
    .action(async (options) => (await import('./history.ts')).history(options));
  main
    .command('approvals')
    .description('list the standing approvals, from "always" and from allowCommands')
    .option('--json', 'print those from "always" as JSON')
    .option('--revoke <number>', 'revoke one from "always", or "all" of those')
    .action(async (options) => (await import('./approvals.ts')).approvals(options));
  main
    .command('stand-in', { hidden: true })
    .allowUnknownOption()
    .action(async () => (await import('../simulator/stand-in/agent.ts')).runStandIn());
  return main;
}

function addSetupCommands(main: Command): void {
  main
    .command('setup')
    .description('connect a channel, start the daemon and introduce it')
    .option('--name <name>', 'the name that people will mention')
    .addOption(new Option('--link <url>', 'a link to the channel, in quotes').conflicts(['teamId', 'channelId']))
    .option('--team-id <id>', 'with --channel-id, in place of a link')
    .option('--channel-id <id>', 'with --team-id, in place of a link')
    .option('--chat <link...>', 'also listen in these chats; "notes" is your chat with yourself')
    .option('--approver <address...>', 'who else may approve')
    .option('-y, --yes', 'ask nothing')
    .option('--bot', 'use a bot in place of polling: a new one with --socket, or your own with --app-id')
    .addOption(new Option('--socket', 'the bot hears over sockets, and needs no public address').implies({ bot: true }))
    .addOption(new Option('--app-id <id>', "the bot's application id").implies({ bot: true }))
    .addOption(new Option('--tenant-id <id>', "the bot's directory id").implies({ bot: true }))
    .action(async (options) => (await import('./setup.ts')).setup(options));
  main
    .command('doctor')
    .description('check the config, the network, the sign-in, the channel and the agent')
    .option('--json', 'print JSON')
    .option('--live', 'also post in the channel, to see how your tenant behaves')
    .option('-y, --yes', 'with --live: post without asking first')
    .option('--ring', 'also send a test alert to your phone')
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
    .addOption(intervalOption())
    .option('--print', 'print the file, and change nothing')
    .addOption(new Option('--platform <name>', 'with --print: for this system').choices(['linux', 'darwin', 'win32']))
    .action(async (options) => (await load()).install(options));
  service
    .command('uninstall')
    .description('stop the daemon and remove the service')
    .option('--print', 'print what would be done, and change nothing')
    .action(async (options) => (await load()).uninstall(options));
  service
    .command('run', { hidden: true })
    .addOption(intervalOption().default(DEFAULT_INTERVAL))
    .action(async ({ interval }) => (await load()).runAsService(interval));
}
