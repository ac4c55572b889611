import { cpSync, rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createBotWorld } from '../bot/world.ts';
import { online, setUp } from '../support/setup.ts';
import { script, until } from '../support/world.ts';

const HOUR = 3_600_000;
const utc = (at) => Date.parse(`2040-03-${at}Z`);

/** Has the stand-in propose a schedule for Ravi. */
async function propose(world, args) {
  const asked = world.sim.say(script({ call: 'schedule', args }, { say: 'Asked.' }), { from: world.people.colleague });
  const post = await world.post(asked, '🗓️ May I');
  await world.post(asked, /^(@.*\n*)?Asked/);
  return { asked, post, code: post.html.match(/approve (\w{4})\b/)[1] };
}

async function agree(world, args) {
  const proposal = await propose(world, args);
  world.sim.say(`approve ${proposal.code}`, { thread: proposal.asked });
  await world.post(proposal.asked, '🗓️ Scheduled.');
  return proposal;
}

const runsOf = (world, { code }) =>
  world.sim.posts.filter(({ text }) => text.startsWith(`🗓️ Scheduled by Ravi Menon (${code})`));

test('a week with a change of daylight saving, sleeps and kills runs each due schedule once', {
  timeout: 300_000,
}, async () => {
  const world = await setUp({ speed: 20 });
  const leapTo = (at) => world.leap(at - world.now());
  leapTo(utc('21T12:00'));
  let daemon = await world.start();
  // Berlin's clocks skip from 02:00 to 03:00 on Sunday the 25th.
  const timeZone = 'Europe/Berlin';
  const plans = [
    [{ cron: '30 2 * * *' }, '22T01:30 23T01:30 24T01:30 25T01:00 26T00:30 27T00:30 28T00:30'],
    [{ cron: '0 9 * * 1-5' }, '22T08:00 23T08:00 26T07:00 27T07:00 28T07:00'],
    [{ at: '2040-03-25T18:00' }, '25T16:00'],
  ];
  const schedules = [];
  for (const [n, [when, due]] of plans.entries()) {
    const proposal = await agree(world, { instruction: `Greet team ${n}`, timeZone, ...when });
    schedules.push({ ...proposal, due: due.split(' ').map(utc) });
  }
  expect(schedules[0].post.text).toMatch(/Greet team 0.*Europe\/Berlin.*Thu 22 Mar 2040, 02:30.*Fri 23.*Sat 24/s);

  const ways = [
    async function sleeps(at) {
      daemon.child.kill('SIGSTOP');
      leapTo(at);
      daemon.child.kill('SIGCONT');
    },
    async function isDown(at) {
      await daemon.kill();
      leapTo(at);
      daemon = await world.start();
    },
    async function diesAsTheRunIsPosted(at) {
      const before = world.sim.posts.length;
      leapTo(at);
      await until(() => world.sim.posts.length > before, world.log);
      await daemon.kill();
      daemon = await world.start();
    },
  ];
  const times = schedules.flatMap(({ due }) => due).sort();
  for (const [n, at] of times.entries()) {
    // Shortly before, as a run that kept to the wrong hour would come then. At this speed 50 minutes are 150 s.
    leapTo(at - HOUR + 600_000);
    await world.polls(2);
    expect(schedules.flatMap((one) => runsOf(world, one))).toHaveLength(n);
    await ways[n % 4 === 3 ? 2 : n % 2](at + 60_000);
    await until(() => schedules.flatMap((one) => runsOf(world, one)).length > n, world.log);
    await until(async () => Object.values((await world.status()).queue).every((count) => !count), world.log);
  }
  await world.settle();

  for (const [n, one] of schedules.entries()) {
    const runs = runsOf(world, one);
    expect(runs.map(({ createdAt }) => one.due.findLast((at) => at <= createdAt))).toEqual(one.due);
    const endings = runs.map((run) =>
      world.postsIn(run).filter(({ text }) => /You said|❌/.test(text) && !/^(👋|🗓️)/.test(text)),
    );
    expect(endings.map(({ length }) => length)).toEqual(one.due.map(() => 1));
    const answered = endings.flat().filter(({ text }) => text.includes('You said')).length;
    const prompts = world.prompts().filter(({ text }) => text.endsWith(`Greet team ${n}`)).length;
    expect(prompts).toBeGreaterThanOrEqual(answered);
    expect(prompts).toBeLessThanOrEqual(one.due.length);
    expect(runs.map(({ id, threadId }) => id === threadId)).toEqual(one.due.map(() => n < 2));
  }
});

