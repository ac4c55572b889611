import type { Log } from '../../daemon/log.ts';
import { explain } from '../../runtime/problem.ts';
import { HOUR, MINUTE, SECOND, SideWork, sleep } from '../../runtime/time.ts';
import { type Channel, conversationOf } from '../address.ts';
import { imageOf } from '../attachment.ts';
import { asTeamsError, backOffMs, TeamsError } from '../errors.ts';
import { readImage, readSnippet } from '../graph/messages.ts';
import type { Batch, Image, Listener, Source, TeamsEvent } from '../teams.ts';
import type { Us } from './activity.ts';
import type { Connector } from './connector.ts';
import type { GraphHistory } from './graph-history.ts';
import { type ClickCheck, type Inbox, Receiver } from './inbox.ts';

/** How often a watched conversation, and any other channel, is declared heard, so that time can run out in it. */
const BEAT_MS = 5 * SECOND;
const IDLE_BEAT_MS = MINUTE;
/** A pause this long means that the machine slept, and that Teams could not reach us. */
const SLEPT_MS = MINUTE;
const MAX_RETRY_MS = 5 * MINUTE;
/** One thread that can never be read must not turn the catch-up into polling. */
const PARTIAL_ATTEMPTS = 5;

/** Hands the listener what was pushed, what was missed while we were away, and the passing of time: one batch at a time. */
export class PushSource implements Source {
  /** The channels being read through Graph, each with what has been pushed there since the read began. */
  readonly #reading = new Map<string, TeamsEvent[]>();
  readonly #read: Batch[] = [];
  /** The channels whose catch-up has neither succeeded nor been given up. */
  readonly #behind = new Set<string>();
  readonly #tasks = new SideWork();
  #receives = false;

  constructor(
    private readonly connector: Connector,
    private readonly inbox: Inbox,
    private readonly history: GraphHistory,
    private readonly log: Log,
  ) {}

  readonly now: Source['now'] = () => this.connector.now();
  readonly thread: Source['thread'] = (address) => this.history.thread(address);
  readonly snippet: Source['snippet'] = (src) => readSnippet(this.history, src);

  async image(src: string): Promise<Image> {
    const bytes = await this.connector.attachment(src);
    return bytes ? imageOf(bytes) : readImage(this.history, src);
  }

  /** Where activities come in. Only a process that has asked for this hears anything. */
  receiver(us: Us, check: ClickCheck): Receiver {
    this.#receives = true;
    return new Receiver(us, this.inbox, check, this.log);
  }

  async listen(listener: Listener, signal: AbortSignal): Promise<void> {
    const { inbox, connector } = this;
    // The inbox holds instructions, which are the daemon's to take.
    while (!this.#receives && !signal.aborted) await sleep(HOUR, signal);
    await this.#open(listener, signal);
    const beat = { watched: -Infinity, idle: -Infinity, wall: Date.now() };
    while (!signal.aborted) {
      this.#tasks.check();
      if (Date.now() - beat.wall > SLEPT_MS) this.#catchUpEverywhere(listener, signal);
      beat.wall = Date.now();
      if (!connector.http.clock.trusted) await connector.readClock();
      // Taken first: only what is heard after this moment may vouch for it.
      const readAt = connector.now();
      if ((await this.#hearPushed(listener)) || (await this.#hearMissed(listener))) continue;
      const now = performance.now();
      if (now - beat.watched < BEAT_MS) {
        await inbox.changed.wait(BEAT_MS - (now - beat.watched), signal);
        continue;
      }
      const idleToo = now - beat.idle >= IDLE_BEAT_MS;
      Object.assign(beat, { watched: now }, idleToo && { idle: now });
      if (idleToo) inbox.prune();
      const channels = idleToo ? listener.channels.map(({ channelId }) => channelId) : [];
      const watched = listener.watches().map(({ address }) => conversationOf(address));
      for (const conversation of new Set([...channels, ...watched])) {
        // Time runs out only by Teams' clock.
        if (!this.#reading.has(conversation) && connector.http.clock.trusted)
          await listener.hear({ conversation, events: [], readAt, complete: true });
      }
    }
  }

  /** Signing in shows Teams' clock, and a new channel's floor is set by that and by nothing later. */
  async #open(listener: Listener, signal: AbortSignal): Promise<void> {
    const { connector, inbox } = this;
    const begun = performance.now();
    for (let failures = 0; !signal.aborted; ) {
      const error = await connector.tokens.get().then(() => null, asTeamsError);
      if (!error) break;
      for (const { channelId } of listener.channels) listener.trouble(channelId, error);
      await sleep(backOffMs(++failures), signal);
    }
    if (signal.aborted) return;
    const written = inbox.pending().map(({ event }) => (event.type === 'message' ? event.message.createdAt : Infinity));
    const readAt = Math.floor(Math.min(connector.now() - (performance.now() - begun), ...written)) - 1;
    this.#catchUpEverywhere(listener, signal);
    for (const { channelId } of listener.channels) {
      await listener.hear({ conversation: channelId, events: [], readAt, complete: false, early: true });
    }
  }

  async #hearPushed(listener: Listener): Promise<boolean> {
    const pending = this.inbox.pending();
    const conversation = pending[0]?.conversation;
    if (conversation === undefined) return false;
    const arrivals = pending.filter((one) => one.conversation === conversation);
    const events = arrivals.map(({ event }) => event);
    const meanwhile = this.#reading.get(conversation);
    meanwhile?.push(...events);
    const readAt = this.connector.now();
    await listener.hear({ conversation, events, readAt, complete: false, early: meanwhile !== undefined });
    this.inbox.heard(arrivals.map(({ id }) => id));
    return true;
  }

  async #hearMissed(listener: Listener): Promise<boolean> {
    const batch = this.#read.shift();
    if (!batch) return false;
    // Again, and last: they may edit or delete a message that only this read has brought.
    const pushed = this.#reading.get(batch.conversation) ?? [];
    this.#reading.delete(batch.conversation);
    await listener.hear({ ...batch, events: [...batch.events, ...pushed] });
    return true;
  }

  #catchUpEverywhere(listener: Listener, signal: AbortSignal): void {
    for (const channel of listener.channels) {
      const { channelId } = channel;
      if (this.#behind.has(channelId)) continue;
      this.#behind.add(channelId);
      void this.#tasks.add(this.#catchUp(channel, listener, signal)).then(() => this.#behind.delete(channelId));
    }
  }

  /** Jobs wait for the first attempt only. */
  async #catchUp(channel: Channel, listener: Listener, signal: AbortSignal): Promise<void> {
    const conversation = channel.channelId;
    const { history, connector, inbox, log } = this;
    // Pushed messages move the cursor on, past what is still to be found.
    const cursor = listener.cursor(conversation);
    for (let attempt = 1; !signal.aborted; attempt++) {
      this.#reading.set(conversation, []);
      const result = await history.catchUp(channel, cursor, listener).catch(asTeamsError);
      if (signal.aborted) return;
      const failed = result instanceof TeamsError;
      this.#read.push(
        failed ? { conversation, events: [], readAt: connector.now(), complete: result.lasting } : result,
      );
      inbox.changed.ring();
      if (failed && attempt === 1) {
        const fate = result.lasting ? 'is lost' : 'must wait';
        log(
          `Graph cannot read ${conversation}, so what was written while the bot was down ${fate}. ${explain(result)}`,
        );
      }
      if (failed ? result.lasting : result.complete || attempt >= PARTIAL_ATTEMPTS) return;
      await sleep(Math.min(15 * SECOND * attempt, MAX_RETRY_MS), signal);
    }
  }
}
