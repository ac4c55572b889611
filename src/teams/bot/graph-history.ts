import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import type { Reader } from '../../daemon/lifetime.ts';
import { tryJson } from '../../runtime/files.ts';
import type { Address, Channel } from '../address.ts';
import { asTeamsError, failedAs, TeamsError } from '../errors.ts';
import { batchOf, ChannelReader, watchesIn } from '../graph/channel-reader.ts';
import { GraphClient } from '../graph/client.ts';
import { toMessage } from '../graph/convert.ts';
import { findPost, messagesIn } from '../graph/messages.ts';
import { GRAPH_ORIGIN, type HttpCall, type HttpReply } from '../http.ts';
import type { Message } from '../message.ts';
import type { Part } from '../post.ts';
import type { Batch, Cursor, Listener, Receipt } from '../teams.ts';
import { escapeHtml } from '../text/escape.ts';
import { withOurHandle } from './activity.ts';
import { CARD_TYPE, lastLineOf } from './compose.ts';
import type { Connector } from './connector.ts';

/** How often a post in doubt is looked for while Graph is out of order. Not a time, which a sleep would use up. */
const MAX_FAILED_LOOKS = 8;

/** The resource-specific permission that a team's owner grants by adding the app. */
export const READ_PERMISSION = 'ChannelMessage.Read.Group';
export const PERMISSION_HINT =
  'Have an owner of the team add the app to it again. If that does not help, ask your Teams administrator to allow resource-specific consent.';

/**
 * A bot cannot read back. Graph does that for its channels, though never for its chats: with the bot's own token, or
 * where that is refused with a signed-in user's. In all that is read, the bot's mentions become our handle, and its
 * cards the signatures that they bear.
 */
export class GraphHistory extends GraphClient {
  /** Hears who read a channel, at each read. */
  onReader: (channelId: string, reader: Reader) => void = () => undefined;
  /** By the key of the part. */
  readonly #failedLooks = new Map<string, number>();
  private readonly appId: string;

  constructor(
    connector: Connector,
    private readonly asUser: GraphClient,
    private readonly name: string,
  ) {
    super(connector.tokensFor(GRAPH_ORIGIN));
    this.appId = connector.registration.appId;
  }

  override async download(path: string, call: HttpCall): Promise<HttpReply> {
    const channelId = decodeURIComponent(/\/channels\/([^/]+)\//.exec(path)?.[1] ?? '');
    const own = await super.download(path, call).catch(asTeamsError);
    if (!(own instanceof TeamsError)) {
      if (channelId) this.onReader(channelId, 'bot');
      return own;
    }
    if (!failedAs(own, 'forbidden', 'signed-out')) throw own;
    const lent = await this.asUser.download(path, call).catch(asTeamsError);
    const nobody = failedAs(lent, 'forbidden', 'signed-out');
    const lacking = own.failure === 'forbidden';
    if (channelId && lacking) this.onReader(channelId, nobody ? 'nobody' : 'user');
    if (nobody && !lacking) throw own;
    if (nobody) throw new TeamsError('forbidden', `The bot lacks the permission ${READ_PERMISSION}.`, PERMISSION_HINT);
    if (lent instanceof TeamsError) throw lent;
    return lent;
  }

  override async get<T>(path: string, call: HttpCall): Promise<T> {
    const answer = await super.get<ChatMessage & { value?: ChatMessage[] }>(path, call);
    for (const raw of answer.value ?? [answer]) for (const one of [raw, ...(raw.replies ?? [])]) this.#adapt(one);
    return answer as T;
  }

  /** One read of a channel, from the given cursor. */
  async catchUp(channel: Channel, cursor: Cursor | null, listener: Listener): Promise<Batch> {
    const reader = new ChannelReader(this, channel, listener.intervalMs);
    return batchOf(channel.channelId, await reader.read(watchesIn(channel.channelId, listener.watches()), cursor));
  }

  async find(address: Address, { signature }: Part, ageMs: number): Promise<Receipt | 'absent' | 'unknowable'> {
    if (address.kind === 'chat' || !signature) return 'unknowable';
    const failures = (this.#failedLooks.get(signature.key) ?? 0) + 1;
    this.#failedLooks.delete(signature.key);
    const isPart = (raw: ChatMessage): boolean =>
      this.#wrote(raw) && toMessage(raw, address).signature?.key === signature.key;
    try {
      return await findPost(this, address, ageMs, isPart);
    } catch (error) {
      if (error instanceof TeamsError && (error.lasting || failures === MAX_FAILED_LOOKS)) return 'unknowable';
      this.#failedLooks.set(signature.key, failures);
      throw error;
    }
  }

  async thread(address: Address): Promise<Message[]> {
    if (address.kind === 'chat') return [];
    return messagesIn(this, address).catch((error: unknown) => {
      if (!(error instanceof TeamsError && error.lasting)) throw error;
      throw new TeamsError(error.failure, 'I have no access to Graph, so put what I need in the instruction.');
    });
  }

  #wrote(raw: ChatMessage): boolean {
    return raw.from?.application?.id?.toLowerCase() === this.appId;
  }

  #adapt(raw: ChatMessage): void {
    const card = this.#wrote(raw) && raw.attachments?.find(({ contentType }) => contentType === CARD_TYPE);
    if (card) {
      raw.body = { contentType: 'html', content: escapeHtml(lastLineOf(tryJson(card.content))) };
      raw.attachments = [];
    }
    const ours = raw.mentions?.filter(({ mentioned }) => mentioned?.application?.id?.toLowerCase() === this.appId);
    if (!ours?.length || !raw.body?.content) return;
    raw.body.content = withOurHandle(raw.body.content, (atId) => ours.some(({ id }) => String(id) === atId), this.name);
  }
}
