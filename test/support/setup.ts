import { onTestFinished } from 'vitest';
import { createWorld } from './world.ts';

/** A world that is taken down when the test ends. */
export async function setUp(options = {}, create = createWorld) {
  const world = await create(options);
  onTestFinished(() => world.close());
  return world;
}

/** The same, with the daemon running. */
export async function online(options = {}, create = createWorld) {
  const world = await setUp(options, create);
  return Object.assign(world, { daemon: await world.start() });
}
