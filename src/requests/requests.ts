import { randomUUID } from 'node:crypto';
import type { Outbox } from '../outbox/outbox.ts';
import { Problem } from '../runtime/problem.ts';
import { DAY, MINUTE } from '../runtime/time.ts';
import { type Store, StoreProblem } from '../store/store.ts';
import { type Address, addressKey, conversationOf, isPersonal } from '../teams/address.ts';
import type { Person } from '../teams/message.ts';
import { type Block, text } from '../teams/post.ts';
import type { Watch } from '../teams/teams.ts';
import {
  type Answer,
  newCode,
  type Objection,
  objectionTo,
  outcomeOf,
  type Request,
  type RequestDetail,
  type Requester,
  type RequestState,
} from './request.ts';

export interface NewRequest extends RequestDetail {
  id?: string;
  blocks: Block[];
  requester: Requester;
  /** When it runs out, on Teams' clock. */
  expiresAt: number;
  /** Codes that have outlived their requests, and still mean something there. */
  takenCodes?: string[];
}

/** Format 1 stores `client` under this name. */
type StoredDetail = Omit<RequestDetail, 'client'> & { origin?: unknown };

interface Row {
  id: string;
  code: string;
  requester: Requester['type'];
  job: number | null;
  post: number | null;
  state: RequestState;
  detail: string;
  answer: string | null;
  expires_at: number | null;
  created_at: number;
  closed_at: number | null;
}

const KEEP_MS = 30 * DAY;

/** Questions and approvals put to people: one state machine, in the store, for a turn's permissions and the gateway. */
export class Requests {
  constructor(
    private readonly store: Store,
    private readonly outbox: Outbox,
    /** Teams' clock. */
    private readonly now: () => number,
  ) {}

