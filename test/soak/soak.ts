import { setTimeout as sleep } from 'node:timers/promises';
import { digest } from '../../src/teams/text/signature.ts';
import { built, createWorld } from '../support/world.ts';
import { colleaguesIn, SECRET } from './colleagues.ts';
import { daemonOf } from './daemon.ts';
import { mishapsOf } from './mishaps.ts';
import { judge } from './oracle.ts';
import { isEnding, recordOf, signatureOf } from './record.ts';

const CHANNELS = 3;
/** How many instructions people leave unanswered before they wait. Once in a long run, they overfill the queue. */
const BACKLOG = { usual: 80, flood: 260, floodAt: 2000 };
const LISTING_MS = 120;
const INSTRUCTIONS_PER_MISHAP = 6;
/** On the simulator's clock: longer than any message is late, so that a stray post would have come. */
const AFTERMATH_MS = 120_000;
/** The real time for which a request stays open, as a run ends only when those that nobody answers have run out. */
const OPEN_REAL_MS = 45_000;

/** On the fast clock, polls would follow each other without a pause and take most of the machine. */
function slowListings({ graph }) {
  const serve = graph.serve.bind(graph);
  graph.serve = async (request, outgoing) => {
    if (request.url.includes('/messages?')) await sleep(LISTING_MS);
    return serve(request, outgoing);
  };
}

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
  patienceMs = 30_000,
  program = built,
  onProgress = () => undefined,
  inspect = () => undefined,
}) {
  const deletion = seed % 2 ? 'tombstone' : 'absent';
  const world = await createWorld({ speed, sim: { throttle: false, maxBytes: 12_000, deletion } });
  const { sim } = world;
  const channels = [sim.channel, ...Array.from({ length: CHANNELS - 1 }, () => sim.addChannel())];
  world.write('.env', `DEPLOY_TOKEN=${SECRET}\n`);
  slowListings(sim);
  const tally = {};
  const openMs = OPEN_REAL_MS * speed;
  const colleagues = colleaguesIn(world, { channels, seed, openMs }, tally);
  const daemon = daemonOf(world, { program, channels, seed, openMs }, tally);
  const mishap = mishapsOf(sim, daemon, seed, tally);
  const unanswered = new Map();
  const startedAt = performance.now();
  let postedAt = startedAt;
  let given = 0;

  sim.onChange((message) => {
    if (message !== sim.posts.at(-1) || message.modifiedAt !== message.createdAt) return;
    postedAt = performance.now();
    const signature = signatureOf(message.text);
    if (isEnding(signature)) unanswered.delete(signature.about);
    colleagues.read(message);
    daemon.posted(message);
  });

  const quietMs = () => performance.now() - postedAt;
  const inTime = () => performance.now() - startedAt < limitMs;
  const onTeamsClock = (entry) => ({ ...entry, at: world.now() - (Date.now() - entry.at) * speed });
  const verdict = () => judge(recordOf(sim, channels, world.journal().map(onTeamsClock), { secret: SECRET, openMs }));
  async function tick() {
    await sleep(10);
    daemon.keepUp();
    onProgress({ given, kills: daemon.kills, posts: sim.posts.length });
    return colleagues.act();
  }

  function giveMore() {
    for (const [key, { deletedAt, html, threadId, conversation }] of unanswered) {
      const moot = deletedAt || conversation.find(threadId).deletedAt || !html.includes('@artemis');
      if (moot || quietMs() > patienceMs) unanswered.delete(key);
    }
    const flooding = given >= BACKLOG.floodAt && given < BACKLOG.floodAt + BACKLOG.flood;
    const room = (flooding ? BACKLOG.flood : BACKLOG.usual) - unanswered.size;
    for (let left = Math.min(room, flooding ? room : 2, instructions - given); left > 0; left--) {
      const message = colleagues.next();
      unanswered.set(digest(message.id), message);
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
    for (let judgedAt = 0; inTime() && !settled; ) {
      if ((await tick()) || !daemon.isListening()) postedAt = performance.now();
      if (quietMs() * speed < AFTERMATH_MS || performance.now() - judgedAt < 1000) continue;
      settled = quietMs() > patienceMs || !verdict().findings.length;
      judgedAt = performance.now();
    }
    const seconds = Math.round((performance.now() - startedAt) / 1000);
    const result = { ...verdict(), settled, crashes: [...daemon.crashes], given, kills: daemon.kills, tally, seconds };
    await inspect(world, result);
    return result;
  } finally {
    await world.close();
  }
}
