import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import type { Address } from '../address.ts';
import type { Cursor, Watch } from '../teams.ts';
import type { GraphClient } from './client.ts';
import { modifiedAt, toEvents } from './convert.ts';
import { isDraft } from './drafts.ts';
import { messagesPath, PAGE_SIZE, reading } from './messages.ts';
import { type Changes, OVERLAP_MS, SeenMessages, watchedEvents } from './watched.ts';

/** Finds what changed in a listed chat. Unlike a channel, a chat can be asked for that by time. */
export class ChatReader {
  readonly #address: Address;
  readonly #seen = new SeenMessages();
  readonly #startedAt = performance.now();
  #readAt: number | undefined;

  constructor(
    private readonly graph: GraphClient,
    chatId: string,
  ) {
    this.#address = { kind: 'chat', chatId, shared: true };
  }

  /** It reaches back to the watched messages, since only their absence shows that they were deleted. */
  async read(watches: Watch[], cursor: Cursor | null): Promise<Changes> {
    const { graph } = this;
    const since = (): number => {
      const last = this.#readAt ?? cursor?.watermark ?? graph.now() - (performance.now() - this.#startedAt);
      return Math.min(last, ...watches.map((watch) => watch.since)) - OVERLAP_MS;
    };
    // Until the first response, our clock may be far from Teams'.
    const filter = this.#readAt ? `&$filter=lastModifiedDateTime%20gt%20${new Date(since()).toISOString()}` : '';
    const path = `${messagesPath(this.#address)}?$top=${PAGE_SIZE}&$orderby=lastModifiedDateTime%20desc${filter}`;
    let readAt = Infinity;
    const listed = await graph.list<ChatMessage>(path, reading(this.#address), (page) => {
      readAt = Math.min(readAt, graph.now());
      return page.some((raw) => modifiedAt(raw) < since());
    });
    readAt = Math.min(readAt, graph.now());
    const messages = listed.filter((raw) => modifiedAt(raw) >= since());
    this.#readAt = readAt;
    this.#seen.note(messages, readAt);
    const events = [
      ...toEvents(messages, this.#address).filter((event) => event.type !== 'message' || !isDraft(event.message)),
      ...watches.flatMap((watch) => watchedEvents(watch, messages)),
    ];
    return this.#seen.withoutUnsureDeletions({ events, readAt, complete: true }, readAt);
  }
}
