import { DAY } from '../runtime/time.ts';
import type { Message, Written } from '../teams/message.ts';
import type { ApprovalScope } from '../teams/teams.ts';
import { afterHandle, isAddressed, withoutHandle } from '../teams/text/handle.ts';
import { quotedIds } from './quotes.ts';
import { type Answer, objectionTo, type Request } from './request.ts';

/** What a message means for the requests that are open. */
export type Ruling =
  | { type: 'answer'; request: Request; answer: Answer }
  /** `final`: the message is never read again. Otherwise it may yet count, as after an edit. */
  | { type: 'hint'; words: string; final: boolean; onceFor?: string }
  /** Meant for a request, with nothing to do now. */
  | { type: 'hold' };

export interface RequestFacts {
  /** The request whose code the message names. */
  named: Request | undefined;
  /** The open requests that the author could see where they wrote, and those of them that they may answer. */
  here: Request[];
  theirs: Request[];
  /** The requests there that were closed while the oldest of theirs was open, or shortly before the message. */
  closed: Request[];
  /** Another project or presence may be waiting there too. */
  hasRival?: boolean;
}

/** What a message says, as far as requests care. */
export type Reply =
  | { type: 'decision'; code: string; approve: boolean; scope: ApprovalScope; reason: string | null }
  /** A yes with strings attached, such as "approve K7D3 if the tests pass". */
  | { type: 'unclear'; code: string }
  /** `code`: the one that it starts with, and `rest` what follows. `verdict`: the text, less a handle beside a yes or no. */
  | { type: 'text'; text: string; verdict: string; code: string | null; rest: string };

