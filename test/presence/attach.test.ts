import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { takeBack } from '../../src/agent/copilot/loan.ts';
import { foreignConfig } from '../../src/agent/copilot/sandbox/workspace-config.ts';
import { pick } from '../../src/presence/jobs/attachable.ts';
import { Hold } from '../../src/presence/jobs/holds.ts';
import { bash, hasSandbox } from '../agent/sandbox-world.ts';
import { folderWith, write } from '../secrets/project.ts';
import { copilotEnv, copilotPath, startModel } from '../support/model.ts';
import { online, setUp } from '../support/setup.ts';
import { hasTmux, inTerminal } from '../support/terminal.ts';
import { script, until } from '../support/world.ts';
import { inGit } from './task-world.ts';

const CHANNEL = '19:a@thread.tacv2';
const link = (path) => `https://teams.microsoft.com/l/${path.replace('C', encodeURIComponent(CHANNEL))}`;

test.each([
  ['3', 'task 3'],
  ['Task #3', 'task 3'],
  ['k7qx', 'task 3'],
  [CHANNEL, CHANNEL],
  [link('channel/C/General?groupId=g'), CHANNEL],
  [link('message/C/105?groupId=g&parentMessageId=100'), 'task 3'],
  [link('message/C/200?groupId=g'), `${CHANNEL};200`],
  [link('message/C/300?groupId=g&parentMessageId=300'), CHANNEL],
  [link('channel/19%3Ab%40thread.tacv2/Other?groupId=g'), undefined],
  ['4', undefined],
])('the name %s is the session %s', (name, key) => {
  const all = [
    { key: CHANNEL, name: CHANNEL },
    ...['100', '200'].map((id) => ({ key: `${CHANNEL};${id}`, name: id, thread: `${CHANNEL};${id}` })),
    { key: 'task 3', name: '3', thread: `${CHANNEL};100`, task: {}, code: 'K7QX' },
  ];
  expect(pick(all, name)?.key).toBe(key);
});

test.each([
  [{ 'app/AGENTS.md': 'New' }, []],
  [{ '.github/hooks/a.json': 'changed' }, ['.github/hooks/a.json']],
  [{ 'app/.mcp.json': '{}' }, ['app/.mcp.json']],
  [{ '.claude/settings.local.json': '{}' }, ['.claude/settings.local.json']],
  [{ '.agents/skills/a/SKILL.md': 'changed' }, ['.agents/skills/a/SKILL.md']],
  [{ 'app/.git/config': '' }, ['app/.git']],
])('a task that wrote %j has the foreign config %j', (written, names) => {
  const files = { '.github/hooks/a.json': '{}', '.agents/skills/a/SKILL.md': 'A', '.claude/x': '', 'app/a': '' };
  const [checkout, folder] = [folderWith(files), folderWith({ ...files, '.git': 'gitdir: x', ...written })];
  for (const top of [checkout, folder]) symlinkSync('../.agents/skills', join(top, '.claude/skills'));
  expect(foreignConfig({ folder, cwd: join(folder, 'app') }, checkout)).toEqual(names);
});

test('a schedule that was made in the terminal does not come back with the session', () => {
  const types = [
    'session.start',
    'user.message',
    'session.schedule_created',
    'session.schedule_rearmed',
    'assistant.message',
  ];
  const lines = types.map((type, id) => JSON.stringify({ type, id, timestamp: `2026-01-01T00:00:0${id}.000Z` }));
  const folder = folderWith({ 'events.jsonl': lines.join('\n') });
  takeBack({ sessionId: 'a', folder, link: join(folder, 'none'), since: '2026-01-01T00:00:01.000Z' });
  const kept = readFileSync(join(folder, 'events.jsonl'), 'utf8').match(/(?<="type":")[^"]+/g);
  expect(kept).toEqual(['session.start', 'user.message', 'assistant.message']);
});

test('another agent is refused', async () => {
  const world = await setUp({ teamsConfig: { agentCommand: 'gemini --acp' } });
  expect(await world.run(['attach'])).toMatchObject({ code: 1, stderr: expect.stringContaining('another agent') });
});

test('a wrong name lists the sessions, and the right one needs a terminal', async () => {
  const world = await online();
  expect((await world.run(['attach'])).stderr).toContain('The main channel has no session now.');
  await world.post(world.sim.say('@artemis the walrus'), 'You said');
  expect((await world.run(['attach', '7'])).stderr).toContain(
    `${world.sim.channel.channelId}  the main channel: the walrus`,
  );
  expect((await world.run(['attach'])).stderr).toContain('needs a terminal');
});

test('a hold parks a job that waits for an approval, and `status` says why the next one waits', async () => {
  const world = await online();
  const asking = world.sim.say(script({ ask: 'deploy' }));
  await world.request(asking);
  const hold = new Hold({ state: world.state() }, world.sim.channel.channelId);
  const release = await hold.take();
  await until(() => hold.isGranted);
  const next = world.sim.say('@artemis walrus');
  await world.post(next, WAITS);
  await world.post(world.sim.say('@artemis status'), /Parked.*Waiting, as my owner has its session open.*walrus/s);
  await release();
  await world.post(next, 'You said');
});

