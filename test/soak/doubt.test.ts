import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { online } from '../support/setup.ts';
import { until } from '../support/world.ts';

const acknowledgments = (world, message) => world.postsIn(message).filter(({ text }) => text.includes('Got it'));

test.skipIf(process.platform === 'win32')(
  'a post in flight when the machine falls asleep is found, however much is written meanwhile',
  async () => {
    const world = await online({ speed: 30 });
    world.sim.fault({ method: 'POST', stored: true, hang: true });
    const thread = world.sim.say('@artemis hello');
    await world.post(thread, 'Got it');

    world.daemon.child.kill('SIGSTOP');
    for (let n = 0; n < 60; n++) world.sim.say(`Remark ${n}`, { thread });
    await sleep(4000);
    world.daemon.child.kill('SIGCONT');

    await world.post(thread, /You said|❌/);
    expect(acknowledgments(world, thread)).toHaveLength(1);
  },
);

test('a post that left late, just before a kill, still gets the whole settling time', async () => {
  const world = await online({ speed: 10 });
  const { sim } = world;
  // The first try is refused so slowly that the second leaves long after "sending" was stored.
  sim.fault({ method: 'POST', status: 401 });
  sim.fault({ method: 'POST', stored: true, hang: true, lateMs: 28_000 });
  const serve = sim.graph.serve.bind(sim.graph);
  sim.graph.serve = async (request, outgoing) => {
    if (request.method === 'POST' && !sim.requests.some(({ status }) => status === 401)) await sleep(1800);
    return serve(request, outgoing);
  };
  const message = sim.say('@artemis hello');
  await until(() => acknowledgments(world, message).length);

  await world.daemon.kill();
  await world.start();

  await world.post(message, /You said|❌/);
  expect(acknowledgments(world, message)).toHaveLength(1);
});
