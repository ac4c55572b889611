import { resolve } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { checkedAs } from '../config/config.ts';
import { editableConfigText } from '../config/config-file.ts';
import { findProject, projectAt } from '../config/project.ts';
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
  withAnswers,
} from '../setup/answers.ts';
import { appPackage } from '../setup/bot-package.ts';
import { save } from './setup.ts';

/** Asks nothing and calls nothing: a bot cannot be checked until its app, which this writes, is in the team. */
export async function setupBot(options: SetupOptions): Promise<void> {
  const project = findProject() ?? projectAt(process.cwd());
  const before = editableConfigText(project.config);
  const onFile = answersOnFile(before, project.root);
  const bot = {
    appId: guid('--app-id', options.appId ?? onFile.bot?.appId),
    tenantId: guid('--tenant-id', options.tenantId ?? onFile.bot?.tenantId),
  };
  const answers = { ...answersIn(options), bot };
  if (!(answers.name ?? onFile.name)) throw new Problem('Setup needs --name.');
  if (!(answers.channel ?? onFile.channel)) throw new Problem('Setup needs --link, or --team-id and --channel-id.');
  const added = peopleFrom(options.approver?.join(';') ?? '');
  const present = withAnswers(before, project.root, answers).config.approvers ?? [];
  if (added.length) answers.approvers = [...new Set([...present, ...added])];

  const { config } = withAnswers(before, project.root, answers);
  const file = resolve('teams-app.zip');
  await writeFileAtomic(file, appPackage(config, bot.appId));
  await save(project, answers);
  const lines = [
    `Saved ${project.config}. From its next start, @${config.name} is a bot and does not poll.`,
    ...describeAccess(config, config.approvers ?? []),
    '',
    `1. In Teams, upload ${file} (Apps, Manage your apps, Upload an app) and add it to the team.`,
    "2. Point the bot's messaging endpoint, through an HTTPS tunnel, at /api/messages on SERVER_PORT (8000).",
    "3. Set TEAMS_APP_PASSWORD to the bot's client secret.",
    `4. Run ${ourCommand('setup')}, which checks the bot, starts it and introduces it.`,
  ];
  console.log(printable(lines.join('\n')));
}

/** Activities name a tenant by its id alone, so a domain in its place would have them all refused. */
function guid(option: string, given: unknown): string {
  const hint =
    "Create an Azure Bot with the Teams channel. Its app registration's Overview page has --app-id and --tenant-id.";
  if (given === undefined) throw new Problem(`Setup needs ${option} for a bot.`, hint);
  const id = checkedAs(option, fields.id, given);
  if (!GUID.test(id)) throw new Problem(`${option} must be an id of 32 hexadecimal digits and four dashes.`, hint);
  return id;
}