// People copy the words from our post, with its formatting.
const DECISION =
  /^(?:(?:yes|ok|okay)\W+(?=a)|no\W+(?=r))?[`*_]*(approved?|reject(?:ed)?|always|apply)[\s:`*_]+([a-z]\d[a-z]\d)(?![\p{L}\p{N}])[`*_]*(.*)/isu;
const LEADING_CODE = /^[`*_]*([a-z]\d[a-z]\d)[`*_]*(?: ?:[`*_]*\s+|[:,]\s*|\.?\s+(?:[–—-] +)?|$)/i;
const POLITE = /\b(please|thanks|thank you|thx)\b|[\s.,!`*_]|👍\p{Emoji_Modifier}?|✅/giu;
/** A yes or no that does not say to what. */
export const BARE_VERDICT =
  /^(?:(?:(?:y|yes|yep|yeah|sure|no|nope|ok|okay|always|apply|apply it|do it|go|go ahead|go for it)\b|[👍👎]\p{Emoji_Modifier}?)[\s,.!]*){1,3}(?:please|thanks|thank you|thx)?[.!]*$/iu;
/** The groups: a yes, its "all", and a rejection's reason. */
const PLAIN_DECISION =
  /^[`*_]*(?:(?:(?:yes|ok|okay)\W+)?(approved?|lgtm|✅)( all)?(?:please|thanks|thank you|go ahead|\ufe0f|\p{Emoji_Modifier}|[\s.,!`*_✅👍])*|reject(?:ed)?\b[\s.,:!`*_–—-]*(.*))$/isu;
const READING_MS = 2000;
/** How long after a request has closed a yes with no code may still be meant for it. */
export const CONFUSABLE_MS = 30_000;

/** "Reject it, please" gives none, and so has nothing revised. */
const reasonIn = (words = ''): string | null =>
  /^(?:[\s.,:!–—-]|\b(?:it|this|that|the change|please|thanks|thank you)\b)*$/i.test(words) ? null : words.trim();

/** An answer or a reason keeps its every character: only what leads up to it is dropped. */
export function readReply(message: Message, name: string): Reply {
  const text = afterHandle(message.text.trim(), name);
  // They may quote our post above their own words.
  const own = afterHandle(text.replace(/^(?:>.*\s*)+/, ''), name);
  const decision = (/^\W*reject/i.test(own) ? own : withoutHandle(own, name)).match(DECISION);
  if (!decision) {
    const lead = own.match(LEADING_CODE);
    const bare = withoutHandle(text, name);
    const verdict = reasonIn(PLAIN_DECISION.exec(bare)?.[3]) ? text : bare;
    return { type: 'text', text, verdict, code: lead?.[1]?.toUpperCase() ?? null, rest: own.slice(lead?.[0].length) };
  }

  const [, verb = '', typed = '', tail = ''] = decision;
  const code = typed.toUpperCase();
  if (/^reject/i.test(verb)) {
    return {
      type: 'decision',
      code,
      approve: false,
      scope: 'once',
      reason: (reasonIn(withoutHandle(tail, name)) && tail.replace(/^[\s.,:!–—-]+/, '')) || null,
    };
  }
  const extra = tail.replace(/^>.*/gm, '').replace(POLITE, '').toLowerCase();
  if (extra !== '' && extra !== 'all') return { type: 'unclear', code };
  const scope = /^always/i.test(verb) ? 'always' : /^apply/i.test(verb) ? 'apply' : extra ? 'turn' : 'once';
  return { type: 'decision', code, approve: true, scope, reason: null };
}

/**
 * Whether a request that is not ours may still be open where a message was written: one that came after our `oldest`, or
 * that nobody had replied to by then. `others` are the messages there that we did not post.
 */
export function isRivalled(message: Message, oldest: Request, others: Message[], name: string): boolean {
  const ourAt = oldest.delivered?.at ?? oldest.createdAt;
  const replies = others.filter(({ author, signature, createdAt }) => author && !signature && createdAt < ourAt);
  const since = Math.max(ourAt - DAY, ...replies.map(({ createdAt }) => createdAt));
  const namesUs = isAddressed(message.prose, name);
  return others
    .filter(({ createdAt }) => since < createdAt && createdAt < message.createdAt)
    .some(({ signature }) => signature?.kind === 'request' && !(namesUs && signature.name !== name));
}

/** Null for a message that is not meant for a request. An answer never goes to the wrong one. */
export function ruleOn(message: Written, reply: Reply, facts: RequestFacts): Ruling | null {
  const { theirs, hasRival } = facts;
  const at = message.editedAt ?? message.createdAt;
  // A code may be used again, long after.
  const named = facts.named && at >= (facts.named.delivered?.at ?? facts.named.createdAt) - 2000 ? facts.named : null;

  if (reply.type === 'text') {
    if (!named) return reply.code && hasRival ? null : ruleOnWords(message, reply, facts);
    if (named.type === 'question' && reply.rest) return give(named, message, { state: 'answered', text: reply.rest });
    // It is about this request, so it must not become another's answer.
    return named.state === 'open' ? hint('', [named]) : null;
  }
  if (!named) return theirs.length && !hasRival ? hint(`I have no request ${reply.code}.`, theirs) : null;
  if (named.type === 'question') return hint(`${named.code} is a question.`, [named]);
  if (reply.type === 'unclear') return hint('I take only a plain yes or no.', [named]);
  if (reply.scope === 'apply' && named.type !== 'review') return hint(`${named.code} is no review.`, [named]);
  return give(named, message, {
    state: reply.approve ? 'approved' : 'rejected',
    scope: reply.scope,
    text: reply.reason,
  });
}

/** For words that name no request. */
function ruleOnWords(
  message: Written,
  { text: words, verdict }: { text: string; verdict: string },
  facts: RequestFacts,
): Ruling | null {
  const { here, theirs, closed } = facts;
  const questions = theirs.filter(({ type }) => type === 'question');
  const attached =
    message.images.length || message.files || message.unreadable.length || message.quotes.some(({ kind }) => kind);
  if (attached && !/\S/.test(words.replaceAll('[image]', '')) && questions.some(({ needsCode }) => !needsCode)) {
    return hint('I can pass on only text.', questions);
  }
  if (!words || !questions.length) {
    if (theirs.some(({ code }) => words.toUpperCase().includes(code))) return hint('', theirs);
    const [other] = here.filter(({ type }) => type !== 'question');
    if (!other || !(BARE_VERDICT.test(verdict) || PLAIN_DECISION.test(verdict))) return null;
    if (theirs.length) return ruleOnPlainDecision(message, verdict, facts);
    // From someone who cannot approve, this is only courtesy.
    if (/^(ok|okay|👍).*\b(thank|thx)/iu.test(verdict)) return null;
    const mayReject = other.mayReject?.some(({ id }) => id === message.author.id);
    if (mayReject && /^(no|👎)/i.test(verdict)) {
      return { type: 'hint', words: `Tell me what to change, or discard it with "reject ${other.code}".`, final: true };
    }
    // `give` tells them who can answer, unless this is a no that is theirs to give.
    const reason = here.length === 1 ? PLAIN_DECISION.exec(verdict)?.[3] : undefined;
    return give(other, message, {
      state: reason === undefined ? 'approved' : 'rejected',
      text: reasonIn(reason),
    });
  }

  const quoted = quotedIds(message);
  const [meant, ...more] = questions.filter(({ delivered }) => delivered && quoted.includes(delivered.messageId));
  if (meant && !more.length) return give(meant, message, { state: 'answered', text: words });
  if (questions.every(({ needsCode }) => needsCode)) return null;
  // Until its post is confirmed, we cannot tell whether they had seen it.
  if (theirs.some(({ delivered }) => !delivered)) return { type: 'hold' };
  // An afterthought, or a late answer, to a request that has closed meanwhile must not land here.
  const othersClosed = closed.some(({ closedAt }) => (closedAt ?? 0) >= (theirs[0]?.createdAt ?? 0));
  const [only] = theirs.length === 1 && !quoted.length && !othersClosed && !facts.hasRival ? theirs : [];
  return only
    ? give(only, message, { state: 'answered', text: words })
    : hint('I cannot tell what that answers.', theirs, true);
}

/** A decision with no code counts only if it can mean nothing but one request, which they had time to see. */
function ruleOnPlainDecision(
  message: Written,
  words: string,
  { theirs, closed, hasRival }: RequestFacts,
): Ruling | null {
  const [decision, yes, all, reason] = PLAIN_DECISION.exec(words) ?? [];
  const quoted = quotedIds(message);
  const [meant, ...more] = quoted.length
    ? theirs.filter(({ delivered }) => quoted.includes(delivered?.messageId ?? ''))
    : theirs;
  // In one's own notes, not all is meant for us.
  if (!decision || !meant || more.length || meant.needsCode || (hasRival && !quoted.length))
    return hint('', theirs, true);
  if (!meant.delivered) return { type: 'hold' };
  if (!yes) return give(meant, message, { state: 'rejected', text: reasonIn(reason) });
  // They may have been typing it for a request that someone else has just closed.
  const overtaken = closed.some(
    ({ closedAt, answer }) =>
      answer?.by.id !== message.author.id && message.createdAt - (closedAt ?? 0) < CONFUSABLE_MS,
  );
  if (!quoted.length && (overtaken || message.createdAt - meant.delivered.at < READING_MS)) {
    return hint('That may have been meant for something earlier.', theirs, true);
  }
  return give(meant, message, { state: 'approved', scope: all ? 'turn' : 'once', text: null });
}

function give(request: Request, message: Written, said: Pick<Answer, 'state' | 'text'> & Partial<Answer>): Ruling {
  const { id, name } = message.author;
  const answer: Answer = { scope: 'once', ...said, by: { id, name }, at: message.editedAt ?? message.createdAt };
  const objection = objectionTo(request, answer);
  if (!objection) return { type: 'answer', request, answer };
  const onceFor = objection.code === 'stranger' ? `${request.id} ${id}` : undefined;
  return { type: 'hint', words: objection.words, final: true, onceFor };
}

function hint(opening: string, requests: Request[], final = false): Ruling {
  const ways = requests.map(({ type, code }) => {
    if (type === 'question') return `"${code}" and then your answer`;
    return `"approve ${code}"${type === 'review' ? `, "apply ${code}"` : ''} or "reject ${code}"`;
  });
  return { type: 'hint', words: `${opening} Reply with ${ways.join(', or ')}.`.trim(), final };
}
