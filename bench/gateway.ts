import { setTimeout as sleep } from 'node:timers/promises';
import { projectAt } from '../src/config/project.ts';
import { newCode } from '../src/requests/request.ts';
import { DAY, HOUR } from '../src/runtime/time.ts';
import { Store } from '../src/store/store.ts';
import { APP_SCOPES, connectTo } from '../test/gateway/client.ts';
import { createWorld } from '../test/support/world.ts';
import { ms, percentile, type Row } from './figures.ts';

const WARM_UP = 4;
const SAMPLES = 15;
/** Longer than Graph's pacing on the world's fast clock, so that no measured call waits for it. */
const REST_MS = 160;

/** Preloaded into the server: reports when each call to Graph began and ended, on a clock that processes share. */
const TIME_GRAPH = `import { subscribe } from 'node:diagnostics_channel';
const now = () => String(process.hrtime.bigint());
subscribe('http.client.request.start', ({ request }) => {
  const from = now();
  request.once('response', () => console.error('graph', from, now()));
});`;

/** The median round trip of each tool through the official client, less the time that Graph took meanwhile. */
export async function measureGateway(): Promise<Row[]> {
  const [few, many] = [await measureWith(100), await measureWith(100_000)];
  return [...few].map(([tool, time]) => ({
    measure: `msteams_${tool} beyond Graph's time, 100 → 100,000 stored (median)`,
    value: `${time} → ${many.get(tool)}`,
    target: 'under 10 ms',
  }));
}

async function measureWith(stored: number): Promise<Map<string, string>> {
  const world = await createWorld({ speed: 20, sim: { throttle: false } });
  const store = new Store(projectAt(world.root).state);
  const target_user_id = world.people.colleague.id;
  world.sim.az.scopes = APP_SCOPES;
  fill(store, stored, world.sim.chatWith(world.people.colleague));
  const server = await connectTo(world, {
    MSTEAMS_ALLOWED_USER_IDS: target_user_id,
    MSTEAMS_NOTIFICATION_DRY_RUN: 'false',
    MSTEAMS_MAX_MESSAGES_PER_HOUR: '1000',
    NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(TIME_GRAPH)}`,
  });

  const times = new Map<string, number[]>();
  async function timed(tool: string, input: object): Promise<Record<string, unknown>> {
    const from = Number(process.hrtime.bigint());
    const result = (await server.call(tool, input)) as Record<string, unknown>;
    const to = Number(process.hrtime.bigint());
    if (!['ok', 'success'].includes(String(result.status))) throw new Error(`${tool}: ${JSON.stringify(result)}`);
    // A look-up calls nothing in Graph, so a poll that runs beside it is not taken off.
    const sends = 'delivered' in result;
    if (sends) await sleep(10);
    times.set(tool, [
      ...(times.get(tool) ?? []),
      (to - from - (sends ? graphNs(server.output.stderr, from, to) : 0)) / 1e6,
    ]);
    return result;
  }
  /** With no request open there is no poll, whose pacing the next question would wait for. */
  async function rest(): Promise<void> {
    store.run("UPDATE requests SET state = 'expired' WHERE state = 'open' AND conversation IS NOT NULL");
    await sleep(REST_MS);
  }

  try {
    for (let round = 0; round < WARM_UP + SAMPLES; round++) {
      const title = 'Deploy the billing service';
      await timed('health_check', {});
      await timed('send_notification', {
        target_type: 'user',
        target_id: target_user_id,
        title,
        message: title,
        severity: 'info',
      });
      await rest();
      const { request_id } = await timed('ask_user', { target_user_id, question: `${title}?` });
      await timed('get_user_reply', { request_id, target_user_id });
      await rest();
      const { approval_id } = await timed('request_approval', { target_user_id, title, description: title });
      await timed('get_approval', { approval_id });
      await rest();
    }
  } finally {
    await server.close();
    store.close();
    await world.close();
  }
  return new Map([...times].map(([tool, all]) => [tool, ms(percentile(all.slice(WARM_UP), 0.5))]));
}

/** How much of the span had a call to Graph in flight. Calls that overlap count once. */
function graphNs(log: string, from: number, to: number): number {
  const spans = [...log.matchAll(/^graph (\d+) (\d+)$/gm)].map(
    ([, start, end]) => [Number(start), Number(end)] as const,
  );
  let total = 0;
  let reached = from;
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    total += Math.max(0, Math.min(end, to) - Math.max(start, reached));
    reached = Math.max(reached, end);
  }
  return total;
}

/** The worst case: nine in ten were answered in the one chat, and use up its codes. The rest are open dry runs. */
function fill(store: Store, count: number, chatId: string): void {
  const address = { kind: 'chat', chatId };
  const detail = JSON.stringify({ type: 'question', address, responders: [], origin: { target: 'someone' } });
  const draft = JSON.stringify({
    address,
    post: { kind: 'request', blocks: [{ type: 'text', text: 'x'.repeat(200) }] },
  });
  const at = Date.now() - HOUR;
  store.transaction(() => {
    for (let n = 0; n < count; n++) {
      const live = n % 10 > 0;
      const post = live
        ? store.run(
            `INSERT INTO posts (uid, conversation, lane, urgent, kind, address, draft, owner, state, max_bytes, message_id, sent_at, touched_at)
             VALUES (?, ?, ?, 1, 'request', ?, ?, 'gone', 'sent', 1, ?, ?, ?)`,
            ...[`post ${n}`, chatId, chatId, JSON.stringify(address), draft, String(n), at, at],
          ).id
        : null;
      store.run(
        `INSERT INTO requests (id, code, requester, conversation, post, state, detail, expires_at, created_at, closed_at)
         VALUES (?, ?, 'client', ?, ?, ?, ?, ?, ?, ?)`,
        ...[`request ${n}`, newCode(), live ? chatId : null, post, live ? 'answered' : 'open', detail],
        ...[at + DAY, at, live ? at : null],
      );
    }
  });
}
