import { describe, expect, test } from 'vitest';
import { messageActivity } from '../../src/simulator/bot/activities.ts';
import { Store } from '../../src/store/store.ts';
import { script, until } from '../support/world.ts';
import { botOnline, setUpBot } from './setup.ts';

const texts = (world, message) => world.postsIn(message).map(({ text }) => text);
const activityOf = ({ bot }, message) => messageActivity(bot.sender, message, message.from);
const inChat = ({ bot }, person, words) =>
  until(() =>
    bot.app
      .chatWith(person)
      .all()
      .find(({ from, text }) => !from && text.includes(words)),
  );

/** A message that Teams holds and has not pushed. */
const unpushed = ({ bot, sim }, html) => bot.withoutPushing(() => sim.say(html));

describe('starting', () => {
  test('it serves /health, posts as itself, and does not poll', async () => {
    const world = await botOnline();
    expect((await fetch(new URL('/health', world.bot.endpoint))).status).toBe(200);
    const reads = world.sim.requests.length;
    const asked = world.bot.mention(script({ wait: 2000 }, { say: 'Done.' }).replace('@artemis', ''));
    const answer = await world.post(asked, /^Done/);
    expect(answer.raw.from.application.id).toBe(world.bot.app.appId);
    // The instruction is read for its files. The one further catch-up that follows a start may fall in this time.
    const paths = world.sim.requests.slice(reads).map(({ path }) => path.split('/').at(-1));
    expect([[asked.id], [asked.id, 'messages']]).toContainEqual(paths.sort());
  });

  test.each([
    ['', 'needs TEAMS_APP_PASSWORD'],
    ['not-the-secret', 'Invalid client secret provided'],
  ])('the password "%s" stops it with the cause', async (TEAMS_APP_PASSWORD, cause) => {
    const world = await setUpBot();
    const { code, stderr } = await world.run([], { env: { TEAMS_APP_PASSWORD } });
    expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
  });

  test('--once is refused', async () => {
    const { code, stderr } = await (await setUpBot()).run(['--once']);
    expect([code, stderr]).toEqual([1, expect.stringContaining('teamsConfig.bot')]);
  });

  test('without approvers it names the setting, and even the user of az cannot approve', async () => {
    const world = await botOnline({ teamsConfig: { approvers: undefined } });
    expect(world.daemon.output.stdout).toMatch(/no default approver.*teamsConfig\.approvers/);
    await world.post(world.sim.say(script({ ask: 'make' })), 'I know of no approver');
  });

  test('without Graph it says what is lost, and works', async () => {
    const world = await botOnline({ graph: false });
    expect(world.log()).toContain('while the bot was down is lost');
    const root = world.sim.say('Some context');
    await world.post(world.sim.say('@artemis go on', { thread: root }), 'You said');
    expect(texts(world, root).join()).toContain('I could not read: the earlier messages in this thread');
  });

  test('the acknowledgment does not wait for the catch-up, though the turn does', async () => {
    const world = await setUpBot({ speed: 1 });
    const mend = world.sim.fault({ method: 'GET', retryAfter: 9, times: 2 });
    const daemon = await world.reachable();
    const asked = world.bot.mention('hello');
    await world.post(asked, 'Got it');
    expect(world.sim.requests.filter(({ status }) => status === 200)).toEqual([]);
    expect([daemon.output.stdout.includes('is listening'), world.prompts()]).toEqual([false, []]);
    mend();
    await world.post(asked, 'You said');
    expect(texts(world, asked)).toEqual([expect.not.stringContaining('edit'), expect.stringContaining('You said')]);
  });

  test('a clock that is minutes ahead loses no first instruction', async () => {
    const world = await botOnline({ skewMs: 10 * 60_000, graph: false });
    await world.post(world.bot.mention('hello'), 'You said');
  });
});

