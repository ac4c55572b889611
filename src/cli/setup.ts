import { statSync } from 'node:fs';
import { intro, log, outro } from '@clack/prompts';
import { type Config, editableConfigText, loadSignIn } from '../config/config.ts';
import { CONFIG_FILE, findProject, type Project, projectAt } from '../config/project.ts';
import { isRunning, readHealth, stopDaemon } from '../daemon/lifetime.ts';
import { ourCommand } from '../runtime/invocation.ts';
import { Problem } from '../runtime/problem.ts';
import { requireProxyUrls } from '../runtime/proxy.ts';
import { printable } from '../runtime/words.ts';
import { Secrets } from '../secrets/secrets.ts';
import { ALERT_VARIABLE } from '../secrets/values.ts';
import { alertSteps } from '../setup/alert-check.ts';
import {
  answersIn,
  answersOnFile,
  describeAccess,
  peopleFrom,
  type SetupAnswers,
  type SetupOptions,
  saveAnswers,
  withAnswers,
} from '../setup/answers.ts';
import { checksFor } from '../setup/checks.ts';
import { forAdministrator } from '../setup/consent.ts';
import { type CheckFinding, describeFinding, examine, type Subject } from '../setup/findings.ts';
import { introduce } from '../setup/introduction.ts';
import { askApprovers, askChannel, askName, askWhetherBot, askYes } from '../setup/questions.ts';
import { graphTokens } from '../teams/auth/sign-in.ts';
import { claimsOf } from '../teams/auth/tokens.ts';
import { GraphClient } from '../teams/graph/client.ts';
import { GraphDirectory } from '../teams/graph/directory.ts';
import type { Person } from '../teams/message.ts';
import { firstPoll, startInBackground } from './background.ts';
import { openCore } from './core.ts';
import { restartDaemon } from './restart.ts';
import { botOwner, type Dialogue, packageBot, provideBot } from './setup-bot.ts';

type Say = Dialogue['say'];

