import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { copilotEnv } from '../../src/agent/copilot/settings.ts';
import { copilotPath, copilotEnv as offlineEnv, startModel } from '../support/model.ts';
import { setUp } from '../support/setup.ts';
import { contentsOf, HARMLESS_FILES, PASSWORD, SECRET_FILES, write } from './project.ts';

/** The daemon and the real Copilot CLI, in a project with these files. */
async function projectWith(files, env = {}) {
  const turn = { calls: [], results: [] };
  const model = await startModel(({ toolResults }) => {
    turn.results = toolResults;
    const call = turn.calls[toolResults.length];
    return (typeof call === 'function' ? call(toolResults) : call) ?? { text: 'Finished.' };
  });
  onTestFinished(() => model.close());
  const world = await setUp({ speed: 1, config: { copilotCommand: [copilotPath] } });
  const temp = join(world.scratch, 'temp');
  mkdirSync(temp);
  Object.assign(world.env, offlineEnv(model, world.scratch), { TMPDIR: temp }, env);
  write(world.root, files);

  /** Has the model make these calls in one turn, and gives their results. Fails if anyone is asked. */
  async function unasked(...calls) {
    turn.calls = calls;
    expect((await world.post(world.sim.say('@artemis look'), /🔐|Finished|❌/)).text).toContain('Finished');
    return turn.results;
  }
  const view = (name) => ({ tool: 'view', args: { path: world.path(name) } });
  return Object.assign(world, { model, temp, turn, unasked, view, seen: () => JSON.stringify(model.requests.at(-1)) });
}

const grep = (args, tool = 'grep') => ({ tool, args: { pattern: 'NEEDLE', output_mode: 'content', ...args } });

test('the model is refused every file that holds a secret', { timeout: 120_000 }, async () => {
  const world = await projectWith({ ...contentsOf(SECRET_FILES), '.squad/presence/old.txt': PASSWORD });
  symlinkSync('secrets.json', world.path('notes.md'));
  await world.start();
  const names = [...SECRET_FILES.map(({ name }) => name), 'notes.md', 'api/../secrets.json', '.squad/presence/old.txt'];

  const results = [];
  while (results.length < names.length) {
    results.push(...(await world.unasked(...names.slice(results.length, results.length + 12).map(world.view))));
  }
  expect(names.filter((_, index) => !/denied/i.test(results[index]))).toEqual([]);
  await world.unasked(
    grep({ pattern: '=|:' }),
    grep({ pattern: 'Kettle', glob: '*' }),
    grep({ pattern: '.', paths: '.git' }),
  );
  for (const { value } of SECRET_FILES) expect(world.seen()).not.toContain(value);
});

test('the model reads files that hold no secret, whatever they are called', async () => {
  const world = await projectWith(HARMLESS_FILES);
  await world.start();
  const results = await world.unasked(...Object.keys(HARMLESS_FILES).map(world.view));
  for (const [index, content] of Object.values(HARMLESS_FILES).entries()) {
    expect(results[index]).toContain(content.split('\n')[0]);
  }
});

test('a file that gains a secret during a turn is closed at once, and opens when it loses it', async () => {
  const world = await projectWith({ 'mail.json': '{"note":"NEEDLE"}' });
  await world.start();
  const after = (content, call) => () => {
    write(world.root, { 'mail.json': content });
    return call;
  };
  const [before, viewed, searched, later] = await world.unasked(
    world.view('mail.json'),
    after(`{"note":"NEEDLE","password":"${PASSWORD}"}`, world.view('mail.json')),
    grep({}),
    after('{"note":"NEEDLE again"}', world.view('mail.json')),
  );
  expect(before).toContain('NEEDLE');
  expect(viewed).toContain('holds a secret');
  expect(searched).toContain('No matches');
  expect(later).toContain('NEEDLE again');
});

