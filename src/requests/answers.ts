import type { Outbox } from '../outbox/outbox.ts';
import { SECOND } from '../runtime/time.ts';
import type { Store } from '../store/store.ts';
import { addressKey, conversationOf, isShared } from '../teams/address.ts';
import type { Message, Written } from '../teams/message.ts';
import { text } from '../teams/post.ts';
import type { Batch, TeamsEvent, Verdict } from '../teams/teams.ts';
import { isAddressed } from '../teams/text/handle.ts';
import { jobsQuotedBy, quotedIds } from './quotes.ts';
import type { Request } from './request.ts';
import type { Requests } from './requests.ts';
import { CONFUSABLE_MS, isRivalled, type Ruling, readReply, ruleOn } from './rulings.ts';

/** The last whole read, by any process, of a conversation in which an MCP client waits. */
export interface LastRead {
  ageMs: number;
  ours: boolean;
  /** The watched posts that it did not show. */
  missing: string[];
}

/** An answer written just in time may take a moment to show. */
const GRACE_MS = 5 * SECOND;

/** Finds the answers to requests among what people write. Hearing a batch again, in any process, changes nothing. */
export class Answers {
  /** By conversation: the requests whose posts were not yet confirmed at the last batch. */
  readonly #unconfirmed = new Map<string, string[]>();

  constructor(
    private readonly store: Store,
    private readonly outbox: Outbox,
    private readonly requests: Requests,
    private readonly name: string,
  ) {}

