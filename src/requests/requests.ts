import { randomUUID } from 'node:crypto';
import type { Outbox } from '../outbox/outbox.ts';
import { Problem } from '../runtime/problem.ts';
import { DAY, MINUTE } from '../runtime/time.ts';
import type { Store } from '../store/store.ts';
import { addressKey, conversationOf } from '../teams/address.ts';
import { type Block, text } from '../teams/post.ts';
import type { Batch, Watch } from '../teams/teams.ts';
import {
  type Answer,
  HURRIED_MS,
  newCode,
  outcomeOf,
  PATIENCE_MS,
  type Request,
  type RequestDetail,
  type RequestState,
} from './request.ts';

export interface NewRequest extends RequestDetail {
  id?: string;
  blocks: Block[];
  /** The job whose turn waits for it. Its clock starts at delivery. */
  job?: number;
  /** For any other request: when it runs out, on Teams' clock. */
  expiresAt?: number;
}

interface Row {
  id: string;
  code: string;
  job: number | null;
  post: number | null;
  state: RequestState;
  detail: string;
  answer: string | null;
  expires_at: number | null;
  created_at: number;
}

/** An answer written just in time may take a moment to show. */
const GRACE_MS = 5000;
const KEEP_MS = 30 * DAY;

/** Questions and approvals put to people: one state machine, in the store, for a turn's permissions and the gateway. */
export class Requests {
  constructor(
    private readonly store: Store,
    private readonly outbox: Outbox,
    /** Teams' clock. */
    private readonly now: () => number,
  ) {}

  open({ id = randomUUID(), blocks, job, expiresAt, ...detail }: NewRequest): Request {
    const { address, type, responders, needsCode } = detail;
    const conversation = address && conversationOf(address);
    return this.store.transaction(() => {
      const code = conversation ? this.#freeCode(conversation) : newCode();
      const request = { type, code, needsCode };
      const mentions = address?.kind === 'channel' ? responders : [];
      const post =
        address && this.outbox.add(address, { kind: 'request', blocks, mentions, request }, { impatient: !job });
      const row = this.store.get<Row>(
        'INSERT INTO requests (id, code, conversation, job, post, detail, expires_at, created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING *',
        ...[id, code, conversation, job ?? null, post, JSON.stringify(detail), expiresAt ?? null, this.now()],
      );
      return this.#read(row as Row);
    });
  }

  get(id: string): Request | undefined {
    const [request] = this.#where('id = ?', id);
    if (request?.state !== 'open') return request;
    if (request.post && this.outbox.delivery(request.post).state === 'dropped') return this.close(id, 'void');
    // What never went out has no thread to read first.
    const unposted = !request.post || this.outbox.delivery(request.post).state === 'waiting';
    return unposted && this.now() > request.deadline ? this.close(id, 'expired') : request;
  }

  /** Waits until a request is closed, by any process. On abort it gives the state so far. */
  async closed(id: string, signal: AbortSignal): Promise<Request | undefined> {
    for (;;) {
      const request = this.get(id);
      if (request?.state !== 'open' || signal.aborted) return request;
      await this.outbox.changed.wait(250, signal);
    }
  }

  /** Records an answer, unless the request is closed, the answer came late, or it is not this person's to give. */
  answer(id: string, answer: Answer): 'taken' | 'closed' | 'late' | 'stranger' {
    return this.store.transaction(() => {
      const [request] = this.#where('id = ?', id);
      const responder = request?.responders.find((person) => person.id === answer.by.id);
      if (!request || !responder) return 'stranger';
      if (request.state !== 'open') return 'closed';
      if (answer.at > request.deadline) return 'late';
      const reaches = { once: true, turn: request.job !== null, always: request.type === 'command' };
      const by = { id: responder.id, name: answer.by.name ?? responder.name };
      this.close(id, answer.state, { ...answer, by, reach: reaches[answer.reach] ? answer.reach : 'once' });
      return 'taken';
    });
  }

  /** Closes an open request for good, and shows that where it was asked. */
  close(id: string, state: Exclude<RequestState, 'open'>, answer: Answer | null = null): Request | undefined {
    return this.store.transaction(() => {
      const { changes } = this.store.run(
        "UPDATE requests SET state = ?, answer = ?, closed_at = ? WHERE id = ? AND state = 'open'",
        ...[state, answer && JSON.stringify(answer), answer?.at ?? this.now(), id],
      );
      const [request] = this.#where('id = ?', id);
      if (changes && request) this.#show(request);
      this.outbox.changed.ring();
      return request;
    });
  }

