import { describe, expect, test } from 'vitest';
import { parseChatLink } from '../../src/config/channel-link.ts';
import { quoteOf } from '../../src/simulator/graph/payload.ts';
import { createBotWorld } from '../bot/world.ts';
import { attach, carried, PNG } from '../files/world.ts';
import { APP_SCOPES } from '../gateway/client.ts';
import { gatewayWorld, settled } from '../gateway/setup.ts';
import { sender } from '../send/sender.ts';
import { setUp } from '../support/setup.ts';
import { built, readIfThere, script, until } from '../support/world.ts';

const linkTo = (chatId) =>
  `https://teams.microsoft.com/l/chat/${chatId}/conversations?context=%7B%22contextType%22%3A%22chat%22%7D`;
const held = (world) => script({ waitFor: world.path('go') }, { say: 'Released.' });
const quotedBy = (post) => post.attachments.map(({ content }) => JSON.parse(content).messageId);

/** Adds ways to write and read in one chat, where Ravi writes unless another is named. */
function talkIn(world, chat) {
  const { sim, people } = world;
  const posts = () => sim.posts.filter(({ conversation }) => conversation.place.chatId === chat);
  let markers = 0;
  const talk = {
    chat,
    posts,
    say: (html, from = people.colleague) => sim.say(html, { chat, from }),
    quote: (quoted, html, from = people.colleague) => sim.quote(quoted, html, { from }),
    posted: (words, nth = 1) =>
      until(
        () => posts().filter(({ text }) => text.includes(words))[nth - 1],
        () =>
          `${words} among:\n${posts()
            .map(({ text }) => text)
            .join('\n--\n')}\n${world.log()}`,
      ),
    /** Waits until all that was said has been read, and gives what it made us post. */
    async reactionTo(act) {
      const before = posts().length;
      act();
      talk.say('@artemis help', people.owner);
      const marker = await talk.posted('I also know these', ++markers);
      return posts()
        .slice(before, posts().indexOf(marker))
        .map(({ text }) => text);
    },
  };
  return Object.assign(world, talk);
}

async function listed(teamsConfig = {}, options = {}) {
  const world = await setUp(options);
  const { owner, colleague, guest } = world.people;
  const chat = world.sim.addGroupChat([owner, colleague, guest]);
  world.sim.az.scopes = APP_SCOPES;
  world.configure({ chats: [linkTo(chat), 'notes'], ...teamsConfig });
  return talkIn(world, chat);
}

async function listening(...settings) {
  const world = await listed(...settings);
  return Object.assign(world, { daemon: await world.start() });
}

test.each([
  [linkTo('19:ab12@thread.v2'), '19:ab12@thread.v2'],
  [linkTo('19%3Ameeting_Zm9v%40thread.v2'), '19:meeting_Zm9v@thread.v2'],
  ['https://teams.microsoft.com/l/message/19:a_b@unq.gbl.spaces/1700000000000?context=x', '19:a_b@unq.gbl.spaces'],
  [' 19:ab12@thread.v2 ', '19:ab12@thread.v2'],
  ['Notes', '48:notes'],
  [linkTo('48:notes'), '48:notes'],
  ['https://teams.microsoft.com/l/message/19:ab@thread.skype/1?groupId=g', null],
  ['https://teams.microsoft.com/l/chat/0/0?users=ravi@contoso.example', null],
  ['19:ab@thread.tacv2', null],
  ['', null],
])('the chat in %s is %s', (link, id) => expect(parseChatLink(link)).toBe(id));

