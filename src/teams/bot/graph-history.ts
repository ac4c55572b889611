import type { ChatMessage } from '@microsoft/microsoft-graph-types';
import type { Reader } from '../../daemon/health.ts';
import { tryJson } from '../../runtime/files.ts';
import type { HttpReply } from '../../runtime/http-client.ts';
import { MINUTE, SECOND, within } from '../../runtime/time.ts';
import { type Address, isPersonal } from '../address.ts';
import { asTeamsError, failedAs, TeamsError } from '../errors.ts';
import { GraphClient } from '../graph/client.ts';
import { toMessage } from '../graph/convert.ts';
import { findPost, isDeleted, messagesIn, readMessage } from '../graph/messages.ts';
import { GRAPH_ORIGIN, type HttpCall } from '../http.ts';
import type { Message } from '../message.ts';
import type { Part } from '../post.ts';
import type { Receipt } from '../teams.ts';
import { escapeHtml } from '../text/escape.ts';
import { timeIn, withOurHandle } from './activity.ts';
import { CARD_TYPE, lastLineOf } from './compose.ts';
import type { Connector } from './connector.ts';

/** How often a post in doubt is looked for while Graph is out of order. Not a time, which a sleep would use up. */
const MAX_FAILED_LOOKS = 8;
/** How much later than its push Graph may list a message. */
export const LISTING_LAG_MS = 2 * MINUTE;
/** A turn waits no longer to learn of its instruction's files. */
const REREAD_TIMEOUT_MS = 5 * SECOND;

/** Graph will not read for us, and waiting would not help. A 404 may pass. */
export const isBarred = (error: unknown): boolean => failedAs(error, 'forbidden', 'signed-out', 'refused');

const PICTURE = /<img\b[^>]*>/g;

/** The resource-specific permission that a team's owner grants by adding the app. */
export const READ_PERMISSION = 'ChannelMessage.Read.Group';
export const PERMISSION_HINT =
  'Have an owner of the team add the app to it again. If that does not help, ask your Teams administrator to allow resource-specific consent.';

/**
 * A bot cannot read back. Graph does that for its channels, though never for a personal chat: with the bot's own token, or
 * where that is refused with a signed-in user's. In all that is read, the bot's mentions become our handle, and its
 * cards the signatures that they bear.
 */
export class GraphHistory extends GraphClient {
  /** Hears who read a channel, at each read. */
  onReader: (channelId: string, reader: Reader) => void = () => undefined;
  /** By the key of the part. */
  readonly #failedLooks = new Map<string, number>();
  /** By channel, as of its last read. */
  readonly #readers = new Map<string, Reader>();
  private readonly appId: string;

  constructor(
    connector: Connector,
    readonly asUser: GraphClient,
    private readonly name: string,
  ) {
    super(connector.tokensFor(GRAPH_ORIGIN));
    this.appId = connector.registration.appId;
  }