  /** Shortens the wait of a turn's requests, now that another job has waited for it since the given time. */
  hurry(job: number, waitingSince: number): void {
    for (const { id, delivered, deadline } of this.#where(
      "state = 'open' AND conversation IS NOT NULL AND job = ?",
      job,
    )) {
      const sooner = Math.max((delivered?.at ?? Infinity) + HURRIED_MS, waitingSince);
      if (sooner < deadline) this.store.run('UPDATE requests SET expires_at = ? WHERE id = ?', sooner, id);
    }
  }

  /** Time runs out only on a whole read, made after the deadline, that held no answer. */
  expire({ conversation, events, readAt, complete }: Batch): void {
    const open = complete ? this.openIn(conversation) : [];
    for (const { id, delivered, deadline } of open) {
      if (delivered && readAt > Math.max(deadline, delivered.at) + GRACE_MS) this.close(id, 'expired');
    }
    if (open.every(({ job }) => job)) return;
    const missing = events.flatMap((event) => (event.type === 'deletion' ? event.messageId : []));
    this.store.setNote(`read ${conversation}`, { at: Date.now(), by: this.outbox.claim.owner, missing });
  }

  /** The last whole read, by any process, of a conversation in which a request other than a turn's was open. */
  lastRead(conversation: string): { ageMs: number; ours: boolean; missing: string[] } | undefined {
    const read = this.store.note<{ at: number; by: string; missing: string[] }>(`read ${conversation}`);
    return (
      read && {
        ageMs: Math.abs(Date.now() - read.at),
        ours: read.by === this.outbox.claim.owner,
        missing: read.missing,
      }
    );
  }

  /** The threads and chats in which an answer may come. */
  watches(): Watch[] {
    return this.#sweptOpen().flatMap(({ address, delivered }) =>
      address && delivered ? [{ address, messageIds: [delivered.messageId], since: delivered.at - MINUTE }] : [],
    );
  }

  openIn(conversation: string): Request[] {
    return this.#where("state = 'open' AND conversation = ?", conversation);
  }

  withCode(conversation: string, code: string): Request | undefined {
    return this.#where('conversation = ? AND code = ? ORDER BY created_at DESC LIMIT 1', conversation, code)[0];
  }

  /** The other requests in the same thread or chat that were closed while this one was open. */
  closedBeside({ address, createdAt }: Request): Request[] {
    if (!address) return [];
    return this.#where('conversation = ? AND closed_at >= ?', conversationOf(address), createdAt).filter(
      (other) => other.delivered && other.address && addressKey(other.address) === addressKey(address),
    );
  }

  /** Forgets what is old, and closes what ran out before it was posted, so that it is not posted now. */
  prune(): void {
    this.#sweptOpen();
    const before = this.now() - KEEP_MS;
    this.store.run('DELETE FROM requests WHERE coalesce(closed_at, expires_at) < ?', before);
    this.store.run('DELETE FROM request_replies WHERE heard_at < ?', before - DAY);
  }

  /** A code is used again only when few are left, and never while it is open. */
  #freeCode(conversation: string): string {
    for (let tries = 0; tries < 1000; tries++) {
      const code = newCode();
      const earlier = this.withCode(conversation, code);
      if (!earlier || (tries > 20 && earlier.state !== 'open')) return code;
    }
    throw new Problem('Too many requests are open there.', 'Wait until some are answered or expire.');
  }

  #show(request: Request): void {
    const { post, address, job, type, code, answer } = request;
    if (!post || !address || this.outbox.withdraw(post)) return;
    const outcome = outcomeOf(request);
    this.outbox.edit(post, (original) => ({ ...original, request: { type, code, outcome } }));
    // A turn goes on, or ends, in plain sight. Any other asker's work is out of it.
    if (job || !answer) return;
    // Impatient, or a confirmation that Teams forbids would hold up every later post there.
    this.outbox.add(address, { kind: 'notice', blocks: [text(`${code}: ${outcome}`)] }, { impatient: true });
  }

  /** Listeners ask every second or so, which closes what ran out unposted before a returning network would post it. */
  #sweptOpen(): Request[] {
    return this.#where("state = 'open' AND conversation IS NOT NULL")
      .map((request) => (request.delivered ? request : this.get(request.id)))
      .filter((request): request is Request => request?.state === 'open');
  }

  #where(condition: string, ...values: (string | number)[]): Request[] {
    return this.store.all<Row>(`SELECT * FROM requests WHERE ${condition}`, ...values).map((row) => this.#read(row));
  }

  #read(row: Row): Request {
    const detail: RequestDetail = JSON.parse(row.detail);
    const { messageId, sentAt } = row.post ? this.outbox.delivery(row.post) : { messageId: null, sentAt: null };
    const delivered = messageId && sentAt ? { messageId, at: sentAt } : null;
    const { address } = detail;
    return {
      ...detail,
      // Posted to a channel, it is the root of the thread in which answers come.
      address: address?.kind === 'channel' && messageId ? { threadId: messageId, ...address } : address,
      id: row.id,
      code: row.code,
      state: row.state,
      answer: row.answer ? JSON.parse(row.answer) : null,
      job: row.job,
      post: row.post,
      delivered,
      deadline: row.expires_at ?? (delivered?.at ?? Infinity) + PATIENCE_MS,
      createdAt: row.created_at,
    };
  }
}
