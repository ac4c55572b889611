import type { Log } from '../daemon/log.ts';
import { explain } from '../runtime/problem.ts';
import { HOUR, SECOND, SideWork, sleep, within } from '../runtime/time.ts';
import type { Store } from '../store/store.ts';
import { addressKey } from '../teams/address.ts';
import { asTeamsError, failedAs, TeamsError } from '../teams/errors.ts';
import { type Receipt, type Sender, SHOWS_WITHIN_MS } from '../teams/teams.ts';
import { size } from '../teams/text/split.ts';
import { Editor } from './editor.ts';
import { NotFound } from './not-found.ts';
import type { Outbox } from './outbox.ts';
import { type Cut, partAt, postPart } from './parts.ts';
import { FilePlacer, toResend } from './placer.ts';
import { isAwaited, LOOK_GAP_MS, retryPolicy } from './retry-policy.ts';
import { type Draft, PENDING, type PostRow } from './rows.ts';

/** Delivers the posts that this process has claimed: each once, whole, and in order within its thread. */
export class Courier {
  /** Rows that must not be tried before the given time. */
  readonly #resting = new Map<number, number>();
  /** When we began to doubt each part. Not when it was stored as "sending": its call may have left long after that. */
  readonly #unconfirmedAt = new Map<number, number>();
  /** The conversations that have had a turn, the latest last. */
  readonly #served = new Set<string>();
  /** The other processes that had posts or edits to deliver, when one of them last wrote. */
  #others: { version: number; owners: Set<string> } | undefined;
  #call: Promise<unknown> | undefined;
  /** Whether it takes over the posts of processes that have died. */
  adopts = true;
  readonly #sideWork = new SideWork();
  readonly #placer: FilePlacer;
  readonly #notFound: NotFound;
  readonly #editor: Editor;

  constructor(
    private readonly store: Store,
    private readonly outbox: Outbox,
    private readonly sender: Sender,
    private readonly log: Log,
    /** Hears of each failure that holds posts up, and of null once one goes through. */
    private readonly onHealth: (error: Error | null) => void = () => undefined,
  ) {
    this.#placer = new FilePlacer(store, outbox, sender, log);
    this.#notFound = new NotFound(sender);
    this.#editor = new Editor(sender, this.#notFound, log, onHealth);
  }

