import { resolve } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { type Config, editableConfigText } from '../config/config.ts';
import { checkedAs } from '../config/parse.ts';
import type { Project } from '../config/project.ts';
import { fields, GUID } from '../config/schema.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { printable } from '../runtime/words.ts';
import {
  answersIn,
  answersOnFile,
  describeAccess,
  peopleFrom,
  type SetupOptions,
  saveAnswers,
  withAnswers,
} from '../setup/answers.ts';
import { appPackage } from '../setup/bot-package.ts';
import { askYes } from '../setup/questions.ts';
import {
  type Account,
  cliAccount,
  cliLogin,
  installLink,
  registerBot,
  registeredFor,
  requireCli,
  uploadManifest,
} from '../setup/teams-cli.ts';
import { botFile } from '../teams/auth/saved-bots.ts';

/** How setup speaks with the person who runs it. */
export interface Dialogue {
  asking: boolean;
  say(text: string): void;
}

/** Who will own a new bot: the user of Microsoft's Teams CLI. */
export async function botOwner({ asking, say }: Dialogue): Promise<Account> {
  await requireCli();
  let account = await cliAccount();
  if (!account && asking && (await askYes("Sign in to Microsoft's Teams CLI now? It opens your browser."))) {
    await cliLogin(process.stdout);
    account = await cliAccount();
  }
  if (!account) {
    const hint = 'Run `teams login`, or `teams login --device-code` where there is no browser. Then run setup again.';
    throw new Problem("Nobody is signed in to Microsoft's Teams CLI.", hint);
  }
  say(`Signed in to Microsoft's Teams CLI as ${account.username}, who will own the bot.`);
  if (!account.mayUpload) {
    say('Your organisation does not let you add apps of your own to Teams, so an administrator must allow this one.');
  }
  return account;
}

/** Registers a socket bot, or takes up the one from an earlier run, and has its app added to the team. Null for a no. */
export async function provideBot(
  { root }: Project,
  config: Config,
  { tenantId }: Account,
  { asking, say }: Dialogue,
): Promise<Config['bot'] | null> {
  const earlier = registeredFor(root, tenantId);
  if (!earlier && asking && !(await askYes(`Register a bot named ${config.name} with Microsoft?`))) return null;
  say(earlier ? 'Carrying on with the bot that setup registered before.' : 'Registering the bot…');
  const bot = earlier ?? (await registerBot(root, config.name, tenantId));
  say(`Its secret is in ${botFile(bot.appId)}, outside the project.`);
  if (process.env.TEAMS_APP_PASSWORD) say('TEAMS_APP_PASSWORD is set, and is used in its place. Unset it.');
  await uploadManifest(config, bot);
  say(
    [
      '',
      'Open this link, and add the app to the team. An owner of the team must do that.',
      'For a private or shared channel, add it to that channel too.',
      installLink(bot),
    ].join('\n'),
  );
  if (asking && !(await askYes('Is the app in the team?'))) {
    throw new Problem(
      'Setup has paused.',
      `Once the app is added, carry on with ${ourCommand('setup --bot --socket')}.`,
    );
  }
  return { appId: bot.appId, tenantId, connection: 'socket' };
}

/** For a bot that the user has registered. Asks and calls nothing: it cannot be checked until its app is in the team. */
export async function packageBot(project: Project, options: SetupOptions): Promise<void> {
  const before = editableConfigText(project.config);
  const onFile = answersOnFile(before);
  const appId = guid('--app-id', options.appId ?? onFile.bot?.appId);
  const socket = options.socket || (appId === onFile.bot?.appId && onFile.bot.connection === 'socket');
  const tenantId = guid('--tenant-id', options.tenantId ?? onFile.bot?.tenantId);
  const answers = { ...answersIn(options), bot: { appId, tenantId, ...(socket && { connection: 'socket' as const }) } };
  if (!(answers.name ?? onFile.name)) throw new Problem('Setup needs --name.');
  if (!(answers.channel ?? onFile.channel)) throw new Problem('Setup needs --link, or --team-id and --channel-id.');
  const added = peopleFrom(options.approver?.join(';') ?? '');
  const present = withAnswers(before, project.root, answers).config.approvers ?? [];
  if (added.length) answers.approvers = [...new Set([...present, ...added])];

  const { config } = withAnswers(before, project.root, answers);
  const file = resolve('teams-app.zip');
  await writeFileAtomic(file, Buffer.from(appPackage(config, appId)));
  await saveAnswers(project, answers);
  const lines = [
    `Saved ${project.config}. From its next start, @${config.name} is a bot and does not poll.`,
    ...describeAccess(config, config.approvers ?? [], true),
    '',
    `1. In Teams, upload ${file} (Apps, Manage your apps, Upload an app) and add it to the team.`,
    socket
      ? '2. Turn socket mode on for the bot in the Teams Developer Portal (Tools, Bot management, Configure).'
      : "2. Point the bot's messaging endpoint, through an HTTPS tunnel, at /api/messages on SERVER_PORT (8000).",
    "3. Set TEAMS_APP_PASSWORD to the bot's client secret.",
    `4. Run ${ourCommand('setup')}, which checks the bot, starts it and introduces it.`,
  ];
  console.log(printable(lines.join('\n')));
}

/** Activities name a tenant by its id alone, so a domain in its place would have them all refused. */
function guid(option: string, given: unknown): string {
  const hint = `Your bot's app registration has --app-id and --tenant-id on its Overview page. With no bot yet, run ${ourCommand('setup --bot --socket')}.`;
  if (given === undefined) throw new Problem(`Setup needs ${option} for a bot.`, hint);
  const id = checkedAs(option, fields.id, given);
  if (!GUID.test(id)) throw new Problem(`${option} must be an id of 32 hexadecimal digits and four dashes.`, hint);
  return id;
}
