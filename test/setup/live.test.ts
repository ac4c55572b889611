import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { AZ_SCOPES } from '../../src/simulator/graph/tokens.ts';
import { createBotWorld } from '../bot/world.ts';
import { online, setUp } from '../support/setup.ts';
import { until } from '../support/world.ts';

// The minute that az has to answer shrinks with it, and a busy machine needs some seconds to start a program.
const speed = 15;
const ALL_SCOPES = [...AZ_SCOPES, 'ChannelMessage.Send', 'Files.ReadWrite.All'];
const SHARED = {
  ...{ read: 'allowed', post: 'allowed', delay: 'none', order: 'activity', signature: 'kept', ids: 'times' },
  ...{ edits: 'shown', paragraphs: 'kept', formatting: 'kept', images: 'both-ways', size: 'full' },
};
const AS_USER = { ...SHARED, reactions: 'heard', files: 'both-ways', member: 'recognised', deletion: 'heard' };
const AS_BOT = { ...SHARED, cards: 'readable' };

const unknown = (cause, results, ...but) =>
  Object.fromEntries(Object.keys(results).flatMap((name) => (but.includes(name) ? [] : [[name, `? ${cause}`]])));

/** Runs it, checks that `live` gives nothing away, and gives each probe's result or cause. */
async function probe(world) {
  const { code, stdout, stderr } = await world.run(['doctor', '--live', '--yes', '--json']);
  const { ok, live } = JSON.parse(stdout);
  expect(code).toBe(ok ? 0 : 1);
  expect(JSON.stringify(live)).not.toMatch(
    /artemis|contoso|Dana|simulator|@|:\/\/|\d{5}|[\da-f]{8}|plain reply|\/tmp/i,
  );
  const results = Object.entries(live.results).map(([name, one]) => [name, one.cause ? `? ${one.cause}` : one.result]);
  return { ok, live, stderr, results: Object.fromEntries(results) };
}

const fault = (how) => (world) => world.sim.fault({ times: Infinity, ...how });
const onPost = (words, act) => (world) => {
  const stop = world.sim.onChange((message) => {
    if (!message.text.includes(words)) return;
    stop();
    act(message, world.sim);
  });
};

test.each([
  ['works as documented', {}, {}, true],
  [
    'differs in ways that the daemon allows for',
    { deletion: 'absent', reactions: 'named', shortPages: true, omitRepliesCount: true, maxBytes: 28_000 },
    { size: 'smaller' },
    true,
    onPost('A plain reply', (message, sim) => {
      message.visibleAt = Infinity;
      sim.onRequest(({ method }) => {
        if (method === 'GET') message.visibleAt = 0;
      });
    }),
    { delay: 'short' },
  ],
  [
    'differs in ways that cost something',
    {
      ...{ order: 'creation', ids: 'opaque', reactions: 'unlisted', deletion: 'unmarked', tooBig: 400 },
      ...{ maxBytes: 50_000, drops: ['empty-paragraphs', 'code-blocks', 'tables', 'pictures'] },
    },
    {
      ...{ order: 'creation', ids: 'opaque', reactions: 'unheard', deletion: 'unheard', size: 'smaller' },
      ...{ paragraphs: 'joined', formatting: 'changed', images: 'dropped' },
    },
    true,
  ],
  [
    'gives az the least',
    { azChangesPosts: false },
    { edits: 'refused', reactions: '? not-tried', deletion: '? not-tried', files: 'refused' },
    true,
    (world) => (world.sim.az.scopes = AZ_SCOPES),
  ],
  [
    'drops the signature, and cuts long posts',
    { drops: ['small-print'], maxBytes: 28_000, tooBig: 'cut' },
    { signature: 'lost', size: 'cut' },
    false,
  ],
  [
    'refuses long posts without saying why, gives nothing back, and takes us for a guest',
    { maxBytes: 10_000, tooBig: 400 },
    { size: 'refused', images: 'out-only', files: 'out-only', member: 'outsider' },
    false,
    (world) => {
      fault({ path: /hostedContents|shares/, status: 403 })(world);
      world.sim.az.user = world.people.guest;
    },
  ],
  [
    'refuses az a read',
    { azReadsChannels: false },
    { ...unknown('forbidden', AS_USER, 'post'), read: 'refused' },
    false,
  ],
  [
    'forbids posts',
    {},
    { ...unknown('forbidden', AS_USER, 'read'), post: 'refused' },
    false,
    fault({ method: 'POST', status: 403 }),
  ],
  [
    'never shows the reply, and refuses a picture',
    {},
    {
      ...unknown('not-shown', { order: 0, signature: 0, ids: 0, edits: 0, reactions: 0, member: 0 }),
      delay: 'too-late',
    },
    false,
    (world) => {
      onPost('A plain reply', (message) => (message.visibleAt = Infinity))(world);
      onPost('Left', () => world.sim.fault({ method: 'POST', status: 400 }))(world);
    },
    { images: 'refused' },
  ],
  [
    'fails some calls, ignores an edit, and has someone reply in the second thread',
    {},
    { order: '? disturbed', edits: 'not-shown', reactions: '? unconfirmed', files: '? gone' },
    true,
    (world) => {
      fault({ path: /setReaction/, status: 502, htmlBody: true })(world);
      fault({ path: /filesFolder/, status: 404 })(world);
      onPost('now edited', (message) => (message.html = message.edits[0]))(world);
      onPost('A plain reply', ({ createdAt }, sim) => sim.say('Hm?', { thread: sim.posts[1], at: createdAt + 1 }))(
        world,
      );
    },
  ],
])('in a tenant that %s', async (_, sim, differences, passes, prepare = () => {}, more = {}) => {
  const world = await setUp({ speed, sim: { throttle: false, ...sim } });
  world.sim.az.scopes = ALL_SCOPES;
  prepare(world);
  const { ok, results } = await probe(world);
  expect(results).toEqual({ ...AS_USER, ...differences, ...more });
  expect(ok).toBe(passes);
});

