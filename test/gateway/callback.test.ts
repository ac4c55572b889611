import { expect, test } from 'vitest';
import { gatewayWorld, SECRET } from './setup.ts';

const DRY = { MSTEAMS_NOTIFICATION_DRY_RUN: undefined };
const refused = (words) => ({ status: 'error', reason: expect.stringContaining(words) });

test('serves /health on loopback, and refuses a callback that is unsigned, malformed or too big', async () => {
  const world = await gatewayWorld({ env: { SERVER_PORT: undefined } });
  world.write('.env', 'SERVER_PORT=0\n');
  const { url, send, post } = await world.serve();
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:(?!8000$)/);
  expect(await (await fetch(`${url}/health`)).json()).toEqual({ status: 'healthy', service: 'teams-bot' });
  expect((await send({}, {})).status).toBe(401);
  expect((await send({}, { 'X-MSTEAMS-MCP-SECRET': `${SECRET}x` })).status).toBe(401);
  for (const body of ['{', '[]', 'null']) expect((await send(body)).status).toBe(400);
  expect(await post({ id: 'm1' })).toEqual({ status: 'received', message_id: 'm1', timestamp: expect.any(String) });
  expect(world.audit().map(({ decision }) => decision)).toEqual([...Array(5).fill('DENIED'), 'ALLOWED']);
  expect((await send({ text: 'x'.repeat(600_000) })).status).toBe(413);
  expect(world.audit().slice(6)).toMatchObject([{ decision: 'DENIED', reason: expect.stringContaining('is over') }]);
});

test('a body that looks like an answer is told which key it lacks', async () => {
  const { post } = await (await gatewayWorld()).serve();
  for (const body of [
    { approvalId: 'app-1', decision: 'approved' },
    { id: 'app-1', Decision: 'approved' },
  ])
    expect(await post(body)).toEqual(refused('approval_id is missing'));
  for (const body of [
    { request_id: 'r', text: 'blue' },
    { replyTo: 'r', text: 'blue', approval_id: null },
  ])
    expect(await post(body)).toEqual(refused('reply_to is missing'));
  expect(await post({ type: 'message', id: 'm1', text: 'Hi', replyToId: 'm0' })).toMatchObject({ status: 'received' });
});

test('with no secret set, every callback is refused, unless the check is switched off', async () => {
  const world = await gatewayWorld({ env: { MSTEAMS_INBOUND_SHARED_SECRET: '' } });
  expect((await (await world.serve()).send({}, { 'X-MSTEAMS-MCP-SECRET': '' })).status).toBe(401);
  const open = await world.serve({ MSTEAMS_REQUIRE_INBOUND_AUTH: 'False' });
  expect((await open.send({}, {})).status).toBe(200);
  expect((await open.send({}, { origin: 'https://page.example' })).status).toBe(401);
});

test("a decision by callback reaches the agent's process, is final, and is confirmed in the chat", async () => {
  const world = await gatewayWorld();
  // In dry run itself, the callback's process leaves the confirmation to the live one.
  const [server, { post }] = await Promise.all([world.connect(), world.serve(DRY)]);
  const approval = await server.request('Deploy');
  const { approval_id } = approval;
  const body = { approval_id, decision: 'rejected', sender_user_id: world.ravi.id.toUpperCase(), reason: 'quince' };
  expect(await post({ ...body, sender_user_id: world.people.owner.id })).toEqual(refused('Only the person'));
  expect(await post({ ...body, decision: 'maybe' })).toEqual(refused('decision: '));
  expect(await post({ ...body, approval_id: 'app-none' })).toEqual(refused('No approval'));
  expect(await post(body)).toEqual({ status: 'received', approval_id, decision: 'rejected' });
  expect(await post({ ...body, decision: 'approved' })).toEqual(refused('already rejected'));
  expect(await server.decision(approval)).toMatchObject({ state: 'rejected', reason: 'quince' });
  await world.posted(': 🛑 Rejected by Ravi Menon.');
  expect(world.auditText()).not.toContain('quince');
});

test('a reply by callback answers a dry run once, and not after its expiry', async () => {
  const world = await gatewayWorld({ env: DRY });
  const [server, { post }] = await Promise.all([world.connect(), world.serve()]);
  const [asked, late] = [await server.ask('Colour?'), await server.ask('Size?', { expires_in_seconds: 60 })];
  const body = { reply_to: asked.request_id, text: 'bl\0ue', target_user_id: world.ravi.id };
  expect(await post({ ...body, requester_agent_id: 'other' })).toEqual(refused('No question'));
  expect(await post(body)).toEqual({ status: 'received', request_id: asked.request_id });
  expect(await post({ ...body, text: 'red' })).toEqual(refused('already answered'));
  expect(await server.reply(asked)).toMatchObject({ state: 'answered', reply: 'bl\0ue' });
  world.leap(61_000);
  expect(await (await world.serve()).post({ ...body, reply_to: late.request_id })).toEqual(refused('expired'));
});
