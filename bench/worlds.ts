import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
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

/** Different files of 4 kB, 20 to a folder. A tenth are config, and one holds a secret. */
export function fill(world: World, files: number): void {
  for (let file = 0; file < files; file++) {
    const [folder, n] = [Math.floor(file / 20), file % 20];
    const value = createHash('sha1').update(`${folder} ${n}`).digest('hex').slice(0, 8);
    const settings = Array.from({ length: 140 }, (_, line) => [`setting${line}`, `${value} ${line}`]);
    const path = `packages/p${Math.floor(folder / 50)}/m${folder}/${n}.${n < 2 ? 'json' : 'ts'}`;
    world.write(path, JSON.stringify(Object.fromEntries(settings), null, 2));
  }
  world.write('appsettings.json', '{"Password":"Maple-Kettle-71"}');
}

/** Commits the project as it is, and gives a way to run git there. */
export function putInGit(world: World): (...args: string[]) => Buffer {
  const git = (...args: string[]): Buffer => execFileSync('git', args, { cwd: world.root, env: world.env });
  world.write('.gitignore', '.squad/\n');
  git('init', '-q', '-b', 'main');
  for (const setting of ['user.name Dana', 'user.email dana@example.com', 'gc.auto 0'])
    git('config', ...setting.split(' '));
  git('add', '-A');
  git('commit', '-qm', 'Start');
  // As in a clone.
  git('repack', '-adq');
  return git;
}

/** The time from `act` to the next post whose text matches. */
export async function untilPost(world: World, pattern: RegExp, act: () => unknown): Promise<number> {
  const [from, begun] = [world.sim.posts.length, performance.now()];
  await act();
  while (!world.sim.posts.slice(from).some(({ text }) => pattern.test(text))) {
    if (performance.now() - begun > 60_000) throw new Error(`No post with ${pattern}. The log:\n${world.log()}`);
    await sleep(1);
  }
  return performance.now() - begun;
}
