import { explain } from '../runtime/problem.ts';
import { DAY, HOUR } from '../runtime/time.ts';
import type { Message, Written } from '../teams/message.ts';
import type { Batch } from '../teams/teams.ts';
import { type Standing, standingOf } from './access.ts';
import { type Cursor, cursorOf, type Mark, markSeen, noveltyOf, pruneSeen, saveCursor } from './cursors.ts';
import { reword, withdraw } from './edits.ts';
import type { Presence } from './presence.ts';
import { hurryRequests } from './queue.ts';
import { lastAskedBy, mentionsUs, offerRetry, route } from './route.ts';
import { pruneThreadSessions } from './sessions.ts';
import { Traces } from './traces.ts';
import { readWatermark, writeWatermark } from './watermark.ts';

const KEEP_IDS_MS = 30 * DAY;
const KEEP_JOBS_MS = 90 * DAY;
/** An unanswered acknowledgment older than this is left in peace. */
const RECOVER_MS = 7 * DAY;
const NOBODY: Standing = { instructs: false, approves: false };

/** Takes in what Teams hands over. A batch is stored whole or not at all, so a catch-up is settled before any of it runs. */
export class Intake {
  readonly #main: string;
  /** Where a project without a database left off. */
  readonly #inherited: Mark | null;
  readonly #prunedAt = new Map<string, number>();
  readonly #startedAt = performance.now();
  #published: number | undefined;

  constructor(private readonly presence: Presence) {
    const { config, store, project } = presence;
    this.#main = config.channels[0]?.channelId ?? '';
    const usedBefore = store.get('SELECT 1 FROM cursors');
    this.#inherited = usedBefore ? null : readWatermark(project);
  }

  cursor(conversation: string): Pick<Cursor, 'floor' | 'watermark'> | null {
    const at = this.#inherited?.at;
    return cursorOf(this.presence.store, conversation) ?? (at === undefined ? null : { floor: at, watermark: at });
  }

