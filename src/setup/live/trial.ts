import { randomUUID } from 'node:crypto';
import { MAX_PART_BYTES } from '../../outbox/rows.ts';
import { Problem } from '../../runtime/problem.ts';
import { SECOND, sleep } from '../../runtime/time.ts';
import type { Address, Channel } from '../../teams/address.ts';
import { withRetries } from '../../teams/errors.ts';
import { ChannelReader } from '../../teams/graph/channel-reader.ts';
import type { GraphClient } from '../../teams/graph/client.ts';
import type { Message } from '../../teams/message.ts';
import { type Part, type Post, text } from '../../teams/post.ts';
import type { Receipt, Teams, TeamsEvent } from '../../teams/teams.ts';
import { SHOWS_WITHIN_MS } from '../../teams/teams.ts';
import { renderBlocks } from '../../teams/text/render.ts';
import { digest } from '../../teams/text/signature.ts';
import { sliceAt } from '../../teams/text/split.ts';

const LOOK_GAP_MS = 3 * SECOND;

export interface TrialSubject {
  name: string;
  channel: Channel;
  teams: Teams;
  /** Graph, as the daemon reads it. */
  graph: GraphClient;
  asBot: boolean;
  /** Has the person at the terminal do something in Teams, and resolves to whether they did. */
  ask?(request: string): Promise<boolean>;
}

export interface Sent extends Receipt {
  /** Its thread. */
  address: Address;
  part: Part;
}

/** A probe lacks something that it rests on. */
export class Inconclusive extends Problem {
  constructor(
    readonly code: 'not-shown' | 'not-tried' | 'disturbed',
    message: string,
  ) {
    super(message);
  }
}

/** A throttled call has not been carried out, so even a post may be repeated. */
export const unthrottled = <T>(call: () => Promise<T>): Promise<T> => withRetries(call, ['throttled'], {});

/** The test threads: posted through the daemon's sender, and read back through its reader. */
export class Trial {
  readonly #once = new Map<string, Promise<Sent>>();

  constructor(readonly subject: TrialSubject) {}

  thread(): Promise<Sent> {
    const words = '🩺 This thread tests how Teams treats my posts (teams-presence doctor --live). It needs no reply.';
    return this.#postOnce(words, async () => ({ kind: 'channel', ...this.subject.channel }));
  }

  /** Newer than the first thread, and older than the replies in it. */
  newerThread(): Promise<Sent> {
    const words = '🩺 This second test thread shows in which order Teams lists threads.';
    return this.#postOnce(words, () => this.thread().then(() => ({ kind: 'channel', ...this.subject.channel })));
  }

  plainReply(): Promise<Sent> {
    return this.#postOnce('A plain reply.', async () => {
      // Only the probes that need the newer thread report its failure.
      await Promise.allSettled([this.newerThread()]);
      return (await this.thread()).address;
    });
  }

  /** A signed notice that answers no message and mentions nobody, so every daemon passes over it. */
  part(post: Omit<Post, 'kind' | 'mentions'>, maxBytes = MAX_PART_BYTES): Part {
    const { html } = sliceAt(renderBlocks(post.blocks), 0, maxBytes);
    const signature = { name: this.subject.name, kind: 'notice', key: digest(randomUUID()), about: null } as const;
    return { post: { ...post, kind: 'notice' }, html, offset: 0, last: true, signature };
  }

  async reply(part: Part): Promise<Sent> {
    return this.#post((await this.thread()).address, part);
  }

  edit({ address, id }: Sent, words: string): Promise<void> {
    return unthrottled(() => this.subject.teams.sender.edit(address, id, this.part({ blocks: [text(words)] })));
  }

  /** Polls until `pick` finds something in what a daemon that watches this post would hear, or the time is up. */
  async hear<T>(sent: Sent, pick: (events: TeamsEvent[]) => T | undefined): Promise<T | undefined> {
    const { graph, channel } = this.subject;
    const watch = { address: sent.address, messageIds: [sent.id], since: 0 };
    for (const end = performance.now() + SHOWS_WITHIN_MS; ; await sleep(LOOK_GAP_MS)) {
      const isLast = performance.now() >= end;
      const found = await unthrottled(async () => {
        const { events, error } = await new ChannelReader(graph, channel, SHOWS_WITHIN_MS).read([watch], null);
        const picked = pick(events);
        if (error && picked === undefined) throw error;
        return picked;
      });
      if (found !== undefined || isLast) return found;
    }
  }

  async readBack(sent: Sent): Promise<Message> {
    const message = await this.hear(sent, (events) => messageIn(events, sent));
    if (!message) throw new Inconclusive('not-shown', 'Teams took the post, but does not show it.');
    return message;
  }

  /** A failure is kept too: a post that Teams did not confirm may be there all the same. */
  #postOnce(words: string, where: () => Promise<Address>): Promise<Sent> {
    const sent = this.#once.get(words) ?? where().then((to) => this.#post(to, this.part({ blocks: [text(words)] })));
    this.#once.set(words, sent);
    return sent;
  }

  async #post(to: Address, part: Part): Promise<Sent> {
    const receipt = await unthrottled(() => this.subject.teams.sender.post(to, part));
    return { ...receipt, address: { threadId: receipt.id, ...to } as Address, part };
  }
}

export function messageIn(events: TeamsEvent[], { id }: Sent): Message | undefined {
  return events.flatMap((event) => (event.type === 'message' && event.message.id === id ? event.message : []))[0];
}

export interface Outcome {
  /** `warning`: the daemon works, with a loss. `failed`: it cannot keep a promise here. */
  status: 'ok' | 'warning' | 'failed';
  result: string;
  /** Goes into bug reports, so it never holds anything that Teams or the config says. */
  meaning: string;
}

export type Probe = (trial: Trial) => Promise<Outcome>;

const outcome =
  (status: Outcome['status']) =>
  (result: string, meaning: string): Outcome => ({ status, result, meaning });
export const ok = outcome('ok');
export const warning = outcome('warning');
export const failed = outcome('failed');
