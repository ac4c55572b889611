import { script } from '../support/world.ts';
import { matterIn } from './oracle/record.ts';

const MINUTE = 60_000;
/** A repeating schedule is removed after this many runs. */
const RUNS = 3;
/** How long people wait for the next of them. */
const PATIENCE_MS = 60 * MINUTE;

/** People who have things run later, or every quarter of an hour. */
export function schedulesIn(world, daemon) {
  const { sim, channels, members, later, tally } = world;
  const chance = world.chance('schedules');
  const plans = new Map();
  const awaited = new Set();

  function once() {
    // Far enough ahead for the instruction to get through the queue.
    const dueAt = (Math.floor(world.now() / MINUTE) + 40 + chance.below(20)) * MINUTE;
    later(dueAt - world.now() + chance.below(5000), () => chance.oneIn(3) && daemon.strike('as a schedule is due'));
    return { dueAt, when: { at: new Date(dueAt).toISOString() } };
  }
  const timing = chance.player(
    {
      'schedule for one run': [1, once],
      'schedule that repeats': [1, () => ({ wanted: RUNS, when: { cron: '*/15 * * * *', timeZone: 'UTC' } })],
    },
    tally,
  );
  const answer = chance.player(
    {
      'schedule approved': [6, (post, code) => world.click(post, code)],
      'schedule rejected': [1, (post, code) => sim.say(`reject ${code}`, { thread: post })],
    },
    tally,
  );

  return {
    begin() {
      const plan = { name: `plan${plans.size + 1}`, runs: 0, ...timing() };
      const steps = [
        { call: 'schedule', args: { instruction: `do ${plan.name}`, ...plan.when } },
        { say: 'Proposed.' },
      ];
      plan.root = sim.say(script(...steps), { channel: chance.pick(channels), from: chance.pick(members) });
      plans.set(plan.name, plan);
    },

    read(post) {
      const plan = plans.get(matterIn(post.conversation.find(post.threadId).html));
      if (!plan) return;
      const { text } = post;
      const code = /reply "?approve (\w{4})/.exec(text)?.[1];
      plan.heardAt = world.now();
      plan.code ??= code;
      if (code) later(Math.max(0, post.visibleAt - world.now()) + chance.below(5000), () => answer(post, code));
      if (plan.wanted && text.startsWith('🗓️ Scheduled.')) awaited.add(plan);
      if (text.startsWith('🗓️ Scheduled by') && ++plan.runs === plan.wanted) {
        awaited.delete(plan);
        sim.say(`@artemis unschedule ${plan.code}`, { thread: plan.root, from: plan.root.from });
      }
    },

    act: () => [...awaited].some(({ heardAt }) => world.now() - heardAt < PATIENCE_MS),

    witnessed: () => ({ plans }),
  };
}
