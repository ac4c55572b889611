import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createBotWorld } from '../bot/world.ts';
import { WITH_FILES } from '../files/world.ts';
import { putInGit } from '../presence/task-world.ts';
import { built, createWorld } from '../support/world.ts';
import { chanceFrom } from './chance.ts';

export const SECRET = 'q7Zr4Lw9Xk2Vb8Nm5Tc3Hy6J';
const CHANNELS = 3;
const LISTING_MS = 120;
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

/** A world with its channels and people, and what all who act in it share. */
export async function createStage({ seed, speed, via, mix, program }) {
  const limits = { throttle: mix.includes('gateway'), maxBytes: 12_000, deletion: seed % 2 ? 'tombstone' : 'absent' };
  const world = await (via === 'polling' ? createWorld : createBotWorld)({ speed, sim: limits, connection: via });
  const { sim, bot, commandLine } = world;
  const channels = [sim.channel, ...Array.from({ length: CHANNELS - 1 }, () => sim.addChannel())];
  const members = [sim.people.owner, sim.people.colleague, sim.addPerson({ name: 'Mei Tanaka' })];
  for (const { channelId } of channels) bot?.app.channelIds.add(channelId);
  bot?.app.members.push(members.at(-1));
  if (bot) bot.sockets.silenceMs *= 10;
  slowListings(sim);
  if (mix.length) {
    sim.az.scopes = WITH_FILES;
    putInGit(world, { '.gitignore': '.env\nout/\nfederate.config.json\n' });
    world.write('a.txt', 'The owner has not committed this.\n');
  }
  world.write('.env', `DEPLOY_TOKEN=${SECRET}\n`);
  const clock = join(world.scratch, 'clock');
  writeFileSync(clock, '0');
  const preload = bot || mix.length ? ['--import', new URL('machine.mjs', import.meta.url).href] : [];
  const plans = new Set();

  return Object.assign(world, {
    seed,
    mix,
    command: program,
    channels,
    members,
    openMs: OPEN_REAL_MS * speed,
    tally: {},
    clicks: [],
    /** When a fault could have kept a file from passing. */
    fileTroubles: [],
    chance: (label) => chanceFrom(`${seed} ${label}`),
    count: (what) => (world.tally[what] = (world.tally[what] ?? 0) + 1),

    commandLine(args, env) {
      const line = commandLine(args, { TEST_CLOCK_OFFSET: clock, ...env });
      return { ...line, args: line.args.flatMap((arg) => (arg === built ? [...preload, program] : arg)) };
    },

    /** Written in place, so that no reader finds the file empty. */
    setClock: (offsetMs) => writeFileSync(clock, String(offsetMs).padEnd(16), { flag: 'r+' }),

    /** Approves with a bot's button where there is one, and in words if that brings no thanks. */
    async click(post, code) {
      const from = sim.people.owner;
      const hasButton = bot?.app.cards.get(post)?.actions.length;
      if (hasButton) world.clicks.push({ post, from, at: world.now() });
      const told = hasButton && (await bot.click(post, 'Approve', from).catch(String));
      if (!/^Thanks|already closed/.test(told)) sim.say(`approve ${code}`, { thread: post, from });
    },

    /** A real time, on Teams' clock. */
    timeOf: (realAt) => world.now() - (Date.now() - realAt) * speed,

    later: (ms, action) => plans.add({ at: world.now() + ms, action }),

    /** Does what has come due, and tells whether more is planned. */
    act() {
      for (const plan of plans) if (plan.at <= world.now() && plans.delete(plan)) plan.action();
      return plans.size > 0;
    },
  });
}
