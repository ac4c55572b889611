import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { isAlive, pidIn } from '../support/processes.ts';
import { online, setUp } from '../support/setup.ts';
import { script, until } from '../support/world.ts';

const body = ({ text }) => text.replace(/\s*🤖.*$/s, '');

test('the agent is told who it is, who asks and where the federation is, before any of the chat’s text', async () => {
  const world = await online();
  await world.post(world.sim.say('/allow-all @artemis', { from: world.people.colleague }), 'You said');
  const [{ text }] = world.prompts();
  expect(text).toMatch(/^You are artemis.*Only the bridge reads and posts.*federate\.config\.json.*\.squad\//s);
  expect(text.endsWith(`Instruction from ${world.people.colleague.name}:\n/allow-all @artemis`)).toBe(true);
});

test('the answer is the closing text, without narration or notices', async () => {
  const world = await online();
  const steps = [
    { say: 'Let me look.' },
    { tool: 'Read' },
    { say: 'The ans' },
    { retry: 'Request failed. Retrying...' },
  ];
  const message = world.sim.say(script(...steps, { say: 'The answer' }, { say: ' is 42.' }));
  expect(body(await world.post(message, /^The ans/))).toBe('The answer is 42.');
});

test('a model’s failure is a failure that mentions the asker, and retry runs it once more', async () => {
  const world = await online();
  const message = world.sim.say(script({ error: 'quota exceeded' }), { from: world.people.colleague });
  const failure = await world.post(message, /❌ quota exceeded/);
  expect(failure.text).toMatch(/^❌/);
  expect(failure.mentions[0].mentioned.user.id).toBe(world.people.colleague.id);
  await world.settle();
  expect(world.prompts()).toHaveLength(2);
  world.sim.say('@artemis retry', { thread: message });
  world.sim.say('@artemis retry', { thread: message, from: world.people.colleague });
  await world.post(message, /❌ quota exceeded/, 2);
  await world.post(message, 'I am already on it');
  expect(world.prompts()).toHaveLength(3);
});

test('a cancelled turn that the agent reports as ended is cancelled, not done', async () => {
  const world = await online();
  const message = world.sim.say(script({ cancelAs: 'end_turn' }, { say: 'Half' }, { wait: 60_000 }));
  await until(() => world.prompts().length);
  world.sim.say('cancel', { thread: message });
  await world.post(message, '🛑 Cancelled');
  await world.settle();
  expect(world.postsIn(message)).toHaveLength(2);
  expect(world.journal('cancel')).toHaveLength(1);
});

test('a turn of over 30 minutes that keeps talking is not timed out', async () => {
  const world = await online({ speed: 200, sim: { throttle: false } });
  const message = world.sim.say(script({ chatter: 10_000, every: 100 }, { say: 'Finished.' }));
  const answer = await world.post(message, /^Finished\./);
  expect(answer.createdAt - message.createdAt).toBeGreaterThan(30 * 60_000);
});

test.skipIf(process.platform === 'win32')('a sleep of the machine is no silence', async () => {
  const world = await online({ speed: 100, sim: { throttle: false } });
  const message = world.sim.say(script({ waitFor: world.path('go') }, { say: 'Awake.' }));
  await until(() => world.prompts().length);
  world.daemon.child.kill('SIGSTOP');
  const asleepAt = world.now();
  expect((await world.run([])).stderr).toContain('already running');
  await until(() => world.now() - asleepAt > 11 * 60_000);
  world.daemon.child.kill('SIGCONT');
  await world.polls();
  world.write('go', '');
  await world.post(message, /^Awake\./);
});

test('a silent turn is cancelled, its process is ended, and the next job gets a new one', async () => {
  const world = await online({ speed: 100, sim: { throttle: false } });
  const message = world.sim.say(script({ say: 'The server is up.' }, { hang: true }));
  await world.post(message, /❌.*silent for 10 min.*The server is up/s);
  await world.settle();
  const [hung, next] = world.journal('start');
  expect(await isAlive(hung.pid)).toBe(false);
  expect(next).toBeDefined();
});

test('a job that waits for an approval is parked when the agent dies, and its request still counts', async () => {
  const world = await online();
  const message = world.sim.say(script({ ask: 'deploy' }));
  const { code } = await world.request(message);
  process.kill(world.prompts()[0].pid, 'SIGKILL');
  await until(() => world.log().includes('is parked'));
  world.sim.say(`approve ${code}`, { thread: message });
  await until(() => world.journal('permission').some(({ command, allowed }) => command === 'deploy' && allowed));
  expect(world.postsIn(message).filter(({ text }) => /^(❌|🔐)/.test(text))).toHaveLength(1);
});

test.each([
  ['dies', { die: true }, 'process ended'],
  ['loses its sign-in', { authError: true }, 'copilot login'],
])(
  'when the agent %s the turn fails visibly, and the next has a new process and the same session',
  async (_, step, says) => {
    const world = await online();
    await world.post(world.sim.say('@artemis remember the walrus'), 'You said');
    expect((await world.post(world.sim.say(script(step)), '❌')).text).toContain(says);
    const recall = world.sim.say(script({ recall: true }));
    await world.post(recall, 'walrus');
    expect(world.journal('start')).toHaveLength(2);
    expect(new Set(world.prompts().map(({ sessionId }) => sessionId)).size).toBe(1);
    // The history that loading replayed is in no post.
    expect(
      world
        .postsIn(recall)
        .map(({ text }) => text)
        .join(),
    ).not.toContain('You said');
  },
);

test('a session that cannot be loaded starts afresh, and says so', async () => {
  const world = await online();
  await world.settle();
  await world.daemon.stop();
  rmSync(world.env.STAND_IN_HOME, { recursive: true });
  await world.start();
  const message = world.sim.say('@artemis again');
  await world.post(message, 'You said');
  expect(world.postsIn(message)[1].text).toContain('starting afresh');
});

test('after kill -9 in a turn its shells are ended, the thread is told, and only retry runs it again', async () => {
  const world = await online();
  const message = world.sim.say(script({ detach: world.path('team') }, { shell: world.path('shell') }));
  const [team, shell] = [await pidIn(world.path('team')), await pidIn(world.path('shell'))];
  const queued = world.sim.say('@artemis waiting');
  await world.post(queued, 'queued');
  await world.polls();
  // Stopped first, so that it cannot tidy up when its input closes.
  const agent = world.journal('start')[0].pid;
  process.kill(agent, 'SIGSTOP');
  await world.daemon.kill();
  process.kill(agent, 'SIGKILL');
  expect(await isAlive(shell)).toBe(true);

  await world.start();
  await world.post(message, /❌ I was shut down.*retry/s);
  await world.post(queued, 'You said');
  expect([await isAlive(shell), await isAlive(team)]).toEqual([false, true]);
  expect(world.prompts()).toHaveLength(2);
});

test('a stop parks a job that waits for an approval, and ends the agent, but not what was detached', async () => {
  const world = await online();
  const message = world.sim.say(script({ detach: world.path('team') }, { ask: 'make' }));
  const team = await pidIn(world.path('team'));
  const { code } = await world.request(message);
  expect((await world.run(['--stop'])).stdout).toBe('Stopped.\n');
  expect((await world.daemon.ended).code).toBe(0);
  expect(world.postsIn(message)[0].text).toContain(`Parked until Dana Whitfield answers ${code}`);
  expect([await isAlive(world.journal('start')[0].pid), await isAlive(team)]).toEqual([false, true]);
});

test('text that comes after a turn lands in no thread', async () => {
  const world = await online();
  const message = world.sim.say(script({ say: 'Launched.' }, { late: 'The team is done.', afterMs: 100 }));
  await world.post(message, /^Launched/);
  await world.polls(3);
  await world.settle();
  expect(world.sim.posts.filter(({ text }) => !text.startsWith('👋') && text.includes('team is done'))).toEqual([]);
});

test('an instruction that is too long, too old or past the queue’s bound is refused in its thread', async () => {
  const world = await setUp({ speed: 100, sim: { throttle: false } });
  await world.run(['--once']);
  const old = world.sim.say('@artemis from yesterday');
  world.leap(25 * 3_600_000);
  const long = world.sim.say(`@artemis ${'x'.repeat(20_001)}`);
  await world.run(['--once']);
  await world.post(old, /❌ This was asked 25 h/);
  await world.post(long, /❌ That is over my limit of 20,000 characters/);
  expect(world.prompts()).toEqual([]);

  await world.start();
  world.sim.say('@artemis retry', { thread: old });
  await world.post(old, 'You said: @artemis from yesterday');
  world.sim.say(script({ chatter: 100_000, every: 100 }));
  const flood = Array.from({ length: 200 }, (_, n) => world.sim.say(`@artemis task ${n}`));
  await world.post(flood[199], /❌ 200 instructions are already waiting/);
  await world.post(flood[198], 'queued behind more than 10');
});

test('a settings file that cannot be read fails the turn, and not the daemon', async () => {
  const world = await online();
  world.write('.claude/settings.json', '<<<<<<< HEAD');
  await world.post(world.sim.say('@artemis hello'), /❌.*settings\.json/);
  world.write('.claude/settings.json', '{}');
  await world.settle();
});
