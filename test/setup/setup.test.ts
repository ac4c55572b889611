import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { putInGit } from '../presence/task-world.ts';
import { setUp } from '../support/setup.ts';
import { built, script, until } from '../support/world.ts';

const FILE = 'federate.config.json';
const agent = JSON.stringify([process.execPath, built, 'stand-in']);
const linkTo = ({ teamId, channelId }) =>
  `https://teams.microsoft.com/l/channel/${encodeURIComponent(channelId)}/General?groupId=${teamId}&tenantId=x`;
const introductions = ({ sim }) => sim.posts.filter(({ text }) => text.includes('is online'));
const saved = (world) => readFileSync(world.path(FILE), 'utf8');

async function unconfigured(options = {}) {
  const world = await setUp({ config: null, ...options });
  world.write(FILE, `{"copilotCommand": ${agent}}`);
  const setup = (...args) =>
    world.run(['setup', '--name', 'artemis', '--link', linkTo(world.sim.channel), '--yes', ...args]);
  return Object.assign(world, { setup });
}

test('a link and a name bring it online, and a mention straight afterwards is answered', async () => {
  const world = putInGit(await unconfigured(), {});
  const { code, stdout } = await world.setup();
  const mention = world.sim.say('@artemis hello');
  expect([code, stdout]).toEqual([
    0,
    expect.stringMatching(/Who can instruct @artemis: .*no guests.*a yes from you\..*! tasks +Tasks have no sandbox/s),
  ]);
  expect(introductions(world).map(({ text }) => text)).toEqual([
    expect.stringMatching(/^👋 artemis is online\..*offline/s),
  ]);
  expect(stdout).toMatch(/1\. .*Workflows.*\n.*2\. .*\n.*3\. Set TEAMS_PRESENCE_ALERT_URL/);
  await world.post(mention, 'You said');
  expect(world.prompts()).toHaveLength(1);
});

test('a second run changes nothing, and a new name restarts the daemon once it is idle, and is introduced', async () => {
  const world = await unconfigured();
  await world.setup();
  const [{ pid }, text] = [await world.status(), saved(world)];
  expect((await world.run(['setup', '--yes'])).stdout).toContain('introduced before');
  expect([(await world.status()).pid, saved(world), introductions(world).length]).toEqual([pid, text, 1]);
  const working = world.sim.say(script({ waitFor: world.path('go') }, { say: 'Finished' }));
  await until(() => world.prompts().length);
  const renaming = world.spawn(['setup', '--yes', '--name', '@Apollo']);
  await until(() => renaming.output.stdout.includes('Waiting until the daemon is idle'));
  world.write('go', '');
  await Promise.all([renaming.ended, world.post(working, /^Finished/)]);
  await world.post(world.sim.say('@apollo hello'), 'You said');
  expect(introductions(world)).toHaveLength(2);
});

test("the federation's keys stay as written, and the owner stays an approver", async () => {
  const world = await unconfigured();
  const theirs = [
    '{',
    '\t"serial": 12345678901234567890,',
    '\t"ratio": 1.50,',
    '\t"teams": {"2": "b", "1": "é"},',
  ].join('\r\n');
  world.write(FILE, `${theirs}\r\n\t"teamsConfig": {"sessions": "thread"},\r\n\t"copilotCommand": ${agent}\r\n}\r\n`);
  const { teamId, channelId } = world.sim.channel;
  const ids = ['--team-id', teamId.toUpperCase(), '--channel-id', encodeURIComponent(channelId)];
  await world.run(['setup', '--name', 'artemis', ...ids, '--approver', 'Menon, Ravi <Ravi@contoso.example>', '--yes']);
  expect(saved(world).startsWith(theirs)).toBe(true);
  expect(saved(world)).not.toMatch(/[^\r]\n/);
  const approvers = [world.people.owner.id, 'ravi@contoso.example'];
  const { tenantId } = world.sim;
  expect(JSON.parse(saved(world)).teamsConfig).toEqual({ sessions: 'thread', teamId, channelId, tenantId, approvers });
});

test('a mistake or a failed check leaves everything as it was', async () => {
  const world = await unconfigured();
  const before = saved(world);
  const link = linkTo(world.sim.channel);
  for (const [args, said] of [
    [['--name', 'artemis', '--link', link], 'no terminal'],
    [['--yes', '--link', link], 'needs --name'],
    [['--yes', '--name', 'artemis'], 'needs --link'],
    [['--yes', '--name', '<b>', '--link', link], 'The name must be'],
    [['--yes', '--name', 'artemis', '--link', link.split('?')[0]], 'The link must be'],
    [['--yes', '--name', 'artemis', '--team-id', 'abc'], '--channel-id is missing'],
    [['--yes', '--name', 'artemis', '--link', link, '--approver', 'rvai@contoso.example'], 'knows nobody as rvai@'],
    [['--bot'], 'setup --bot --socket'],
    [
      [
        ...['--app-id', '--tenant-id'].flatMap((option) => [option, world.sim.tenantId]),
        '--name',
        'artemis',
        '--link',
        link,
        '--approver',
        'Ravi Menon',
      ],
      '"Ravi Menon" is neither',
    ],
    [['--yes', '--name', 'artemis', '--link', link.replace('groupId=', 'groupId=0')], 'failed check'],
  ]) {
    expect(await world.run(['setup', ...args])).toMatchObject({ code: 1, stderr: expect.stringContaining(said) });
  }
  world.sim.az.signedIn = false;
  expect((await world.setup()).stderr).toContain('az login');
  expect([saved(world), readdirSync(world.root), world.sim.posts]).toEqual([before, [FILE], []]);

  world.write(FILE, '{"teams": [1,]}');
  expect([(await world.setup()).stderr, saved(world)]).toEqual([expect.stringContaining('line 1'), '{"teams": [1,]}']);
});

test('an introduction that was refused is posted by the next run', async () => {
  const world = await unconfigured();
  const mend = world.sim.fault({ method: 'POST', status: 403 });
  expect(await world.setup()).toMatchObject({ code: 1, stderr: expect.stringContaining('has not been posted') });
  mend();
  expect((await world.setup()).code).toBe(0);
  expect(introductions(world)).toHaveLength(1);
});

test('the introduction waits until the daemon has read the channel, so that no mention is missed', async () => {
  const world = await unconfigured();
  // The first read is setup's own check. The daemon's then fail for a while.
  const stop = world.sim.onRequest(({ path }) => {
    if (!path.endsWith('/messages')) return;
    stop();
    world.sim.fault({ method: 'GET', path: /messages$/, status: 503, times: 3 });
  });
  expect(await world.setup()).toMatchObject({ code: 0, stdout: expect.stringContaining('It keeps trying') });
  await world.post(world.sim.say('@artemis hello'), 'You said');
});

test("setup saves the link's tenant, and works while az is switched to another", async () => {
  const world = await unconfigured();
  const { sim } = world;
  sim.az.switchedTo = world.people.stranger.tenantId;
  const link = linkTo(sim.channel).replace(/x$/, sim.tenantId.toUpperCase());
  expect(await world.setup('--link', link, '--approver', 'ravi@contoso.example')).toMatchObject({ code: 0 });
  expect(JSON.parse(saved(world)).teamsConfig).toMatchObject({
    tenantId: sim.tenantId,
    approvers: [world.people.owner.id, 'ravi@contoso.example'],
  });
  await world.post(sim.say('@artemis hello'), 'You said');
  expect((await world.run(['doctor'])).code).toBe(0);
});