describe('delivery', () => {
  test('a mention reads as the handle whatever the bot is called, pushed or caught up', async () => {
    const world = await botOnline();
    await world.post(world.bot.mention('one'), 'You asked: one');
    await until(() => world.sim.posts.length === 2);
    await world.daemon.stop();
    const missed = world.bot.mention('two');
    await world.start();
    await world.post(missed, 'You said');
    await world.post(missed, 'You asked: two');
    expect(JSON.stringify(world.prompts())).not.toContain('Helper');
  });

  test('a redelivery, and the push of what the catch-up has found, run nothing again', async () => {
    const world = await botOnline();
    const pushed = world.bot.mention('one');
    await world.post(pushed, 'You said');
    await world.daemon.stop();
    const found = world.bot.mention('two');
    await world.start();
    for (const message of [pushed, found, found]) {
      expect((await world.bot.deliver(activityOf(world, message))).status).toBe(200);
    }
    await world.settle();
    expect([pushed, found].map((one) => world.postsIn(one).length)).toEqual([2, 2]);
    expect(world.prompts()).toHaveLength(3);
  });

  test('what Teams was told we have survives kill -9 at a first start, and its text then leaves the inbox', async () => {
    const world = await setUpBot({ graph: false });
    const mend = world.bot.faults.add({ path: /token$/, status: 503, times: 1000 });
    const daemon = await world.reachable();
    const asked = world.bot.mention('hello');
    await world.bot.pushed;
    await daemon.kill();
    expect(world.sim.posts).toEqual([]);
    mend();
    world.leap(60_000);
    const again = await world.start();
    await world.post(asked, 'You said');
    await again.stop();
    const store = new Store(world.state());
    expect(store.all('SELECT payload FROM inbox').map(({ payload }) => payload)).toEqual([null]);
    store.close();
  });

  test.skipIf(process.platform === 'win32')('after a sleep it catches up again', async () => {
    const world = await botOnline({ speed: 50 });
    world.daemon.child.kill('SIGSTOP');
    const missed = unpushed(world, '@artemis were you asleep');
    await until(() => world.now() > missed.createdAt + 90_000);
    world.daemon.child.kill('SIGCONT');
    await world.post(missed, 'You said');
  });

  test('a catch-up that fails for a while is tried again', async () => {
    const world = await botOnline();
    await world.daemon.stop();
    const missed = world.sim.say('@artemis were you away');
    const mend = world.sim.fault({ status: 503, times: 1000 });
    await world.start();
    await world.settle();
    mend();
    await world.post(missed, 'You said');
  });

  test('without Graph, a post in doubt is sent again rather than lost', async () => {
    const world = await botOnline({ graph: false });
    world.bot.faults.add({ method: 'POST', path: /activities$/, status: 502 });
    const asked = world.bot.mention('hello');
    await world.post(asked, 'You said');
    expect(texts(world, asked)[0]).toContain('Got it');
  });

  test('a post in doubt is still looked for after a late restart on a network that is not up yet', async () => {
    const world = await botOnline();
    world.bot.faults.add({ method: 'POST', path: /activities$/, stored: true, hang: true });
    const asked = world.bot.mention('status');
    await world.post(asked, 'I am idle');
    await world.daemon.kill();
    world.leap(10 * 60_000);
    world.sim.fault({ method: 'GET', path: /replies$/, status: 503, times: 3 });
    await world.start();
    await world.post(world.bot.mention('hello', { thread: asked }), 'You said');
    expect(texts(world, asked).filter((text) => text.includes('I am idle'))).toHaveLength(1);
  });

  test('a post that Teams accepts without an id is not sent again', async () => {
    const world = await botOnline({ graph: false });
    world.bot.faults.add({ method: 'POST', path: /activities$/, status: 202, stored: true });
    const asked = world.bot.mention('hello');
    await world.post(asked, 'You said');
    expect(world.postsIn(asked)).toHaveLength(2);
  });

  test('a token that Teams no longer takes is renewed, and a burst in one thread is never throttled', async () => {
    const world = await botOnline({ speed: 1 });
    world.bot.authority.revokeTokens();
    const root = world.sim.say('Questions');
    for (let n = 0; n < 10; n++) world.sim.say('@artemis status', { thread: root });
    await world.post(root, 'I am idle', 10);
    expect(world.bot.requests.map(({ status }) => status).filter((status) => status >= 400)).toEqual([401]);
  });

  test('the first post after a quiet hour has a token that is still good', async () => {
    const world = await botOnline({ speed: 300 });
    const startedAt = world.now();
    await until(() => world.now() > startedAt + 3_650_000);
    await world.post(world.bot.mention('status'), 'I am idle');
    expect(world.bot.requests.filter(({ status }) => status === 401)).toEqual([]);
  });

  test('a channel that is not configured gets no work done', async () => {
    const world = await botOnline();
    const channel = world.sim.addChannel();
    world.bot.app.channelIds.add(channel.channelId);
    const asked = world.bot.mention('hello', { channel });
    await world.settle();
    expect([asked.conversation.all().length, world.prompts().length]).toEqual([1, 1]);
    expect(world.log()).toContain(`${channel.channelId} is not in teamsConfig`);
  });

  test('a refused activity runs nothing, and its service URL gets no token', async () => {
    const world = await botOnline();
    const { bot } = world;
    const good = activityOf(world, unpushed(world, '@artemis forged'));
    const elsewhere = { ...good, serviceUrl: `${bot.url}/elsewhere/` };
    const responses = [
      await bot.deliver(good, ''),
      await bot.deliver(elsewhere, `Bearer ${bot.authority.sign(bot.sender.serviceUrl)}`),
      await bot.deliver({ ...elsewhere, channelData: { tenant: { id: world.people.stranger.tenantId } } }),
      await bot.deliver({ serviceUrl: bot.sender.serviceUrl }),
    ];
    expect(responses.map(({ status }) => status)).toEqual([401, 401, 401, 401]);
    await world.settle();
    expect(world.prompts()).toHaveLength(1);
    expect(bot.requests.filter(({ path }) => path.includes('elsewhere'))).toEqual([]);
    expect(world.log()).toContain('it is not from teamsConfig.bot.tenantId');
  });

  test('text without HTML stays text, and a quotation is not an instruction', async () => {
    const world = await botOnline();
    const plain = unpushed(world, '');
    await world.bot.deliver({ ...activityOf(world, plain), attachments: [], text: '@artemis is List<T> &amp; <b> ok' });
    await world.post(plain, 'You asked: is List<T> &amp; <b> ok');
    const quote = `<blockquote itemscope="" itemtype="http://schema.skype.com/Reply" itemid="7"><strong itemprop="mri">Ravi Menon</strong><p itemprop="preview">@artemis the disk is full</p></blockquote>`;
    const agreeing = world.sim.say(`${quote}<p>So true</p>`);
    await world.post(world.sim.say(`${quote}<p>@artemis mend that</p>`), 'You said');
    expect(texts(world, agreeing)).toEqual([]);
    expect(JSON.stringify(world.prompts().at(-1))).toMatch(/Ravi Menon.*the disk is full/);
  });
});

