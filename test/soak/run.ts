import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { InvalidArgumentError, Option, program } from 'commander';
import { BREAKS } from './breaks.ts';
import { bundle } from './build.ts';
import { PARTS, soak } from './soak.ts';

const atLeast = (least) => (value) => {
  if (/^\d+$/.test(value) && Number(value) >= least) return Number(value);
  throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
};
function breaksFor(which) {
  const breaks = BREAKS.filter(({ promise, what }) => ['all', String(promise)].includes(which) || what.includes(which));
  if (breaks.length) return breaks;
  throw new InvalidArgumentError(
    `It must be all, 1 to 5, or words from:\n${BREAKS.map(({ what }) => what).join('\n')}`,
  );
}
function partsIn(list) {
  const parts = list === 'none' ? [] : list.split(',');
  if (parts.every((part) => PARTS.includes(part))) return parts;
  throw new InvalidArgumentError(`It must be none, or some of ${PARTS}.`);
}
const options = program
  .name('npm run soak --')
  .description('Drives the real daemon through faults, and checks its five promises.')
  .addOption(new Option('--via <transport>', 'default: polling').choices(['polling', 'socket', 'https']))
  .option('--mix <parts>', `what happens beside instructions: none, or some of ${PARTS}; default: all`, partsIn)
  .option('--seed <n>', 'what people and faults do', atLeast(0), 1)
  .option('--instructions <n>', 'default: 10000, or with --break as many as each needs', atLeast(1))
  .option('--kills <n>', 'default: one for every 50 instructions', atLeast(0))
  .option('--speed <n>', 'how many times as fast the clock runs', atLeast(1), 100)
  .option('--minutes <n>', 'when to give up; default: 60, or 4 with --break', atLeast(1))
  .option(
    '--break <which>',
    'break the source, and expect the oracle to say so: all, a promise or some words',
    breaksFor,
  )
  .parse()
  .opts();

async function soakBuild(broken, more) {
  const folder = mkdtempSync(join(tmpdir(), 'soak-build-'));
  const { seed, speed, minutes = broken ? 4 : 60 } = options;
  const usual = broken ? { mix: [], instructions: 400, ...broken.needs } : { mix: PARTS, instructions: 10_000 };
  const { via, mix, backlog, instructions, kills = Math.floor(instructions / 50) } = { ...usual, ...options };
  try {
    const program = await bundle(folder, broken);
    return await soak({
      seed,
      speed,
      via,
      mix,
      backlog,
      instructions,
      kills,
      limitMs: minutes * 60_000,
      program,
      ...more,
    });
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** A daemon that refused everything would keep every promise too, so a long run must see each thing happen. */
const neverSeen = ({ given, seen }) => Object.keys(seen).filter((what) => given >= 2000 && !seen[what]);

const isClean = (result) => result.settled && ![...result.findings, ...result.crashes, ...neverSeen(result)].length;

/** Timing is not seeded, so a failure may not come again. */
function keepEvidence(world, result) {
  if (isClean(result)) return;
  const folder = mkdtempSync(join(tmpdir(), 'soak-evidence-'));
  const messages = [...new Set(world.sim.posts.map((post) => post.conversation))].flatMap((channel) => channel.all());
  cpSync(world.scratch, folder, { recursive: true });
  writeFileSync(join(folder, 'result.json'), JSON.stringify(result, null, 2));
  for (const [name, rows] of Object.entries({
    messages,
    requests: world.sim.requests,
    connector: world.bot?.requests ?? [],
  })) {
    writeFileSync(join(folder, `${name}.jsonl`), rows.map((row) => JSON.stringify(row)).join('\n'));
  }
  console.log(`The project, the journal and Graph's records are kept in ${folder}`);
}

async function prove() {
  let shownAt = performance.now();
  const onProgress = ({ given, kills, posts }) => {
    if (performance.now() - shownAt < 30_000) return;
    shownAt = performance.now();
    console.log(`${Math.round(shownAt / 1000)} s: ${given} instructions, ${kills} kills, ${posts} posts`);
  };
  const result = await soakBuild(null, { onProgress, inspect: keepEvidence });
  const list = (counts) => counts.map(([name, count]) => `${String(count).padStart(7)}  ${name}`).join('\n');
  const found = (breach) => result.findings.filter((finding) => finding.breach === breach);
  console.log(`\nSeed ${options.seed}: ${result.given} instructions and ${result.kills} kills in ${result.seconds} s`);
  console.log(`\nDone to it\n${list(Object.entries(result.tally).sort())}`);
  console.log(`\nSeen\n${list(Object.entries(result.seen))}`);
  console.log(`\nBreaches\n${list(result.breaches.map((breach) => [breach, found(breach).length]))}\n`);
  for (const { promise, breach, detail } of result.breaches.flatMap((one) => found(one).slice(0, 10))) {
    console.log(`Promise ${promise}, ${breach}: ${detail}`);
  }
  for (const crash of result.crashes) console.log(crash);
  for (const what of neverSeen(result)) console.log(`Never seen: ${what}.`);
  if (!result.settled) console.log('The time ran out. Raise --minutes.');
  console.log(isClean(result) ? 'All five promises held.' : 'The run failed.');
  return isClean(result);
}

async function disprove() {
  let allCaught = true;
  for (const broken of options.break) {
    const { findings, settled } = await soakBuild(broken, { patienceMs: 12_000 });
    // A run that was cut short leaves instructions unanswered, break or no break.
    const named = findings.filter(({ breach }) => breach === broken.breach && (settled || breach !== 'lost'));
    const outcome = named.length
      ? `caught: ${named.length} ${broken.breach}, such as ${named[0].detail}`
      : 'NOT CAUGHT';
    console.log(`Promise ${broken.promise}, when ${broken.what}\n  ${outcome}`);
    allCaught &&= named.length > 0;
  }
  return allCaught;
}

process.exitCode = (await (options.break ? disprove() : prove())) ? 0 : 1;