  /**
   * Delivers while `work` is under way, and for up to `drainMs` more. A call in flight is never aborted, since that would
   * leave its post unconfirmed: it gets `graceMs` to end.
   */
  async during<T>(work: Promise<T>, { drainMs = 0, graceMs = SECOND } = {}): Promise<T> {
    const over = new AbortController();
    const running = this.store.outlasting(() => this.#run(over.signal));
    try {
      return await Promise.race([work, running.then(() => work)]);
    } finally {
      if (drainMs)
        await within(drainMs, Promise.race([this.outbox.drained(over.signal), running.catch(() => undefined)]));
      over.abort();
      await within(graceMs, Promise.allSettled([this.#call]));
    }
  }

  async #run(signal: AbortSignal): Promise<void> {
    let prunedAt = -HOUR;
    let adoptedAt = -SECOND;
    while (!signal.aborted) {
      this.#sideWork.check();
      // Also while busy, or a dead process's posts would wait for as long as we have any of our own.
      if (this.adopts && performance.now() - adoptedAt > SECOND / 2) {
        this.#adoptOrphans();
        adoptedAt = performance.now();
      }
      const row = this.#next();
      if (row?.state === 'sending') this.#runAside(row, () => this.#look(row));
      else if (row) await this.#sendNext(signal);
      else if (performance.now() - prunedAt < HOUR) await this.outbox.changed.wait(SECOND, signal);
      else {
        this.outbox.prune();
        prunedAt = performance.now();
      }
    }
  }

  /** Conversations take turns, each with its most urgent post that is first in its thread. Edits come last. */
  #next(): PostRow | undefined {
    for (const [id, until] of this.#resting) if (until <= performance.now()) this.#resting.delete(id);
    const ours = [this.outbox.claim.owner, JSON.stringify([...this.#resting.keys()])];
    const ready = 'owner = ? AND id NOT IN (SELECT value FROM json_each(?))';
    return (
      this.store.get<PostRow>(
        `SELECT * FROM posts AS post WHERE ${PENDING} AND ${ready}
         AND NOT EXISTS (SELECT 1 FROM posts WHERE ${PENDING} AND lane = post.lane AND id < post.id)
         ORDER BY (SELECT key FROM json_each(?) WHERE value = conversation) NULLS FIRST, urgent DESC, post.id LIMIT 1`,
        ...ours,
        JSON.stringify([...this.#served]),
      ) ??
      this.store.get<PostRow>(`SELECT * FROM posts WHERE edit IS NOT NULL AND state = 'sent' AND ${ready}`, ...ours)
    );
  }

  #adoptOrphans(): void {
    const { claim } = this.outbox;
    // Only another process can leave work that is not ours, and our own edits pile up in a flood.
    const version = this.store.othersVersion();
    if (this.#others?.version !== version) {
      const sql = `SELECT owner FROM posts WHERE ${PENDING} UNION SELECT owner FROM posts WHERE edit IS NOT NULL`;
      const owners = this.store.all<{ owner: string }>(sql).map(({ owner }) => owner);
      this.#others = { version, owners: new Set(owners.filter((owner) => owner !== claim.owner)) };
    }
    for (const owner of this.#others.owners) {
      if (claim.isAlive(owner)) continue;
      this.store.run('UPDATE posts SET owner = ? WHERE owner = ?', claim.owner, owner);
      this.#others.owners.delete(owner);
    }
  }

  async #sendNext(signal: AbortSignal): Promise<void> {
    const unready = await this.sender.ready(signal).catch((error: unknown) => ({ error }));
    // Chosen after the wait, as something more urgent may have come meanwhile.
    const row = this.#next();
    if (!row || row.state === 'sending' || signal.aborted) return;
    const draft: Draft = JSON.parse(row.draft);
    if (row.state === 'sent') return this.#sendEdit(row, draft, signal);
    const { file } = draft.post;
    if (file && !file.placed && !unready) return this.#runAside(row, () => this.#placer.place(row, draft, file));

    this.#served.delete(row.conversation);
    this.#served.add(row.conversation);
    const cut = partAt(row, draft);
    try {
      if (unready) throw unready.error;
      if (!this.#begin(row, cut)) return;
      this.#call = postPart(this.sender, draft.address, this.#placer.withPicture(cut.part)).then((receipt) =>
        this.#arrived(row, cut, receipt),
      );
      await this.#call;
    } catch (error) {
      if (!(error instanceof TeamsError)) throw error;
      await this.#failed(row, draft, cut, error, signal);
    }
  }

  /** False if the post was taken back meanwhile. */
  #begin(row: PostRow, { part }: Cut): boolean {
    return this.store.transaction(() => {
      const sql = "UPDATE posts SET state = 'sending', touched_at = ? WHERE id = ? AND state = 'waiting'";
      if (part.signature) this.store.run("INSERT OR IGNORE INTO parts VALUES (?, ?, '')", part.signature.key, row.id);
      return this.store.run(sql, Date.now(), row.id).changes > 0;
    });
  }

  #arrived(row: PostRow, { part, next }: Cut, receipt: Receipt): void {
    const draft: Draft = JSON.parse(row.draft);
    this.store.transaction(() => {
      // After a resend a part may stand twice, and then no copy of it can be taken for a person's paste.
      const key = part.signature?.key;
      if (key)
        this.store.run('INSERT OR REPLACE INTO parts VALUES (?, ?, ?)', key, row.id, row.doubted ? '' : receipt.id);
      const { file } = draft.post;
      if (file && file.placed?.as !== 'consent') this.outbox.files.forget(file.key);
      if (next === null) this.#update(row, { state: 'sent', message_id: receipt.id, sent_at: receipt.at, error: null });
      else if (draft.address.kind === 'channel' && !draft.address.threadId) {
        // The first part has opened the thread for the rest.
        const address = { ...draft.address, threadId: receipt.id };
        this.#update(row, { state: 'waiting', position: next, draft: JSON.stringify({ ...draft, address }) });
      } else this.#update(row, { state: 'waiting', position: next });
    });
    this.#notFound.forget(row);
    this.onHealth(null);
  }

  async #failed(row: PostRow, draft: Draft, { part }: Cut, error: TeamsError, signal: AbortSignal): Promise<void> {
    const { file } = draft.post;
    if (file && ['too-big', 'refused'].includes(error.failure)) return this.#placer.giveUp(row, draft, file, error);
    const bytes = Math.min(row.max_bytes, size(part.html));
    const planned = retryPolicy(error, draft, bytes);
    const retry = planned.action === 'verify' ? await this.#notFound.verify(row, draft) : planned;
    this.log(`Post ${row.id} failed (next: ${retry.action}): ${error.message}`);
    const failed = { state: 'waiting', error: JSON.stringify(explain(error)) } as const;
    switch (retry.action) {
      case 'drop':
        return this.#update(row, { ...failed, state: 'dropped', edit: null });
      case 'look':
        return this.#update(row, { ...failed, state: 'sending' });
      case 'shrink':
        return this.#update(row, { ...failed, max_bytes: retry.maxBytes });
      case 'rewrite': {
        const position = retry.fromStart ? 0 : row.position;
        return this.#update(row, { ...failed, draft: JSON.stringify(retry.draft), position, uid: `${row.uid}+` });
      }
      case 'wait':
        this.#update(row, failed);
        if (retry.passing) return this.#rest(row, retry.ms);
        this.onHealth(error);
        if (retry.everything) return sleep(retry.ms, signal);
        this.#rest(row, retry.ms);
        // A request stuck behind it would hold its turn, and the queue.
        this.store.run(
          `UPDATE posts SET state = 'dropped', error = ? WHERE ${PENDING} AND lane = ? AND id > ? AND kind = 'request'`,
          ...[failed.error, addressKey(draft.address), row.id],
        );
    }
  }

  /** Beside the loop, because a look in a thread, or an upload, must not hold up the other threads' posts. */
  #runAside(row: PostRow, work: () => Promise<number>): void {
    this.#rest(row, Infinity);
    const done = this.store.outlasting(work).then((restMs) => this.#rest(row, restMs));
    void this.#sideWork.add(done).then(() => this.outbox.changed.ring());
  }

  /** Resolves to how long the row should rest. */
  async #look(row: PostRow): Promise<number> {
    const draft: Draft = JSON.parse(row.draft);
    const cut = partAt(row, draft);
    const ageMs = Math.abs(Date.now() - row.touched_at);
    if (!this.#unconfirmedAt.has(row.id)) this.#unconfirmedAt.set(row.id, performance.now());
    const unconfirmedMs = performance.now() - (this.#unconfirmedAt.get(row.id) ?? 0);
    const found = await this.sender.find(draft.address, cut.part, ageMs).catch(asTeamsError);
    // A 404 may pass, and the thread then show the post.
    const retry = failedAs(found, 'gone') && (await this.#notFound.verify(row, draft));
    if (retry && retry.action === 'wait') return retry.ms;
    // A caller that has been told of a retry must get one, once its user has signed in again.
    const mayPass = failedAs(found, 'signed-out') && !isAwaited(draft);
    const blind = found === 'unknowable' || (found instanceof TeamsError && found.lasting && !mayPass);

    if (blind && draft.failFast) {
      const error = 'Teams did not confirm the post, and it cannot be read back: it may or may not have arrived.';
      this.log(`Post ${row.id} is given up: ${error}`);
      this.#update(row, { state: 'dropped', doubted: 1, edit: null, error: JSON.stringify(error) });
    } else if (failedAs(found, 'gone')) this.#update(row, { state: 'waiting', doubted: 1 });
    else if (found instanceof TeamsError) return found.retryAfterMs ?? 3 * LOOK_GAP_MS;
    else if (typeof found === 'object') this.#arrived(row, cut, found);
    else if (unconfirmedMs < (blind ? LOOK_GAP_MS : SHOWS_WITHIN_MS)) return LOOK_GAP_MS;
    else
      this.#update(row, {
        state: 'waiting',
        doubted: 1,
        draft: JSON.stringify({ ...draft, post: toResend(draft.post) }),
      });
    this.#unconfirmedAt.delete(row.id);
    return 0;
  }

  async #sendEdit(row: PostRow, draft: Draft, signal: AbortSignal): Promise<void> {
    const wait = await this.#editor.send(row, draft);
    if (wait?.everything) await sleep(wait.ms, signal);
    else if (wait) this.#rest(row, wait.ms);
    else {
      this.store.run('UPDATE posts SET edit = NULL WHERE id = ? AND edit = ?', row.id, row.edit);
      this.outbox.changed.ring();
    }
  }

  #rest(row: PostRow, ms: number): void {
    this.#resting.set(row.id, performance.now() + ms);
  }

  #update(row: PostRow, changes: Partial<PostRow>): void {
    // One that was taken back meanwhile stays so.
    this.store.update('posts', row.id, changes, PENDING);
    this.outbox.changed.ring();
  }
}