test.each([
  ['grep', 'mock-model'],
  ['rg', 'gpt-5.4'],
])('%s searches unasked beside secret files, and tells nothing of them', async (tool, COPILOT_MODEL) => {
  const secret = `NEEDLE=1\nDB_PASSWORD=${PASSWORD}\n`;
  const files = {
    ...{ '.env': secret, 'a.json': secret, 'api/b [1], {2}.json': secret, '.squad/presence/old.txt': 'NEEDLE' },
    ...{ 'api/a.json': 'NEEDLE', 'api/main.ts': 'NEEDLE', 'built/c.json': 'NEEDLE', '.ignore': 'built\n.env' },
  };
  const world = await projectWith(files, { COPILOT_MODEL });
  symlinkSync('api', world.path('linked'));
  await world.start();
  const both = ['api/a.json', 'api/main.ts'];
  const searches = [
    [{}, both],
    [{ paths: world.path('api') }, both],
    [{ paths: ['linked'] }, both],
    [{ path: 'api/../api' }, both],
    [{ glob: '*.ts' }, ['api/main.ts']],
    [{ glob: '*.json' }, ['api/a.json']],
    [{ glob: 'api/**' }, both],
    [{ glob: '!*.ts' }, ['api/a.json']],
    [{ type: 'json' }, ['api/a.json']],
    [{ output_mode: 'count' }, both],
    [{ glob: '.env' }, []],
    [{ paths: ['api', '.env'] }, []],
    [{ pattern: 'PASSWORD=M', output_mode: 'files_with_matches' }, []],
  ];
  const results = await world.unasked(...searches.map(([args]) => grep(args, tool)));
  const found = results.map((result) =>
    (result.match(/^\S.*\.(json|ts|env|txt)(?=:|$)/gm) ?? []).map((path) => path.replace('./', '')).sort(),
  );
  expect(found).toEqual(searches.map(([, names]) => names));
  expect(world.seen()).not.toContain(PASSWORD);
});

test('the owner’s temporary files are closed, but not a long result that Copilot saved there', async () => {
  const world = await projectWith({ 'long.md': 'A line of a long result.\n'.repeat(20_000) });
  write(world.temp, { 'letter.txt': 'NEEDLE private', '1-copilot-tool-output-1-a.txt': 'NEEDLE private' });
  await world.start();
  const results = await world.unasked(
    ...['letter.txt', '1-copilot-tool-output-1-a.txt'].map((name) => ({
      tool: 'view',
      args: { path: join(world.temp, name) },
    })),
    grep({ paths: world.temp }),
    { tool: 'glob', args: { pattern: '*', paths: world.temp } },
  );
  expect(results).toEqual(Array(4).fill(expect.stringContaining('temporary folder is private')));

  world.turn.calls = [
    { tool: 'bash', args: { command: 'cat < long.md', description: 'Read' } },
    ([saved]) => ({ tool: 'view', args: { path: /Saved to: (\S+)/.exec(saved)[1], view_range: [1, 1] } }),
  ];
  const message = world.sim.say('@artemis read it');
  world.sim.react((await world.request(message)).post, '👍');
  await world.post(message, 'Finished');
  expect(world.turn.results[1]).toContain('A line of a long result.');
});

test('a trusted project cannot turn the guard off', async () => {
  const settings = { '.github/copilot/settings.json': '{"disableAllHooks":true}' };
  const world = await projectWith({ ...settings, '.env': `TOKEN=${PASSWORD}` });
  write(world.scratch, { '.copilot/config.json': JSON.stringify({ trustedFolders: [world.root] }) });
  await world.start();
  expect(await world.unasked(world.view('.env'))).toEqual([expect.stringContaining('holds a secret')]);
});

test('a file that an instruction names with @ is not attached, and project instructions stay on', async () => {
  const world = await projectWith({ '.env': `TOKEN=${PASSWORD}`, 'AGENTS.md': 'Answer in haiku.' });
  await world.start();
  await world.post(world.sim.say(`@artemis show @.env and @${world.path('.env')}`), 'Finished');
  expect(world.seen()).toContain('Answer in haiku.');
  expect(world.seen()).not.toContain(PASSWORD);
});

test('variables that skip permission requests are dropped in any case', () => {
  expect(copilotEnv({ Copilot_Allow_All: '1', COPILOT_ASSISTED_APPROVAL: '1', PATH: '/bin' })).toEqual({
    PATH: '/bin',
  });
});