  override async download(path: string, call: HttpCall): Promise<HttpReply> {
    const channelId = decodeURIComponent(/\/channels\/([^/]+)\//.exec(path)?.[1] ?? '');
    const own = await super.download(path, call).catch(asTeamsError);
    if (!(own instanceof TeamsError)) {
      if (channelId) this.#note(channelId, 'bot');
      return own;
    }
    if (!failedAs(own, 'forbidden', 'signed-out')) throw own;
    const lent = await this.asUser.download(path, call).catch(asTeamsError);
    const nobody = failedAs(lent, 'forbidden', 'signed-out');
    const lacking = own.failure === 'forbidden';
    if (channelId && lacking) this.#note(channelId, nobody ? 'nobody' : 'user');
    if (nobody && !lacking) throw own;
    if (nobody) throw new TeamsError('forbidden', `The bot lacks the permission ${READ_PERMISSION}.`, PERMISSION_HINT);
    if (lent instanceof TeamsError) throw lent;
    this.http.clock.observe(lent);
    return lent;
  }

  /** Whether the bot's own token has read the channel. */
  mayRead(channelId: string): boolean {
    return this.#readers.get(channelId) === 'bot';
  }

  override async get<T>(path: string, call: HttpCall): Promise<T> {
    const answer = await super.get<ChatMessage & { value?: ChatMessage[] }>(path, call);
    for (const raw of answer.value ?? [answer]) for (const one of [raw, ...(raw.replies ?? [])]) this.#adapt(one);
    return answer as T;
  }

  async find(address: Address, { signature }: Part, ageMs: number): Promise<Receipt | 'absent' | 'unknowable'> {
    if (address.kind === 'chat' || !signature) return 'unknowable';
    const earlier = this.#failedLooks.get(signature.key) ?? 0;
    this.#failedLooks.delete(signature.key);
    const isPart = (raw: ChatMessage): boolean =>
      this.#wrote(raw) && toMessage(raw, address).signature?.key === signature.key;
    try {
      return await findPost(this, address, ageMs, isPart);
    } catch (error) {
      // A Graph that has answered before is not blocked: the network is down, and a second copy could not go out either.
      const isOffline = failedAs(error, 'unsent') && this.#readers.size > 0;
      const failures = isOffline ? earlier : earlier + 1;
      if (isBarred(error) || (error instanceof TeamsError && failures === MAX_FAILED_LOOKS)) return 'unknowable';
      this.#failedLooks.set(signature.key, failures);
      throw error;
    }
  }

  async isDeleted(thread: Address): Promise<boolean | 'unknowable'> {
    const deleted = await isDeleted(this, thread).catch(asTeamsError);
    if (deleted instanceof TeamsError) {
      if (isBarred(deleted)) return 'unknowable';
      throw deleted;
    }
    const begunAt = (thread.kind === 'channel' && timeIn(thread.threadId ?? '')) || 0;
    return this.now() - begunAt > LISTING_LAG_MS && deleted;
  }

  async reread(address: Address, messageId: string): Promise<Message | undefined> {
    if (isPersonal(address)) return undefined;
    const raw = await within(REREAD_TIMEOUT_MS, readMessage(this, address, messageId).catch(asTeamsError));
    return raw && !(raw instanceof TeamsError) ? toMessage(raw, address) : undefined;
  }

  async thread(address: Address): Promise<Message[]> {
    if (address.kind === 'chat') return [];
    return messagesIn(this, address).catch((error: unknown) => {
      if (!(error instanceof TeamsError && error.lasting)) throw error;
      throw new TeamsError(error.failure, 'I have no access to Graph, so put what I need in the instruction.');
    });
  }

  #note(channelId: string, reader: Reader): void {
    this.#readers.set(channelId, reader);
    this.onReader(channelId, reader);
  }

  #wrote(raw: ChatMessage): boolean {
    return raw.from?.application?.id?.toLowerCase() === this.appId;
  }

  #adapt(raw: ChatMessage): void {
    const card = this.#wrote(raw) && raw.attachments?.find(({ contentType }) => contentType === CARD_TYPE);
    if (card) {
      raw.body = { contentType: 'html', content: escapeHtml(lastLineOf(tryJson(card.content))) };
      raw.attachments = [];
    } else if (this.#wrote(raw) && raw.body?.content?.includes('<img')) {
      // Teams puts a bot's picture after its text, and a signature counts only at the end.
      raw.body.content = (raw.body.content.match(PICTURE)?.join('') ?? '') + raw.body.content.replace(PICTURE, '');
    }
    const ours = raw.mentions?.filter(({ mentioned }) => mentioned?.application?.id?.toLowerCase() === this.appId);
    if (!ours?.length || !raw.body?.content) return;
    raw.body.content = withOurHandle(raw.body.content, (atId) => ours.some(({ id }) => String(id) === atId), this.name);
  }
}
