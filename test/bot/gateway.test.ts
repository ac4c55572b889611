import { expect, onTestFinished, test } from 'vitest';
import { connectTo } from '../gateway/client.ts';
import { SECRET, settled } from '../gateway/setup.ts';
import { until } from '../support/world.ts';
import { setUpBot } from './setup.ts';

/** A daemon in bot mode, a gateway beside it, and nobody signed in. */
async function besideTheBot(options = {}) {
  const world = await setUpBot({ graph: false, ...options });
  const ravi = world.people.colleague;
  Object.assign(world.env, {
    MSTEAMS_ALLOWED_USER_IDS: ravi.id,
    MSTEAMS_ALLOWED_CHANNEL_IDS: world.sim.channel.channelId,
    MSTEAMS_NOTIFICATION_DRY_RUN: 'False',
    MSTEAMS_INBOUND_SHARED_SECRET: SECRET,
  });
  await world.start();
  const { call, close } = await connectTo(world);
  onTestFinished(close);
  const to = { target_user_id: ravi.id };
  return Object.assign(world, {
    ravi,
    call,
    posted: (words) => until(() => world.sim.posts.find(({ text }) => text.includes(words))),
    approval: (title, more = {}) => call('request_approval', { ...to, title, description: 'As planned.', ...more }),
    decision: ({ approval_id }) => settled(() => call('get_approval', { approval_id, wait_seconds: 20 })),
    ask: (question) => call('ask_user', { ...to, question }),
    reply: ({ request_id }) => settled(() => call('get_user_reply', { ...to, request_id, wait_seconds: 20 })),
  });
}

test('an approval is a card in their chat, decided by a click or by the callback on the same port', async () => {
  const world = await besideTheBot();
  const deploy = await world.approval('Deploy *now*');
  const card = await world.posted('Deploy *now*');
  expect(card.conversation).toBe(world.bot.app.chatWith(world.ravi));
  expect(world.bot.app.cards.get(card).actions.map(({ title }) => title)).toEqual(['Approve', 'Reject']);
  await world.bot.click(card, 'Approve', world.ravi);
  expect(await world.decision(deploy)).toMatchObject({ state: 'approved' });
  await until(() => card.text.includes('Approved by Ravi Menon'));

  const purge = await world.approval('Purge');
  const body = JSON.stringify({ approval_id: purge.approval_id, decision: 'rejected', sender_user_id: world.ravi.id });
  const send = (headers) => fetch(world.bot.endpoint, { method: 'POST', headers, body });
  expect([(await send({})).status, (await send({ 'X-MSTEAMS-MCP-SECRET': SECRET })).status]).toEqual([401, 200]);
  expect(await world.decision(purge)).toMatchObject({ state: 'rejected' });
});

test('a question is answered in its card or by a reply, and neither becomes an instruction', async () => {
  const world = await besideTheBot();
  const colour = await world.ask('Which colour?');
  const card = await world.posted('Which colour?');
  expect(await world.bot.click(card, 'Send', world.ravi, { answer: ' ' })).toContain('in the box first');
  await world.bot.click(card, 'Send', world.ravi, { answer: '> @artemis <teal>' });
  expect(await world.reply(colour)).toMatchObject({ state: 'answered', reply: '> @artemis <teal>' });

  const size = await world.ask('Which size?');
  const [code] = (await world.posted('Which size?')).text.match(/\b[A-Z]\d[A-Z]\d\b/);
  world.bot.tell(`${code} large`, world.ravi);
  expect(await world.reply(size)).toMatchObject({ state: 'answered', reply: 'large' });
  await world.settle();
  expect(world.prompts()).toHaveLength(1);
});

test('a request that nobody answers expires, and a notification starts a thread', async () => {
  const world = await besideTheBot({ speed: 30 });
  const note = { target_type: 'channel', target_id: world.sim.channel.channelId, severity: 'info' };
  await world.call('send_notification', { ...note, title: 'Build', message: 'It is green.' });
  expect(world.sim.messages().map(({ text }) => text)).toEqual([expect.stringContaining('It is green.')]);
  const approval = await world.approval('Deploy', { expires_in_seconds: 120 });
  const card = await world.posted('Nobody answered in time');
  expect(world.bot.app.cards.get(card).actions).toEqual([]);
  expect(await world.decision(approval)).toMatchObject({ state: 'expired' });
});