export async function setup(options: SetupOptions): Promise<void> {
  const project = findProject() ?? projectAt(process.cwd());
  if (options.bot && (!options.socket || options.appId || options.tenantId)) return packageBot(project, options);
  const asking = !options.yes;
  if (asking && !(process.stdin.isTTY && process.stdout.isTTY)) {
    const setup = options.socket ? 'setup --bot --socket' : 'setup';
    const hint = `Run ${ourCommand(`${setup} --name <name> --link "<link to the channel>" --yes`)}.`;
    throw new Problem('There is no terminal to ask in.', hint);
  }
  const say: Say = (text) => (asking ? log.message(printable(text), { spacing: 0 }) : console.log(printable(text)));
  const before = editableConfigText(project.config);
  const onFile = answersOnFile(before);
  const answers = answersIn(options);
  const signIn = loadSignIn(project);
  requireProxyUrls();
  if (asking) intro(`Teams Presence for ${project.root}`);
  const wantsSocket = options.socket || (asking && !onFile.bot && (await askWhetherBot()));
  // Only a new bot can have socket mode, so one that is on file over HTTPS is replaced.
  const owner = wantsSocket && onFile.bot?.connection !== 'socket' ? await botOwner({ asking, say }) : undefined;
  const asBot = Boolean(owner ?? onFile.bot);
  const connect = (): GraphClient =>
    new GraphClient(graphTokens({ ...signIn, tenantId: answers.channel?.tenantId ?? signIn.tenantId }));
  const whoIsIn = async (client: GraphClient): Promise<Person | undefined> => {
    // A bot needs nobody signed in, and its checks look its people up.
    const user = asBot ? undefined : await new GraphDirectory(client).me();
    if (user) say(`Signed in as ${user.name ?? user.id}. Posts will carry that name.`);
    return user;
  };

  let graph = connect();
  // Before any question, so that nobody types it all only to hear that they are signed out.
  let me = await whoIsIn(graph);
  const tenantInUse = async (): Promise<string | undefined> => me && claimsOf(await graph.tokens.get()).tid;
  answers.name ??= asking ? await askName(onFile.name) : onFile.name;
  answers.channel ??= asking ? await askChannel(asBot ? null : graph, onFile.channel) : onFile.channel;
  if (!answers.name) throw new Problem('Setup needs --name.');
  if (!answers.channel) throw new Problem('Setup needs --link, or --team-id and --channel-id.');
  if (owner && (answers.channel.tenantId ?? owner.tenantId) !== owner.tenantId) {
    const hint = "Run `teams logout`, then `teams login` with an account of the channel's organisation.";
    throw new Problem(`The channel is in another organisation than ${owner.username}.`, hint);
  }
  if (answers.channel.tenantId && answers.channel.tenantId !== (await tenantInUse())) {
    // A pasted link has led to another tenant, where the same person has another id.
    graph = connect();
    me = await whoIsIn(graph);
  }
  const directory = me && new GraphDirectory(graph);

  const draft = withAnswers(before, project.root, answers).config;
  const you = me?.id ?? owner?.username;
  const present = draft.approvers ?? (you ? [you] : []);
  const addApprovers = async (entries: string[]): Promise<SetupAnswers['approvers']> => {
    for (const entry of entries) {
      if (directory && !(await directory.person(entry))) throw new Problem(`The directory knows nobody as ${entry}.`);
    }
    // A bot has no default approver, so its owner is written down.
    return entries.length || owner ? [...new Set([...present, ...entries])] : undefined;
  };
  answers.approvers = await addApprovers(peopleFrom(options.approver?.join(';') ?? ''));
  if (asking) say('');
  const approvers = (answers.approvers ?? present).map((entry) => (entry === you ? 'you' : entry));
  say(describeAccess(draft, approvers, asBot).join('\n'));
  if (asking && !options.approver && draft.permissions === 'ask') answers.approvers = await askApprovers(addApprovers);

  if (owner) {
    const bot = await provideBot(project, draft, owner, { asking, say });
    if (!bot) return outro('Nothing has changed.');
    answers.bot = bot;
  }

  const { config } = withAnswers(before, project.root, answers);
  const unchanged = owner
    ? `The project has not changed. Carry on with ${ourCommand('setup --bot --socket')}, which keeps the bot.`
    : 'Nothing has changed.';
  const subject: Subject = { root: project.root, config: () => config, auth: signIn.auth, graph };
  while (!(await passes(subject, say))) {
    if (asking && (await askYes('Put that right in another window. Check again?'))) continue;
    throw new Problem(`Setup stopped at a failed check. ${unchanged}`);
  }
  if (asking && !(await askYes(`Write ${CONFIG_FILE}, start @${config.name} and introduce it in the channel?`))) {
    return outro(unchanged);
  }

  answers.channel.tenantId ??= await tenantInUse();
  await saveAnswers(project, answers);
  say(`Saved ${project.config}.`);
  say(await bringOnline(project, say));
  await firstPoll(project, `Once ${ourCommand('--status')} shows a good poll, run setup again for the introduction.`);
  say((await introduceEverywhere(project, config)) ? 'Posted the introduction.' : 'It was introduced before.');
  const next = `@${config.name} is online: write "@${config.name} help" in the channel.`;
  say(`To have it start whenever you sign in, run ${ourCommand('service install')}.`);
  if (!config.bot && !process.env[ALERT_VARIABLE]) say(alertSteps());
  (asking ? outro : say)(next);
}

/** What is optional, or follows from a failure, is left to `doctor`. */
async function passes(subject: Subject, say: Say): Promise<boolean> {
  const shown: CheckFinding[] = [];
  for await (const finding of examine(checksFor(subject), subject)) {
    if (finding.status !== 'ok' && finding.status !== 'failed' && !finding.code) continue;
    say(describeFinding(finding));
    shown.push(finding);
  }
  const request = forAdministrator(shown);
  if (request) say(request);
  return shown.every(({ status }) => status !== 'failed');
}

/** A daemon that is older than the config is started again, once it is idle. One of version 0.1.0 cannot tell when that is. */
async function bringOnline(project: Project, say: Say): Promise<string> {
  const { launch, startedAt = 0 } = (isRunning(project) && readHealth(project)) || {};
  if (startedAt > statSync(project.config).mtimeMs) return 'The daemon is already running.';
  if (launch) return restartDaemon(project, say);
  await stopDaemon(project);
  return startInBackground(project);
}

async function introduceEverywhere(project: Project, config: Config): Promise<boolean> {
  const core = await openCore({ project, config }, await Secrets.scanned(project.root, process.env), () => undefined);
  const everywhere = Promise.all(config.channels.map((channel) => introduce(core, channel, config)));
  return (await core.courier.during(everywhere).finally(core.close)).includes(true);
}
