import { INTERVAL, startPolling } from '../test/support/polling.ts';
import { seededRandom } from '../test/support/random.ts';
import { mean, type Row, seconds } from './figures.ts';

type Rig = Awaited<ReturnType<typeof startPolling>>;
type Message = ReturnType<Rig['sim']['say']>;

const MINUTE = 60_000;
/** With five replies to a thread, this makes a page of 50 threads 390 KB. */
const WORDS = 62;

async function inChannel<T>(options: object, use: (rig: Rig, roots: Message[]) => Promise<T>): Promise<T> {
  const rig = await startPolling(options);
  try {
    return await use(rig, rig.history(300, 5, WORDS));
  } finally {
    await rig.close();
  }
}

/** Ten conversations of three instructions, one a minute, each acknowledged and answered. */
async function converse(rig: Rig): Promise<{ megabytes: string; wait: string }> {
  const random = seededRandom(1);
  const waits: number[] = [];
  await rig.run(MINUTE);
  const [bytes, start, others] = [rig.bytes, rig.now(), rig.watches];
  for (let thread: Message | undefined; waits.length < 30; ) {
    const message = rig.sim.say('<p>@artemis why did the build fail?</p>', waits.length % 3 ? { thread } : {});
    thread = message;
    waits.push(await rig.waitFor(message));
    rig.watches = [...others];
    rig.watch(message);
    rig.sim.say('<p>👋 On it.</p>', { thread });
    await rig.run(20_000 + 20_000 * random());
    rig.sim.say(`<p>${'word '.repeat(WORDS)}</p>`, { thread });
    rig.watches.at(-1).messageIds = [];
    await rig.run(20_000 + 20_000 * random());
  }
  const perMinute = ((rig.bytes - bytes) * MINUTE) / (rig.now() - start);
  return { megabytes: `${(perMinute / 1e6).toFixed(2)} MB`, wait: seconds(mean(waits)) };
}

/** The longest wait of an edit, which moves no thread, in a thread some 30 places down. */
async function slowestEdit(rig: Rig, roots: Message[]): Promise<string> {
  const random = seededRandom(2);
  const reply = rig.sim.replies(roots[285])[0];
  const waits: number[] = [];
  await rig.run(MINUTE);
  while (waits.length < 30) {
    await rig.run(1 + 3000 * random());
    rig.sim.edit(reply, `@artemis look ${waits.length}`);
    waits.push(await rig.waitFor(reply));
  }
  return seconds(Math.max(...waits));
}

/** Three jobs that have been acknowledged, and go on beside the conversation. */
async function besideThreeJobs(rig: Rig): Promise<string> {
  for (let n = 0; n < 3; n++) {
    const thread = rig.sim.say('@artemis work');
    rig.sim.say('👋', { thread });
    rig.watch(thread);
  }
  return (await converse(rig)).wait;
}

/** An idle channel with a request of yesterday in every eighth thread. */
async function withOpenRequests(rig: Rig, roots: Message[]): Promise<string> {
  const requests = roots.filter((_, n) => n % 8 === 0).map((root) => rig.sim.replies(root)[4]);
  for (const request of requests) rig.watch(request);
  rig.live = false;
  await rig.run(2 * MINUTE + 7000);
  const start = rig.now();
  for (const request of requests) rig.sim.react(request, '👍');
  await rig.run(10 * MINUTE);
  const slowest = Math.max(...requests.map((request) => rig.heardAt(request, 'verdict') - start));
  await rig.run(10 * MINUTE);
  const [later, laterBytes] = [rig.sim.requests.length, rig.bytes];
  await rig.run(20 * INTERVAL);
  const cost = `${((rig.sim.requests.length - later) / 20).toFixed(1)} requests, ${((rig.bytes - laterBytes) / 20e6).toFixed(2)} MB`;
  return `${cost}; ${seconds(slowest)}`;
}

/** In simulated time: the product's polling loop in a channel of 300 threads, at Graph's pace. */
export async function measurePolling(): Promise<Row[]> {
  const rows: Row[] = [];
  for (const [order, target] of Object.entries({ activity: '1.2 MB', creation: '2.4 MB' })) {
    const { megabytes, wait } = await inChannel({ order }, converse);
    rows.push(
      { measure: `By ${order}: read in a live minute`, value: megabytes, target },
      { measure: `By ${order}: wait in a live conversation, mean`, value: wait, target: '1.5 s' },
      {
        measure: `By ${order}: the same beside three jobs, with no reply counts`,
        value: await inChannel({ order, omitRepliesCount: true }, besideThreeJobs),
        target: '1.5 s',
      },
      {
        measure: `By ${order}: longest wait of an edit in the first 50 threads`,
        value: await inChannel({ order }, slowestEdit),
        target: '30 s',
      },
      {
        measure: `By ${order}: an idle interval with 38 open requests; the slowest 👍`,
        value: await inChannel({ order }, withOpenRequests),
      },
    );
  }
  return rows;
}
