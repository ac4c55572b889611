import { type Command, Option } from 'commander';

export function addSendCommand(main: Command): void {
  main
    .command('send')
    .description('draft a message, have it reviewed, and send it to your own notes to forward')
    .argument('[request...]', 'what to say and to whom, such as "remind Alice that standup is at 10"')
    .option('--to <name>', 'a ready draft: who it is for')
    .option('--message <text>', 'a ready draft: the message, as plain text or HTML')
    .option('--reason <text>', 'a ready draft: why it is sent')
    .option('--file <path>', 'the draft as JSON, or with --to the message alone; "-" is standard input')
    .option('--dry-run', 'draft and review, but do not send')
    .option('--json', "print the run's record as JSON")
    .option('--tone <text>', 'the tone to write in and to review for')
    .option('--codex-model <name>', 'the model, if Codex CLI is the reviewer')
    .addOption(new Option('--via <route>', 'deliver through Graph or the Teams MCP server').choices(['graph', 'mcp']))
    // The plugin's Windows launcher cannot take its own switch out of the arguments that it passes on.
    .addOption(new Option('--send').hideHelp())
    .addHelpText('after', '\nExits 0 when sent, 2 when the review rejects the message, and 1 on any failure.')
    .action(async (words, options) => (await import('./send.ts')).send(words, options));
}
