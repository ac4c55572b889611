import { onTestFinished } from 'vitest';
import { createBotWorld } from './world.ts';

export async function setUpBot(options = {}) {
  const world = await createBotWorld(options);
  onTestFinished(() => world.close());
  return world;
}

export async function botOnline(options = {}) {
  const world = await setUpBot(options);
  return Object.assign(world, { daemon: await world.start() });
}
