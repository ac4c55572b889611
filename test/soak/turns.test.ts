import { expect, test } from 'vitest';
import { setUp } from '../support/setup.ts';
import { script } from '../support/world.ts';

const BACKLOG = 60;

/** Where the post that matches came among all posts, with a backlog written just after its instruction. */
async function placeBehindBacklog(html, pattern, channelOf) {
  const world = await setUp({ speed: 4 });
  const channel = channelOf(world.sim);
  if (channel !== world.sim.channel) world.configure({ channels: [channel] });
  await world.start();
  const message = world.sim.say(html, { channel });
  for (let n = 0; n < BACKLOG; n++) world.sim.say(`@artemis task ${n}`);
  const post = await world.post(message, pattern);
  return world.sim.posts.indexOf(post);
}

test("one channel's backlog does not hold up another channel's answer", async () => {
  expect(await placeBehindBacklog('@artemis hello', 'You said', (sim) => sim.addChannel())).toBeLessThan(BACKLOG);
});

test('a failure goes before waiting acknowledgments', async () => {
  expect(await placeBehindBacklog(script({ error: 'No luck.' }), '❌', (sim) => sim.channel)).toBeLessThan(BACKLOG);
});