  open({ id = randomUUID(), blocks, requester, expiresAt, takenCodes = [], client, ...detail }: NewRequest): Request {
    const stored: StoredDetail = { ...detail, origin: client };
    const { address, type, responders, needsCode } = detail;
    const conversation = address && conversationOf(address);
    return this.store.transaction(() => {
      const code = conversation ? this.#freeCode(conversation, takenCodes) : newCode();
      const request = { type, code, needsCode };
      const mentions = address && !isPersonal(address) ? responders : [];
      const post =
        address &&
        this.outbox.add(
          address,
          { kind: 'request', blocks, mentions, request },
          { failFast: requester.type === 'client' },
        );
      const job = requester.type === 'turn' ? requester.job : null;
      const row = this.store.get<Row>(
        `INSERT INTO requests (id, code, conversation, requester, job, post, detail, expires_at, created_at)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING *`,
        ...[id, code, conversation, requester.type, job, post, JSON.stringify(stored), expiresAt, this.now()],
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

  /** Records an answer, or says why it does not count. */
  answer({ id }: Request, answer: Answer): Objection | null {
    return this.store.transaction(() => {
      const [request] = this.#where('id = ?', id) as [Request];
      const objection = objectionTo(request, answer);
      if (objection) return objection;
      const { type, requester } = request;
      const offered = {
        once: true,
        turn: requester.type === 'turn',
        always: type === 'command',
        apply: type === 'review',
      };
      const by = {
        ...answer.by,
        name: answer.by.name ?? request.responders.find((one) => one.id === answer.by.id)?.name ?? null,
      };
      this.close(id, answer.state, { ...answer, by, scope: offered[answer.scope] ? answer.scope : 'once' });
      return null;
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

  /** The threads and chats in which an answer may come. */
  watches(): Watch[] {
    return this.#sweptOpen().flatMap(({ address, delivered }) =>
      address && delivered ? [{ address, messageIds: [delivered.messageId], since: delivered.at - MINUTE }] : [],
    );
  }

  openIn(conversation: string): Request[] {
    return this.#where("state = 'open' AND conversation = ?", conversation);
  }

  /** The open requests of a job's turn. */
  openFor(job: number): Request[] {
    return this.#where("state = 'open' AND conversation IS NOT NULL AND job = ?", job);
  }

  /** The open requests that are for the config's approvers, whoever those are. */
  openForApprovers(): (Request & { address: Address })[] {
    const open = this.#where("state = 'open' AND conversation IS NOT NULL AND requester != 'client'");
    return open as (Request & { address: Address })[];
  }

  reassign({ id }: Request, responders: Person[]): void {
    const sql =
      "UPDATE requests SET detail = json_set(detail, '$.responders', json(?)) WHERE id = ? AND state = 'open'";
    this.store.run(sql, JSON.stringify(responders), id);
  }

  /** The conversations in which an MCP client waits for an answer. */
  clientConversations(): string[] {
    const sql =
      "SELECT DISTINCT conversation FROM requests WHERE state = 'open' AND conversation IS NOT NULL AND requester = 'client'";
    return this.store.all<{ conversation: string }>(sql).map((row) => row.conversation);
  }

  withCode(conversation: string, code: string): Request | undefined {
    return this.#where('conversation = ? AND code = ? ORDER BY created_at DESC LIMIT 1', conversation, code)[0];
  }

  /** The other requests in the same thread or chat that were closed since then. */
  closedBeside({ address }: Request, since: number): Request[] {
    if (!address) return [];
    return this.#where('conversation = ? AND closed_at >= ?', conversationOf(address), since).filter(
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
  #freeCode(conversation: string, taken: string[]): string {
    for (let tries = 0; tries < 1000; tries++) {
      const code = newCode();
      if (taken.includes(code)) continue;
      const earlier = this.withCode(conversation, code);
      if (!earlier || (tries > 20 && earlier.state !== 'open')) return code;
    }
    throw new Problem('Too many requests are open there.', 'Wait until some are answered or expire.');
  }

  #show(request: Request): void {
    const { post, address, requester, type, code, answer, summary } = request;
    if (!post || !address || this.outbox.withdraw(post)) return;
    const outcome = outcomeOf(request);
    const shrunk = requester.type === 'turn' &&
      summary && { blocks: [], request: { type, code, outcome: `🔐 ${summary} · ${outcome}` } };
    this.outbox.edit(post, (original) => ({ ...original, request: { type, code, outcome }, ...shrunk }));
    // People see our own work go on after their answer. A client's they cannot see, so they get a confirmation.
    if (requester.type !== 'client' || !answer) return;
    // It fails fast, or one that Teams forbids would hold up every later post there.
    this.outbox.add(address, { kind: 'notice', blocks: [text(`${code}: ${outcome}`)] }, { failFast: true });
  }

  /** Listeners ask every second or so, which closes what ran out unposted before a returning network would post it. */
  #sweptOpen(): Request[] {
    const open = this.#where("state = 'open' AND conversation IS NOT NULL");
    try {
      return open.filter(({ id, delivered }) => delivered || this.get(id)?.state === 'open');
    } catch (error) {
      // Nothing is posted while the disk is full either, so the next look is soon enough.
      if (error instanceof StoreProblem && error.code === 'unwritable') return open;
      throw error;
    }
  }

  #where(condition: string, ...values: (string | number)[]): Request[] {
    return this.store.all<Row>(`SELECT * FROM requests WHERE ${condition}`, ...values).map((row) => this.#read(row));
  }

  #read(row: Row): Request {
    const { origin: client, ...detail }: StoredDetail = JSON.parse(row.detail);
    const { messageId, sentAt } = row.post ? this.outbox.delivery(row.post) : { messageId: null, sentAt: null };
    const delivered = messageId && sentAt ? { messageId, at: sentAt } : null;
    const { address } = detail;
    return {
      ...detail,
      client,
      // Posted to a channel, it is the root of the thread in which answers come.
      address: address?.kind === 'channel' && messageId ? { threadId: messageId, ...address } : address,
      id: row.id,
      code: row.code,
      state: row.state,
      answer: row.answer ? JSON.parse(row.answer) : null,
      requester: row.requester === 'turn' ? { type: 'turn', job: Number(row.job) } : { type: row.requester },
      post: row.post,
      delivered,
      deadline: row.expires_at ?? row.created_at,
      createdAt: row.created_at,
      closedAt: row.closed_at,
    };
  }
}
