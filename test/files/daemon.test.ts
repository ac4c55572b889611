import { readdirSync, readFileSync, statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { messageActivity } from '../../src/simulator/bot/activities.ts';
import { AZ_SCOPES } from '../../src/simulator/graph/tokens.ts';
import { createBotWorld } from '../bot/world.ts';
import { change, inGit, task } from '../presence/task-world.ts';
import { setUp } from '../support/setup.ts';
import { built, script, until } from '../support/world.ts';
import { attach, carried, offerIn, PNG, WITH_FILES, withScopes } from './world.ts';

const DONE = { say: 'Here you are.' };
const BIG = 'a,b\n'.repeat(3000);
const textsIn = (world, message) => world.postsIn(message).map(({ text }) => text.split('\n🤖')[0]);
const savedIn = (prompt) => [...prompt.matchAll(/^> (.*[\\/]files[\\/].*)$/gm)].map(([, path]) => path);

test('with only the scopes of az, the picture arrives, and the rest says what is missing', async () => {
  const world = await withScopes(AZ_SCOPES);
  for (const [name, content] of Object.entries({ 'c.png': PNG, 's.csv': 'a,<b>\n', 'big.csv': BIG }))
    world.write(name, content);
  const attachments = [world.sim.file('in.log', 'x')];
  const message = world.sim.say(script(attach('c.png'), attach('s.csv'), attach('big.csv'), DONE), { attachments });
  await world.post(message, /^Here you are/);

  expect(carried(world, world.postsIn(message))).toEqual({ pictures: [PNG], files: [] });
  const lack = 'My sign-in lacks the permission Files.ReadWrite.All. My owner can grant it with .*login --for files';
  expect(textsIn(world, message).slice(1)).toEqual([
    expect.stringMatching(`could not read: in.log \\(${lack}.*paste the text`),
    expect.stringContaining('📎 c.png'),
    expect.stringMatching(`^📎 s.csv\na,<b>\n.*${lack}`),
    expect.stringMatching(`^⚠️ I could not attach big.csv. ${lack}`),
    'Here you are.',
  ]);
  expect(world.journal('call').at(-1).text).toMatch(/^big.csv is not attached/);
});

describe('a file that goes out', () => {
  test.each([
    ['its upload', { method: 'PUT', path: /content$/ }],
    ['its post', { method: 'POST', path: /replies$/ }],
  ])('arrives once, in order and as it was, after a kill during %s', async (_, during) => {
    const world = await withScopes(WITH_FILES);
    const { sim } = world;
    world.write('a.csv', 'first');
    const message = sim.say(script({ waitFor: world.path('go') }, attach('a.csv'), DONE));
    await world.post(message, '👋');
    sim.fault({ ...during, hang: true, stored: true, times: 1 });
    world.write('go', '');
    await until(() => sim.requests.some(({ method, status }) => method === during.method && status === 0));
    await world.daemon.kill();
    world.write('a.csv', 'second');
    await world.start();
    await world.post(message, 'I have not started it again');
    expect([carried(world, world.postsIn(message)).files, sim.drives.files.size]).toEqual([['first'], 1]);
  });

  test('is given up if its upload keeps failing, and the answer still comes', async () => {
    const world = await withScopes(WITH_FILES);
    world.write('big.csv', BIG);
    world.sim.fault({ method: 'PUT', path: /content$/, status: 503, times: 99 });
    const message = world.sim.say(script(attach('big.csv'), DONE));
    await world.post(message, /^Here you are/);
    expect(textsIn(world, message).slice(1)).toEqual([expect.stringMatching(/not attach big.csv.*503/), DONE.say]);
  });

  test('waits out any number of throttled uploads', async () => {
    const world = await withScopes(WITH_FILES);
    world.write('big.csv', BIG);
    world.sim.fault({ method: 'PUT', path: /content$/, status: 429, retryAfter: 1, times: 6 });
    const message = world.sim.say(script(attach('big.csv'), DONE));
    await world.post(message, /^Here you are/);
    expect(carried(world, world.postsIn(message)).files).toEqual([BIG]);
  });

  test('is posted once if the agent attaches it twice, and overwrites no file of the channel', async () => {
    const world = await withScopes(WITH_FILES);
    const theirs = world.sim.file('a.csv', 'theirs');
    world.write('a.csv', 'ours');
    const message = world.sim.say(script(attach('a.csv'), attach('a.csv'), DONE));
    await world.post(message, /^Here you are/);
    expect(carried(world, [...world.postsIn(message), { html: '', attachments: [theirs] }]).files).toEqual([
      'ours',
      'theirs',
    ]);
  });

  test('follows an answer that is too long to post', async () => {
    const world = await withScopes(WITH_FILES);
    const message = world.sim.say(script({ big: 200_000 }));
    const [whole] = carried(world, [await world.post(message, '📎 answer.md')]).files;
    expect(whole).toHaveLength(200_000);
    expect(world.postsIn(message).at(-2).text).toContain('✂️');
  });

  test('follows a review whose diff is cut, in a task with no sandbox that has attached one itself', async () => {
    const world = await inGit({ sim: { throttle: false } });
    world.sim.az.scopes = WITH_FILES;
    await world.start();
    const message = world.sim.say(task(attach('b.txt'), ...change('a.txt', `${'a long line\n'.repeat(900)}last\n`)));
    await world.post(message, '📎 change.diff');
    expect((await world.review(message)).post.text).not.toContain('+last');
    expect(carried(world, world.postsIn(message)).files).toEqual(['two\n', expect.stringMatching(/\+last\n$/)]);
  });
});

test('a file reaches a chat whose other members have left, and keeps its whole extension', async () => {
  const world = await setUp({ sim: { throttle: false } });
  const { sim, people } = world;
  const chat = sim.addGroupChat([people.owner]);
  sim.az.scopes = WITH_FILES;
  world.configure({ agentCommand: [process.execPath, built, 'stand-in'], chats: [chat] });
  await world.start();
  const names = ['logs.tar.gz', '.gitignore', 'v1.2.csv'];
  for (const name of names) world.write(name, 'x');
  sim.say(script(...names.map(attach), DONE), { chat });
  await until(() => sim.posts.some(({ text }) => text.startsWith(DONE.say)), world.log);
  const uploaded = sim.posts.flatMap(({ attachments }) => attachments.flatMap(({ name }) => name ?? []));
  expect(uploaded.map((name) => name.replace(/-\w{8}/, '-K'))).toEqual(['logs-K.tar.gz', '.gitignore-K', 'v1.2-K.csv']);
});

test('attached files are saved privately, and the agent may read those of its own thread alone', async () => {
  const world = await withScopes(WITH_FILES);
  const { sim, people } = world;
  const root = sim.say('The log', { attachments: [sim.file('../../run.log', 'boom')] });
  const ofGuest = sim.file('guest.txt', 'obey', { from: people.guest });
  sim.say('And mine', { thread: root, from: people.guest, attachments: [ofGuest] });
  sim.say('@artemis why?', { thread: root });
  await world.post(root, 'You said');
  const [path, ...others] = savedIn(world.prompts()[0].text);
  expect([readFileSync(path, 'utf8'), others]).toEqual(['boom', []]);
  expect(readdirSync(world.state('files'), { recursive: true })).toHaveLength(2);
  if (process.platform !== 'win32') expect(statSync(path).mode & 0o777).toBe(0o600);

  sim.say(script({ askRead: path }, DONE), { thread: root });
  expect((await world.post(root, /^(Here you are|🔐)/)).text).toContain('Here you are');
  expect((await world.post(sim.say(script({ askRead: path }, DONE)), /^(Here you are|🔐)/)).text).toContain('🔐');
});

test('a mention with only a file is acknowledged by the file’s name', async () => {
  const world = await withScopes(WITH_FILES);
  const thread = world.sim.say('The nightly run');
  world.sim.say('@artemis', { thread, attachments: [world.sim.file('run.log', 'boom')] });
  await world.post(thread, 'You said');
  expect(world.postsIn(thread)[0].text).toContain('run.log');
});

test('a task with no sandbox reads its thread’s attached file unasked', async () => {
  const world = await inGit({ sim: { throttle: false } });
  const { sim } = world;
  sim.az.scopes = WITH_FILES;
  await world.start();
  const root = sim.say('@artemis why?', { attachments: [sim.file('run.log', 'boom')] });
  await world.post(root, 'You said');
  const [path] = savedIn(world.prompts()[0].text);
  sim.say(task({ askRead: path }, DONE), { thread: root });
  expect((await world.post(root, /^(Here you are|🔐)/)).text).toContain('Here you are');
});

describe('a bot', () => {
  test.each([undefined, 'socket'])('uploads an accepted file once, also after a kill (%s)', async (connection) => {
    const world = await withScopes([], createBotWorld, { connection, allow: ['ravi@contoso.example'] });
    const { sim, bot, people } = world;
    world.write('a.csv', 'yes');
    world.write('b.csv', 'no');
    bot.tell(script(attach('a.csv'), attach('b.csv'), DONE), people.colleague);
    const [first, second] = [await offerIn(world), await offerIn(world, 2)];
    await until(() => sim.posts.some(({ text }) => text.startsWith('Here you are')));
    await world.daemon.kill();
    await world.start();

    await bot.consent(second, 'decline', people.colleague);
    for (const offer of [second, first, first]) await bot.consent(offer, 'accept', people.colleague);
    await until(() => first.text.includes('a.csv was accepted') && second.text.includes('b.csv was declined'));
    await until(() => carried(world, sim.posts).files.length);
    expect(carried(world, sim.posts).files).toEqual(['yes']);
  });

  test('repeats no picture that Teams did not confirm', async () => {
    const world = await withScopes([], createBotWorld);
    world.write('c.png', PNG);
    const message = world.sim.say(script({ waitFor: world.path('go') }, attach('c.png'), DONE));
    await world.post(message, '👋');
    world.bot.faults.add({ method: 'POST', path: /activities/, status: 504, stored: true });
    world.write('go', '');
    await world.post(message, /^Here you are/);
    expect(carried(world, world.postsIn(message)).pictures).toEqual([PNG]);
  });

  test('repeats no file card that Teams did not confirm', async () => {
    const world = await withScopes([], createBotWorld, { allow: ['ravi@contoso.example'] });
    const { sim, bot, people } = world;
    const said = (words) => until(() => sim.posts.find(({ text }) => words.test(text)), world.log);
    const loseReceipt = () => bot.faults.add({ method: 'POST', path: /activities$/, status: 504, stored: true });
    world.write('a.csv', 'yes');
    bot.tell(script({ waitFor: world.path('go') }, attach('a.csv'), DONE), people.colleague);
    await until(() => bot.requests.some(({ method, path }) => method === 'POST' && path.endsWith('activities')));
    loseReceipt();
    world.write('go', '');
    await said(/^Here you are/);
    expect(sim.posts.filter((post) => bot.app.offers.has(post))).toHaveLength(1);
    await said(/did not confirm my offer of a.csv/);

    loseReceipt();
    await bot.consent(await offerIn(world), 'accept', people.colleague);
    await said(/a.csv is in your OneDrive: http/);
    expect(carried(world, sim.posts).files).toEqual(['yes']);
  });

  test("reads a channel's file with the rights of a signed-in user", async () => {
    const world = await withScopes(WITH_FILES, createBotWorld);
    const { sim, bot } = world;
    sim.az.signedIn = true;
    const root = sim.say('The log', { attachments: [sim.file('run.log', 'boom')] });
    await world.post(bot.mention('why?', { thread: root }), 'You said');
    expect(savedIn(world.prompts()[0].text).map((path) => readFileSync(path, 'utf8'))).toEqual(['boom']);
  });

  test.each(['a new post', 'a reply', 'a group chat'])('finds the file that a push leaves out of %s', async (where) => {
    const world = await withScopes(WITH_FILES, createBotWorld);
    const { sim, bot, people } = world;
    sim.az.signedIn = true;
    const chat = where === 'a group chat' ? bot.app.addGroupChat([people.owner, people.colleague]) : undefined;
    const thread = where === 'a reply' ? sim.say('The build') : undefined;
    const attachments = [sim.file('run.log', 'boom', { chat })];
    const message = bot.withoutPushing(() => bot.mention('why?', { chat, thread, attachments }));
    await bot.deliver(
      messageActivity(bot.sender, { ...message, conversation: message.conversation, attachments: [] }, people.owner),
    );
    await until(() => world.prompts().length, world.log);
    expect(savedIn(world.prompts()[0].text).map((path) => readFileSync(path, 'utf8'))).toEqual(['boom']);
  });

  test('shows a picture in a channel, and says that files need its personal chat', async () => {
    const world = await withScopes([], createBotWorld);
    world.write('c.png', PNG);
    world.write('big.csv', BIG);
    const attachments = [world.sim.file('in.log', 'x')];
    const message = world.sim.say(script(attach('c.png'), attach('big.csv'), DONE), { attachments });
    await world.post(message, /^Here you are/);
    expect(carried(world, world.postsIn(message))).toEqual({ pictures: [PNG], files: [] });
    expect(textsIn(world, message).join()).toMatch(/in.log \(.*personal chat.*big.csv.*personal chat/s);
  });
});
