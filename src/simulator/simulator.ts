import { randomBytes } from 'node:crypto';
import { type AzState, runAz } from './az.ts';
import type { Channel, Conversation, Mention, StoredMessage } from './conversation.ts';
import { type Directory, guid, type Person } from './directory.ts';
import type { Drives, StoredFile } from './drives.ts';
import type { Fault } from './graph/faults.ts';
import { quoteOf } from './graph/payload.ts';
import { GraphServer, type LoggedRequest } from './graph/server.ts';
import { AZ_SCOPES, TokenIssuer, type TokenRequest } from './graph/tokens.ts';
import { type Listening, serveOnLoopback } from './loopback.ts';
import { picked, withMentions } from './mentions.ts';
import { defaultOptions, type SimulatorOptions } from './options.ts';
import { Tenant } from './tenant.ts';

interface SayOptions {
  /** The owner, unless given. Anything but a person, such as null or a bot's identity, is Graph's `from` as it is. */
  from?: Person | Record<string, unknown> | null;
  /** Any message of the thread, or its id. */
  thread?: StoredMessage | string;
  chat?: string;
  channel?: Channel;
  at?: number | Date;
  lateMs?: number;
  subject?: string;
  attachments?: unknown[];
  mentions?: Mention[];
  /** Other fields go into Graph's payload as they are. */
  [field: string]: unknown;
}

const WORKFLOW = { id: guid('workflow'), displayName: 'Workflows', applicationIdentityType: 'bot' };

/** A small Teams on loopback: Graph for programs, and these methods for people. */
export class Simulator {
  readonly tenantId: string;
  readonly people: Directory['people'];
  readonly channel: Channel;
  readonly az: AzState;
  /** Every message that was created through Graph, in order. */
  readonly posts: StoredMessage[];
  readonly requests: LoggedRequest[];
  private readonly tenant: Tenant;
  private readonly tokens: TokenIssuer;
  private readonly graph: GraphServer;
  private readonly azPath = `/az/${randomBytes(24).toString('hex')}`;
  private server?: Listening;

  constructor(readonly options: SimulatorOptions) {
    this.tenant = new Tenant(options);
    this.tokens = new TokenIssuer(this.tenant);
    this.graph = new GraphServer(this.tenant, this.tokens);
    this.tenantId = this.tenant.directory.tenantId;
    this.people = this.tenant.directory.people;
    this.channel = this.tenant.addChannel();
    this.az = { runs: 0, signedIn: true, scopes: [...AZ_SCOPES], ttlSeconds: 3600, user: this.people.owner };
    this.posts = this.tenant.posts;
    this.requests = this.graph.requests;
  }

  get url(): string {
    return this.tenant.origin;
  }

  /** Secret: whoever knows it can get a token. */
  get azUrl(): string {
    return this.url + this.azPath;
  }

  async listen(): Promise<this> {
    this.server = await serveOnLoopback(async (request, { incoming, outgoing }) =>
      incoming.url === this.azPath
        ? Response.json(runAz(await request.json(), this.az, this.tokens))
        : this.graph.serve(request, outgoing),
    );
    this.tenant.origin = this.server.url;
    return this;
  }

  async close(): Promise<void> {
    await this.server?.close();
  }

  addPerson(details?: Partial<Person>): Person {
    return this.tenant.directory.add(details);
  }

  addChannel(details?: Parameters<Tenant['addChannel']>[0]): Channel {
    return this.tenant.addChannel(details);
  }

  /** The id of the owner's chat with this person. */
  chatWith(person: Person): string {
    return this.tenant.chatBetween([this.people.owner, person]).place.chatId;
  }

  /** The id of a new chat of these people. */
  addGroupChat(members: Person[]): string {
    return this.tenant.addGroupChat(members).place.chatId;
  }

  /** Writes in a chat, under a quote of one of its messages. */
  quote(quoted: StoredMessage, html: string, options: SayOptions = {}): StoredMessage {
    const { marker, attachment } = quoteOf(quoted);
    const { place } = quoted.conversation;
    const where = place.kind === 'chat' ? { chat: place.chatId } : { thread: quoted };
    return this.say(marker + html, { ...where, attachments: [attachment], ...options });
  }

  token(request?: TokenRequest): string {
    return this.tokens.issue(request).token;
  }

  revokeTokens(): void {
    this.tokens.revokeAll();
  }

  /** Stores the HTML as given: it stands for what a Teams client made of a person's typing. */
  say(html: string, options: SayOptions = {}): StoredMessage {
    const { from = this.people.owner, thread, chat, channel, at, lateMs, ...rest } = options;
    const { subject, attachments, mentions, ...raw } = rest;
    const conversation = typeof thread === 'object' ? thread.conversation : this.conversation(chat ?? channel);
    const root = typeof thread === 'string' ? conversation.find(thread) : thread;
    if (thread && !root) throw new Error(`The simulator has no thread ${thread} there.`);
    const person = from && 'mail' in from ? (from as Person) : null;
    const now = this.tenant.now();
    // Nobody answers a post within its own millisecond, though a test on a fast clock can.
    const afterLastPost = this.posts.at(-1)?.createdAt === now ? now + 1 : now;
    const times = { createdAt: Math.floor(Number(at ?? afterLastPost)), visibleAt: lateMs ? now + lateMs : 0 };
    const content = { ...withMentions(html, mentions), subject, attachments, raw: person ? raw : { ...raw, from } };
    return this.tenant.add(conversation, { ...content, ...times, root, from: person }, 'teams');
  }