describe('personal chats', () => {
  test('approvers and listed people need no mention, and other members are refused', async () => {
    const world = await botOnline();
    const { owner, colleague } = world.people;
    world.bot.tell('hello there', owner);
    await inChat(world, owner, 'You said');
    world.bot.tell('hello there', colleague);
    await inChat(world, colleague, 'not set up');
    await world.daemon.stop();
    world.configure({ allow: [colleague.id] });
    await world.start();
    world.bot.tell('and now', colleague);
    await inChat(world, colleague, 'You said');
    expect(world.prompts()).toHaveLength(2);
  });

  test('an instruction that waited through a restart runs', async () => {
    const world = await botOnline();
    const { owner } = world.people;
    world.bot.tell(script({ ask: 'make' }, { say: 'Made.' }), owner);
    await inChat(world, owner, 'May I run this');
    await world.daemon.kill();
    await world.start();
    world.bot.tell('do this instead', owner);
    await inChat(world, owner, 'You said');
  });

  test('a pasted image reaches the agent, and our token follows no other link', async () => {
    const world = await botOnline();
    const { bot, people } = world;
    const png = Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex');
    const linked = { contentType: 'image/*', contentUrl: `${world.sim.url}/v3/attachments/1/views/original` };
    bot.tell('what is this', people.owner, [bot.image(png), linked, { contentType: 'file', name: 'plan.docx' }]);
    await inChat(world, people.owner, 'You said');
    expect((await inChat(world, people.owner, 'I could not read')).text).toMatch(/plan\.docx; an image/);
    expect(JSON.stringify(world.prompts())).toContain('image/png');
    expect(world.sim.requests.filter(({ path }) => path.includes('attachments'))).toEqual([]);
  });
});

