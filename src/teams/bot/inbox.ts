import type { Log } from '../../daemon/log.ts';
import { Bell, DAY } from '../../runtime/time.ts';
import type { Store } from '../../store/store.ts';
import { conversationOf } from '../address.ts';
import type { PostFile } from '../post.ts';
import type { TeamsEvent, Verdict } from '../teams.ts';
import { type Activity, addressOf, authorOf, eventOf, type Us } from './activity.ts';
import { clickSchema } from './compose.ts';
import { consentIn } from './files.ts';

interface Arrival {
  conversation: string;
  event: TeamsEvent;
}

/** Teams redelivers within minutes. */
const KEEP_KEYS_MS = DAY;

/** What Teams has pushed: on disk before Teams is told so, and until it has been heard. */
export class Inbox {
  readonly changed = new Bell();

  constructor(
    private readonly store: Store,
    /** Who vouches for the activities. */
    private readonly issuer: string,
  ) {}

  serviceUrl(): string | undefined {
    return this.store.get<{ url: string }>('SELECT url FROM service_urls WHERE issuer = ?', this.issuer)?.url;
  }

  keepServiceUrl(url: string): void {
    if (this.serviceUrl() !== url)
      this.store.run('INSERT OR REPLACE INTO service_urls VALUES (?, ?)', this.issuer, url);
  }

  /** A key that has been here before is a redelivery, and changes nothing. */
  add(key: string, arrival: Arrival): void {
    const sql = 'INSERT OR IGNORE INTO inbox (key, payload, received_at) VALUES (?, ?, ?)';
    if (this.store.run(sql, key, JSON.stringify(arrival), Date.now()).changes) this.changed.ring();
  }

  /** Oldest first. */
  pending(): (Arrival & { id: number })[] {
    return this.store
      .all<{ id: number; payload: string }>('SELECT id, payload FROM inbox WHERE payload IS NOT NULL ORDER BY id')
      .map(({ id, payload }) => ({ id, ...JSON.parse(payload) }));
  }

  async heard(ids: number[]): Promise<void> {
    const sql = 'UPDATE inbox SET payload = NULL WHERE id IN (SELECT value FROM json_each(?))';
    await this.store.whenWritable(() => this.store.run(sql, JSON.stringify(ids)));
  }

  async prune(): Promise<void> {
    const sql = 'DELETE FROM inbox WHERE payload IS NULL AND received_at < ?';
    await this.store.whenWritable(() => this.store.run(sql, Date.now() - KEEP_KEYS_MS));
  }
}

/** Why a click on the request with this code will not count, in words for whoever clicked. Null if it will. */
export type ClickCheck = (conversation: string, code: string, verdict: Verdict) => Promise<string | null>;

/** Stores the answer to the offer of a file. With no `accepted`, it is declined. */
export type OnConsent = (conversation: string, key: string, accepted: PostFile['accepted']) => void;

/** Stores what a trusted activity means, whichever way it came, and answers without waiting for it to be heard. */
export class Receiver {
  readonly #logged = new Set<string>();

  constructor(
    private readonly us: Us,
    private readonly inbox: Inbox,
    private readonly check: ClickCheck,
    private readonly onConsent: OnConsent,
    private readonly log: Log,
  ) {}

  async receive(activity: Activity, now: number): Promise<{ status: 200 | 501; body?: object }> {
    const { us, inbox } = this;
    const { type, id, timestamp, conversation } = activity;
    inbox.keepServiceUrl(activity.serviceUrl);
    const at = Date.parse(timestamp ?? '') || now;
    const address = addressOf(activity, us);
    // An edit or a deletion bears the id of its message.
    const key = JSON.stringify([type, conversation.id, id, type === 'message' ? null : at]);
    const keep = (event: TeamsEvent): void => inbox.add(key, { conversation: conversationOf(address), event });

    if (type === 'invoke' && activity.name === 'fileConsent/invoke') {
      const answer = consentIn(activity.value);
      if (answer) this.onConsent(conversationOf(address), answer.key, answer.accepted);
      return { status: 200 };
    }
    if (type === 'invoke') {
      if (activity.name !== 'adaptiveCard/action') return { status: 501 };
      const value = await this.#click(activity, at, keep);
      return { status: 200, body: { statusCode: 200, type: 'application/vnd.microsoft.activity.message', value } };
    }
    const event = eventOf(activity, us, at);
    if (event) keep(event);
    if (event && address.kind === 'channel' && !us.channels.some((one) => one.channelId === address.channelId)) {
      this.logOnce(`${address.channelId} is not in teamsConfig, so instructions there are not taken.`);
    }
    return { status: 200 };
  }

  /** Others decide how often these causes arise, so each is logged once. */
  logOnce(line: string): void {
    if (!this.#logged.has(line)) this.log(line);
    this.#logged.add(line);
  }

  /** Resolves to words that only the person who clicked will see. Everyone sees the card change afterwards. */
  async #click(activity: Activity, at: number, keep: (event: Verdict) => void): Promise<string> {
    const action = clickSchema.safeParse(activity.value).data?.action;
    const by = authorOf(activity);
    if (!action || !activity.replyToId) return 'I do not know this button.';
    if (!by) return 'I cannot tell who you are, so that does not count.';
    const { verb, data } = action;
    if (verb === 'answer' && !data.answer) return 'Write your answer in the box first.';
    const verdict: Verdict = {
      type: 'verdict',
      messageId: activity.replyToId,
      by: { id: by.id, name: by.name },
      approve: verb !== 'reject' && verb !== 'answer',
      scope: verb === 'turn' || verb === 'always' || verb === 'apply' ? verb : 'once',
      text: data.answer,
      at,
    };
    const objection = await this.check(conversationOf(addressOf(activity, this.us)), data.code, verdict);
    if (!objection) keep(verdict);
    return objection ?? 'Thanks, I have your answer.';
  }
}
