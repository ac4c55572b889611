import type { Log } from '../daemon/log.ts';
import type { Answers } from '../requests/answers.ts';
import type { Request } from '../requests/request.ts';
import type { Requests } from '../requests/requests.ts';
import { explain } from '../runtime/problem.ts';
import { Bell, MINUTE, SECOND } from '../runtime/time.ts';
import { conversationOf } from '../teams/address.ts';
import { type Listener, SHOWS_WITHIN_MS, type Teams, type Watch } from '../teams/teams.ts';

const IDLE_MS = 30 * SECOND;
/** A read this recent is as good as a new one. */
const FRESH_MS = 5 * SECOND;
/** Graph limits the reads of a chat, so while another process keeps this pace, we leave the reading to it. */
const YIELD_MS = 4 * SECOND;

/** Listens for the answers to the gateway's requests, fast while this process's agent cares about them. */
export class ReplyPoller {
  readonly #troubles = new Map<string, string>();
  readonly #wantedAt = new Map<string, number>();
  readonly #read = new Bell();
  #listening = false;

  constructor(
    private readonly core: { teams: Teams; requests: Requests; answers: Answers },
    private readonly log: Log,
  ) {}

  run(signal: AbortSignal): Promise<void> {
    this.#listening = true;
    const listener: Listener = {
      channels: [],
      intervalMs: IDLE_MS,
      cursor: () => null,
      watches: () => this.#watches(),
      quietMs: (conversation) => performance.now() - (this.#wantedAt.get(conversation) ?? -Infinity),
      hear: async (batch) => {
        this.core.answers.hear(batch);
        this.#note(batch.conversation, null);
      },
      trouble: (conversation, error) => this.#note(conversation, explain(error)),
    };
    return this.core.teams.source.listen(listener, signal);
  }

  /** Our agent waits for an answer there, so it is polled fast for a while. */
  want(conversation: string): void {
    this.#wantedAt.set(conversation, performance.now());
  }

  wasJustRead(conversation: string): boolean {
    return (this.core.answers.lastRead(conversation)?.ageMs ?? Infinity) < FRESH_MS;
  }

  /** Waits for a recent read, so that "pending" is true after a restart too. */
  async catchUp(request: Request, signal: AbortSignal): Promise<void> {
    if (!request.address) return;
    const conversation = conversationOf(request.address);
    this.want(conversation);
    while (this.#isBehind(request) && !this.#troubles.has(conversation) && !signal.aborted) {
      await this.#read.wait(250, signal);
    }
  }

  /** Why an answer to this request might go unheard. */
  obstacle(request: Request): string | null {
    const { address, delivered } = request;
    if (!address || !delivered) return null;
    const conversation = conversationOf(address);
    const trouble = this.#troubles.get(conversation);
    if (trouble && this.#isBehind(request)) {
      return `Answers cannot be read. ${trouble} One given in time will still count.`;
    }
    const read = this.core.answers.lastRead(conversation);
    if (this.#isBehind(request) && (read?.ageMs ?? Infinity) > 2 * MINUTE) {
      return 'Teams is slow to be read, so an answer may be waiting there. One given in time will still count.';
    }
    const gone =
      read?.missing.includes(delivered.messageId) && this.core.teams.source.now() > delivered.at + SHOWS_WITHIN_MS;
    return gone ? 'Teams no longer shows its post: it was deleted, or its chat or channel is out of reach.' : null;
  }

  #isBehind({ id, address, delivered }: Request): boolean {
    const { requests, teams } = this.core;
    if (!this.#listening || !address || !delivered || teams.source.now() - delivered.at < FRESH_MS) return false;
    return !this.wasJustRead(conversationOf(address)) && requests.get(id)?.state === 'open';
  }

  /** A batch expires every request in its conversation, so the daemon's requests there are watched too. */
  #watches(): Watch[] {
    const { answers, requests } = this.core;
    const ours = new Set(requests.clientConversations());
    for (const conversation of ours) {
      const read = answers.lastRead(conversation);
      if (!read || read.ours || read.ageMs >= YIELD_MS) continue;
      ours.delete(conversation);
      this.#troubles.delete(conversation);
    }
    return ours.size ? requests.watches().filter(({ address }) => ours.has(conversationOf(address))) : [];
  }

  #note(conversation: string, trouble: string | null): void {
    if (trouble && trouble !== this.#troubles.get(conversation)) this.log(`${conversation}: ${trouble}`);
    if (trouble) this.#troubles.set(conversation, trouble);
    else this.#troubles.delete(conversation);
    this.#read.ring();
  }
}
