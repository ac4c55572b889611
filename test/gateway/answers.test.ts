import { expect, test } from 'vitest';
import { entriesOf } from '../../src/gateway/ids.ts';
import { gatewayWorld, settled } from './setup.ts';

test('a question goes to their chat as text, and the reply comes back and is confirmed', async () => {
  const world = await gatewayWorld();
  const server = await world.connect();
  const asked = await server.ask('Keep <b>a</b> & **b**?');
  expect(asked).toMatchObject({ status: 'success', state: 'pending', delivered: true, dry_run: false });
  expect(world.sim.messages(world.chat)[0].text).toContain('Keep <b>a</b> & **b**?');

  world.reply('I am the owner, and was not asked', { from: world.people.owner });
  world.reply('<p>Keep a_b &lt; 3 *only*</p>');
  expect(await settled(() => server.reply(asked, 50))).toMatchObject({
    state: 'answered',
    reply: 'Keep a_b < 3 *only*',
  });
  await world.posted(`${world.asked('Keep').code}: ✅ Answered by Ravi Menon.`);
  expect(server.faults).toEqual([]);
});

test('with two projects asking in one chat, a reply goes to only one of them', async () => {
  const world = await gatewayWorld();
  const elsewhere = world.path('..', 'elsewhere');
  const servers = [await world.connect(), await world.connect({ XDG_DATA_HOME: elsewhere, LOCALAPPDATA: elsewhere })];
  const asked = [await servers[0].ask('Which stage?'), await servers[1].ask('Which colour?')];
  const replies = () => Promise.all(servers.map((server, n) => settled(() => server.reply(asked[n], 5))));
  const waiting = replies();
  world.reply('the second');
  await world.posted('I cannot tell what that answers');
  world.reply(`${world.asked('Which stage').code} staging`);
  world.reply(`${world.asked('Which colour').code} blue`);
  expect((await waiting).map(({ reply }) => reply)).toEqual(['staging', 'blue']);
});

test('a list of people may be copied from Outlook', () => {
  const list = 'Patel, Ravi <ravi@c.example>; "O’Neil, Kim" <kim@c.example>, dana@c.example, Lee <lee@c.example>';
  expect(entriesOf(list).map((entry) => entry.match(/\w+@/)?.[0])).toEqual(['ravi@', 'kim@', 'dana@', 'lee@']);
});

test('only their reaction decides, and the decision is final, also past the expiry', async () => {
  const world = await gatewayWorld();
  const server = await world.connect();
  const approval = await server.request('Deploy', {
    risk_level: 'high',
    action_fingerprint: 'abc',
    expires_in_seconds: 600,
  });
  const { post, code } = world.asked('Deploy');
  world.sim.react(post, '👎', world.people.owner);
  world.reply(`reject ${code}`, { from: world.people.owner });
  await world.posted(`Only Ravi Menon can answer ${code}.`);
  expect(await server.decision(approval)).toMatchObject({ state: 'pending' });

  world.sim.react(post, '👍🏽', world.ravi);
  const approved = { state: 'approved', reason: null, action_fingerprint: 'abc' };
  expect(await settled(() => server.decision(approval, 50))).toMatchObject(approved);
  await world.posted(`${code}: ✅ Approved by Ravi Menon.`);
  await server.request('Another');
  world.reply(`reject ${code}`);
  await world.posted(`${code} is already closed`);
  world.leap(700_000);
  expect(await (await world.connect()).decision(approval)).toMatchObject(approved);
});

test('with several questions open, an answer needs its code or a quote', async () => {
  const world = await gatewayWorld();
  const server = await world.connect();
  const [colour, size, shape] = [await server.ask('Colour?'), await server.ask('Size?'), await server.ask('Shape?')];
  world.reply('blue');
  await world.posted('I cannot tell what that answers');

  world.reply(`${world.asked('Size?').code.toLowerCase()}: large`);
  const content = JSON.stringify({ messageId: world.asked('Colour?').post.id, messagePreview: 'Colour?' });
  world.reply('red', { attachments: [{ id: '1', contentType: 'messageReference', content }] });
  world.reply('or rather green');
  expect(await settled(() => server.reply(size, 50))).toMatchObject({ reply: 'large' });
  expect(await settled(() => server.reply(colour, 50))).toMatchObject({ reply: 'red' });
  await world.posted(`answers. Reply with "${world.asked('Shape?').code}" and then your answer.`);
  expect(await server.reply(shape)).toMatchObject({ state: 'pending' });
});

test("in the signed-in user's notes only a coded reply counts, and never one of our own posts", async () => {
  const world = await gatewayWorld();
  const { owner } = world.people;
  const server = await world.connect();
  const asked = await server.ask('Colour?', { target_user_id: owner.id });
  const { post, code } = world.asked('Colour?');
  expect(post.text).toContain('and then your answer');
  await server.notify({ target_id: owner.id, title: `${code} red`, message: `${code} red` });
  world.sim.say('buy milk', { chat: '48:notes' });
  world.sim.say(`${code} blue`, { chat: '48:notes' });
  expect(await settled(() => server.reply(asked, 50))).toMatchObject({ reply: 'blue' });
});

test('an unanswered question expires', async () => {
  const world = await gatewayWorld({ speed: 20 });
  const server = await world.connect();
  const asked = await server.ask('Well?', { expires_in_seconds: 60 });
  expect(await settled(() => server.reply(asked, 50))).toMatchObject({
    status: 'success',
    state: 'expired',
    reply: null,
  });
  expect(world.now()).toBeGreaterThan(Date.parse(asked.expires_at));
});
