import { randomUUID } from 'node:crypto';
import { Hono } from 'hono';
import type { StoredMessage } from '../conversation.ts';
import type { Person } from '../directory.ts';
import { Faults, strike } from '../graph/faults.ts';
import { downloadRoutes } from '../graph/file-routes.ts';
import { HttpError } from '../graph/request.ts';
import { type Listening, serveOnLoopback } from '../loopback.ts';
import { picked } from '../mentions.ts';
import type { Simulator } from '../simulator.ts';
import { type Activity, type ActivitySender, envelope, messageActivity } from './activities.ts';
import { Authority } from './authority.ts';
import { conversationRoutes } from './connector.ts';
import { BotFiles } from './files.ts';
import { Installation } from './installation.ts';
import { SocketService } from './sockets.ts';

/** The Bot Framework over a simulator's Teams: it pushes what people do there to a bot, and takes the bot's posts. */
export class BotService {
  readonly authority: Authority;
  readonly app: Installation;
  readonly sockets: SocketService;
  readonly files: BotFiles;
  readonly faults = new Faults();
  readonly requests: { method: string; path: string; status: number; realAt: number }[] = [];
  /** The bot's messaging endpoint. What cannot be delivered there is dropped, as Teams does. */
  endpoint: string | null = null;
  /** Settles when all that has happened so far has been pushed. */
  pushed: Promise<unknown> = Promise.resolve();
  readonly #images = new Map<string, Uint8Array<ArrayBuffer>>();
  readonly #versions = new WeakMap<StoredMessage, string>();
  #pushes = true;
  #server?: Listening;