  /** HTML for `say` and `edit`: a person, or just a name, picked from the list that Teams offers after an `@`. */
  pick(who: Person | string): string {
    return picked(typeof who === 'string' ? { id: guid(who), name: who } : who);
  }

  /** A workflow posts a card. `type` is its content type after `application/vnd.microsoft.`. */
  postCard(card: object, options: SayOptions = {}, type = 'card.adaptive'): StoredMessage {
    const id = randomBytes(16).toString('hex');
    const attachment = { id, contentType: `application/vnd.microsoft.${type}`, content: JSON.stringify(card) };
    const from = { application: WORKFLOW, device: null, user: null };
    return this.say(`<attachment id="${id}"></attachment>`, { from, attachments: [attachment], ...options });
  }

  edit(message: StoredMessage, draft: string): void {
    const kept = draft.includes('<at id=') ? message.mentions : [];
    const { html, mentions } = withMentions(draft, kept);
    this.tenant.edit(Object.assign(message, { mentions }), html);
  }

  remove(message: StoredMessage): void {
    this.tenant.remove(message);
  }

  react(message: StoredMessage, emoji: string, from = this.people.owner): void {
    this.tenant.react(message, emoji, from, true);
  }

  unreact(message: StoredMessage, emoji: string, from = this.people.owner): void {
    this.tenant.react(message, emoji, from, false);
  }

  /** The `src` for an `<img>` in a message that is yet to be said. */
  image(bytes: Uint8Array, type: string): string {
    return this.tenant.addImage(bytes, type);
  }

  /** The attachment for a code snippet, in a message that is yet to be said. */
  snippet(code: string, language: string): object {
    const codeSnippetUrl = this.image(Buffer.from(code), 'text/plain');
    const content = JSON.stringify({ language, codeSnippetUrl });
    return { id: randomBytes(16).toString('hex'), contentType: 'application/vnd.microsoft.card.codesnippet', content };
  }

  /** The attachment for a file that a person uploads, in a message that is yet to be said. `folder` is one of their OneDrive. */
  file(
    name: string,
    content: string | Uint8Array,
    options: Pick<SayOptions, 'chat' | 'channel'> & { from?: Person; folder?: string } = {},
  ): object {
    const { from = this.people.owner, chat, channel, folder } = options;
    const { drives } = this;
    const { place } = this.conversation(chat ?? channel);
    const where = place.kind === 'chat' || folder ? drives.ofPerson(from, folder) : drives.ofChannel(place);
    const file = drives.put(where, name, Buffer.from(content), from);
    if (place.kind === 'chat') for (const { id } of place.members) file.readers.add(id);
    return { id: file.id, contentType: 'reference', contentUrl: file.url, name };
  }

  get drives(): Drives {
    return this.tenant.drives;
  }

  /** The pictures that a message shows. */
  picturesIn({ html }: StoredMessage): { bytes: Uint8Array; type: string }[] {
    return [...html.matchAll(/<img src="[^"]*\/hostedContents\/([\w-]+)\//g)].flatMap(
      ([, id = '']) => this.tenant.images.get(id) ?? [],
    );
  }

  /** The files that a message links to, as far as this person can open them. */
  filesIn({ attachments = [] }: StoredMessage, person = this.people.owner): StoredFile[] {
    return attachments.flatMap((one) => this.drives.open(Object(one).contentUrl, person) ?? []);
  }

  /** Oldest first, late and deleted ones included. */
  replies(root: StoredMessage): StoredMessage[] {
    return root.conversation.repliesTo(root).oldestFirst();
  }

  /** Roots and replies of a channel or chat, oldest first, late and deleted ones included. */
  messages(where?: Channel | string): StoredMessage[] {
    return this.conversation(where).all();
  }

  /** Each of these three returns the function that undoes it. */
  fault(fault: Fault): () => void {
    return this.graph.faults.add(fault);
  }

  onChange(listener: (message: StoredMessage) => void): () => void {
    this.tenant.events.on('change', listener);
    return () => void this.tenant.events.off('change', listener);
  }

  onRequest(listener: (request: LoggedRequest) => void): () => void {
    this.graph.events.on('request', listener);
    return () => void this.graph.events.off('request', listener);
  }

  conversation(where: Channel | string = this.channel): Conversation {
    const id = typeof where === 'string' ? where : where.channelId;
    const conversation = this.tenant.channels.get(id) ?? this.tenant.chat(id, this.people.owner);
    if (!conversation) throw new Error(`The simulator has no channel or chat ${id}.`);
    return conversation;
  }
}

export function startSimulator(options: Partial<SimulatorOptions> = {}): Promise<Simulator> {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  return new Simulator({ ...defaultOptions, ...Object.fromEntries(given) }).listen();
}
