import { tryJson } from '../../runtime/files.ts';
import type { HttpReply } from '../../runtime/http-client.ts';
import { ourCommand } from '../../runtime/invocation.ts';
import { SECOND } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import { botSecret } from '../auth/saved-bots.ts';
import { Tokens } from '../auth/tokens.ts';
import { failureOf, retryAfterMs, TeamsError } from '../errors.ts';
import { exchange, type HttpCall, HttpPolicy, jsonFrom, loopbackOverride } from '../http.ts';
import { Pacer } from '../pacer.ts';

/** Teams allows a thread 8 writes in 2 s and 60 in 30 s. This stays within both, and an acknowledgment never waits. */
const LIMIT = { gapMs: 600, burst: 4 };
const CLOCK_GAP_MS = 5 * SECOND;

/** A bot as Microsoft knows it. */
export interface BotRegistration {
  appId: string;
  tenantId: string;
}

type Created = { id?: string; activityId?: string };

export function botPassword({ appId }: BotRegistration): string {
  const password = botSecret(appId);
  if (password) return password;
  const hint = "Set it to the bot's client secret, or remove teamsConfig.bot.";
  throw new TeamsError('signed-out', 'teamsConfig.bot needs TEAMS_APP_PASSWORD in the environment.', hint);
}

/** Where a bot's keys, connector and sockets are. The override moves all, so left on by accident it accepts nothing from Teams. */
export function botUrls(): { keys: string; service: string; sockets: string; override?: string } {
  const override = loopbackOverride('TEAMS_PRESENCE_BOT_URL');
  const keys = `${override ?? 'https://login.botframework.com'}/v1/.well-known/keys`;
  const sockets = override ?? 'https://botapi.skype.com';
  return { keys, service: `${override ?? 'https://smba.trafficmanager.net'}/teams`, sockets, override };
}

/** Calls to the Bot Framework's connector, as the bot. Paths are below `/v3/conversations`. */
export class Connector {
  readonly urls = botUrls();
  readonly tokens = this.tokensFor('https://api.botframework.com');
  readonly http = new HttpPolicy('Teams', this.tokens, new Pacer(LIMIT), refusal);
  #clockRead: { at: number; done: Promise<unknown> } | undefined;

  constructor(
    readonly registration: BotRegistration,
    /** The service URL of the last verified activity, which is the tenant's own. */
    private readonly verifiedUrl: () => string | undefined = () => undefined,
  ) {}

  tokensFor(resource: string): Tokens {
    return new Tokens(async () => {
      const { botToken } = await import('../auth/bot-token.ts');
      const route = { origin: this.urls.override, clock: this.http.clock };
      return botToken({ ...this.registration, password: botPassword(this.registration) }, resource, route);
    });
  }

  now(): number {
    return this.http.clock.now();
  }

  /** A bot may make no call for hours, so it asks for the time. Anyone can cause this, hence the gap. */
  async readClock(): Promise<void> {
    if (!this.#clockRead || performance.now() - this.#clockRead.at > CLOCK_GAP_MS) {
      const read = exchange('Teams', this.urls.keys, {}, { clock: this.http.clock });
      this.#clockRead = { at: performance.now(), done: read.catch(() => undefined) };
    }
    await this.#clockRead.done;
  }

  async get<T>(path: string, doing: string): Promise<T> {
    return jsonFrom('Teams', await this.#send('GET', this.#urlOf(path), { doing }));
  }

  async write(method: 'POST' | 'PUT', path: string, content: object, call: HttpCall): Promise<Created> {
    return tryJson((await this.#send(method, this.#urlOf(path), call, content)).toString()) ?? {};
  }

  /** Starts a chat, or a thread in a channel. */
  open(parameters: object, where: object, call: HttpCall): Promise<Created> {
    const { tenantId } = this.registration;
    const channelData = { ...where, tenant: { id: tenantId } };
    return this.write('POST', '', { ...parameters, tenantId, channelData }, call);
  }

  /** Null for a link that leads anywhere but to the connector's attachments: the token never follows it. */
  async attachment(link: string): Promise<Buffer | null> {
    const url = URL.parse(link);
    const ours = url?.origin === new URL(this.#urlOf('')).origin && url.pathname.includes('/v3/attachments/');
    return ours ? this.#send('GET', url.href, { doing: 'give an image' }) : null;
  }

  #urlOf(path: string): string {
    return `${(this.verifiedUrl() ?? this.urls.service).replace(/\/$/, '')}/v3/conversations${path}`;
  }

  async #send(method: string, url: string, call: HttpCall, content?: object): Promise<Buffer> {
    const init = { method, headers: { 'content-type': 'application/json' }, body: JSON.stringify(content) };
    return (await this.http.send(url, init, call)).body;
  }
}

function refusal(reply: HttpReply, doing: string): TeamsError {
  const { status, body } = reply;
  const said = (tryJson(body.toString()) as { error?: { code?: string } } | undefined)?.error?.code;
  // Someone who has blocked the bot is out of reach for good, which a 403 would not say.
  const blocked = status === 403 && /MessageWritesBlocked|ConversationBlockedByUser/.test(body.toString());
  const failure = blocked ? 'gone' : failureOf(status);
  const install = `Add the app to the team, or for a chat have the person add it. ${ourCommand('setup --bot')} writes it.`;
  const hints: Partial<Record<typeof failure, string>> = {
    'signed-out': 'Check that the bot is registered under teamsConfig.bot.appId, with its Teams channel on.',
    forbidden: install,
    gone: install,
  };
  const message = `Teams refused to ${doing}: ${status}${said ? ` (${shorten(String(said), 80)})` : ''}.`;
  return new TeamsError(failure, message, hints[failure], retryAfterMs(reply));
}
