import type { Log } from '../../daemon/log.ts';
import { explain } from '../../runtime/problem.ts';
import { MINUTE, SECOND, SideWork, sleep } from '../../runtime/time.ts';
import { conversationOf } from '../address.ts';
import { asTeamsError, backOffMs, TeamsError } from '../errors.ts';
import type { Batch, Listener, TeamsEvent } from '../teams.ts';
import type { Connector } from './connector.ts';
import type { GraphHistory } from './graph-history.ts';
import type { Inbox } from './inbox.ts';

/** How often a watched conversation, and any other channel, is declared heard, so that time can run out in it. */
const BEAT_MS = 5 * SECOND;
const IDLE_BEAT_MS = MINUTE;
/** A pause this long means that the machine slept, and that Teams could not reach us. */
const SLEPT_MS = MINUTE;
const MAX_RETRY_MS = 5 * MINUTE;
/** One thread that can never be read must not turn the catch-up into polling. */
const PARTIAL_ATTEMPTS = 5;

interface Parts {
  connector: Connector;
  inbox: Inbox;
  history: GraphHistory;
  log: Log;
}

/** Hands the listener what was pushed, what was missed while we were away, and the passing of time: one batch at a time. */
export class BotEventSource {
  /** The channels being read through Graph, each with what has been pushed there since the read began. */
  readonly #reading = new Map<string, TeamsEvent[]>();
  readonly #read: Batch[] = [];
  /** The channels whose catch-up has neither succeeded nor been given up. */
  readonly #behind = new Set<string>();
  readonly #tasks = new SideWork();

  constructor(
    private readonly parts: Parts,
    private readonly listener: Listener,
    private readonly signal: AbortSignal,
  ) {}

  async run(): Promise<void> {
    const { inbox, connector } = this.parts;
    await this.#open();
    const beat = { watched: -Infinity, idle: -Infinity, wall: Date.now() };
    while (!this.signal.aborted) {
      this.#tasks.check();
      if (Date.now() - beat.wall > SLEPT_MS) this.#catchUpEverywhere();
      beat.wall = Date.now();
      if (!connector.clock.trusted) await connector.readClock();
      // Taken first: only what is heard after this moment may vouch for it.
      const readAt = this.parts.connector.now();
      if ((await this.#hearPushed()) || (await this.#hearMissed())) continue;
      const now = performance.now();
      if (now - beat.watched < BEAT_MS) {
        await inbox.changed.wait(BEAT_MS - (now - beat.watched), this.signal);
        continue;
      }
      const idleToo = now - beat.idle >= IDLE_BEAT_MS;
      Object.assign(beat, { watched: now }, idleToo && { idle: now });
      if (idleToo) inbox.prune();
      const channels = idleToo ? this.listener.channels.map(({ channelId }) => channelId) : [];
      const watched = this.listener.watches().map(({ address }) => conversationOf(address));
      for (const conversation of new Set([...channels, ...watched])) {
        // Time runs out only by Teams' clock.
        if (!this.#reading.has(conversation) && connector.clock.trusted)
          await this.listener.hear({ conversation, events: [], readAt, complete: true });
      }
    }
  }

  /** Signing in shows Teams' clock, and a new channel's floor is set by that and by nothing later. */
  async #open(): Promise<void> {
    const { connector, inbox } = this.parts;
    const begun = performance.now();
    for (let failures = 0; !this.signal.aborted; ) {
      const error = await connector.tokens.get().then(() => null, asTeamsError);
      if (!error) break;
      for (const { channelId } of this.listener.channels) this.listener.trouble(channelId, error);
      await sleep(backOffMs(++failures), this.signal);
    }
    if (this.signal.aborted) return;
    const written = inbox.pending().map(({ event }) => (event.type === 'message' ? event.message.createdAt : Infinity));
    const readAt = Math.floor(Math.min(connector.now() - (performance.now() - begun), ...written)) - 1;
    this.#catchUpEverywhere();
    for (const { channelId } of this.listener.channels) {
      await this.listener.hear({ conversation: channelId, events: [], readAt, complete: false, early: true });
    }
  }

  async #hearPushed(): Promise<boolean> {
    const pending = this.parts.inbox.pending();
    const conversation = pending[0]?.conversation;
    if (conversation === undefined) return false;
    const arrivals = pending.filter((one) => one.conversation === conversation);
    const events = arrivals.map(({ event }) => event);
    const meanwhile = this.#reading.get(conversation);
    meanwhile?.push(...events);
    const readAt = this.parts.connector.now();
    await this.listener.hear({ conversation, events, readAt, complete: false, early: meanwhile !== undefined });
    this.parts.inbox.heard(arrivals.map(({ id }) => id));
    return true;
  }

  async #hearMissed(): Promise<boolean> {
    const batch = this.#read.shift();
    if (!batch) return false;
    // Again, and last: they may edit or delete a message that only this read has brought.
    const pushed = this.#reading.get(batch.conversation) ?? [];
    this.#reading.delete(batch.conversation);
    await this.listener.hear({ ...batch, events: [...batch.events, ...pushed] });
    return true;
  }

  #catchUpEverywhere(): void {
    for (const { channelId } of this.listener.channels) {
      if (this.#behind.has(channelId)) continue;
      this.#behind.add(channelId);
      void this.#tasks.add(this.#catchUp(channelId)).then(() => this.#behind.delete(channelId));
    }
  }

  /** Jobs wait for the first attempt only. */
  async #catchUp(conversation: string): Promise<void> {
    const { history, connector, inbox, log } = this.parts;
    // Pushed messages move the cursor on, past what is still to be found.
    const cursor = this.listener.cursor(conversation);
    for (let attempt = 1; !this.signal.aborted; attempt++) {
      this.#reading.set(conversation, []);
      const result = await history.catchUp(this.listener, conversation, cursor, this.signal).catch(asTeamsError);
      if (!result) return;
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
      await sleep(Math.min(15 * SECOND * attempt, MAX_RETRY_MS), this.signal);
    }
  }
}