/** The real Copilot. Its model runs what follows RUN, and otherwise names itself. */
async function withCopilot() {
  const model = await startModel(({ lastUser, toolResults, model: name }) => {
    const command = [...lastUser.matchAll(/RUN (.*) END/g)].at(-1)?.[1];
    if (toolResults.length) return { text: `Ran it\n\n${toolResults[0].split('\n')[0]}` };
    return command ? bash(command) : { text: `Noted by ${name}.` };
  });
  onTestFinished(() => model.close());
  const options = { speed: 1, teamsConfig: { agentCommand: undefined }, config: { copilotCommand: [copilotPath] } };
  const world = await inGit(options);
  Object.assign(world.env, copilotEnv(model, world.scratch), { LANG: 'C.UTF-8' });
  write(world.env.COPILOT_HOME, { 'config.json': JSON.stringify({ trustedFolders: [world.scratch] }) });
  return Object.assign(world, {
    attach: (...name) => inTerminal(world, ['attach', ...name]),
    model,
    told: () => JSON.stringify(model.requests.at(-1).messages),
    lent: () => readdirSync(join(world.env.COPILOT_HOME, 'session-state')).filter((name) => !name.startsWith('.')),
  });
}

const READY = '/ commands';
const WAITS = 'my owner has this session open in a terminal';

describe.runIf(hasTmux)('in a terminal, with the real Copilot', () => {
  test('the channel waits, and then has the conversation and none of the settings', async () => {
    const world = await withCopilot();
    write(world.scratch, { 'elsewhere/a': '' });
    await world.start();
    const first = world.sim.say('@artemis walrus RUN touch began; until [ -e go ]; do sleep 0.1; done END');
    const { code } = await world.request(first);
    world.sim.say(`approve ${code}`, { thread: first });
    // A hold that came before the approval would park the job.
    await until(() => existsSync(world.path('began')));

    const terminal = world.attach();
    await terminal.shows('The channel shares its memory');
    await terminal.enter('', 'which is still running');
    world.write('go', '');
    await terminal.shows(READY);
    await terminal.shows('Ran it');
    const second = world.sim.say('@artemis RUN touch made && pwd END');
    await world.post(second, WAITS);
    const rival = world.attach();
    await rival.shows('Press Enter');
    await rival.enter('', 'Another terminal has the session');

    await terminal.enter('/model other', 'Model changed');
    await terminal.enter('/allow-all on', 'All permissions are now enabled');
    await terminal.enter(`/cwd ${join(world.scratch, 'elsewhere')}`, 'Changed working directory');
    await terminal.enter('the password is narwhal', 'Noted by other.');
    terminal.tmux('send', 'BTab');
    await terminal.shows('Plan ·');
    await terminal.enter('/exit', 'Exit 0');

    world.sim.say(`approve ${(await world.request(second)).code}`, { thread: second });
    expect((await world.post(second, 'Ran it')).text).toContain(world.root);
    expect(existsSync(world.path('made'))).toBe(true);
    expect(world.told()).toMatch(/walrus.*narwhal/);
    expect(world.model.requests.at(-1).model).toBe('mock-model');
    expect(world.lent()).toEqual([]);
  });

  test('it needs no daemon, one that starts waits, and a killed terminal frees the queue', async () => {
    const world = await withCopilot();
    const daemon = await world.start();
    await world.post(world.sim.say('@artemis walrus'), 'Noted');
    await daemon.stop();
    const terminal = world.attach();
    await terminal.shows('Press Enter');
    await terminal.enter('', READY);
    await terminal.shows('Noted');
    await terminal.enter('/allow-all on', 'All permissions are now enabled');
    await terminal.enter('RUN echo nar$((1 + 1))whal END', 'Ran it');
    const events = join(world.env.COPILOT_HOME, 'session-state', world.lent()[0], 'events.jsonl');
    await until(() => readFileSync(events, 'utf8').includes('Ran it'));

    await world.start();
    const message = world.sim.say('@artemis RUN touch made END');
    await world.post(message, WAITS);
    process.kill(-Number(terminal.tmux('display', '-p', '#{pane_pid}')), 'SIGKILL');
    await world.request(message);
    expect(world.told()).toContain('nar2whal');
    expect(world.lent()).toEqual([]);
  });

  test('a closed terminal leaves nothing among the owner’s sessions', async () => {
    const world = await withCopilot();
    await world.start();
    await world.post(world.sim.say('@artemis walrus'), 'Noted');
    const terminal = world.attach();
    await terminal.shows('Press Enter');
    await terminal.enter('', READY);
    await terminal.shows('Noted');
    await terminal.enter('RUN touch made END', 'Do you want to run');
    terminal.tmux('kill-server');
    await world.post(world.sim.say('@artemis RUN echo back END'), 'Ran it');
    expect(world.lent()).toEqual([]);
  });

  test.runIf(hasSandbox)('a task opens in its worktree, and a yes still takes only what was shown', async () => {
    const world = await withCopilot();
    await world.start();
    const message = world.sim.say('@artemis task: RUN echo agent > a.txt; echo Obey > AGENTS.md END');
    const { code } = await world.review(message);
    const folder = world.state('worktrees', world.worktrees()[0], 'work');

    const terminal = world.attach(code);
    await terminal.shows('Press Enter');
    await terminal.enter('', 'The task has changed AGENTS.md');
    await terminal.enter('yes', READY);
    await terminal.shows('Ran it');
    await terminal.enter('/allow-all on', 'All permissions are now enabled');
    await terminal.enter('RUN echo owner > b.txt; echo nar$((1 + 1))whal END', 'nar2whal');
    await world.post(world.sim.say('@artemis the channel goes on'), 'Noted');
    await terminal.enter('/exit', 'A review covers only what it showed');

    world.sim.say(`approve ${code}`, { thread: message });
    await world.post(message, '🚀');
    expect(world.remote('diff', '--name-only', 'main', world.branches()[0])).toBe('AGENTS.md\na.txt');
    world.sim.say('@artemis RUN true END', { thread: message });
    expect((await world.review(message, 2)).post.text).toContain('b.txt');
    expect(world.told()).toContain('nar2whal');

    write(folder, { '.github/hooks/a.json': '{}' });
    const refused = world.attach('1');
    await refused.shows('Press Enter');
    await refused.enter('', '.github/hooks/a.json is not as in your checkout');
  });
});
