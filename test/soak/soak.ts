import { setTimeout as sleep } from 'node:timers/promises';
import { built } from '../support/world.ts';
import { colleaguesIn } from './colleagues.ts';
import { daemonOf } from './daemon.ts';
import { filesIn } from './files.ts';
import { gatewaysIn } from './gateways.ts';
import { mishapsOf } from './mishaps.ts';
import { judge } from './oracle/judge.ts';
import { digest, isEnding, matterIn, recordOf, signatureOf } from './oracle/record.ts';
import { schedulesIn } from './schedules.ts';
import { createStage, SECRET } from './stage.ts';
import { tasksIn } from './tasks.ts';

/** What a run can have beside ordinary instructions. */
export const PARTS = ['gateway', 'tasks', 'files', 'schedules', 'outages'];
/** Who acts for a part, and once in how many instructions: beside the other parts, and in a run of its own. */
const ACTORS = {
  gateway: { create: gatewaysIn, every: 200, alone: 10 },
  schedules: { create: schedulesIn, every: 200, alone: 5 },
  tasks: { create: tasksIn, every: 100, alone: 3 },
};
const NOTHING_WITNESSED = {
  gatewayCalls: [],
  filesOut: [],
  filesIn: [],
  checkoutChanges: [],
  leftovers: [],
  remote: { commits: [] },
};
/** How many instructions people leave unanswered before they wait. Once in a long run, they overfill the queue. */
const BACKLOG = { usual: 80, flood: 260, floodAt: 2000 };
const INSTRUCTIONS_PER_MISHAP = 6;
/** On the simulator's clock: longer than any message is late, so that a stray post would have come. */
const AFTERMATH_MS = 120_000;

/**
 * Drives the daemon through one seeded run, and gives the oracle's findings.
 * `patienceMs` is the real time without a post after which whatever has not ended counts as lost.
 */
export async function soak({
  seed,
  instructions,
  kills,
  speed,
  limitMs,
  via = 'polling',
  mix = [],
  backlog = BACKLOG.usual,
  patienceMs = 30_000,
  program = built,
  onProgress = () => undefined,
  inspect = () => undefined,
}) {
  const world = await createStage({ seed, speed, via, mix, program });
  const { sim, channels, openMs, tally } = world;
  const daemon = daemonOf(world, kills);
  const files = mix.includes('files') ? filesIn(world) : undefined;
  const colleagues = colleaguesIn(world, files);
  const actors = Object.entries(ACTORS)
    .filter(([part]) => mix.includes(part))
    .map(([, { create, every, alone }]) => ({ ...create(world, daemon), every: mix.length > 1 ? every : alone }));
  const mishap = mishapsOf(world, daemon);
  const unanswered = new Map();
  const startedAt = performance.now();
  let postedAt = startedAt;
  let given = 0;

  let postsRead = 0;
  function readPosts() {
    for (const post of sim.posts.slice(postsRead)) {
      postsRead++;
      postedAt = performance.now();
      const signature = signatureOf(post.text);
      if (isEnding(signature)) unanswered.delete(signature.about);
      for (const actor of actors) actor.read(post);
      if (post.conversation.place.kind === 'chat') continue;
      // A schedule's run that is refused opens a thread which names nothing.
      const root = post.conversation.find(post.threadId).html;
      if (!matterIn(root) && !root.startsWith('<p>❌')) colleagues.read(post);
      daemon.posted(post);
    }
  }
  // A bot's post is listed just after its change. That is still before its call is answered.
  sim.onChange(() => queueMicrotask(readPosts));

  const quietMs = () => performance.now() - postedAt;
  const inTime = () => performance.now() - startedAt < limitMs;
  function verdict() {
    const journal = world.journal().map((entry) => ({ ...entry, at: world.timeOf(entry.at) }));
    const { clicks, fileTroubles } = world;
    const known = { ...NOTHING_WITNESSED, secret: SECRET, mix, isBot: via !== 'polling', openMs, clicks, fileTroubles };
    return judge(
      recordOf(sim, channels, journal, Object.assign(known, ...[...actors, files].map((one) => one?.witnessed()))),
    );
  }

  /** Tells whether anyone has more to do. */
  async function tick() {
    await sleep(10);
    daemon.keepUp();
    onProgress({ given, kills: daemon.kills, posts: sim.posts.length });
    readPosts();
    return [world, colleagues, ...actors].map((one) => one.act()).some(Boolean);
  }

  function giveMore() {
    for (const [key, { deletedAt, html, threadId, conversation }] of unanswered) {
      const moot = deletedAt || conversation.find(threadId).deletedAt || !html.includes('@artemis');
      if (moot || quietMs() > patienceMs) unanswered.delete(key);
    }
    const flooding = given >= BACKLOG.floodAt && given < BACKLOG.floodAt + BACKLOG.flood;
    const room = (flooding ? BACKLOG.flood : backlog) - unanswered.size;
    for (let left = Math.min(room, flooding ? room : 2, instructions - given); left > 0; left--) {
      const message = colleagues.next();
      unanswered.set(digest(message.id), message);
      for (const actor of actors) if (given % actor.every === 0) actor.begin();
      if (++given % INSTRUCTIONS_PER_MISHAP === 0) mishap();
    }
  }

  try {
    // What is written before the first read of a channel is history, not an instruction.
    while (inTime() && !daemon.isListening()) await tick();
    while (inTime() && (given < instructions || daemon.kills < kills)) {
      giveMore();
      const due = Math.floor(((given - unanswered.size) / instructions) * (kills + 1));
      const idle = given === instructions && (!unanswered.size || quietMs() > 2000);
      if (daemon.kills < kills && (daemon.kills < due || idle)) daemon.condemn(idle);
      await tick();
    }

    let settled = false;
    for (let judgeAt = 0; inTime() && !settled; ) {
      if ((await tick()) || !daemon.isListening()) postedAt = performance.now();
      if (quietMs() * speed < AFTERMATH_MS || performance.now() < judgeAt) continue;
      const begun = performance.now();
      settled = quietMs() > patienceMs || !verdict().findings.length;
      // The simulator stands still while the oracle reads.
      judgeAt = performance.now() + Math.max(1000, 3 * (performance.now() - begun));
    }
    const seconds = Math.round((performance.now() - startedAt) / 1000);
    await daemon.close();
    const crashes = [...daemon.crashes, ...actors.flatMap(({ errors = [] }) => errors)];
    const result = { ...verdict(), settled, crashes, given, kills: daemon.kills, tally, seconds };
    await inspect(world, result);
    return result;
  } finally {
    await Promise.all([daemon, ...actors].map((one) => one.close?.()));
    await world.close();
  }
}