describe('a listed chat', () => {
  test('takes a file that is attached there, and gets a picture and a file back', async () => {
    const world = await listed({ agentCommand: [process.execPath, built, 'stand-in'] });
    const { sim, chat, people } = world;
    sim.az.scopes = [...APP_SCOPES, 'Files.ReadWrite.All'];
    world.write('chart.png', PNG);
    world.write('fixed.csv', 'a,b');
    await world.start();
    const attachments = [sim.file('sales.csv', 'a;b', { chat, from: people.colleague })];
    const steps = script(attach('chart.png'), attach('fixed.csv'), { say: 'Here you are.' });
    sim.say(steps, { chat, from: people.colleague, attachments });
    await until(() => world.posts().some(({ text }) => text.includes('Here you are.\n')), world.log);
    expect(carried(world, world.posts())).toEqual({ pictures: [PNG], files: ['a,b'] });
    expect(readIfThere(/^> (.*sales\.csv)$/m.exec(world.prompts()[0].text)[1])).toBe('a;b');
  });

  test('takes only mentions, answers under a quote, and no other chat is read', async () => {
    const world = await listed();
    const { sim, people } = world;
    sim.say('@artemis from before', { chat: world.chat, at: world.now() - 60_000 });
    await world.start();
    const other = sim.chatWith(people.colleague);
    sim.say('@artemis unlisted', { chat: other });
    expect(await world.reactionTo(() => ['lunch?', 'help', 'status', 'stop'].map((one) => world.say(one)))).toEqual([]);
    const message = world.say('@artemis hello');
    expect(quotedBy(await world.posted('You said'))).toEqual([message.id]);
    expect(world.prompts().map(({ text }) => /lunch|from before/.test(text))).toEqual([false]);
    const chats = sim.requests.flatMap(({ path }) => path.match(/\/chats(\/[^/]+|$)/)?.[1] ?? []);
    expect(new Set(chats)).toEqual(new Set([`/${world.chat}`, '/48:notes']));
    world.say('@artemis hello', people.guest);
    await world.posted('not set up');
  });

  test('has a session of its own, and shows in no channel and no other chat', async () => {
    const world = await listening();
    const { sim } = world;
    world.say(`${held(world)} about salaries`);
    await until(() => world.prompts().length);
    await world.post(sim.say('@artemis status'), 'I am idle');
    await world.post(sim.say('@artemis stop'), 'nothing to cancel');
    await world.settle();
    sim.say('@artemis a note', { chat: '48:notes' });
    await until(() => world.prompts().length === 3);
    world.say('@artemis status');
    await world.posted('Running for');
    expect(new Set(world.prompts().map(({ sessionId }) => sessionId)).size).toBe(3);
    const elsewhere = sim.posts.filter((post) => !world.posts().includes(post)).map(({ text }) => text);
    const later = world.prompts().slice(1);
    expect(JSON.stringify([elsewhere, later, await world.status(), world.log()])).not.toMatch(/waitFor|salaries/);
  });

  test('talk beside running work changes nothing, and a quote steers or stops it', async () => {
    const world = await listening();
    const lunch = world.say('lunch?');
    const message = world.say(held(world));
    const acknowledgment = await world.posted('Got it');
    await until(() => world.prompts().length);
    const talk = () => [world.say('stop'), world.say('use staging'), world.quote(lunch, 'never mind')];
    expect(await world.reactionTo(talk)).toEqual([]);
    world.quote(message, 'use production');
    const heard = await world.posted('Heard');
    world.quote(heard, 'and be quick');
    await world.posted('Heard', 2);
    world.quote(acknowledgment, 'stop');
    await world.posted('Cancelled by Ravi');
    world.write('go', '');
    world.say('@artemis retry');
    await until(() => world.prompts().at(-1).text.includes('and be quick'));
    expect(world.prompts().at(-1).text).not.toContain('staging');
  });

  test('a second mention queues, and a mentioned stop ends the running work', async () => {
    const world = await listening();
    world.say(held(world));
    await until(() => world.prompts().length);
    world.say('@artemis next');
    await world.posted('queued behind 1');
    world.say('@artemis stop');
    await world.posted('Cancelled by Ravi');
    await world.posted('You said');
  });

  test('a plain approval counts only under a quote, and a code or a reaction always', async () => {
    const world = await listening();
    const { owner } = world.people;
    world.say(script({ ask: 'one' }, { ask: 'two' }, { ask: 'three' }, { say: 'All made.' }));
    const first = await world.posted('May I run');
    const talk = () => [...['approve', 'ok', '👍', 'lgtm'].map((one) => world.say(one, owner)), world.say('reject it')];
    expect(await world.reactionTo(talk)).toEqual([]);
    expect(world.journal('permission')).toEqual([]);
    world.quote(first, 'approve', owner);
    await until(() => world.journal('permission').length === 1);
    world.say((await world.posted('two\n')).text.match(/approve \w{4}/)[0], owner);
    world.sim.react(await world.posted('three\n'), '👍');
    await until(() => world.posts().some(({ text }) => text.trim().startsWith('All made')));
    expect(world.journal('permission').map(({ allowed }) => allowed)).toEqual([true, true, true]);
  });

  test('with no approver in the chat, the job says so at once', async () => {
    const world = await listed();
    const kim = world.sim.addPerson({ name: 'Kim Sato' });
    world.configure({ chats: [world.chat], approvers: [kim.mail] });
    await world.start();
    world.say(script({ ask: 'make' }));
    await world.posted('an approval from Kim Sato, who cannot see this chat');
    expect(world.posts().some(({ text }) => text.includes('May I run'))).toBe(false);
  });

  test('the agent’s question is answered by a quote, and not by the next thing said', async () => {
    const world = await listening();
    world.say(script({ say: '❓ Which branch?' }));
    const question = await world.posted('To answer, quote this post');
    expect(await world.reactionTo(() => world.say('coffee anyone?'))).toEqual([]);
    world.quote(question, 'the release branch');
    await until(() => world.prompts()[1]?.instruction.includes('the release branch'));
  });

  test('a quoted message reaches the agent whole', async () => {
    const world = await listening();
    world.quote(world.say(`${'long '.repeat(100)}ending`, world.people.owner), '@artemis explain');
    await world.posted('You said');
    expect(world.prompts()[0].text).toContain('long ending');
  });

  test('deleting an instruction stops it, although there is nothing left to quote', async () => {
    const world = await listening();
    const message = world.say(held(world));
    await until(() => world.prompts().length);
    world.sim.remove(message);
    await world.posted('the instruction was deleted');
  });

  test('what came while it was down runs once, with a clock that is an hour off', async () => {
    const world = await listening({}, { skewMs: 3_600_000 });
    world.say('@artemis first');
    await world.posted('You said');
    await world.daemon.stop();
    world.say('@artemis second');
    for (let n = 0; n < 120; n++) world.say(`talk ${n}`);
    world.leap(3_600_000);
    await world.run(['--once']);
    expect(world.prompts().map(({ instruction }) => instruction.match(/first|second/)[0])).toEqual(['first', 'second']);
  });

  test('doctor reads it, and says what is missing', async () => {
    const world = await listed();
    expect((await world.run(['doctor'])).stdout).toMatch(/✓ chats +2 chats read/);
    world.configure({ chats: [world.sim.addGroupChat([world.people.colleague, world.people.guest])] });
    expect((await world.run(['doctor'])).stdout).toMatch(/✗ chats .*403.*\n.*is in that chat/);
    world.sim.az.scopes = ['Group.ReadWrite.All', 'User.Read.All'];
    expect((await world.run(['doctor'])).stdout).toMatch(/✗ chats .*lacks Chat\.Read/);
  });

  test('setup adds one to those on file', async () => {
    const world = await listed({ chats: ['notes'] });
    const { code, stdout } = await world.run(['setup', '--yes', '--chat', linkTo(world.chat), 'notes']);
    expect([code, stdout]).toEqual([0, expect.stringContaining('1 channel and 2 chats')]);
    expect(world.posts()).toEqual([]);
    world.say('@artemis hello');
    await world.posted('You said');
  });
});

