import { SECOND, SideWork, sleep } from '../../runtime/time.ts';
import { conversationOf } from '../address.ts';
import { backOffMs, TeamsError } from '../errors.ts';
import type { Listener, TeamsEvent, Watch } from '../teams.ts';
import { ChannelReader, type Reading } from './channel-reader.ts';
import type { GraphClient } from './client.ts';
import { pollDelayMs } from './pace.ts';
import { mergeWatches, readWatched } from './watched.ts';

/** How soon a waiting loop notices that its conversation has come alive. */
const GLANCE_MS = SECOND;

/** Polls each channel, and each other conversation while something in it is watched, in a loop of its own. */
export async function poll(graph: GraphClient, listener: Listener, signal: AbortSignal): Promise<void> {
  const readers = new Map(listener.channels.map((one) => [one.channelId, new ChannelReader(graph, one, listener)]));
  const running = new Set<string>();
  const tasks = new SideWork();

  async function follow(conversation: string): Promise<void> {
    const reader = readers.get(conversation);
    for (let failures = 0; !signal.aborted; ) {
      const startedAt = performance.now();
      const watches = mergeWatches(
        listener.watches().filter(({ address }) => conversationOf(address) === conversation),
      );
      if (!reader && !watches.length) return;
      try {
        const { events, readAt, error } = await (reader ? reader.read(watches) : readElsewhere(graph, watches));
        if (signal.aborted) return;
        await listener.hear({ conversation, events: events.sort(inOrder), readAt, complete: !error });
        if (error) listener.trouble(conversation, error);
        failures = 0;
      } catch (error) {
        if (!(error instanceof TeamsError)) throw error;
        listener.trouble(conversation, error);
        await sleep(error.retryAfterMs ?? backOffMs(++failures), signal);
      }
      while (!signal.aborted) {
        const left = startedAt + pollDelayMs(listener.quietMs(conversation), listener.intervalMs) - performance.now();
        if (left <= 0) break;
        await sleep(Math.min(left, GLANCE_MS), signal);
      }
    }
  }

  while (!signal.aborted) {
    tasks.check();
    for (const conversation of [...readers.keys(), ...listener.watches().map((one) => conversationOf(one.address))]) {
      if (running.has(conversation)) continue;
      running.add(conversation);
      void tasks.add(follow(conversation).then(() => running.delete(conversation)));
    }
    await sleep(GLANCE_MS, signal);
  }
}

async function readElsewhere(graph: GraphClient, watches: Watch[]): Promise<Reading> {
  const events: TeamsEvent[] = [];
  let readAt = Infinity;
  for (const watch of watches) {
    events.push(...(await readWatched(graph, watch)));
    readAt = Math.min(readAt, graph.now());
  }
  return { events, readAt };
}

function inOrder(a: TeamsEvent, b: TeamsEvent): number {
  const time = (event: TeamsEvent): number =>
    event.type === 'message' ? event.message.createdAt : event.type === 'verdict' ? event.at : 0;
  const id = (event: TeamsEvent): string => (event.type === 'message' ? event.message.id : '');
  return time(a) - time(b) || id(a).localeCompare(id(b));
}
