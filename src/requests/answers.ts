import type { Outbox } from '../outbox/outbox.ts';
import type { Store } from '../store/store.ts';
import { addressKey } from '../teams/address.ts';
import type { Message, Written } from '../teams/message.ts';
import { text } from '../teams/post.ts';
import type { TeamsEvent } from '../teams/teams.ts';
import { isBareVerdict, type Reply, readReply } from './replies.ts';
import { type Answer, outcomeOf, type Request } from './request.ts';
import type { Requests } from './requests.ts';

/** Finds the answers to requests among what people write, and never gives one to the wrong request. */
export class Answers {
  constructor(
    private readonly store: Store,
    private readonly outbox: Outbox,
    private readonly requests: Requests,
    private readonly name: string,
  ) {}

  /** Whether the event was meant for a request. Hearing it again, in any process, changes nothing. */
  hear(conversation: string, event: TeamsEvent): boolean {
    if (event.type === 'deletion') return false;
    if (event.type === 'verdict') {
      const { by, at, reach, approve, messageId } = event;
      const request = this.requests.openIn(conversation).find((one) => one.delivered?.messageId === messageId);
      const typed = event.text?.trim() || null;
      if (!request || (request.type === 'question' && !typed)) return false;
      const state = request.type === 'question' ? 'answered' : approve ? 'approved' : 'rejected';
      this.requests.answer(request.id, { state, by, at, reach, text: typed });
      return true;
    }

    const { message } = event;
    if (!message.author || this.outbox.wrote(message)) return false;
    const key = [conversation, message.id];
    return this.store.transaction(() => {
      if (this.store.get('SELECT 1 FROM request_replies WHERE conversation = ? AND message_id = ?', ...key))
        return true;
      const reply = readReply(message, this.name);
      const result = this.#hearReply(conversation, message as Written, reply);
      if (result === 'spent') this.store.run('INSERT INTO request_replies VALUES (?, ?, ?)', ...key, message.createdAt);
      return result !== 'other';
    });
  }

  /** `spent`: never to be read again. `held`: meant for a request, and it may yet count, as after an edit. */
  #hearReply(conversation: string, message: Written, reply: Reply): 'spent' | 'held' | 'other' {
    const coded = reply.code ? this.requests.withCode(conversation, reply.code) : undefined;
    const at = message.editedAt ?? message.createdAt;
    // A code may be used again, long after.
    const named = coded && at >= (coded.delivered?.at ?? coded.createdAt) - 2000 ? coded : undefined;

    if (reply.type === 'text') {
      if (!named) return this.#hearPlain(conversation, message, reply.text);
      if (named.type === 'question' && reply.rest)
        return this.#give(named, message, { state: 'answered', text: reply.rest });
      // It is about this request, so it must not become another's answer.
      return named.state === 'open' ? this.#hint(message, howToAnswer([named])) : 'other';
    }
    if (!named) {
      const theirs = this.#putTo(conversation, message);
      return theirs.length ? this.#hint(message, `I have no request ${reply.code}. ${howToAnswer(theirs)}`) : 'other';
    }
    if (named.type === 'question') return this.#hint(message, `${named.code} is a question. ${howToAnswer([named])}`);
    if (reply.type === 'unclear') return this.#hint(message, `I take only a plain yes or no. ${howToAnswer([named])}`);
    const state = reply.approve ? 'approved' : 'rejected';
    return this.#give(named, message, { state, reach: reply.reach, text: reply.reason });
  }

  /** The open requests that the author could see, and may answer, where they wrote. */
  #putTo(conversation: string, message: Written): Request[] {
    return this.requests
      .openIn(conversation)
      .filter(({ address }) => address && addressKey(address) === addressKey(message.address))
      .filter(({ responders }) => responders.some((person) => person.id === message.author.id))
      .filter(({ delivered, createdAt }) => (delivered?.at ?? createdAt) < message.createdAt)
      .filter(({ post }) => post && ['sending', 'sent'].includes(this.outbox.delivery(post).state));
  }

  #hearPlain(conversation: string, message: Written, words: string): 'spent' | 'held' | 'other' {
    const theirs = this.#putTo(conversation, message);
    const questions = theirs.filter(({ type }) => type === 'question');
    const quoted = message.quotes.flatMap(({ messageId }) => messageId ?? []);
    const answer = { state: 'answered', text: words } as const;

    const attached = message.images.length > 0 || message.unreadable.length > 0;
    if (attached && !/\S/.test(words.replaceAll('[image]', '')) && questions.some(({ needsCode }) => !needsCode)) {
      return this.#hint(message, `I can pass on only text. ${howToAnswer(questions)}`);
    }
    if (!words || !questions.length) {
      if (theirs.some(({ code }) => words.toUpperCase().includes(code)))
        return this.#hint(message, howToAnswer(theirs));
      if (!theirs.length || !isBareVerdict(words)) return 'other';
      this.#hint(message, howToAnswer(theirs));
      return 'spent';
    }
    const [meant, ...more] = questions.filter(({ delivered }) => delivered && quoted.includes(delivered.messageId));
    if (meant && !more.length) return this.#give(meant, message, answer);
    const [only] = questions as [Request];
    if (questions.every(({ needsCode }) => needsCode)) return 'other';
    // Until its post is confirmed, we cannot tell whether they had seen it.
    if (theirs.some(({ delivered }) => !delivered)) return 'held';
    // An afterthought, or a late answer, to a request that has closed meanwhile must not land here.
    const alone = theirs.length === 1 && !quoted.length && !this.requests.closedBeside(only).length;
    if (alone) return this.#give(only, message, answer);
    this.#hint(message, `I cannot tell what that answers. ${howToAnswer(theirs)}`);
    return 'spent';
  }

  #give(
    request: Request,
    message: Written,
    answer: Pick<Answer, 'state' | 'text'> & Partial<Pick<Answer, 'reach'>>,
  ): 'spent' {
    const by = { id: message.author.id, name: message.author.name };
    const result = this.requests.answer(request.id, {
      reach: 'once',
      ...answer,
      by,
      at: message.editedAt ?? message.createdAt,
    });
    const who = request.responders.map((person) => person.name ?? 'an approver').join(' or ');
    if (result === 'stranger') this.#hint(message, `Only ${who} can answer ${request.code}.`, `${request.id} ${by.id}`);
    if (result === 'late') this.#hint(message, `That came too late for ${request.code}.`);
    if (result === 'closed') this.#hint(message, `${request.code} is already closed. ${outcomeOf(request)}`);
    return 'spent';
  }

  #hint(message: Message, words: string, once = message.id): 'held' {
    this.outbox.add(message.address, { kind: 'reply', blocks: [text(words)] }, { about: message.id, once });
    return 'held';
  }
}

function howToAnswer(requests: Request[]): string {
  const ways = requests.map(({ type, code }) =>
    type === 'question' ? `"${code}" and then your answer` : `"approve ${code}" or "reject ${code}"`,
  );
  return `Reply with ${ways.join(', or ')}.`;
}
