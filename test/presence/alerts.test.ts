import { expect, onTestFinished, test } from 'vitest';
import { Secrets } from '../../src/secrets/secrets.ts';
import { Workflow } from '../../src/simulator/workflow.ts';
import { setUp } from '../support/setup.ts';
import { script, until } from '../support/world.ts';
import { change, inGit, task } from './task-world.ts';

const VARIABLE = 'TEAMS_PRESENCE_ALERT_URL';

async function ringing(options = {}, create = setUp) {
  const workflow = await new Workflow().listen();
  onTestFinished(() => workflow.close());
  const world = await create({ speed: 20, ...options, env: { [VARIABLE]: workflow.url } });
  const alerts = () => workflow.cards.map(({ body }) => body[0].inlines[0].text);
  return Object.assign(world, {
    workflow,
    alerts,
    rung: (times) => until(() => alerts().length >= times, world.log),
    /** Lets this many seconds pass on Teams' clock. */
    pass(seconds) {
      const end = world.now() + seconds * 1000;
      return until(() => world.now() > end);
    },
  });
}

test('a request rings once after 30 s, also through a kill, with a name and a link and no content', async () => {
  const world = await ringing();
  const daemon = await world.start();
  const message = world.sim.say(script({ ask: 'make payroll' }), { from: world.people.colleague });
  const { post } = await world.request(message);
  await world.rung(1);
  expect(world.now() - post.createdAt).toBeGreaterThanOrEqual(30_000);
  expect(world.workflow.cards[0].actions[0].url).toContain(`/${message.id}?groupId=${world.sim.channel.teamId}`);
  expect(JSON.stringify(world.workflow.cards)).not.toContain('payroll');
  await daemon.stop();
  await (await world.start()).kill();
  await world.start();
  await world.pass(40);
  expect(world.alerts()).toEqual(['@artemis waits for your approval, in work for Ravi Menon.']);
});

test('a request that was answered while the daemon was down does not ring', async () => {
  const world = await ringing({ speed: 5 });
  const daemon = await world.start();
  const message = world.sim.say(script({ ask: 'make' }, { say: 'Made.' }), { from: world.people.colleague });
  const { post } = await world.request(message);
  await daemon.stop();
  world.sim.react(post, '👎');
  world.leap(300_000);
  await world.start();
  await world.post(message, 'rejected the request');
  await world.pass(6);
  expect(world.workflow.calls).toBe(0);
});

test('a request that waits for someone else does not ring', async () => {
  const world = await ringing({ teamsConfig: { approvers: ['ravi@contoso.example'] } });
  await world.start();
  await world.request(world.sim.say(script({ ask: 'make' })));
  await world.pass(50);
  expect(world.workflow.calls).toBe(0);
});

test('a review rings', async () => {
  const world = await ringing({ speed: 10 }, inGit);
  await world.start();
  await world.review(world.sim.say(task(...change('a.txt', 'new\n')), { from: world.people.colleague }));
  await world.rung(1);
  expect(world.alerts()).toEqual(['@artemis waits for your review, in work for Ravi Menon.']);
});

test('the owner’s long job rings at its end, and neither a short one nor a colleague’s does', async () => {
  const world = await ringing({ teamsConfig: { sessions: 'thread' } });
  await world.start();
  await world.settle();
  const held = script({ waitFor: world.path('go') }, { say: 'Released.' });
  const messages = [world.people.colleague, world.people.owner].map((from) => world.sim.say(held, { from }));
  await world.pass(125);
  world.write('go', '');
  await Promise.all(messages.map((message) => world.post(message, /^Released/)));
  await world.rung(1);
  await world.pass(10);
  expect(world.alerts()).toEqual(['@artemis has answered your instruction.']);
  expect(world.workflow.cards[0].actions[0].url).toContain(messages[1].id);
});

test('a lost sign-in rings once however often the daemon starts, and again after it was back', async () => {
  const world = await ringing();
  world.sim.az.signedIn = false;
  for (const _ of [1, 2]) expect((await world.run([])).code).toBe(1);
  expect(world.alerts()).toEqual([expect.stringContaining('has lost its sign-in')]);
  world.sim.az.signedIn = true;
  await world.start();
  await world.pass(10);
  world.sim.az.signedIn = false;
  world.sim.revokeTokens();
  await world.rung(2);
});

test('a failing webhook holds nothing up, shows in the status, and rings when it is back', async () => {
  const world = await ringing();
  const mend = world.workflow.fault({ status: 404, times: Infinity });
  await world.start();
  await world.request(world.sim.say(script({ ask: 'make' })));
  await until(() => world.log().includes('alert webhook answered 404'));
  expect((await world.status()).lastError.message).toContain('webhook');
  await world.post(world.sim.say('@artemis status'), 'waiting for an approval');
  mend();
  await world.rung(1);
  expect(world.log()).not.toContain(new URL(world.workflow.url).searchParams.get('sig'));
});

test('a call that may have rung is not repeated', async () => {
  const world = await ringing();
  world.workflow.fault({ status: 504, stored: true });
  await world.start();
  await world.request(world.sim.say(script({ ask: 'make' })));
  await world.rung(1);
  await world.pass(70);
  expect(world.workflow.calls).toBe(1);
});

test('the agent does not get the URL, and cannot post it', async () => {
  const world = await ringing();
  world.write('found.txt', `It is ${world.workflow.url} today.`);
  await world.start();
  const post = await world.post(world.sim.say(script({ sayFile: world.path('found.txt') })), 'today');
  expect(post.text).toContain('It is [secret] today.');
  expect(world.journal('start').flatMap(({ env }) => env)).toContain('STAND_IN_HOME');
  expect(world.journal('start').flatMap(({ env }) => env)).not.toContain(VARIABLE);
});

test('a key in the path of the URL is masked on its own too', () => {
  const secrets = new Secrets(null, { [VARIABLE]: 'https://alerts.example/in/a8Kd93jfQ0zPq71LmX' });
  expect(secrets.mask('the key a8Kd93jfQ0zPq71LmX')).toBe('the key [secret]');
});

test.each(['http://alerts.example/hunter2', 'hunter2', '"https://alerts.example/hunter2"'])(
  'the daemon refuses to start with %s, and does not print it',
  async (url) => {
    const world = await setUp({ env: { [VARIABLE]: url } });
    const { code, stdout, stderr } = await world.run([]);
    expect([code, stderr]).toEqual([1, expect.stringContaining('must be an https:// URL')]);
    expect(stdout + stderr + world.log()).not.toContain('hunter2');
  },
);

test('doctor rings only when asked, and names a webhook that refuses', async () => {
  const world = await ringing();
  expect((await world.run(['doctor'])).stdout).toMatch(/✓ alerts .*host answers/);
  expect(world.workflow.calls).toBe(0);
  expect((await world.run(['doctor', '--ring'])).stdout).toMatch(/✓ alerts .*test alert/);
  expect(world.alerts()).toHaveLength(1);
  const { code, stdout } = await world.run(['doctor', '--ring'], { env: { [VARIABLE]: `${world.workflow.url}x` } });
  expect([code, stdout]).toEqual([1, expect.stringMatching(/✗ alerts .*401/)]);
});
