import { expect, onTestFinished, test, vi } from 'vitest';
import { Tokens } from '../../src/teams/auth/tokens.ts';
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
  expect(sim.requests.filter(({ status }) => status === 404)).toEqual([]);
  await world.settle();
});

test('a token that Graph finds nothing with is replaced by the present one, at most twice a minute', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => vi.useRealTimers());
  const tokenOf = (tid) => `.${Buffer.from(JSON.stringify({ tid })).toString('base64url')}.`;
  let present = 'other';
  const fetchToken = vi.fn(async (tenantId) => ({ value: tokenOf(tenantId ?? present), expiresAt: Infinity }));
  const tokens = new Tokens(fetchToken);
  const failFor = async (seconds) => {
    for (let second = 0; second < seconds; second++) {
      if ((await tokens.get()) === tokenOf('other')) tokens.suspect();
      await vi.advanceTimersByTimeAsync(1000);
    }
  };
  await failFor(100);
  expect(fetchToken).toHaveBeenCalledTimes(4);
  present = 'home';
  await failFor(35);
  expect(await tokens.get()).toBe(tokenOf('home'));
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
