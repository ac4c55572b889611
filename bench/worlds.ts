import { createWorld, until } from '../test/support/world.ts';

export type World = Awaited<ReturnType<typeof createWorld>>;

export async function inWorld<T>(options: object, use: (world: World) => Promise<T>): Promise<T> {
  const world = await createWorld({ speed: 1, ...options });
  try {
    return await use(world);
  } finally {
    await world.close();
  }
}

/** Earlier talk in the channel, from before the daemon's first start. */
export function history(world: World, threads: number, replies: number): void {
  for (let n = 0; n < threads; n++) {
    const at = world.now() - 86_400_000 + n * 1000;
    const root = world.sim.say(`<p>Topic ${n}: ${'some words '.repeat(20)}</p>`, { at });
    for (let r = 1; r <= replies; r++) world.sim.say(`<p>${'a reply '.repeat(15)}</p>`, { thread: root, at: at + r });
  }
}

/** Has the daemon answer this many instructions, never filling its queue. */
export async function answer(world: World, instructions: number): Promise<void> {
  let answered = 0;
  const stop = world.sim.onChange((post) => {
    if (post.html.startsWith('<p>You said')) answered++;
  });
  for (let asked = 0; asked < instructions; asked++) {
    if (asked - answered >= 40) await until(() => asked - answered < 20);
    world.sim.say(`@artemis task ${asked}`);
  }
  await until(() => answered >= instructions);
  stop();
}
