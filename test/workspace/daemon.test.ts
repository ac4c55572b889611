import { expect, onTestFinished, test } from 'vitest';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';
import { online, setUp } from '../support/setup.ts';
import { built, script, until } from '../support/world.ts';
import { gitIn } from './repository.ts';

const bash = (command) => ({ tool: 'bash', args: { command, description: 'Look' } });

test('with Copilot, a question and a review each cost no approval and two posts', { timeout: 120_000 }, async () => {
  const turn = { calls: [], results: [] };
  const model = await startModel(({ toolResults }) => {
    turn.results = toolResults;
    return turn.calls[toolResults.length] ?? { text: 'Finished.' };
  });
  onTestFinished(() => model.close());
  const world = await setUp({ speed: 1, config: { copilotCommand: [copilotPath] } });
  Object.assign(world.env, copilotEnv(model, world.scratch));
  const { git, commit } = gitIn(world.root);
  git('init');
  commit('Start', { '.gitignore': '.env\n', '.env': 'LIMIT_PASSWORD=Maple-Kettle-71\n' });
  for (const n of [1, 2, 3]) commit(`Raise to ${n}`, { 'src/limit.ts': `export const limit = ${n};\n` });
  await world.start();

  async function unasked(instruction, calls) {
    turn.calls = calls;
    const message = world.sim.say(`@artemis ${instruction}`);
    expect((await world.post(message, /🔐|Finished|❌/)).text).toContain('Finished');
    expect(world.postsIn(message)).toHaveLength(2);
    return turn.results;
  }
  const found = await unasked('where is this enforced?', [
    { tool: 'grep', args: { pattern: 'limit', '-i': true, output_mode: 'content' } },
    bash('grep -rni "limit" . --include="*.ts" | head -20'),
    bash(`cd ${world.root} && git grep -ni limit`),
    bash(`find . -name "*.ts" -not -path "*/node_modules/*"; sed -n '1,40p' src/limit.ts`),
  ]);
  expect(found).toEqual(Array(4).fill(expect.stringContaining('limit = 3')));
  const reviewed = await unasked('review the last three commits', [
    bash(`cd ${world.root} && git --no-pager log --oneline -3`),
    bash('git --no-pager show --stat HEAD~1'),
    bash('git diff HEAD~3..HEAD -- src'),
    bash('git --no-pager log -p -3 2>&1'),
  ]);
  expect(reviewed).toEqual(
    ['Raise to 1', 'Raise to 2', '+export', '-export'].map((one) => expect.stringContaining(one)),
  );

  turn.calls = [bash('grep -rni limit .')];
  await world.request(world.sim.say('@artemis search everything'));
  expect(JSON.stringify(model.requests)).not.toContain('Kettle');
});

test("another agent's reads and the allowed commands run unasked, and history says why", async () => {
  const teamsConfig = { agentCommand: [process.execPath, built, 'stand-in'], allowCommands: ['npm test *'] };
  const world = await online({ teamsConfig });
  world.write('notes.md', 'Hello');
  const steps = [{ askRead: 'notes.md' }, { ask: 'ls' }, { ask: 'npm test -- a | tail' }, { say: 'Finished' }];
  expect((await world.post(world.sim.say(script(...steps)), /🔐|^Finished/m)).text).not.toContain('🔐');

  const { stdout } = await world.run(['history']);
  expect(stdout).toContain('approved, as it only reads: read notes.md');
  expect(stdout).toContain('approved, as it only reads: ls');
  expect(stdout).toContain('approved, as allowCommands has "npm test *": npm test -- a | tail');
  expect((await world.run(['approvals'])).stdout).toContain('npm test *  (allowCommands in federate.config.json)');
});

test('"deny" refuses a read-only command and an allowed one too', async () => {
  const world = await online({ teamsConfig: { permissions: 'deny', allowCommands: ['npm test'] } });
  for (const ask of ['ls', 'npm test']) await world.post(world.sim.say(script({ ask })), 'has not allowed');
  expect(world.journal('permission').map(({ allowed }) => allowed)).toEqual([false, false]);
});

test('a pattern that is taken out of the config stops counting, also after it has been used', async () => {
  const world = await online({ teamsConfig: { allowCommands: ['npm test'] } });
  const run = () => world.post(world.sim.say(script({ ask: 'npm test' }, { say: 'Finished' })), /🔐|^Finished/m);
  expect((await run()).text).not.toContain('🔐');
  world.configure({ allowCommands: [] });
  await until(() => world.log().includes('The config has changed'), world.log);
  expect((await run()).text).toContain('🔐');
});
