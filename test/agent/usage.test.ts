import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createAgent } from '../../src/agent/launch.ts';
import { checkout, readIfThere } from '../support/world.ts';
import { bash, hasSandbox, withWorktree } from './sandbox-world.ts';

const STAND_IN = [process.execPath, join(checkout, 'dist', 'teams-presence.js'), 'stand-in'];
const RAW = [process.execPath, join(checkout, 'test', 'support', 'raw-agent.mjs')];
const usage = (inputTokens, outputTokens, premiumRequests = 0) => ({ inputTokens, outputTokens, premiumRequests });

function overAcp({ command, root, secrets }, given = command) {
  const agent = createAgent(given, root, secrets);
  onTestFinished(() => agent.stop());
  return { agent };
}

async function counted(world, opened, script, more) {
  const sum = usage(0, 0);
  const used = (one) => {
    for (const key of Object.keys(sum)) sum[key] += one[key];
  };
  return { ...(await world.turn(opened, script, { ...more, used }).result), sum };
}

describe.each([['over ACP', overAcp], ...(hasSandbox ? [['in a sandbox', (world) => world.open()]] : [])])(
  'Copilot %s',
  (_, open) => {
    test('reports each turn’s own calls of the model, a sub-agent’s and a failed turn’s too', async () => {
      const world = await withWorktree();
      const task = { tool: 'task', args: { agent_type: 'general-purpose', name: 'a', description: 'B', prompt: 'C' } };
      const first = await open(world);
      expect((await counted(world, first, [task, { text: 'Inner.' }, { text: 'Outer.' }])).sum).toEqual(usage(3, 3));
      expect(await counted(world, first, [bash('true'), { status: 400 }])).toMatchObject({
        end: 'failed',
        sum: usage(1, 1),
      });
      await first.agent.stop();
      expect((await counted(world, await open(world), [])).sum).toEqual(usage(1, 1));
    });

    test('keeps the owner’s reasoning effort in a new, a loaded and a switched session', async () => {
      const world = await withWorktree({ env: { COPILOT_MODEL: 'gpt-5.4' }, flags: ['--reasoning-effort', 'high'] });
      const first = await open(world);
      await world.turn(first, []).result;
      await first.agent.stop();
      const second = await open(world);
      for (const model of [undefined, 'gpt-5.2', undefined]) await world.turn(second, [], { model }).result;
      expect(world.model.requests.map(({ effort }) => effort)).toEqual(['high', 'high', 'high', 'high']);
    });

    test('switches the model for a turn, and back in a later process, and leaves the owner’s settings', async () => {
      const world = await withWorktree();
      const first = await open(world);
      expect(first.agent.models()).toBeNull();
      for (const model of [undefined, 'other', undefined, 'third']) await world.turn(first, [], { model }).result;
      expect(first.agent.models()).toEqual({ usual: 'mock-model', available: [] });
      await first.agent.stop();
      await world.turn(await open(world), []).result;
      expect(world.session.lost).toBe(false);
      expect(world.model.requests.map(({ model }) => model)).toEqual([
        'mock-model',
        'other',
        'mock-model',
        'third',
        'mock-model',
      ]);
      expect(readIfThere(join(world.home, '.copilot', 'settings.json'))).toBe('{}');
    });
  },
);

test.runIf(hasSandbox)('a switched task goes back to Copilot’s own pick, though it names no default', async () => {
  const world = await withWorktree({ env: { COPILOT_MODEL: undefined } });
  // Offline, Copilot needs a model. This one is unknown to us, as is the default of a signed-in Copilot.
  const opened = await world.open({}, ['env', 'COPILOT_MODEL=unnamed', ...world.command.argv]);
  for (const model of [undefined, undefined, 'other', undefined]) await world.turn(opened, [], { model }).result;
  expect(opened.agent.models().usual).toBeNull();
  expect(world.model.requests.map(({ model }) => model)).toEqual(['unnamed', 'unnamed', 'other', 'unnamed']);
});

test('an agent that lists its models is switched back after a restart, and a refusal names the model', async () => {
  const world = await withWorktree();
  const journal = join(world.base, 'journal');
  const open = () => overAcp(world, { argv: STAND_IN, isCopilot: true });
  vi.stubEnv('STAND_IN_HOME', world.base).stubEnv('STAND_IN_JOURNAL', journal);
  expect((await counted(world, open(), [], { model: 'stand-in-max' })).sum).toEqual(usage(1000, 100, 1));
  const second = open();
  await world.turn(second, []).result;
  const { error } = await world.turn(second, [], { model: 'nonesuch' }).result;
  expect(error).toMatchObject({ code: 'model-refused', message: expect.stringContaining('the model nonesuch') });
  expect(readIfThere(journal).match(/(?<="model":")[\w-]+/g)).toEqual(['stand-in-max', 'stand-in']);
  expect(second.agent.models()).toEqual({
    usual: 'stand-in',
    available: ['stand-in', 'stand-in-mini', 'stand-in-max'],
  });
});

test('another agent’s totals become each turn’s share, and it may offer no models', async () => {
  const world = await withWorktree();
  const opened = overAcp(world, { argv: RAW, isCopilot: false });
  const sums = [];
  for (const totals of [usage(10, 2), undefined, usage(25, 3), usage(4, 1), usage('many', -1)]) {
    const text = JSON.stringify(['Done.', { result: { stopReason: 'end_turn', usage: totals } }]);
    sums.push((await counted(world, opened, [], { text })).sum);
  }
  expect(sums).toEqual([usage(10, 2), usage(0, 0), usage(15, 1), usage(4, 1), usage(0, 0)]);
  expect(opened.agent.models()).toBeNull();
  expect((await world.turn(opened, [], { model: 'other' }).result).error.code).toBe('model-refused');
});