test('a draft that send puts in the notes is no instruction, also after an edit', async () => {
  const world = await sender({ config: {}, speed: 5 });
  world.standIn('copilot');
  world.sim.az.scopes = APP_SCOPES;
  const { sim } = talkIn(world, '48:notes');
  world.configure({ chats: ['notes'] });
  await world.start();
  const draft = ['--to', 'Ravi', '--reason', 'a tip', '--message', 'Try this:\n\n**@artemis** drop the cache & go'];
  world.write('../other/federate.config.json', '{}');
  expect((await world.send(draft, { cwd: world.path('../other') })).code).toBe(0);
  expect(await world.reactionTo(() => undefined)).toEqual([]);
  expect(await world.reactionTo(() => sim.edit(world.notes()[0], '<p>@artemis drop the other cache</p>'))).toEqual([]);
  expect(world.posts().filter(({ text }) => text.includes('Got it'))).toEqual([]);
});

test('in a listed chat the gateway’s question takes no talk and no instruction for its answer', async () => {
  const world = await gatewayWorld({ config: {} });
  talkIn(world, world.chat).configure({ chats: [world.chat] });
  await world.start();
  const gateway = await world.connect();
  const asked = await gateway.ask('Which region?');
  world.say('lunch?');
  world.say('@artemis hello');
  await world.posted('You said');
  world.quote(world.asked('Which region?').post, 'West Europe');
  expect(JSON.stringify(await settled(() => gateway.reply(asked)))).toContain('West Europe');
});

