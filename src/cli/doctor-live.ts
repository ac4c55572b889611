import { createInterface } from 'node:readline/promises';
import manifest from '../../package.json' with { type: 'json' };
import { loadConfig } from '../config/config.ts';
import { requireProject } from '../config/project.ts';
import { printable } from '../runtime/words.ts';
import { type CheckFinding, describeFinding } from '../setup/findings.ts';
import { type LiveResult, livePlan, notCovered, probeTenant } from '../setup/live/live.ts';
import { openStore } from '../store/location.ts';
import { savedLogin } from '../teams/auth/logins.ts';
import { connect } from './connect.ts';

/** Fit for a bug report: it holds no id, name, address or message. */
export interface LiveReport {
  version: string;
  signIn: 'az' | 'login' | 'bot';
  results: Record<string, LiveResult>;
}

/** Without these, every probe would fail for the same reason. */
const NEEDS = ['config', 'network', 'sign-in', 'bot sign-in'];

/** Null if nothing was posted. */
export async function doctorLive(checks: CheckFinding[], json: boolean, yes: boolean): Promise<LiveReport | null> {
  const say = (text: string): void => (json ? console.error : console.log)(printable(text));
  const lacking = checks.find(({ name, status }) => NEEDS.includes(name) && status !== 'ok');
  if (lacking) {
    say(`\nNothing is posted until ${lacking.name} passes.`);
    return null;
  }
  const project = requireProject();
  const config = loadConfig(project);
  const [channel] = config.channels;
  if (!channel) {
    say('\nNothing is posted, as the config names no channel.');
    return null;
  }
  const asBot = Boolean(config.bot);
  say(`\n${livePlan({ channel, asBot })}\n`);
  if (!yes && !(await confirm('Post these?'))) {
    say('Nothing was posted.');
    return null;
  }

  // A bot posts to the address that the daemon has stored.
  const store = openStore(project);
  try {
    const { teams, graph, bot } = await connect(config, store, () => undefined);
    const ask = yes ? undefined : confirm;
    const subject = { name: config.name, channel, teams, graph: bot?.history ?? graph, asBot, ask };
    const results: LiveReport['results'] = {};
    for await (const { result, finding } of probeTenant(subject)) {
      results[finding.name] = result;
      say(describeFinding(finding));
    }
    say(`\n${notCovered(asBot)}`);
    return { version: manifest.version, signIn: asBot ? 'bot' : savedLogin(config.auth) ? 'login' : 'az', results };
  } finally {
    store.close();
  }
}

/** Asks on stderr, which leaves stdout to the JSON. Ctrl-D is a no, and Ctrl-C ends the command. */
async function confirm(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  terminal.on('SIGINT', () => process.exit(130));
  const answer = await terminal.question(`${question} [y/N] `).catch(() => 'no');
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}
