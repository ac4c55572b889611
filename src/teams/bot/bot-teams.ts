import type { Hono } from 'hono';
import type { Log } from '../../daemon/log.ts';
import { cached } from '../../runtime/cache.ts';
import { explain } from '../../runtime/problem.ts';
import { HOUR, sleep } from '../../runtime/time.ts';
import type { Store } from '../../store/store.ts';
import { type Address, conversationOf } from '../address.ts';
import type { Tokens } from '../auth/tokens.ts';
import { failedAs, TeamsError } from '../errors.ts';
import type { Author, Message, Person } from '../message.ts';
import type { Part } from '../post.ts';
import type { Image, Listener, Receipt, Teams } from '../teams.ts';
import { timeIn } from './activity.ts';
import { activityOf } from './compose.ts';
import { Connector } from './connector.ts';
import type { Us } from './convert.ts';
import { botEndpoint, type Objection } from './endpoint.ts';
import { BotEventSource } from './event-source.ts';
import { GraphHistory } from './graph-history.ts';
import { imageOf } from './image.ts';
import { Inbox } from './inbox.ts';
import { WritePace } from './pace.ts';
import { botIdOf, endpointsOf, type Registration } from './registration.ts';
import { Roster } from './roster.ts';
import { Verifier } from './verify.ts';

/** Teams as a registered bot sees it: activities come to us, and posts go through the Bot Framework's connector. */
export class BotTeams implements Teams {
  readonly source = this;
  readonly sender = this;
  readonly directory = this;
  readonly #connector: Connector;
  readonly #roster: Roster;
  readonly #history: GraphHistory;
  readonly #inbox: Inbox;
  readonly #pace = new WritePace();
  /** A service URL is trusted only as long as the keys that vouched for it are. */
  readonly #issuer: string;
  #reachable = false;

  constructor(
    private readonly registration: Registration,
    private readonly us: Us,
    private readonly store: Store,
    /** For Graph, as the signed-in user, if there is one. */
    userTokens: Tokens,
    private readonly log: Log,
  ) {
    this.#issuer = `${registration.tenantId} by ${endpointsOf(registration).keys}`;
    this.#connector = new Connector(registration, () => this.#serviceUrl());
    this.#roster = new Roster(this.#connector, registration.tenantId, us.channels);
    this.#history = new GraphHistory(userTokens, registration.appId, us.name);
    this.#inbox = new Inbox(store);
  }

  /** The route that Teams calls. Only the process that serves it hears anything. */
  endpoint(objection: Objection): Hono {
    const { registration, us, store, log } = this;
    const now = (): number => this.now();
    const verifier = new Verifier(registration, this.#connector);
    // Now, so that the first activity does not wait for them.
    verifier.loadKeys().catch((error: unknown) => log(explain(error)));
    const keepServiceUrl = (url: string): void => {
      if (this.#serviceUrl() !== url) store.run('INSERT OR REPLACE INTO service_urls VALUES (?, ?)', this.#issuer, url);
    };
    this.#reachable = true;
    return botEndpoint({ us, verifier, inbox: this.#inbox, log, now, keepServiceUrl, objection });
  }

  async listen(listener: Listener, signal: AbortSignal): Promise<void> {
    const parts = { connector: this.#connector, inbox: this.#inbox, history: this.#history, log: this.log };
    if (this.#reachable) await new BotEventSource(parts, listener, signal).run();
    // The inbox holds instructions, which are the daemon's to take.
    while (!signal.aborted) await sleep(HOUR, signal);
  }

  now(): number {
    return this.#connector.now();
  }

  async ready(signal: AbortSignal): Promise<void> {
    await this.#connector.tokens.get();
    await this.#pace.free(signal);
  }

  async post(address: Address, part: Part): Promise<Receipt> {
    const activity = this.#activityOf(part);
    const thread = pathOf(address);
    const doing = `post in the ${address.kind}`;
    const id = await this.#pace.write(thread, async () => {
      if (address.kind === 'chat' || address.threadId) {
        return (await this.#connector.write('POST', `${thread}/activities`, activity, doing)).id;
      }
      return (await this.#open({ isGroup: true, activity }, { channel: { id: address.channelId } }, doing)).activityId;
    });
    // Teams may accept a post without naming it. That one cannot be edited, but it must not be sent again.
    return { id: id || 'unnamed', at: timeIn(id ?? '') ?? this.now() };
  }

  async edit(address: Address, messageId: string, part: Part): Promise<void> {
    const thread = pathOf(address.kind === 'channel' ? { threadId: messageId, ...address } : address);
    const path = `${thread}/activities/${encodeURIComponent(messageId)}`;
    const activity = { ...this.#activityOf(part), id: messageId };
    await this.#pace
      .write(thread, () => this.#connector.write('PUT', path, activity, 'edit a post'))
      .catch((error: unknown) => {
        // A bot may always edit its posts. This is one conversation that it has left, and no reason to stop editing.
        throw failedAs(error, 'forbidden') ? new TeamsError('gone', error.message, error.hint) : error;
      });
  }

  find(address: Address, part: Part, ageMs: number): Promise<Receipt | 'absent' | 'unknowable'> {
    return this.#history.find(address, part, ageMs);
  }

  /** The connector's own 404 is all that a bot has. */
  async isDeleted(): Promise<'unknowable'> {
    return 'unknowable';
  }

  thread(address: Address): Promise<Message[]> {
    return this.#history.thread(address);
  }

  async image(src: string): Promise<Image> {
    const bytes = await this.#connector.attachment(src);
    return bytes ? imageOf(bytes) : this.#history.image(src);
  }

  snippet(src: string): Promise<string> {
    return this.#history.snippet(src);
  }

  /** Whoever is signed in to Graph only lends their eyes: they get no say by that. */
  async me(): Promise<null> {
    return null;
  }

  person(idOrAddress: string): Promise<Person | null> {
    return this.#roster.person(idOrAddress);
  }

  async isMember(author: Author, where: Address): Promise<boolean> {
    return !author.external && this.#roster.isMember(author.id, conversationOf(where));
  }

  readonly chatWith = cached(async (userId): Promise<Address> => {
    const { id } = await this.#open({ isGroup: false, members: [{ id: userId }] }, {}, 'open a chat');
    if (!id) throw new TeamsError('unconfirmed', 'Teams gave the chat no id.', 'Check the network or proxy.');
    return { kind: 'chat', chatId: id };
  });

  /** Starts a chat, or a thread in a channel. */
  #open(parameters: object, channelData: object, doing: string): ReturnType<Connector['write']> {
    const { tenantId } = this.registration;
    const content = { ...parameters, bot: this.#account(), tenantId };
    return this.#connector.write(
      'POST',
      '',
      { ...content, channelData: { ...channelData, tenant: { id: tenantId } } },
      doing,
    );
  }

  #serviceUrl(): string | undefined {
    return this.store.get<{ url: string }>('SELECT url FROM service_urls WHERE issuer = ?', this.#issuer)?.url;
  }

  #activityOf(part: Part): object {
    return { ...activityOf(part), from: this.#account() };
  }

  #account(): { id: string; name: string } {
    return { id: botIdOf(this.registration), name: this.us.name };
  }
}

function pathOf(address: Address): string {
  const thread = address.kind === 'channel' && address.threadId ? `;messageid=${address.threadId}` : '';
  return `/${encodeURIComponent(conversationOf(address) + thread)}`;
}