test('people list schedules, and only the creator or an approver removes one', async () => {
  const world = await online();
  const { sim, people } = world;
  const { asked, code } = await propose(world, { instruction: 'Post the CI status', cron: '0 9 * * 1-5' });
  const say = (words, from) => sim.say(words, { thread: asked, from });
  say(`approve ${code}`, people.colleague);
  await world.post(asked, 'Only Dana Whitfield can approve');
  say('hm, and on saturdays too', people.colleague);
  await world.post(asked, /You said.*saturdays/s);
  say(`approve ${code}`);
  await world.post(asked, '🗓️ Scheduled.');
  say('@artemis Show me the schedules, please');
  await world.post(asked, `${code}: Post the CI status (Ravi Menon) · cron 0 9 * * 1-5, next on`);
  say('cancel', people.colleague);
  await world.post(asked, `write "@artemis unschedule ${code}"`);
  say(`@artemis unschedule ${code}`, sim.addPerson({ name: 'Kim Lee' }));
  await world.post(asked, 'Only the person who asked');
  say(`unschedule ${code.toLowerCase()}.`, people.colleague);
  await world.post(asked, `The schedule ${code} is removed`);
  say('@artemis schedules');
  await world.post(asked, 'There are no schedules here');
});

test('a run has the rights that its creator has now, and a removal written while we were down comes first', async () => {
  const world = await online();
  const kept = await agree(world, { instruction: 'Greet A', cron: '0 9 1 1 *' });
  const removed = await agree(world, { instruction: 'Greet B', cron: '0 9 1 1 *' });
  await world.daemon.stop();
  world.configure({ allow: [], maxAgeHours: 10_000 });
  world.sim.say(`@artemis unschedule ${removed.code}`);
  world.leap(366 * 24 * HOUR);
  await world.start();
  const run = await until(() => runsOf(world, kept)[0], world.log);
  await world.post(run, 'You may no longer instruct me');
  expect([runsOf(world, removed), world.prompts().length]).toEqual([[], 2]);
});

test('a bot runs a schedule in the personal chat where it was asked', async () => {
  const world = await online({}, createBotWorld);
  const at = new Date(world.now() + HOUR).toISOString();
  const { owner } = world.people;
  const told = (words) => until(() => world.sim.posts.find(({ text }) => words.test(text)), world.log);
  world.bot.tell(script({ call: 'schedule', args: { instruction: 'Look again', at } }, { say: 'Asked.' }), owner);
  await world.bot.click(await told(/🗓️ May I/), 'Approve', owner);
  await told(/🗓️ Scheduled\./);
  await world.daemon.stop();
  world.leap(HOUR);
  await world.start();
  await told(/You said.*Look again/s);
});

test('a restored database repeats no run, and brings back no schedule that was removed', async () => {
  const world = await online({ teamsConfig: { maxAgeHours: 10_000 } });
  const kept = await agree(world, { instruction: 'Greet A', cron: '0 9 1 1 *' });
  const removed = await agree(world, { instruction: 'Greet B', cron: '0 10 1 1 *' });
  await world.daemon.stop();
  const copy = `${world.scratch}/copy`;
  cpSync(world.state(), copy, { recursive: true });
  const removal = world.sim.say(`@artemis please delete the schedule ${removed.code}`);
  world.leap(366 * 24 * HOUR);
  const daemon = await world.start();
  await world.post(removal, 'is removed');
  await world.post(await until(() => runsOf(world, kept)[0], world.log), 'You said');
  await daemon.stop();

  rmSync(world.state(), { recursive: true });
  cpSync(copy, world.state(), { recursive: true });
  await world.start();
  await world.settle();
  expect([runsOf(world, kept).length, runsOf(world, removed).length]).toEqual([1, 0]);
});

test('deleting its instruction withdraws a proposal, and a schedule outlives its thread', async () => {
  const world = await online({ teamsConfig: { maxAgeHours: 1 } });
  const { sim } = world;
  const withdrawn = await propose(world, { instruction: 'Greet A', cron: '0 9 * * *' });
  sim.remove(withdrawn.asked);
  const cron = `0 0 1 ${((new Date(world.now()).getUTCMonth() + 2) % 12) + 1} *`;
  const { asked, code } = await agree(world, { instruction: 'Greet B', cron });
  expect((await world.post(sim.say('@artemis schedules'), code)).text).not.toContain(withdrawn.code);
  await world.daemon.stop();
  sim.remove(asked);
  world.leap(100 * 24 * HOUR);
  await world.start();
  await until(() => sim.posts.find(({ text }) => /was deleted.*I missed the run.*Greet B/s.test(text)), world.log);
});