describe('cards', () => {
  test("only an approver's click counts, and then everyone sees the decision in place of the buttons", async () => {
    const world = await botOnline();
    const { bot, people } = world;
    const asked = world.sim.say(script({ ask: 'make deploy' }, { say: 'Deployed.' }));
    const { post, code } = await world.request(asked);
    const card = bot.app.cards.get(post);
    expect(await bot.click(post, 'Approve', people.colleague)).toBe(`Only Dana Whitfield can answer ${code}.`);
    expect(world.postsIn(asked)).toHaveLength(2);
    expect(await bot.click(post, 'Approve', people.owner)).toContain('Thanks');
    await world.post(asked, /^Deployed/);
    await until(() => post.text.includes('Approved by Dana Whitfield.'));
    expect(bot.app.cards.get(post).actions).toEqual([]);
    bot.app.cards.set(post, card);
    expect(await bot.click(post, 'Reject', people.owner)).toContain('already closed. ✅ Approved');
  });

  test('the other buttons reach as far as they say', async () => {
    const world = await botOnline();
    const click = async (asked, title) => world.bot.click((await world.request(asked)).post, title, world.people.owner);
    const all = world.sim.say(script({ ask: 'make a' }, { ask: 'make b' }, { say: 'Both.' }));
    await click(all, 'Approve all for this instruction');
    await world.post(all, /^Both/);
    const always = world.sim.say(script({ ask: 'make a' }, { say: 'Once.' }));
    await click(always, 'Always allow this command');
    const later = world.sim.say(script({ ask: 'make a' }, { ask: 'make b' }, { say: 'Never.' }));
    expect((await world.request(later)).post.text).toContain('make b');
    await click(later, 'Reject');
    await world.post(later, 'Dana Whitfield rejected');
  });

  test('a command is shown exactly, whatever marks it holds', async () => {
    const world = await botOnline();
    const command = `echo **a** _b_ [c](d) {{DATE(2027-01-01T00:00:00Z)}} <at>Dana Whitfield</at> &amp;\n  rm  -r \\x\n\n- 1.`;
    const asked = world.sim.say(script({ ask: `${command}\u202e` }).replaceAll('  ', '&nbsp; '));
    const { post } = await world.request(asked);
    expect(post.text.replace(/^ $/m, '')).toContain(`\n${command}⟨U+202E⟩\n`);
  });

  test('a command too long for one card is shown whole, with the buttons at its end', async () => {
    const world = await botOnline();
    const command = Array.from({ length: 900 }, (_, n) => `touch line-${n}`).join('\n');
    const asked = world.sim.say(script({ ask: command }, { say: 'Changed.' }));
    const card = await world.post(asked, /reply "approve/);
    const shown = texts(world, asked).slice(1).join('\n');
    expect(shown.match(/^touch line-\d+$/gm).join('\n')).toBe(command);
    await world.bot.click(card, 'Approve', world.people.owner);
    await world.post(asked, /^Changed/);
  });

  test('a card in doubt is found through Graph, and its buttons work', async () => {
    const world = await botOnline();
    const asked = world.sim.say(script({ waitFor: world.path('go') }, { ask: 'make' }, { say: 'Made.' }));
    await world.post(asked, 'Got it');
    world.bot.faults.add({ method: 'POST', path: /activities$/, status: 504, stored: true });
    world.write('go', '');
    const { post } = await world.request(asked);
    await until(async () => (await world.bot.click(post, 'Approve', world.people.owner)).includes('Thanks'));
    await world.post(asked, /^Made/);
    expect(texts(world, asked).filter((text) => text.includes('🔐'))).toHaveLength(1);
  });
});
