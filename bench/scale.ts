import { writeFileSync } from 'node:fs';
import { Store } from '../src/store/store.ts';
import { createBotWorld } from '../test/bot/world.ts';
import { built, script, until } from '../test/support/world.ts';
import type { BotWorld } from './bot.ts';
import { median, ms, type Row, timed } from './figures.ts';
import { fill, putInGit, untilPost } from './worlds.ts';

const RUNS = 3;
/** The small project. The large one has ten times each. */
const [FILES, JOBS, CHANGED, ATTACHED_KB] = [500, 1000, 20, 500];

/** A running daemon, and how many times the small project its own is. */
type Project = BotWorld & { times: number };
/** Takes some times, by name. */
type Probe = (project: Project, run: number) => Promise<Record<string, number>>;

const sizes = (small: number): string => [small, small * 10].map((n) => n.toLocaleString('en')).join(' → ');
const source = (lines: number, name: string): string =>
  Array.from({ length: lines }, (_, n) => `export const ${name}_${n} = ${n};`.padEnd(49)).join('\n');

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
  store.close();
}

async function prepare(project: Project): Promise<void> {
  fill(project, FILES * project.times);
  putInGit(project);
  await project.start();
  await project.post(project.bot.mention('hello'), 'You said');
  await until(async () => !(await project.status()).queue.running);
  storeJobs(project, JOBS * project.times);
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

const commands: Probe = async (project) => ({
  [`\`history\`, ${sizes(JOBS)} jobs`]: await command(project, 'history'),
  '`history` of all of them': await command(project, 'history', '--limit', String(JOBS * project.times)),
  '`--status`': await command(project, '--status'),
});

/** Two daemons, of which one has ten times the files, jobs and so on. They take turns. */
export async function measureScale(): Promise<Row[]> {
  const projects: Project[] = [];
  try {
    for (const times of [1, 10]) {
      const teamsConfig = { agentCommand: [process.execPath, built, 'stand-in'] };
      // The fast clock is for Teams' pace of posts in one thread.
      projects.push(
        Object.assign(await createBotWorld({ speed: 5, teamsConfig, sim: { throttle: false } }), { times }),
      );
    }
    for (const project of projects) await prepare(project);
    const rows: Row[] = [];
    for (const probe of [task, attachment, commands]) {
      const results: Record<string, number>[][] = [[], []];
      for (let run = 0; run < RUNS; run++) {
        for (const [side, project] of projects.entries()) results[side].push(await probe(project, run));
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