test.each([
  ['a tenant that works as documented', {}, {}],
  [
    'a tenant that differs',
    { sim: { order: 'creation', maxBytes: 28_000, drops: ['card-content', 'tables', 'pictures'] } },
    { order: 'creation', size: 'smaller', cards: 'unreadable', formatting: 'changed', images: 'dropped' },
  ],
  ['a team that does not let it read', { graph: false }, { ...unknown('forbidden', AS_BOT, 'post'), read: 'refused' }],
])('a bot in %s', async (_, { sim, graph }, differences) => {
  const world = await setUp({ speed, graph, sim: { throttle: false, ...sim } }, createBotWorld);
  const { ok, live, results } = await probe(world);
  expect(results).toEqual({ ...AS_BOT, ...differences });
  expect([ok, live.signIn]).toEqual([true, 'bot']);
});

test('it posts what it said, mentions nobody, keeps to the pace of Graph, and waits out a 429', async () => {
  const world = await setUp();
  world.sim.fault({ method: 'POST', retryAfter: 1 });
  world.sim.az.scopes = ALL_SCOPES;
  const { stderr } = await probe(world);
  const { posts, requests } = world.sim;
  expect(stderr).toMatch(/Two threads.*Six replies/s);
  expect([posts.length, posts.filter(({ id, threadId }) => id === threadId).length]).toEqual([8, 2]);
  expect(posts.filter(({ edits }) => edits.length).length).toBe(2);
  expect(posts.flatMap(({ mentions }) => mentions)).toEqual([]);
  expect(requests.filter(({ status }) => status === 429).length).toBe(1);
});

test.each([
  ['polling', undefined, []],
  ['polling where signatures are lost', undefined, ['small-print']],
  ['bot', createBotWorld, []],
])('a running daemon ignores its posts: %s', async (_, create, drops) => {
  const world = await online({ speed, sim: { throttle: false, drops } }, create);
  world.sim.az.scopes = ALL_SCOPES;
  await probe(world);
  const [...ours] = world.sim.posts;
  await world.settle();
  expect(ours.length).toBe(8);
  expect(world.postsIn(ours[0]).length + world.postsIn(ours[1]).length).toBe(8);
  expect(JSON.stringify(world.prompts())).not.toContain('🩺');
  expect((await world.status()).lastError).toBe(null);
});

test.each([
  [['--live'], /no terminal to ask in.*doctor --live --yes/],
  [['--live', '--json'], /no terminal to ask in/],
  [['--yes'], /--yes goes with --live/],
])('doctor %s with no terminal is refused before any call', async (args, message) => {
  const world = await setUp();
  expect(await world.run(['doctor', ...args])).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
  expect(world.sim.requests).toEqual([]);
});

test('nothing is posted while the sign-in fails', async () => {
  const world = await setUp();
  world.sim.az.signedIn = false;
  const { code, stdout } = await world.run(['doctor', '--live', '--yes', '--json']);
  expect([code, JSON.parse(stdout).live, world.sim.posts]).toEqual([1, null, []]);
});

const hasScript = process.platform === 'linux' && !spawnSync('script', ['--version']).error;

function inTerminal(world) {
  const { command, args } = world.commandLine(['doctor', '--live']);
  const line = [command, ...args].map((word) => `'${word}'`).join(' ');
  const { child, output, ended } = world.spawn([], { command: 'script', args: ['-qec', line, '/dev/null'] });
  const asked = (question) =>
    until(
      () => output.stdout.includes(`${question} [y/N]`),
      () => output.stdout,
    );
  return { asked, type: (keys) => child.stdin.write(keys), ended };
}

test.runIf(hasScript).each([
  ['Enter', '\r', 0],
  ['Ctrl-D', '\x04', 0],
  ['Ctrl-C', '\x03', 130],
])('in a terminal, %s at the question posts nothing', async (_, keys, code) => {
  const world = await setUp({ speed });
  const { asked, type, ended } = inTerminal(world);
  await asked('Post these?');
  type(keys);
  expect([(await ended).code, world.sim.posts]).toEqual([code, []]);
});

test.runIf(hasScript)('in a terminal, the user gives the reaction that az cannot', async () => {
  const world = await setUp({ speed, sim: { throttle: false } });
  const { asked, type, ended } = inTerminal(world);
  await asked('Post these?');
  type('y\r');
  await asked('Have you done so?');
  world.sim.react(world.sim.posts[2], '👍');
  type('y\r');
  expect((await ended).stdout).toMatch(/✓ reactions +A 👍 is read/);
});
