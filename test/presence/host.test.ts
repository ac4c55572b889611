import { spawn } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { write } from '../secrets/project.ts';
import { isAlive } from '../support/processes.ts';
import { online, setUp } from '../support/setup.ts';
import { built, checkout, script, until } from '../support/world.ts';

const DAY = 86_400_000;
const WATERMARK = '.squad/teams-watermark.json';
const posix = process.platform !== 'win32';
const instructions = (world) => world.prompts().map(({ instruction }) => instruction);
const watermarkAt = (at, lastSeenMessageId = '') =>
  JSON.stringify({ lastSeenTimestamp: new Date(at).toISOString(), lastSeenMessageId });

function bystander(...args) {
  const child = spawn(process.execPath, ['-e', 'setTimeout(() => {}, 100_000)', ...args]);
  onTestFinished(() => void child.kill());
  return child.pid;
}

test('--detach, --status and node stop-presence.js manage a daemon from any folder of the project', async () => {
  const world = await setUp();
  mkdirSync(world.path('deep'));
  const cwd = world.path('deep');
  expect((await world.run(['--status'], { cwd })).code).toBe(3);
  expect((await world.run(['--detach', '--interval', '2'], { cwd })).stdout).toContain('in the background');
  const message = world.sim.say('@artemis hello');
  const answer = await world.post(message, 'You said');
  const status = await until(async () => {
    const now = await world.status();
    return now.watermark.lastSeenMessageId === answer.id && now;
  });
  expect(status).toMatchObject({ running: true, lastError: null, queue: { running: 0, waiting: 0 } });
  expect(readFileSync(world.path('.squad/presence.pid'), 'utf8')).toBe(String(status.pid));
  expect(Date.parse(status.lastGoodPoll)).toBeGreaterThan(0);
  expect(await world.run(['--status'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`Running, PID ${status.pid}`),
  });
  expect(await world.run(['--detach'])).toMatchObject({ code: 1, stderr: expect.stringContaining('already running') });

  const stopped = await world.spawn([], { cwd, args: [join(checkout, 'stop-presence.js')] }).ended;
  expect(stopped).toMatchObject({ code: 0, stdout: 'Stopped.\n' });
  await until(async () => !(await isAlive(status.pid)));
  expect(existsSync(world.path('.squad/presence.pid'))).toBe(false);
});

test('--once finishes what it found, hearing approvals, and leaves later instructions for the next start', async () => {
  const world = await setUp();
  await world.run(['--once']);
  const message = world.sim.say(script({ ask: 'make' }, { say: 'Made.' }));
  const once = world.spawn(['--once']);
  const { post } = await world.request(message);
  const later = world.sim.say('@artemis later');
  world.sim.react(post, '👍');
  expect((await once.ended).code).toBe(0);
  expect(world.postsIn(message).at(-1).text).toMatch(/^Made\./);
  expect(world.postsIn(later)).toEqual([]);
  await world.run(['--once']);
  expect(world.postsIn(later)).toHaveLength(2);
});

test.each([
  ['no config', (world) => rmSync(world.path('federate.config.json')), /no federate\.config\.json.*setup.*demo/],
  [
    'the example config',
    (world) => world.write('federate.config.json', readFileSync(join(checkout, 'federate.config.json'))),
    /example's.*setup.*demo/,
  ],
  ['a misspelt setting', (world) => world.configure({ aprovers: [] }), /did you mean approvers/],
  ['no az', (world) => (world.env.PATH = world.root), /az\) is not on PATH.*Install/],
  [
    'no copilot',
    (world) => world.configure({}, { copilotCommand: 'no-such-copilot' }),
    /"no-such-copilot" cannot be started.*npm install/,
  ],
  [
    'an agent that exits',
    (world) => world.configure({ agentCommand: [process.execPath, '-e', 'console.error("bad flag")'] }),
    /ended \(0\): bad flag.*agentCommand/,
  ],
  ['a lapsed sign-in', (world) => (world.sim.az.signedIn = false), /signed out.*`az login --allow-no-subscriptions`/],
  [
    'a 403',
    (world) => (world.sim.options.azReadsChannels = false),
    /lacks ChannelMessage\.Read\.All.*teams-presence\.js login/,
  ],
  ['a wrong channel', (world) => world.configure({ channelId: '19:other@thread.tacv2' }), /404.*Check the ids/],
  [
    'a Graph that is not on loopback',
    (world) => (world.env.TEAMS_PRESENCE_GRAPH_URL = 'https://graph.example'),
    /must be a loopback origin/,
  ],
])('%s gets one line that names the cure', async (_, spoil, message) => {
  const world = await setUp();
  spoil(world);
  const { code, stderr } = await world.run([]);
  expect(stderr).toMatch(message);
  expect([code, stderr.trim().split('\n').length]).toEqual([1, 1]);
});

test('the command line refuses what it cannot mean', async () => {
  const world = await setUp();
  for (const args of [['--interval', '1'], ['--interval', 'soon'], ['--once', '--detach'], ['stauts']]) {
    expect(await world.run(args)).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: /) });
  }
  expect((await world.run(['--version'])).stdout).toMatch(/^\d+\.\d+\.\d+/);
  expect((await world.run(['--help'])).stdout).toContain('--interval');
});

