import { expect, onTestFinished, test } from 'vitest';
import { setUpBot } from '../bot/setup.ts';
import { until } from '../support/world.ts';
import { connectTo } from './client.ts';
import { SECRET, settled } from './setup.ts';

test('with a bot, requests need the daemon, which hears chats, cards and the callback', async () => {
  const world = await setUpBot({ graph: false, env: { MSTEAMS_INBOUND_SHARED_SECRET: SECRET } });
  const { bot, sim } = world;
  const ravi = sim.people.colleague;
  const to = { target_user_id: ravi.id };
  const server = await connectTo(world, { MSTEAMS_ALLOWED_USER_IDS: ravi.id, MSTEAMS_NOTIFICATION_DRY_RUN: 'false' });
  onTestFinished(server.close);
  const postWith = (words) => until(() => sim.posts.find(({ text }) => text.includes(words)));
  const ask = (question, more) => server.call('ask_user', { ...to, question, ...more });
  const reply = ({ request_id }) =>
    settled(() => server.call('get_user_reply', { ...to, request_id, wait_seconds: 50 }));
  const request = (title) => server.call('request_approval', { ...to, title, description: 'As planned.' });
  const decision = ({ approval_id }) => settled(() => server.call('get_approval', { approval_id, wait_seconds: 50 }));

  expect(await ask('Anyone?')).toMatchObject({ status: 'error', reason: expect.stringContaining('--detach') });
  expect(await server.call('health_check')).toMatchObject({ status: 'degraded', checks: { sign_in: 'ok' } });
  await world.start();

  const colour = await ask('Colour?');
  bot.tell('blue', ravi);
  expect(await reply(colour)).toMatchObject({ reply: 'blue' });

  const shape = await ask('Shape?');
  await bot.click(await postWith('Shape?'), 'Send', ravi, { answer: 'round' });
  expect(await reply(shape)).toMatchObject({ reply: 'round' });

  const deploy = await request('Deploy');
  await bot.click(await postWith('Deploy'), 'Approve', ravi);
  expect(await decision(deploy)).toMatchObject({ state: 'approved' });

  const revert = await request('Revert');
  const body = JSON.stringify({ approval_id: revert.approval_id, decision: 'rejected', sender_user_id: ravi.id });
  expect((await fetch(bot.endpoint, { method: 'POST', body })).status).toBe(401);
  await fetch(bot.endpoint, { method: 'POST', body, headers: { 'X-MSTEAMS-MCP-SECRET': SECRET } });
  expect(await decision(revert)).toMatchObject({ state: 'rejected' });

  expect(await reply(await ask('Size?', { expires_in_seconds: 60 }))).toMatchObject({ state: 'expired' });
  expect(world.prompts()).toEqual([]);
});
