import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { intro, log, outro } from '@clack/prompts';
import lockfile from 'proper-lockfile';
import writeFileAtomic from 'write-file-atomic';
import { type Config, editableConfigText, loadSignIn } from '../config/config.ts';
import { checkedAs } from '../config/parse.ts';
import { CONFIG_FILE, findProject, type Project, projectAt } from '../config/project.ts';
import { fields, GUID } from '../config/schema.ts';
import { isRunning, stopDaemon } from '../daemon/lifetime.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { useProxy } from '../runtime/proxy.ts';
import { printable } from '../runtime/words.ts';
import { Secrets } from '../secrets/secrets.ts';
import {
  answersIn,
  answersOnFile,
  describeAccess,
  peopleFrom,
  type SetupAnswers,
  type SetupOptions,
  withAnswers,
} from '../setup/answers.ts';
import { checksFor } from '../setup/checks.ts';
import { describeFinding, examine, type Subject } from '../setup/findings.ts';
import { introduce } from '../setup/introduction.ts';
import { askApprovers, askChannel, askName, askYes } from '../setup/questions.ts';
import { graphTokens } from '../teams/auth/sign-in.ts';
import { claimsOf } from '../teams/auth/tokens.ts';
import { GraphClient } from '../teams/graph/client.ts';
import { GraphDirectory } from '../teams/graph/directory.ts';
import type { Person } from '../teams/message.ts';
import { firstPoll, startInBackground } from './background.ts';
import { openCore } from './core.ts';

type Say = (text: string) => void;

export async function setup(options: SetupOptions): Promise<void> {
  const project = findProject() ?? projectAt(process.cwd());
  if (options.bot) return setupBot(project, options);
  const asking = !options.yes;
  if (asking && !(process.stdin.isTTY && process.stdout.isTTY)) {
    const hint = `Run ${ourCommand('setup --name <name> --link "<link to the channel>" --yes')}.`;
    throw new Problem('There is no terminal to ask in.', hint);
  }
  const say: Say = (text) => (asking ? log.message(printable(text), { spacing: 0 }) : console.log(printable(text)));
  const before = editableConfigText(project.config);
  const onFile = answersOnFile(before);
  const answers = answersIn(options);
  const signIn = loadSignIn(project);
  await useProxy();
  const connect = (): GraphClient =>
    new GraphClient(graphTokens({ ...signIn, tenantId: answers.channel?.tenantId ?? signIn.tenantId }));
  const whoIsIn = async (client: GraphClient): Promise<Person | undefined> => {
    // A bot needs nobody signed in, and its checks look its people up.
    const user = onFile.bot ? undefined : await new GraphDirectory(client).me();
    if (user) say(`Signed in as ${user.name ?? user.id}. Posts will carry that name.`);
    return user;
  };

  if (asking) intro(`Teams Presence for ${project.root}`);
  let graph = connect();
  // Before any question, so that nobody types it all only to hear that they are signed out.
  let me = await whoIsIn(graph);
  const tenantInUse = async (): Promise<string | undefined> => me && claimsOf(await graph.tokens.get()).tid;
  answers.name ??= asking ? await askName(onFile.name) : onFile.name;
  answers.channel ??= asking ? await askChannel(graph, onFile.channel) : onFile.channel;
  if (!answers.name) throw new Problem('Setup needs --name.');
  if (!answers.channel) throw new Problem('Setup needs --link, or --team-id and --channel-id.');
  if (answers.channel.tenantId && answers.channel.tenantId !== (await tenantInUse())) {
    // A pasted link has led to another tenant, where the same person has another id.
    graph = connect();
    me = await whoIsIn(graph);
  }
  const directory = me && new GraphDirectory(graph);

  const draft = withAnswers(before, project.root, answers).config;
  const present = draft.approvers ?? (me ? [me.id] : []);
  const addApprovers = async (entries: string[]): Promise<SetupAnswers['approvers']> => {
    for (const entry of entries) {
      if (directory && !(await directory.person(entry))) throw new Problem(`The directory knows nobody as ${entry}.`);
    }
    return entries.length ? [...new Set([...present, ...entries])] : undefined;
  };
  if (options.approver) answers.approvers = await addApprovers(peopleFrom(options.approver.join(';')));
  if (asking) say('');
  const approvers = (answers.approvers ?? present).map((entry) => (entry === me?.id ? 'you' : entry));
  say(describeAccess(draft, approvers).join('\n'));
  if (asking && !options.approver && draft.permissions === 'ask') answers.approvers = await askApprovers(addApprovers);

  const { config } = withAnswers(before, project.root, answers);
  const subject: Subject = { root: project.root, config: () => config, auth: signIn.auth, graph };
  while (!(await passes(subject, say))) {
    if (asking && (await askYes('Put that right in another window. Check again?'))) continue;
    throw new Problem('Setup stopped at a failed check. Nothing has changed.');
  }
  if (asking && !(await askYes(`Write ${CONFIG_FILE}, start @${config.name} and introduce it in the channel?`))) {
    return outro('Nothing has changed.');
  }

  answers.channel.tenantId ??= await tenantInUse();
  await save(project, answers);
  say(`Saved ${project.config}.`);
  say(await bringOnline(project));
  await firstPoll(project, `Once ${ourCommand('--status')} shows a good poll, run setup again for the introduction.`);
  say((await introduceEverywhere(project, config)) ? 'Posted the introduction.' : 'It was introduced before.');
  const next = `@${config.name} is online: write "@${config.name} help" in the channel.`;
  say(`To have it start whenever you sign in, run ${ourCommand('service install')}.`);
  (asking ? outro : say)(next);
}

/** What is optional, or follows from a failure, is left to `doctor`. */
async function passes(subject: Subject, say: Say): Promise<boolean> {
  let passed = true;
  for await (const finding of examine(checksFor(subject), subject)) {
    const { status, code } = finding;
    if (status === 'ok' || status === 'failed' || code === 'throttled') say(describeFinding(finding));
    if (status === 'failed') passed = false;
  }
  return passed;
}

/** Read anew, since the federation may have written the file while we asked. */
async function save(project: Project, answers: SetupAnswers): Promise<void> {
  const release = await lockfile.lock(project.config, { realpath: false, retries: 4 });
  try {
    const before = editableConfigText(project.config);
    const { text } = withAnswers(before, project.root, answers);
    if (text !== before) await writeFileAtomic(project.config, text);
  } finally {
    await release();
  }
}

/** A daemon reads its config once, so one that is older than the file is started again. */
async function bringOnline(project: Project): Promise<string> {
  if (isRunning(project) && statSync(project.pid).mtimeMs > statSync(project.config).mtimeMs) {
    return 'The daemon is already running.';
  }
  await stopDaemon(project);
  return startInBackground(project);
}

async function introduceEverywhere(project: Project, config: Config): Promise<boolean> {
  const core = await openCore({ project, config }, await Secrets.scanned(project.root, process.env), () => undefined);
  const everywhere = Promise.all(config.channels.map((channel) => introduce(core, channel, config)));
  return (await core.courier.during(everywhere).finally(core.close)).includes(true);
}

/** Asks nothing and calls nothing: a bot cannot be checked until its app, which this writes, is in the team. */
async function setupBot(project: Project, options: SetupOptions): Promise<void> {
  const before = editableConfigText(project.config);
  const onFile = answersOnFile(before);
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
  const { appPackage } = await import('../setup/bot-package.ts');
  const file = resolve('teams-app.zip');
  await writeFileAtomic(file, Buffer.from(appPackage(config, bot.appId)));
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
