import type { Log } from '../../daemon/log.ts';
import { type Bell, HOUR, MINUTE, SECOND, SideWork, sleep } from '../../runtime/time.ts';
import { conversationOf } from '../address.ts';
import { imageOf } from '../attachment.ts';
import { asTeamsError, backOffMs } from '../errors.ts';
import { readImage, readSnippet } from '../graph/messages.ts';
import type { Image, Listener, Source } from '../teams.ts';
import { CatchUp } from './catch-up.ts';
import type { Connector } from './connector.ts';
import { readSentFile } from './files.ts';
import type { GraphHistory } from './graph-history.ts';
import type { Inbox } from './inbox.ts';

/** How often a watched conversation, and any other channel, is declared heard, so that time can run out in it. */
const BEAT_MS = 5 * SECOND;
const IDLE_BEAT_MS = MINUTE;
/** A pause this long means that the machine slept, and that Teams could not reach us. */
const SLEPT_MS = MINUTE;
/** How long the first catch-up waits for a link, which would otherwise need a second one at once. */
const OPENING_MS = 5 * SECOND;

/** A way for activities that we keep open ourselves, and that therefore knows its gaps. */
export interface Link {
  /** Whether every activity would reach us now. */
  readonly whole: boolean;
  /** Whether its first attempts are still under way. */
  readonly opening: boolean;
  /** How many gaps have ended. */
  readonly gaps: number;
  readonly changed: Bell;
  run(signal: AbortSignal): Promise<void>;
}

/** Hands the listener what was pushed, what was missed while we were away, and the passing of time: one batch at a time. */
export class PushSource implements Source {
  /** Hears why a channel's catch-up has failed, and null when it has not. */
  onCatchUp: (channelId: string, error: Error | null) => void = () => undefined;
  /** By channel. */
  readonly #catchUps = new Map<string, CatchUp>();
  readonly #tasks = new SideWork();
  #receives = false;
  #link: Link | undefined;

  constructor(
    private readonly connector: Connector,
    private readonly inbox: Inbox,
    private readonly history: GraphHistory,
    private readonly log: Log,
  ) {}

  readonly now: Source['now'] = () => this.connector.now();
  readonly thread: Source['thread'] = (address) => this.history.thread(address);
  readonly file: Source['file'] = (file, where) => readSentFile(file, where, this.history.asUser);
  readonly reread: Source['reread'] = (address, id) => this.history.reread(address, id);
  readonly snippet: Source['snippet'] = (src) => readSnippet(this.history, src);

  async image(src: string): Promise<Image> {
    const bytes = await this.connector.attachment(src);
    return bytes ? imageOf(bytes) : readImage(this.history, src);
  }

  /** Only a process that has called this hears anything. With no link, activities come over HTTPS. */
  receive(link?: Link): void {
    this.#receives = true;
    this.#link = link;
  }

  async listen(listener: Listener, signal: AbortSignal): Promise<void> {
    const { inbox, connector } = this;
    // The inbox holds instructions, which are the daemon's to take.
    while (!this.#receives && !signal.aborted) await sleep(HOUR, signal);
    await this.#open(listener, signal);
    const beat = { watched: -Infinity, idle: -Infinity, wall: Date.now() };
    while (!signal.aborted) {
      this.#tasks.check();
      if (Date.now() - beat.wall > SLEPT_MS) for (const catchUp of this.#catchUps.values()) catchUp.gapEnded();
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
      if (idleToo) {
        await inbox.prune();
        // Renews it ahead of time, so that the first acknowledgment after a quiet hour waits for no sign-in.
        connector.tokens.get().catch(() => undefined);
      }
      const channels = idleToo ? listener.channels.map(({ channelId }) => channelId) : [];
      const watched = listener.watches().map(({ address }) => conversationOf(address));
      for (const conversation of new Set([...channels, ...watched])) await this.#vouch(listener, conversation, readAt);
    }
  }

  /** Signing in shows Teams' clock, and a new channel's floor is set by that and by nothing later. */
  async #open(listener: Listener, signal: AbortSignal): Promise<void> {
    const { connector, inbox, history, log, now } = this;
    const begun = performance.now();
    for (let failures = 0; !signal.aborted; ) {
      const error = await connector.tokens.get().then(() => null, asTeamsError);
      if (!error) break;
      for (const { channelId } of listener.channels) listener.trouble(channelId, error);
      await sleep(backOffMs(++failures), signal);
    }
    if (this.#link) await this.#openLink(this.#link, signal);
    if (signal.aborted) return;
    const written = inbox.pending().map(({ event }) => (event.type === 'message' ? event.message.createdAt : Infinity));
    const readAt = Math.floor(Math.min(connector.now() - (performance.now() - begun), ...written)) - 1;
    for (const channel of listener.channels) {
      const catchUp = new CatchUp(channel, {
        history,
        listener,
        log,
        now,
        // Teams pushes neither apps' posts nor, without the permission to read, replies that do not mention the bot.
        sure: () => Boolean(this.#link?.whole) && !listener.hearsApps?.() && history.mayRead(channel.channelId),
        onBatch: () => inbox.changed.ring(),
        onHealth: (error) => this.onCatchUp(channel.channelId, error),
      });
      this.#catchUps.set(channel.channelId, catchUp);
      void this.#tasks.add(catchUp.run(signal));
    }
    for (const { channelId } of listener.channels) {
      await listener.hear({ conversation: channelId, events: [], readAt, complete: false, early: true });
    }
  }

  async #openLink(link: Link, signal: AbortSignal): Promise<void> {
    void this.#tasks.add(link.run(signal)).then(() => link.changed.ring());
    void this.#tasks.add(this.#followLink(link, signal));
    for (const end = performance.now() + OPENING_MS; link.opening && performance.now() < end && !signal.aborted; ) {
      await link.changed.wait(end - performance.now(), signal);
      this.#tasks.check();
    }
  }

  async #followLink(link: Link, signal: AbortSignal): Promise<void> {
    for (let { gaps } = link; !signal.aborted; { gaps } = link) {
      await link.changed.wait(HOUR, signal);
      for (const catchUp of this.#catchUps.values()) {
        if (link.gaps === gaps) catchUp.changed.ring();
        else catchUp.gapEnded();
      }
    }
  }

  /** Time runs out only by Teams' clock, and in a channel not while an answer may lie unread there. */
  async #vouch(listener: Listener, conversation: string, readAt: number): Promise<void> {
    const catchUp = this.#catchUps.get(conversation);
    if (!this.connector.http.clock.trusted || (catchUp && (catchUp.isBehind || this.#link?.whole === false))) return;
    catchUp?.heard(readAt);
    await listener.hear({ conversation, events: [], readAt, complete: true });
  }

  async #hearPushed(listener: Listener): Promise<boolean> {
    const pending = this.inbox.pending();
    const conversation = pending[0]?.conversation;
    if (conversation === undefined) return false;
    const arrivals = pending.filter((one) => one.conversation === conversation);
    const events = arrivals.map(({ event }) => event);
    const meanwhile = this.#catchUps.get(conversation)?.pushed;
    meanwhile?.push(...events);
    const readAt = this.connector.now();
    await listener.hear({ conversation, events, readAt, complete: false, early: Boolean(meanwhile) });
    await this.inbox.heard(arrivals.map(({ id }) => id));
    return true;
  }

  async #hearMissed(listener: Listener): Promise<boolean> {
    for (const catchUp of this.#catchUps.values()) {
      const batch = catchUp.take();
      if (!batch) continue;
      await listener.hear(batch);
      return true;
    }
    return false;
  }
}
