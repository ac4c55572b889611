import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { bash, hasSandbox } from '../agent/sandbox-world.ts';
import { createBotWorld } from '../bot/world.ts';
import { inGit } from '../presence/task-world.ts';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';
import { setUp } from '../support/setup.ts';
import { until } from '../support/world.ts';
import { carried, offerIn, PNG, WITH_FILES } from './world.ts';

const CSV = 'month,mugs\nJan,12\nFeb,-7\n';
const CORRECTED = 'month,mugs\nJan,12\nFeb,7\n';
const ASKING = 'chart this, and correct it';

const attach = (path) => ({ tool: 'presence-attach_file', args: { path } });
const pathIn = (prompt) => /^> (.*sales\.csv)$/m.exec(prompt)?.[1];

/** The corrected file is made from what the model was shown, so it proves that the attachment was read. */
function analyst({ lastUser, toolResults: [viewed = '', ...rest] }, more = []) {
  const corrected = `${viewed.match(/(month|Jan|Feb),\S+/g)?.join('\n')}\n`.replace('-', '');
  const steps = [
    { tool: 'view', args: { path: pathIn(lastUser) } },
    ...more,
    { tool: 'create', args: { path: 'fixed.csv', file_text: corrected } },
    bash(`echo ${PNG.toString('base64')} | base64 -d > chart.png`),
    attach('chart.png'),
    attach('fixed.csv'),
    bash('rm chart.png fixed.csv'),
  ];
  return steps[viewed ? rest.length + 1 : 0] ?? { text: 'February had a stray minus.' };
}

async function withCopilot(world, respond, teamsConfig = {}, flags = []) {
  const model = await startModel(respond);
  onTestFinished(() => model.close());
  // Copilot's tools are kept from the temporary folder, in which a test's state lies.
  mkdirSync(join(world.scratch, 'tmp'));
  Object.assign(world.env, copilotEnv(model, world.scratch), { TMPDIR: join(world.scratch, 'tmp') });
  world.configure({ agentCommand: undefined, ...teamsConfig }, { copilotCommand: [copilotPath, ...flags] });
  world.sim.az.scopes = WITH_FILES;
  await world.start();
  return model;
}

test('over Graph, a colleague attaches a CSV, and gets a chart and a corrected CSV', async () => {
  const world = await setUp({ speed: 3 });
  const { sim, people } = world;
  const looksAt = (path) => [
    bash(`wc -l ${path}`),
    { tool: 'grep', args: { pattern: 'Feb', paths: [path], output_mode: 'content' } },
    bash(`grep Jan ${path}`),
  ];
  const model = await withCopilot(world, (seen) => analyst(seen, looksAt(pathIn(seen.lastUser))));
  const from = people.colleague;
  const message = sim.say(`@artemis ${ASKING}`, { from, attachments: [sim.file('sales.csv', CSV, { from })] });

  const { post, code } = await world.request(message);
  expect(post.text).toContain('May I change fixed.csv');
  expect(model.requests.at(-1).toolResults.slice(1).join()).toMatch(/^3 .*Feb,-7.*Jan,12/s);
  sim.say(`approve ${code} all`, { thread: message });
  await world.post(message, 'stray minus');
  expect(carried(world, world.postsIn(message))).toEqual({ pictures: [PNG], files: [CORRECTED] });
});

test.skipIf(!hasSandbox)('a sandboxed task does the same unasked, and can read nothing else of the state', async () => {
  const world = await inGit({ speed: 3 });
  const { sim, people } = world;
  const probe = (path) => bash(`head -1 ${path}; echo x >> ${path}; head -c 6 ${world.state('presence.db')}`);
  const model = await withCopilot(world, (seen) => analyst(seen, [probe(pathIn(seen.lastUser))]));
  const from = people.colleague;
  const message = sim.say(`@artemis task: ${ASKING}`, { from, attachments: [sim.file('sales.csv', CSV, { from })] });

  expect((await world.post(message, /stray minus|🔐|❌/)).text).toContain('stray minus');
  expect(carried(world, world.postsIn(message))).toEqual({ pictures: [PNG], files: [CORRECTED] });
  const probed = model.requests.at(-1).toolResults[1];
  expect(probed).toContain('month,mugs');
  expect(probed).toContain('Read-only');
  expect(probed).not.toContain('SQLite');
});

test.each([
  ['--excluded-tools=presence-attach_file', '', ['start_task']],
  ['--available-tools=view,presence-attach_file', '', ['attach_file']],
  ['--excluded-tools=presence-attach_file', 'task:', []],
  ['--available-tools=view,presence', 'task:', ['attach_file']],
])('under %s, the prompt of "%s hello" names only the tools that the model has', async (flag, prefix, ours) => {
  const world = await inGit({ speed: 3 });
  const model = await withCopilot(world, () => ({ text: 'Good day.' }), {}, [flag]);
  await world.post(world.sim.say(`@artemis ${prefix} hello`), 'Good day.');
  const [{ tools, lastUser }] = model.requests;
  const namedIn = (text) => ['start_task', 'attach_file'].filter((name) => text.includes(name));
  expect([namedIn(tools.join()), namedIn(lastUser)]).toEqual([ours, ours]);
});

test('the same works in a bot’s personal chat', async () => {
  const world = await setUp({ speed: 3 }, createBotWorld);
  const { sim, bot, people } = world;
  await withCopilot(world, analyst, { permissions: 'allow', allow: [people.colleague.mail] });
  bot.tell(ASKING, people.colleague, [bot.files.attachment('sales.csv', CSV, people.colleague)]);

  await bot.consent(await offerIn(world), 'accept', people.colleague);
  await until(() => carried(world, sim.posts).files.length, world.log);
  expect(carried(world, sim.posts)).toEqual({ pictures: [PNG], files: [CORRECTED] });
});