  /** Without `instructions`, only answers and deletions count, and the rest is left for a later start. */
  async hear(batch: Batch, instructions: boolean): Promise<void> {
    const { store, config, answers, requests, outbox } = this.presence;
    const { conversation, events } = batch;
    const direct = events.some((event) => event.type === 'message' && event.direct);
    const listened = instructions && (direct || config.channels.some((one) => one.channelId === conversation));
    const messages = listened ? events.flatMap((event) => (event.type === 'message' ? event.message : [])) : [];
    const cursor = cursorOf(store, conversation) ?? this.#firstCursor(batch, direct);
    const traces = new Traces(messages, config.name);
    const written = new Set(
      messages.filter((one) => one.author && !outbox.wrote(one) && !traces.isInert(one, cursor.openedAt)) as Written[],
    );
    const standings = await this.#standings([...written], conversation, cursor, traces);

    store.transaction(() => {
      for (const event of events) {
        if (event.type === 'deletion') withdraw(this.presence, conversation, event.messageId);
        const answered = answers.hear(conversation, event);
        const message = event.type === 'message' && (event.message as Written);
        if (message && written.has(message)) this.#take(message, conversation, cursor, answered, traces, standings);
      }
      hurryRequests(this.presence);
      requests.expire(batch);
      if (listened) this.#advance(batch, cursor, messages);
    });
    if (listened && conversation === this.#main) await this.#publish();
  }

  #firstCursor({ conversation, readAt }: Batch, direct: boolean): Cursor {
    // From our start, although the first read to succeed may have come long after it.
    const startedAt = Math.floor(readAt - (performance.now() - this.#startedAt));
    const floor = direct ? 0 : Math.min(this.#inherited?.at ?? Infinity, startedAt);
    const watermarkId = conversation === this.#main ? this.#inherited?.messageId : undefined;
    return { floor, watermark: floor, watermarkId: watermarkId ?? '', openedAt: readAt };
  }

  /** The look-ups come first, because a transaction cannot wait. */
  async #standings(
    messages: Written[],
    conversation: string,
    cursor: Cursor,
    traces: Traces,
  ): Promise<Map<string, Standing>> {
    const standings = new Map<string, Standing>();
    for (const message of messages) {
      const novelty = noveltyOf(this.presence.store, conversation, message, cursor.floor);
      const asks =
        ['new', 'reworded'].includes(novelty) &&
        (mentionsUs(this.presence, message) || lastAskedBy(this.presence, message));
      const signers = novelty === 'known' ? [] : traces.about(message).flatMap(({ author }) => author ?? []);
      for (const author of asks ? [message.author, ...signers] : signers) {
        if (!standings.has(author.id))
          standings.set(author.id, await standingOf(this.presence, author, message.address));
      }
    }
    return standings;
  }

  #take(
    message: Written,
    conversation: string,
    cursor: Cursor,
    answered: boolean,
    traces: Traces,
    standings: Map<string, Standing>,
  ): void {
    const { store } = this.presence;
    const novelty = noveltyOf(store, conversation, message, cursor.floor);
    if (novelty === 'known') return;
    // Anyone can type a signature. An outsider's must not make us drop an instruction.
    const posts = traces.about(message).filter(({ author }) => {
      const standing = author && standings.get(author.id);
      return !author || standing?.instructs || standing?.doubt;
    });
    const abandoned = novelty !== 'reworded' && isAbandoned(posts, cursor.openedAt, this.presence.teams.now());
    if (novelty === 'past' && !abandoned) return;

    const acknowledged = posts.some(({ signature }) => signature?.kind === 'acknowledgment');
    const untaken = novelty === 'reworded' ? reword(this.presence, message, acknowledged) : !posts.length;
    const passedOver =
      untaken && !answered && !route(this.presence, message, standings.get(message.author.id) ?? NOBODY);
    if (abandoned) offerRetry(this.presence, message);
    markSeen(store, conversation, message, !passedOver);
  }

  #advance({ conversation, readAt, complete }: Batch, cursor: Cursor, messages: Message[]): void {
    const { store, jobs, requests } = this.presence;
    const newest = messages.at(-1);
    if (newest && newest.createdAt > cursor.watermark) {
      saveCursor(store, conversation, { ...cursor, watermark: newest.createdAt, watermarkId: newest.id });
    } else if (!cursorOf(store, conversation)) saveCursor(store, conversation, cursor);

    // Only after a whole read, or the floor could rise over what came while we were down.
    if (!complete || readAt - (this.#prunedAt.get(conversation) ?? 0) < HOUR) return;
    this.#prunedAt.set(conversation, readAt);
    // By the time of a real message, so that no clock of ours can move the floor.
    pruneSeen(store, conversation, cursor.watermark - KEEP_IDS_MS);
    jobs.prune(readAt - KEEP_JOBS_MS);
    pruneThreadSessions(store, readAt - KEEP_JOBS_MS);
    requests.prune();
  }

  async #publish(): Promise<void> {
    const { store, project, log } = this.presence;
    const cursor = cursorOf(store, this.#main);
    if (!cursor || cursor.watermark === this.#published) return;
    try {
      await writeWatermark(project, { at: cursor.watermark, messageId: cursor.watermarkId });
      this.#published = cursor.watermark;
    } catch (error) {
      log(`The watermark file cannot be written, and the database stands in for it: ${explain(error)}`);
    }
  }
}

/** Acknowledged before this database began, and never ended. One acknowledged since is another machine's to finish. */
function isAbandoned(posts: Message[], openedAt: number, now: number): boolean {
  const unended = posts.every(({ signature }) => signature?.kind === 'acknowledgment' || signature?.kind === 'notice');
  return unended && posts.some(({ createdAt }) => createdAt < openedAt + 1000 && now - createdAt < RECOVER_MS);
}