  /**
   * Takes a batch's answers, and then lets time run out. With `onEvent`, messages and deletions are the caller's, and
   * it is told what each message means for the requests.
   */
  hear(batch: Batch, onEvent?: (event: Exclude<TeamsEvent, Verdict>, ruling: Ruling | null) => void): void {
    const { conversation, events } = batch;
    const threads = byThread(events);
    const rule = (event: TeamsEvent): Ruling | null =>
      event.type === 'message' ? this.#rule(event.message, threads.get(addressKey(event.message.address)) ?? []) : null;
    this.store.transaction(() => {
      // Nothing has run on a yes that we have yet to read, so a no that came after it still holds.
      if (this.requests.openIn(conversation).length) {
        for (const event of events) {
          const ruling = rule(event);
          if (rejects(event, ruling)) this.#hear(event, ruling, conversation);
        }
      }
      for (const event of events) {
        if (event.type === 'verdict' || !onEvent) this.#hear(event, rule(event), conversation);
        else onEvent(event, rule(event));
      }
      if (batch.complete) this.#expire(batch);
    });
    const unconfirmed = this.requests.openIn(conversation).filter(({ delivered }) => !delivered);
    this.#unconfirmed.set(
      conversation,
      unconfirmed.map(({ id }) => id),
    );
  }

  /** What a message means for the requests, if anything. `thread`: the batch's messages in its thread or chat. */
  #rule(message: Message, thread: Message[]): Ruling | null {
    if (!message.author || this.outbox.wrote(message)) return null;
    const conversation = conversationOf(message.address);
    const sql = 'SELECT 1 FROM request_replies WHERE conversation = ? AND message_id = ?';
    if (this.store.get(sql, conversation, message.id)) return { type: 'hold' };
    const reply = readReply(message, this.name);
    const here = this.#shownAt(message);
    const theirs = here.filter(({ responders }) => responders.some(({ id }) => id === message.author?.id));
    const [oldest] = theirs;
    return ruleOn(message as Written, reply, {
      named: reply.code ? this.requests.withCode(conversation, reply.code) : undefined,
      here,
      theirs,
      closed: oldest
        ? this.requests.closedBeside(oldest, Math.min(oldest.createdAt, message.createdAt - CONFUSABLE_MS))
        : [],
      hasRival: oldest && isRivalled(message, oldest, this.#notOurs(thread), this.name),
    });
  }

  apply(ruling: Ruling, message: Message): void {
    const { id, address } = message;
    if (ruling.type === 'hold') return;
    if (ruling.type === 'answer') this.requests.answer(ruling.request, ruling.answer);
    else
      this.outbox.add(
        address,
        { kind: 'reply', blocks: [text(ruling.words)] },
        { about: id, once: ruling.onceFor ?? id },
      );
    if (ruling.type === 'answer' || ruling.final) this.spend(message);
  }

  /** A message that is spent is never read as an answer again. */
  spend({ id, address, createdAt }: Message): void {
    this.store.run('INSERT OR IGNORE INTO request_replies VALUES (?, ?, ?)', conversationOf(address), id, createdAt);
  }

  lastRead(conversation: string): LastRead | undefined {
    const sql = 'SELECT read_at AS at, reader, missing FROM reads WHERE conversation = ?';
    const row = this.store.get<{ at: number; reader: string; missing: string }>(sql, conversation);
    const ours = row?.reader === this.outbox.claim.owner;
    return row && { ageMs: Math.abs(Date.now() - row.at), ours, missing: JSON.parse(row.missing) };
  }

  #hear(event: TeamsEvent, ruling: Ruling | null, conversation: string): void {
    if (event.type === 'message' && ruling) this.apply(ruling, event.message);
    else if (event.type === 'verdict') {
      const { by, at, scope, approve, messageId } = event;
      const request = this.requests.openIn(conversation).find((one) => one.delivered?.messageId === messageId);
      const typed = event.text?.trim() || null;
      if (!request || (request.type === 'question' && !typed)) return;
      const state = request.type === 'question' ? 'answered' : approve ? 'approved' : 'rejected';
      const objection = this.requests.answer(request, { state, by, at, scope, text: typed });
      if (objection?.code !== 'stranger' || !request.address) return;
      const post = { kind: 'reply' as const, blocks: [text(objection.words)] };
      this.outbox.add(request.address, post, { once: `${request.id} ${by.id}` });
    }
  }

  #notOurs(messages: Message[]): Message[] {
    return messages.filter(({ signature }) => !signature || !this.outbox.sent(signature.key));
  }

  #shownAt(message: Message): Request[] {
    return this.requests
      .openIn(conversationOf(message.address))
      .filter(({ address }) => address && addressKey(address) === addressKey(message.address))
      .filter((request) => this.#isTurnedTo(request, message))
      .filter(({ delivered, createdAt }) => (delivered?.at ?? createdAt) < message.createdAt)
      .filter(({ post }) => post && ['sending', 'sent'].includes(this.outbox.delivery(post).state));
  }

  /** In a shared chat, an "ok" with no code is people's own talk, unless it mentions us or quotes the request or its job. */
  #isTurnedTo({ address, delivered, requester }: Request, message: Message): boolean {
    if (!address || !isShared(address) || isAddressed(message.prose, this.name)) return true;
    if (delivered && quotedIds(message).includes(delivered.messageId)) return true;
    return requester.type === 'turn' && jobsQuotedBy(this.store, message).includes(requester.job);
  }

  /** Time runs out only on a whole read, made after the deadline, that held no answer. */
  #expire({ conversation, events, readAt }: Batch): void {
    const open = this.requests.openIn(conversation);
    // A post that was confirmed only during this read was not watched by it.
    const unwatched = this.#unconfirmed.get(conversation) ?? [];
    for (const { id, delivered, deadline } of open.filter((one) => !unwatched.includes(one.id))) {
      if (delivered && readAt > Math.max(deadline, delivered.at) + GRACE_MS) this.requests.close(id, 'expired');
    }
    if (!open.some(({ requester }) => requester.type === 'client')) return;
    const missing = JSON.stringify(events.flatMap((event) => (event.type === 'deletion' ? event.messageId : [])));
    const values = [conversation, Date.now(), this.outbox.claim.owner, missing];
    this.store.run('INSERT OR REPLACE INTO reads VALUES (?, ?, ?, ?)', ...values);
  }
}

function byThread(events: TeamsEvent[]): Map<string, Message[]> {
  const threads = new Map<string, Message[]>();
  for (const event of events) {
    if (event.type !== 'message') continue;
    const key = addressKey(event.message.address);
    if (!threads.get(key)?.push(event.message)) threads.set(key, [event.message]);
  }
  return threads;
}

function rejects(event: TeamsEvent, ruling: Ruling | null): boolean {
  if (event.type === 'verdict') return !event.approve && !event.text;
  return ruling?.type === 'answer' && ruling.answer.state === 'rejected';
}
