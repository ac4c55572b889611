import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import { tryJson } from '../../runtime/files.ts';
import { MINUTE } from '../../runtime/time.ts';
import { type Address, conversationOf } from '../address.ts';
import type { Tokens } from '../auth/tokens.ts';
import { TeamsError } from '../errors.ts';
import { type Call, GraphClient } from '../graph/client.ts';
import { createdAt, toMessage } from '../graph/convert.ts';
import { GraphTeams } from '../graph/graph-teams.ts';
import { readBack } from '../graph/messages.ts';
import type { Message } from '../message.ts';
import type { Part } from '../post.ts';
import type { Batch, Image, Listener, Receipt } from '../teams.ts';
import { escapeHtml } from '../text/escape.ts';
import { CARD_TYPE, lastLineOf } from './compose.ts';
import { withOurHandle } from './mention.ts';

/** How often a post in doubt is looked for while Graph is out of order. Not a time, which a sleep would use up. */
const MAX_FAILED_LOOKS = 8;

/** Graph, with the bot's mentions reading as our handle and its cards as the signatures that they bear. */
class BotsGraph extends GraphClient {
  constructor(
    tokens: Tokens,
    private readonly appId: string,
    private readonly name: string,
  ) {
    super(tokens);
  }

  override async get<T>(path: string, call: Call): Promise<T> {
    const answer = await super.get<ChatMessage & { value?: ChatMessage[] }>(path, call);
    for (const raw of answer.value ?? [answer]) for (const one of [raw, ...(raw.replies ?? [])]) this.#adapt(one);
    return answer as T;
  }

  wrote(raw: ChatMessage): boolean {
    return raw.from?.application?.id?.toLowerCase() === this.appId;
  }

  #adapt(raw: ChatMessage): void {
    const card = this.wrote(raw) && raw.attachments?.find(({ contentType }) => contentType === CARD_TYPE);
    if (card) {
      raw.body = { contentType: 'html', content: escapeHtml(lastLineOf(tryJson(card.content))) };
      raw.attachments = [];
    }
    const ours = raw.mentions?.filter(({ mentioned }) => mentioned?.application?.id?.toLowerCase() === this.appId);
    if (!ours?.length || !raw.body?.content) return;
    raw.body.content = withOurHandle(raw.body.content, (atId) => ours.some(({ id }) => String(id) === atId), this.name);
  }
}

/** A bot cannot read back. Where a user is signed in too, Graph does that for its channels, though never for its chats. */
export class GraphHistory {
  readonly #graph: BotsGraph;
  /** It never listens, so it keeps no threads, which pushed messages would make stale. */
  readonly #reader: GraphTeams;
  /** By the key of the part. */
  readonly #failedLooks = new Map<string, number>();

  constructor(tokens: Tokens, appId: string, name: string) {
    this.#graph = new BotsGraph(tokens, appId, name);
    this.#reader = new GraphTeams(this.#graph);
  }

  /** One poll of a channel, from the given cursor. Null on abort. */
  async catchUp(
    listener: Listener,
    conversation: string,
    cursor: ReturnType<Listener['cursor']>,
    signal: AbortSignal,
  ): Promise<Batch | null> {
    const over = new AbortController();
    const stop = (): void => over.abort();
    const outcome: { batch?: Batch; error?: Error } = {};
    const once: Listener = {
      ...listener,
      channels: listener.channels.filter(({ channelId }) => channelId === conversation),
      cursor: () => cursor,
      watches: () => listener.watches().filter(({ address }) => conversationOf(address) === conversation),
      async hear(batch) {
        outcome.batch = batch;
        stop();
      },
      trouble(_conversation, error) {
        outcome.error = error;
        stop();
      },
    };
    signal.addEventListener('abort', stop);
    await new GraphTeams(this.#graph)
      .listen(once, over.signal)
      .finally(() => signal.removeEventListener('abort', stop));
    if (!outcome.batch && outcome.error) throw outcome.error;
    return outcome.batch ?? null;
  }

  async find(address: Address, { signature }: Part, ageMs: number): Promise<Receipt | 'absent' | 'unknowable'> {
    if (address.kind === 'chat' || !signature) return 'unknowable';
    const failures = (this.#failedLooks.get(signature.key) ?? 0) + 1;
    this.#failedLooks.delete(signature.key);
    try {
      const found = (await readBack(this.#graph, address, () => this.#graph.now() - ageMs - MINUTE)).find(
        (raw) => this.#graph.wrote(raw) && toMessage(raw, address).signature?.key === signature.key,
      );
      return found ? { id: found.id ?? '', at: createdAt(found) } : 'absent';
    } catch (error) {
      if (error instanceof TeamsError && (error.lasting || failures === MAX_FAILED_LOOKS)) return 'unknowable';
      this.#failedLooks.set(signature.key, failures);
      throw error;
    }
  }

  async thread(address: Address): Promise<Message[]> {
    if (address.kind === 'chat') return [];
    return this.#reader.thread(address).catch((error: unknown) => {
      if (!(error instanceof TeamsError && error.lasting)) throw error;
      throw new TeamsError(error.failure, 'I have no access to Graph, so put what I need in the instruction.');
    });
  }

  image(src: string): Promise<Image> {
    return this.#reader.image(src);
  }

  snippet(src: string): Promise<string> {
    return this.#reader.snippet(src);
  }
}
