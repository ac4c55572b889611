import { onTestFinished } from 'vitest';
import { createWorld } from './world.ts';

/** A world that is taken down when the test ends. */
export async function setUp(options = {}) {
  const world = await createWorld(options);
  onTestFinished(() => world.close());
  return world;
}

/** The same, with the daemon running. */
export async function online(options = {}) {
  const world = await setUp(options);
  return Object.assign(world, { daemon: await world.start() });
}
