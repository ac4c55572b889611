import { writeFileSync } from 'node:fs';
import { Store } from '../src/store/store.ts';
import { createBotWorld } from '../test/bot/world.ts';
import { built, script, until } from '../test/support/world.ts';
import type { BotWorld } from './bot.ts';
import { median, ms, type Row, timed } from './figures.ts';
import { fill, putInGit, untilPost } from './worlds.ts';

const RUNS = 3;
const STAND_IN = { agentCommand: [process.execPath, built, 'stand-in'] };
/** The small project. The large one has ten times each. */
const [FILES, JOBS, CHANGED, ATTACHED_KB, SCHEDULES, PATTERNS] = [500, 1000, 10, 500, 2, 100];

/** A running daemon, and how many times the small project its own is. */
type Project = BotWorld & { times: number };
/** Takes some times, by name. */
type Probe = (project: Project, run: number) => Promise<Record<string, number>>;

const sizes = (small: number): string => [small, small * 10].map((n) => n.toLocaleString('en')).join(' → ');
const source = (lines: number, name: string): string =>
  Array.from({ length: lines }, (_, n) => `export const ${name}_${n} = ${n};`.padEnd(49)).join('\n');

function idle(project: Project): Promise<boolean> {
  const logged = (words: string): number => project.log().split(words).length;
  return until(() => logged(' is queued, ') === logged(' ended: '), project.log);
}

async function command(project: Project, ...args: string[]): Promise<number> {
  return timed(async () => {
    const { code, stderr } = await project.run(args);
    if (code) throw new Error(`${args[0]} failed: ${stderr}`);
  });
}

/** Copies the one job that has run, since running thousands takes minutes. */
function storeJobs(project: Project, jobs: number): void {
  const store = new Store(project.state());
  const columns = store.all<{ name: string }>("SELECT name FROM pragma_table_info('jobs') WHERE name != 'id'");
  const names = columns.map(({ name }) => name).join();
  const copied = names.replace(/\b(thread|message_id)\b/g, '$1 || n');
  store.run(
    `WITH RECURSIVE copies (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < ?)
     INSERT INTO jobs (${names}) SELECT ${copied} FROM jobs, copies WHERE id = 1`,
    jobs,
  );
  store.exec('INSERT OR REPLACE INTO usage SELECT id, 9000, 400, 1 FROM jobs');
  store.close();
}

const proposal = (name: string): string =>
  script({ call: 'schedule', args: { instruction: `Report on ${name}`, cron: '0 9 1 1 *' } }, { say: 'Proposed.' });

async function addSchedule(project: Project, name: string): Promise<void> {
  const post = await project.post(project.sim.say(proposal(name)), '🗓️');
  project.sim.react(post, '👍');
  await until(() => post.edits.length);
}

async function prepare(project: Project): Promise<void> {
  fill(project, FILES * project.times);
  putInGit(project);
  await project.start();
  await project.post(project.bot.mention('hello'), 'You said');
  await idle(project);
  storeJobs(project, JOBS * project.times);
  // The last one is proposed while the clock runs.
  for (let n = 1; n < SCHEDULES * project.times; n++) await addSchedule(project, `part ${n}`);
}

const task: Probe = async (project, run) => {
  const go = `${project.scratch}/go${run}`;
  const instruction = `script:${JSON.stringify([{ waitFor: go }, { say: 'Add some modules' }])}`;
  const from = project.journal().length;
  const asked = project.sim.say(script({ call: 'start_task', args: { instruction } }, { say: 'I am on it.' }));
  const since = (event: string) => project.journal().filter((entry, n) => n >= from && entry.event === event);
  const [own, tasks] = await until(() => since('prompt').length > 1 && since('prompt'), project.log);
  const { cwd } = since('new').at(-1);
  for (let n = 0; n < CHANGED * project.times; n++) writeFileSync(`${cwd}/new${n}.ts`, source(100, `m${n}`));
  const review = await untilPost(project, /^🔍/, () => writeFileSync(go, ''));
  const diff = await untilPost(project, /^\d+ files changed/, () => project.sim.say('diff', { thread: asked }));
  return {
    [`\`start_task\` until the task's first prompt, ${sizes(FILES)} files`]: tasks.at - own.at,
    [`The review, ${sizes(CHANGED)} new files of 100 lines`]: review,
    '`diff` of the same': diff,
  };
};

const attachment: Probe = async (project, run) => {
  const { bot, people } = project;
  const path = `export${run}.txt`;
  project.write(path, source(ATTACHED_KB * 20 * project.times, `run${run}`));
  const offered = await untilPost(project, new RegExp(`^${path}`), () =>
    bot.tell(script({ call: 'attach_file', args: { path } }, { say: 'Here.' }), people.owner),
  );
  return { [`\`attach_file\` until it is offered, ${sizes(ATTACHED_KB)} kB of text`]: offered };
};

const schedules: Probe = async (project, run) => {
  const { sim } = project;
  const proposed = await untilPost(project, /^🗓️ May I/, () => sim.say(proposal(`run ${run}`)));
  const request = sim.posts.findLast(({ text }) => text.startsWith('🗓️ May I'));
  const listed = await untilPost(project, /Report on part 1\b/, () => sim.say('@artemis schedules'));
  sim.react(request, '👎');
  await until(() => request.edits.length);
  return { [`\`schedule\` until its request, ${sizes(SCHEDULES)} schedules`]: proposed, '`schedules`': listed };
};

/** The daemon reads a changed config before it takes in a message. */
const reload: Probe = async (project, run) => {
  const allowCommands = Array.from({ length: PATTERNS * project.times }, (_, n) => `make target${run}-${n} *`);
  const time = await untilPost(project, /idle/, () => {
    project.configure({ ...STAND_IN, allowCommands });
    project.sim.say('@artemis status');
  });
  if (project.log().split('has changed: allowCommands').length !== run + 2) throw new Error(project.log());
  return { [`A changed config until the next reply, ${sizes(PATTERNS)} \`allowCommands\``]: time };
};

const commands: Probe = async (project) => ({
  [`\`history\`, ${sizes(JOBS)} jobs`]: await command(project, 'history'),
  '`history` of all of them': await command(project, 'history', '--limit', String(JOBS * project.times)),
  '`usage`': await untilPost(project, /tokens in/, () => project.sim.say('@artemis usage')),
  '`ask --wait`': await command(project, 'ask', '--wait', 'hello'),
  '`--status`': await command(project, '--status'),
});

/** Two daemons, of which one has ten times the files, jobs and so on. They take turns. */
export async function measureScale(): Promise<Row[]> {
  const projects: Project[] = [];
  try {
    for (const times of [1, 10]) {
      // The fast clock is for Teams' pace of posts in one thread.
      projects.push(
        Object.assign(await createBotWorld({ speed: 5, teamsConfig: STAND_IN, sim: { throttle: false } }), { times }),
      );
    }
    for (const project of projects) await prepare(project);
    const rows: Row[] = [];
    for (const probe of [commands, schedules, reload, attachment, task]) {
      const results: Record<string, number>[][] = [[], []];
      for (let run = 0; run < RUNS; run++) {
        for (const [side, project] of projects.entries()) {
          await idle(project);
          results[side].push(await probe(project, run));
        }
      }
      for (const measure of Object.keys(results[0][0])) {
        const [small, large] = results.map((runs) => median(runs.map((one) => one[measure])));
        rows.push({ measure, value: `${ms(small)} → ${ms(large)}`, target: 'at most tenfold' });
      }
    }
    return rows;
  } finally {
    for (const project of projects) await project.close();
  }
}
