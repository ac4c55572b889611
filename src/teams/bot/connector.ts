import { tryJson } from '../../runtime/files.ts';
import { ourCommand } from '../../runtime/invocation.ts';
import { SECOND, sleep } from '../../runtime/time.ts';
import { shorten } from '../../runtime/words.ts';
import { type Token, Tokens } from '../auth/tokens.ts';
import { TeamsClock } from '../clock.ts';
import { failedAs, failureOf, networkError, retryAfterMs, TeamsError } from '../errors.ts';
import { type Endpoints, endpointsOf, type Registration } from './registration.ts';

const DEADLINE_MS = 20 * SECOND;
const CLOCK_GAP_MS = 5 * SECOND;
const READ_ATTEMPTS = 3;
const READ_TIMEOUT_MS = 3 * SECOND;

interface Answer {
  response: Response;
  body: Buffer;
}

export function botPassword(): string {
  const password = process.env.TEAMS_APP_PASSWORD?.trim();
  if (password) return password;
  const hint = "Set it to the bot's client secret, or remove teamsConfig.bot.";
  throw new TeamsError('signed-out', 'teamsConfig.bot needs TEAMS_APP_PASSWORD in the environment.', hint);
}

/** Calls to the Bot Framework's connector: signed in as the bot, with a deadline. Only reads are ever repeated. */
export class Connector {
  readonly tokens = new Tokens(() => this.#signIn());
  readonly #endpoints: Endpoints;
  readonly clock = new TeamsClock();
  #clockRead: { at: number; done: Promise<void> } | undefined;

  constructor(
    private readonly registration: Registration,
    /** The service URL of the last verified activity. */
    private readonly verifiedUrl: () => string | undefined = () => undefined,
  ) {
    this.#endpoints = endpointsOf(registration);
  }

  now(): number {
    return this.clock.now();
  }

  /** A bot may make no call for hours, so it asks for the time. Anyone can cause this, hence the gap. */
  readClock(): Promise<void> {
    if (!this.#clockRead || performance.now() - this.#clockRead.at > CLOCK_GAP_MS) {
      const done = this.#fetch('Teams', this.#endpoints.keys, {}).then(
        () => undefined,
        () => undefined,
      );
      this.#clockRead = { at: performance.now(), done };
    }
    return this.#clockRead.done;
  }

  /** `path` is below `/v3/conversations`, and `doing` is for an error message. */
  async get<T>(path: string, doing: string): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      try {
        const value = tryJson((await this.#send('GET', this.#urlOf(path), doing)).toString());
        if (value) return value as T;
        throw new TeamsError(
          'unconfirmed',
          'Teams answered with something other than JSON.',
          'Check the network or proxy.',
        );
      } catch (error) {
        if (attempt === READ_ATTEMPTS || !failedAs(error, 'throttled', 'unconfirmed')) throw error;
        await sleep(Math.min(error.retryAfterMs ?? attempt * 500, READ_TIMEOUT_MS));
      }
    }
  }

  async write(
    method: 'POST' | 'PUT',
    path: string,
    content: unknown,
    doing: string,
  ): Promise<{ id?: string; activityId?: string }> {
    return tryJson((await this.#send(method, this.#urlOf(path), doing, content)).toString()) ?? {};
  }

  /** Null for a link that leads anywhere but to the connector's attachments: the token never follows it. */
  async attachment(link: string): Promise<Buffer | null> {
    const url = URL.parse(link);
    const ours = url?.origin === new URL(this.#urlOf('')).origin && url.pathname.includes('/v3/attachments/');
    return ours ? this.#send('GET', url.href, 'give an image') : null;
  }

  #urlOf(path: string): string {
    return `${(this.verifiedUrl() ?? this.#endpoints.service).replace(/\/$/, '')}/v3/conversations${path}`;
  }

  async #send(method: string, url: string, doing: string, content?: unknown, mayRenew = true): Promise<Buffer> {
    const token = await this.tokens.get();
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const answer = await this.#fetch('Teams', url, { method, headers, body: JSON.stringify(content) });
    if (answer.response.ok) return answer.body;
    if (answer.response.status !== 401) throw refusal(answer, doing);
    this.tokens.refused(token);
    if (mayRenew) return this.#send(method, url, doing, content, false);
    throw refusal(answer, doing);
  }

  async #signIn(): Promise<Token> {
    const form = new URLSearchParams({
      grant_type: 'client_credentials',
      client_id: this.registration.appId,
      client_secret: botPassword(),
      scope: 'https://api.botframework.com/.default',
    });
    const { response, body } = await this.#fetch("Microsoft's sign-in", this.#endpoints.token, {
      method: 'POST',
      body: form,
    }).catch((error: TeamsError) => {
      // Whatever became of this call, the post that needs the token has not left.
      throw new TeamsError('unsent', error.message, error.hint);
    });
    const said = (tryJson(body.toString()) ?? {}) as Partial<Record<string, string>>;
    if (said.access_token)
      return { value: said.access_token, expiresAt: Date.now() + Number(said.expires_in) * SECOND };
    if (!said.error || ![400, 401].includes(response.status)) {
      throw new TeamsError('unsent', `Microsoft's sign-in gave the bot no token: ${response.status}.`);
    }
    const why = shorten((said.error_description ?? said.error).split(/\.\s/)[0] ?? '', 200).replace(/\.$/, '');
    const hint = "Check teamsConfig.bot, and that TEAMS_APP_PASSWORD is the secret's value and has not expired.";
    throw new TeamsError('signed-out', `Microsoft refused the bot's sign-in (${why}).`, hint);
  }

  async #fetch(service: string, url: string, init: RequestInit): Promise<Answer> {
    try {
      const response = await fetch(url, { ...init, redirect: 'manual', signal: AbortSignal.timeout(DEADLINE_MS) });
      this.clock.observe(response);
      return { response, body: Buffer.from(await response.arrayBuffer()) };
    } catch (error) {
      throw networkError(service, error);
    }
  }
}

function refusal({ response, body }: Answer, doing: string): TeamsError {
  const said = (tryJson(body.toString()) as { error?: { code?: string } } | undefined)?.error?.code;
  // Someone who has blocked the bot is out of reach for good, which a 403 would not say.
  const blocked = response.status === 403 && /MessageWritesBlocked|ConversationBlockedByUser/.test(body.toString());
  const failure = blocked ? 'gone' : failureOf(response.status);
  const install = `Add the app to the team, or for a chat have the person add it. ${ourCommand('setup --bot')} writes it.`;
  const hints: Partial<Record<typeof failure, string>> = {
    'signed-out': 'Check that the bot is registered under teamsConfig.bot.appId, with its Teams channel on.',
    forbidden: install,
    gone: install,
  };
  const message = `Teams refused to ${doing}: ${response.status}${said ? ` (${shorten(String(said), 80)})` : ''}.`;
  return new TeamsError(failure, message, hints[failure], retryAfterMs(response));
}