test('a token is renewed before it expires, and a lapsed sign-in is survived without a restart', async () => {
  const world = await setUp({ speed: 20 });
  world.sim.az.ttlSeconds = 280;
  await world.start();
  await until(() => world.sim.az.runs > 1);
  expect(world.sim.requests.filter(({ status }) => status === 401)).toEqual([]);

  const running = world.sim.say(script({ waitFor: world.path('go') }, { say: 'Kept.' }));
  await world.post(running, '👋');
  world.sim.az.signedIn = false;
  await until(async () => {
    world.sim.revokeTokens();
    return (await world.status()).lastError?.cure === 'Run `az login --allow-no-subscriptions`.';
  });
  world.write('go', '');
  const meanwhile = world.sim.say('@artemis meanwhile');
  await until(async () => (await world.status()).queue.posts);
  world.sim.az.signedIn = true;
  await world.post(running, /^Kept\./);
  await world.post(meanwhile, 'You said');
  await until(async () => (await world.status()).lastError === null);
});

test('polls that never return hit a deadline, and do not count as health', async () => {
  const world = await online();
  const mend = world.sim.fault({ method: 'GET', hang: true, times: 100 });
  const { lastError, lastGoodPoll } = await until(async () => {
    const status = await world.status();
    return status.lastError && status;
  });
  expect(lastError.message).toContain('Graph did not answer');
  expect(Date.parse(lastGoodPoll)).toBeLessThan(Date.parse(lastError.at));
  mend();
  await world.settle();
});

test('of three starts at once one runs, and a start straight after kill -9 needs no clean-up', async () => {
  const world = await setUp();
  const starts = [0, 1, 2].map(() => world.spawn());
  const survivor = await until(() => {
    const alive = starts.filter(({ child }) => child.exitCode === null);
    return alive.length === 1 && alive[0].output.stdout.includes('is listening') && alive[0];
  });
  expect(starts.map(({ child }) => child.exitCode).sort()).toEqual([1, 1, null]);
  await survivor.kill();
  await world.start();
  await world.settle();
});

test('a PID that now belongs to another program is never signalled', async () => {
  const world = await setUp();
  const pid = bystander();
  world.write('.squad/presence.pid', String(pid));
  expect((await world.run(['--stop'])).stdout).toContain('not running');
  expect((await world.run(['--once'])).code).toBe(0);
  expect(await isAlive(pid)).toBe(true);
});

test('it refuses to start beside the earlier program', async () => {
  const world = await setUp();
  const pid = bystander('scripts/teams-presence.ts');
  world.write('.squad/presence.pid', `${pid}\n`);
  expect(await world.run([])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(new RegExp(`earlier.*still running.* ${pid}\``)),
  });
  expect(world.sim.requests).toEqual([]);
});

test('a project left by the earlier program carries on from its watermark, with nothing replayed', async () => {
  const world = await setUp({ config: { description: 'The federation’s own', telemetry: { enabled: true } } });
  const at = world.now() - 3_600_000;
  world.sim.say('@artemis older', { at: at - 5000 });
  const last = world.sim.say('@artemis the last that it ran', { at });
  world.sim.say('👋 Got it, Dana. Working on: the last that it ran…', { thread: last, at: at + 1000 });
  world.sim.say('Done. Write @artemis pause backend to stop it.', { thread: last, at: at + 2000 });
  world.sim.edit(last, '@artemis the last that it ran, edited since');
  world.sim.say('@artemis written after it stopped', { at: at + 60_000 });
  world.write(WATERMARK, watermarkAt(at, last.id));
  world.write('.squad/teams.json', '{"teams":[]}');
  world.write('.squad/.gitignore', 'theirs');
  expect(await world.run(['--once'])).toMatchObject({ code: 0, stderr: '' });
  expect(instructions(world)).toEqual(['@artemis written after it stopped']);
  expect(readFileSync(world.path('.squad/teams.json'), 'utf8')).toBe('{"teams":[]}');
  expect(readFileSync(world.path('.squad/.gitignore'), 'utf8')).toMatch(/^theirs\n\/teams-watermark/);
});

test.each(['kept', 'set back'])(
  'with the database gone and the watermark %s, nothing reruns, and the unanswered is offered retry',
  async (watermark) => {
    const world = await online();
    const done = world.sim.say('@artemis done');
    await world.post(done, 'You said');
    const open = world.sim.say(script({ waitFor: world.path('go') }, { say: 'Second time.' }));
    await world.post(open, '👋');
    await world.polls();
    await world.daemon.kill();
    rmSync(world.state(), { recursive: true });
    if (watermark === 'set back') world.write(WATERMARK, watermarkAt(done.createdAt - 60_000));
    world.write('go', '');

    await world.start();
    await world.post(open, /❌ I lost my records.*retry/s);
    expect(world.prompts()).toHaveLength(2);
    expect(world.postsIn(done)).toHaveLength(2);
    world.sim.say('@artemis retry', { thread: open });
    await world.post(open, /^Second time/);
  },
);

