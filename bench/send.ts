import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sleep } from '../src/runtime/time.ts';
import { createWorld } from '../test/support/world.ts';
import { ms, percentile, type Row } from './figures.ts';

const RUNS = 5;
const DRAFTS = {
  short: 'Standup has moved to 10am.',
  long: '<p>The <b>release</b> has moved to Friday, and <code>main</code> is frozen until then.</p>'.repeat(180),
};

/** Approves at once, and notes how long its process lived, so that this can be taken off. */
const REVIEWER = `
const fs = require('node:fs');
fs.readFileSync(0);
console.log('APPROVED');
fs.writeFileSync(process.env.REVIEW_TIME, String(performance.now()));
`;

/** From the start of `send` to the message's arrival in the simulator, and to the exit, less the reviewer's time. */
export async function measureSend(): Promise<Row[]> {
  const world = await createWorld({ speed: 1 });
  const env = { REVIEW_TIME: join(world.scratch, 'review-time') };
  world.write('reviewer.cjs', REVIEWER);
  world.configure({}, { copilotCommand: [process.execPath, world.path('reviewer.cjs')] });
  const arrivals: number[] = [];
  world.sim.onChange(() => arrivals.push(performance.now()));
  const rows = [];
  try {
    for (const [size, message] of Object.entries(DRAFTS)) {
      const [arrived, exited]: [number[], number[]] = [[], []];
      for (let run = 0; run < RUNS; run++) {
        // Graph takes one post a second from a user.
        await sleep(1500);
        arrivals.length = 0;
        const start = performance.now();
        const result = await world.run(['send', '--to', 'Alice', '--reason', 'news'], { env, input: message });
        if (result.code !== 0 || !arrivals[0]) throw new Error(`send failed: ${result.stderr}`);
        const uncounted = start + Number(readFileSync(env.REVIEW_TIME, 'utf8'));
        arrived.push(arrivals[0] - uncounted);
        exited.push(performance.now() - uncounted);
      }
      const draft = `Send, ${size} draft (${message.length.toLocaleString('en')} characters), without the reviewer`;
      rows.push(
        { measure: `${draft}: in the notes`, value: ms(percentile(arrived, 0.5)) },
        { measure: `${draft}: labelled and exited`, value: ms(percentile(exited, 0.5)) },
      );
    }
    return rows;
  } finally {
    await world.close();
  }
}
