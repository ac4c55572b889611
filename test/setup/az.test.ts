import { expect, onTestFinished, test, vi } from 'vitest';
import { Tokens } from '../../src/teams/auth/tokens.ts';
import { connectTo } from '../gateway/client.ts';
import { READY, sender } from '../send/sender.ts';
import { online, setUp } from '../support/setup.ts';
import { until } from '../support/world.ts';

async function failedCheck(world) {
  const { checks } = JSON.parse((await world.run(['doctor', '--json'])).stdout);
  return checks.find(({ status }) => status === 'failed');
}

test.skipIf(process.platform === 'win32')("send goes to the notes in the project's tenant", async () => {
  const world = await sender({ speed: 10 });
  world.standIn('copilot');
  world.configure({ tenantId: world.sim.tenantId }, { copilotCommand: 'copilot' });
  world.sim.az.switchedTo = world.people.stranger.tenantId;
  expect([(await world.send(READY)).code, world.notes().length]).toEqual([0, 2]);
});

test('with no tenantId in the config, a daemon stays in its tenant when az is switched to another', async () => {
  const world = await online();
  const { sim } = world;
  await world.settle();
  sim.az.switchedTo = world.people.stranger.tenantId;
  const runs = sim.az.runs;
  sim.revokeTokens();
  await until(() => sim.az.runs > runs);
  await world.polls(1);
  expect(sim.requests.filter(({ status, path }) => status === 404 && path.includes('/messages'))).toEqual([]);
  await world.settle();
});

test('with no tenantId in the config, a gateway that began in another tenant follows az back to the team', async () => {
  const world = await setUp();
  const { sim } = world;
  sim.az.switchedTo = world.people.stranger.tenantId;
  const link = `https://teams.microsoft.com/l/channel/${sim.channel.channelId}/General?groupId=${sim.channel.teamId}`;
  const server = await connectTo(world, { MSTEAMS_ALLOWED_CHANNEL_IDS: link, MSTEAMS_NOTIFICATION_DRY_RUN: 'false' });
  onTestFinished(server.close);
  await server.call('health_check');
  expect(sim.az.runs).toBe(1);
  sim.az.switchedTo = undefined;
  sim.revokeTokens();
  const note = { target_type: 'channel', target_id: link, title: 'Build', message: 'Green', severity: 'info' };
  expect(await server.call('send_notification', note)).toMatchObject({ delivered: true });
});

test('a token that Graph finds nothing with is replaced by the present one, at most twice a minute', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => vi.useRealTimers());
  let present = 'other';
  const fetchToken = vi.fn(async () => ({ value: present, expiresAt: Infinity }));
  const tokens = new Tokens(fetchToken);
  const failFor = async (seconds) => {
    for (let second = 0; second < seconds; second++) {
      if ((await tokens.get()) === 'other') tokens.refresh();
      await vi.advanceTimersByTimeAsync(1000);
    }
  };
  await failFor(100);
  expect(fetchToken).toHaveBeenCalledTimes(4);
  present = 'home';
  await failFor(35);
  expect(await tokens.get()).toBe('home');
  await failFor(600);
  expect(fetchToken).toHaveBeenCalledTimes(5);
});

test('a token that Graph keeps refusing is cured by signing az out first', async () => {
  const world = await setUp();
  world.sim.fault({ status: 401, times: 100 });
  expect(await failedCheck(world)).toMatchObject({
    name: 'sign-in',
    cure: expect.stringMatching(/`az logout` and then `az login/),
  });
});

test.each([
  'ERROR: AADSTS50076: You must use multi-factor authentication.\nInteractive authentication is needed. Please run:\naz login --scope https://graph.microsoft.com//.default',
  'ERROR: Status_InteractionRequired\nPlease explicitly log in with:\naz login --scope https://graph.microsoft.com/.default',
])('where az asks for a sign-in for Graph, the cure has the scope and the tenant, case %#', async (refusal) => {
  const world = await setUp();
  world.sim.az.refusal = refusal;
  const scope = '--scope https://graph.microsoft.com/.default --allow-no-subscriptions';
  expect((await failedCheck(world)).cure).toBe(`Run \`az login ${scope}\`.`);
  world.configure({ tenantId: world.sim.tenantId });
  expect((await failedCheck(world)).cure).toBe(`Run \`az login --tenant ${world.sim.tenantId} ${scope}\`.`);
});