test('a torn watermark is mended from the database, and without one stops the start', async () => {
  const world = await online();
  await world.settle();
  await world.daemon.stop();
  world.sim.say('@artemis meanwhile');
  world.write(WATERMARK, '{"lastSeenTime');
  await world.run(['--once']);
  expect(instructions(world)).toEqual(['@artemis settle', '@artemis meanwhile']);
  expect((await world.status()).watermark.lastSeenMessageId).not.toBe('');

  rmSync(world.state(), { recursive: true });
  world.write(WATERMARK, '');
  expect(await world.run(['--once'])).toMatchObject({ code: 1, stderr: expect.stringContaining('torn or empty') });
});

test.each([3 * DAY, -3 * DAY])('a local clock that is %i ms off loses and replays nothing', async (skewMs) => {
  const world = await setUp({ skewMs });
  world.sim.say('@artemis before the first start', { at: world.now() - 60_000 });
  await world.start();
  const message = world.sim.say(script({ ask: 'a' }, { say: 'Ran.' }));
  world.sim.react((await world.request(message)).post, '👍');
  await world.post(message, /^Ran\./);
  expect(world.prompts()).toHaveLength(1);
});

test.each([
  ['its header', 0],
  ['a later page', 8192],
])('a database damaged in %s gets a clear message, and is left as it is', async (_, offset) => {
  const world = await setUp();
  await world.run(['--once']);
  new DatabaseSync(world.state('presence.db')).exec('PRAGMA wal_checkpoint(TRUNCATE); PRAGMA journal_mode = WAL');
  const damaged = readFileSync(world.state('presence.db')).fill(0x5a, offset, offset + 4096);
  writeFileSync(world.state('presence.db'), damaged);
  expect(await world.run(['--once'])).toMatchObject({ code: 1, stderr: expect.stringMatching(/is damaged.*move/) });
  expect(readFileSync(world.state('presence.db')).equals(damaged)).toBe(true);
});

test('old records are pruned, and nothing replays because of it', async () => {
  const world = await online();
  const old = world.sim.say(script({ ask: 'a' }, { say: 'Ran.' }));
  world.sim.react((await world.request(old)).post, '👍');
  await world.post(old, 'Approved by');
  await world.daemon.stop();
  const unheard = world.sim.say('@artemis written while we were down');
  world.leap(100 * DAY);
  await world.run(['--once']);
  await world.post(unheard, '100 days ago');
  world.leap(100 * DAY);
  await world.run(['--once']);

  const db = new DatabaseSync(world.state('presence.db'));
  const tables = ['jobs', 'decisions', 'posts', 'requests'];
  expect(tables.map((table) => db.prepare(`SELECT count(*) AS n FROM ${table}`).get().n)).toEqual([0, 0, 0, 0]);
  db.close();
  world.sim.edit(old, '@artemis edited after half a year');
  const posts = world.sim.posts.length;
  await world.run(['--once']);
  expect([world.prompts().length, world.sim.posts.length]).toEqual([1, posts]);
});

test.skipIf(!posix)('an agent command with spaces, quotes and backslashes starts', async () => {
  const world = await setUp();
  const wrapper = world.path('my tools', "it's a\\wrapper");
  mkdirSync(world.path('my tools'));
  writeFileSync(wrapper, `#!/bin/sh\nexec "${process.execPath}" "${built}" stand-in "$@"\n`);
  chmodSync(wrapper, 0o755);
  for (const copilotCommand of [wrapper, `"${wrapper}" --title="a b" --dir=C:\\x`]) {
    world.configure({}, { copilotCommand });
    expect((await world.run(['--once'])).stderr).toBe('');
  }
  expect(world.journal('start')[1].argv).toEqual(expect.arrayContaining(['--title=a b', '--dir=C:\\x', '--acp']));
});

test('what is written after the first start, while Graph is out, is not lost', async () => {
  const world = await setUp();
  const mend = world.sim.fault({ method: 'GET', status: 503, times: Infinity });
  await world.start();
  const message = world.sim.say('@artemis hello');
  await world.polls(3);
  mend();
  await world.post(message, 'You said');
});

test('with the database gone, every channel catches up from the watermark', async () => {
  const world = await setUp();
  const channel = world.sim.addChannel();
  world.configure({ channels: [channel] });
  await world.run(['--once']);
  rmSync(world.state(), { recursive: true });
  world.sim.say('@artemis meanwhile', { channel });
  world.leap(600_000);
  await world.run(['--once']);
  expect(instructions(world)).toEqual(['@artemis meanwhile']);
});

test('--status prints an error’s words with nothing that a terminal would obey', async () => {
  const world = await setUp();
  const lastError = { at: new Date().toISOString(), message: 'It ended: \x1b]0;title\x07boom', cure: null };
  write(world.state(), { 'status.json': JSON.stringify({ pid: 1, lastGoodPoll: null, lastError }) });
  expect((await world.run(['--status'])).stdout).toContain('It ended: �]0;title�boom');
});