  constructor(private readonly sim: Simulator) {
    const mayRead = (channelId: string): boolean => this.app.consented && this.app.channelIds.has(channelId);
    this.authority = new Authority(sim.tenantId, sim.options.now, () =>
      sim.token({ app: { id: this.app.appId, mayRead } }),
    );
    this.sockets = new SocketService(this.authority.appId, sim.options.now);
    this.app = new Installation(sim, this.authority.appId);
    this.files = new BotFiles(sim.drives, () => this.url);
    sim.onChange((message) => this.#changed(message));
  }

  get url(): string {
    return this.#server?.url ?? '';
  }

  get sender(): ActivitySender {
    return { appId: this.app.appId, tenantId: this.sim.tenantId, serviceUrl: `${this.url}/amer/` };
  }

  async listen(): Promise<this> {
    const routes = new Hono()
      .route('/', this.authority.routes())
      .route('/sharepoint', downloadRoutes(this.sim.drives))
      .route('/sharepoint', this.files.routes())
      .use('/:region/v3/*', (c, next) => {
        this.authority.admit(c.req.header('authorization'));
        return next();
      })
      .post('/:region/v3/websockets/connect', (c) => this.sockets.connect(c.req.param('region'), c.req.raw))
      .route('/:region/v3/conversations', conversationRoutes(this.sim, this.app))
      .get('/:region/v3/attachments/:id/views/original', (c) => new Response(this.#images.get(c.req.param('id'))))
      .onError((error) => (error instanceof HttpError ? error : new HttpError(500, error.message)).toResponse());
    await this.sockets.listen();
    this.#server = await serveOnLoopback(async (request) => {
      const { method } = request;
      const path = decodeURIComponent(new URL(request.url).pathname);
      const realAt = performance.now();
      const fault = this.faults.take(method, path);
      const carryOut = async (): Promise<Response> => routes.fetch(request);
      const response = (await (fault ? strike(fault, carryOut) : carryOut())) ?? (await new Promise<never>(() => {}));
      response.headers.set('date', new Date(this.sim.options.now()).toUTCString());
      this.requests.push({ method, path, status: response.status, realAt });
      return response;
    });
    return this;
  }

  async close(): Promise<void> {
    await Promise.all([this.#server?.close(), this.sockets.close()]);
  }

  /** Writes in a channel after picking the bot from Teams' list, which gives each word of its name a tag. */
  mention(html: string, options: Parameters<Simulator['say']>[1] = {}): StoredMessage {
    const name = picked({ id: this.app.appId, name: this.app.displayName, kind: 'bot' });
    return this.sim.say(`<p>${name}&nbsp;${html}</p>`, options);
  }

  /** Writes in a person's own chat with the bot. */
  tell(html: string, from: Person, attachments: unknown[] = []): StoredMessage {
    const createdAt = Math.floor(this.sim.options.now());
    const message = this.app.chatWith(from).add({ html, from, attachments, createdAt, visibleAt: 0 });
    this.#changed(message);
    return message;
  }

  /** What people do meanwhile is in Teams, and never reaches the bot. */
  withoutPushing<T>(act: () => T): T {
    this.#pushes = false;
    const result = act();
    this.#pushes = true;
    return result;
  }

  /** The attachment for a pasted image. */
  image(bytes: Uint8Array): object {
    const id = randomUUID();
    this.#images.set(id, new Uint8Array(bytes));
    return { contentType: 'image/*', contentUrl: `${this.sender.serviceUrl}v3/attachments/${id}/views/original` };
  }

  /** Clicks a button on a card, and resolves to what the clicker is told. */
  async click(post: StoredMessage, title: string, from: Person, inputs: object = {}): Promise<string> {
    const action = this.app.cards.get(post)?.actions.find((one) => one.title === title);
    if (!action) throw new Error(`The post has no button "${title}".`);
    const value = { action: { ...action, data: { ...action.data, ...inputs } }, trigger: 'manual' };
    await this.pushed;
    const response = await this.deliver(
      this.#about(post, from, { type: 'invoke', name: 'adaptiveCard/action', value }),
    );
    return (await response.json()).value;
  }

  /** Accepts or declines the offer of a file. */
  async consent(post: StoredMessage, action: 'accept' | 'decline', from: Person): Promise<void> {
    const offer = this.app.offers.get(post);
    if (!offer) throw new Error('The post offers no file.');
    const uploadInfo = action === 'accept' ? this.files.uploadInfo(offer.name, from) : undefined;
    const value = { type: 'fileUpload', action, context: offer.content[`${action}Context`], uploadInfo };
    await this.deliver(this.#about(post, from, { type: 'invoke', name: 'fileConsent/invoke', value }));
  }

  /** Sends any activity to the bot, with a good token unless another header is given. A socket needs none. */
  deliver(activity: Activity, authorization?: string): Promise<Response> {
    if (this.sockets.enabled) return this.sockets.deliver(activity);
    return fetch(this.endpoint ?? '', {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        authorization: authorization ?? `Bearer ${this.authority.sign(String(activity.serviceUrl))}`,
      },
      body: JSON.stringify(activity),
    });
  }

  #about(post: StoredMessage, from: Person, fields: Activity): Activity {
    const base = envelope(this.sender, post, from, this.sim.options.now());
    return { ...base, id: `f:${randomUUID()}`, replyToId: post.id, ...fields };
  }

  /** The app has the team's consent to hear its channels, so messages come with or without a mention. */
  #changed(message: StoredMessage): void {
    const { from, conversation, reactions, edits, deletedAt } = message;
    const { place } = conversation;
    if (!(place.kind === 'chat' ? this.app.isIn(place.chatId) : this.app.channelIds.has(place.channelId))) return;
    const mentioned = message.mentions.some(({ mentioned }) => mentioned.application?.id === this.app.appId);
    if (from && place.kind === 'chat' && place.members.length > 1 && !this.app.hearsChats && !mentioned) return;
    const version = `${edits.length} ${deletedAt}`;
    const news = this.#versions.get(message) !== version;
    const reaction = news ? undefined : reactions.at(-1);
    this.#versions.set(message, version);
    if (from && news) this.#push(messageActivity(this.sender, message, from));
    if (!from && reaction) {
      const type = { '👍': 'like', '👎': 'no', '✅': '2705_whiteheavycheckmark' }[reaction.emoji] ?? 'heart';
      this.#push(this.#about(message, reaction.from, { type: 'messageReaction', reactionsAdded: [{ type }] }));
    }
  }

  #push(activity: Activity): void {
    if (!this.#pushes) return;
    // A socket that is down now misses it, and one that is up does not wait for the last answer.
    if (this.sockets.enabled) this.pushed = Promise.all([this.pushed, this.deliver(activity).catch(String)]);
    if (this.sockets.enabled || !this.endpoint) return;
    this.pushed = this.pushed.then(() => this.deliver(activity).then((response) => response.text(), String));
  }
}