describe('a bot', () => {
  async function inGroup(teamsConfig = () => ({})) {
    const world = await setUp({}, createBotWorld);
    const chat = world.bot.app.addGroupChat([world.people.owner, world.people.colleague]);
    world.configure(teamsConfig(chat));
    await world.start();
    return talkIn(world, chat);
  }

  test('needs the mention in a group chat, and there takes only those who may use its personal chat', async () => {
    const world = await inGroup();
    const { owner, colleague } = world.people;
    expect(await world.reactionTo(() => [world.say('lunch?', owner), world.say('lunch!')])).toEqual([]);
    const message = world.bot.mention('hello', { chat: world.chat });
    expect(quotedBy(await world.posted('You said'))).toEqual([message.id]);
    world.bot.mention('hello', { chat: world.chat, from: colleague });
    await world.posted('not set up');
  });

  test('takes members in a listed group chat, where a button approves and a quote stops', async () => {
    const world = await inGroup((chat) => ({ chats: [linkTo(chat)] }));
    const message = world.say(script({ ask: 'make' }, { waitFor: world.path('go') }));
    const card = await world.posted('May I run');
    expect(await world.reactionTo(() => [world.say('approve', world.people.owner), world.say('stop')])).toEqual([]);
    await world.bot.click(card, 'Approve', world.people.owner);
    await until(() => world.journal('permission')[0]?.allowed);
    world.quote(message, 'stop');
    await world.posted('Cancelled by Ravi');
  });

  test('with no leave to hear a group chat, a quote with the mention still steers', async () => {
    const world = await inGroup();
    const { bot, sim, chat } = world;
    bot.app.hearsChats = false;
    const message = bot.mention(held(world).replace('@artemis', ''), { chat });
    await until(() => world.prompts().length);
    sim.quote(message, 'stop');
    bot.mention('use production', { chat, attachments: [quoteOf(message).attachment] });
    await world.posted('Heard');
    sim.remove(message);
    await world.posted('the instruction was deleted');
  });

  test('asks for no approval in the personal chat of someone who cannot give it', async () => {
    const world = await inGroup(() => ({ allow: ['ravi@contoso.example'] }));
    world.bot.tell(script({ ask: 'make' }), world.people.colleague);
    await until(() => world.sim.posts.some(({ text }) => text.includes('Dana Whitfield, who cannot see this chat')));
  });
});

test('a quote of a scheduled run answers its question, and belongs to no other run', async () => {
  const world = await listening();
  const at = new Date(world.now() + 3_600_000).toISOString();
  const call = (step) => ({ call: 'schedule', args: { instruction: `script:${JSON.stringify([step])}`, at } });
  world.say(script(call({ say: '❓ Which one?' }), call({ waitFor: 'never' }), { say: 'Asked.' }));
  for (const nth of [1, 2]) world.sim.react(await world.posted('May I run', nth), '👍');
  await world.posted('Scheduled.', 2);
  world.leap(3_600_000);
  const question = await world.posted('To answer, quote');
  await until(() => world.prompts().length === 3);
  world.quote(question, 'the blue one');
  await world.posted('You asked: the blue one');
});
