import type { Message } from '../teams/message.ts';
import type { Reach } from '../teams/teams.ts';

/** What a message says, as far as requests care. */
export type Reply =
  | { type: 'decision'; code: string; approve: boolean; reach: Reach; reason: string | null }
  /** A yes with strings attached, such as "approve K7D3 if the tests pass". */
  | { type: 'unclear'; code: string }
  /** `code`: the one that it starts with, and `rest` what follows. */
  | { type: 'text'; text: string; code: string | null; rest: string };

// People copy the words from our post, with its formatting.
const DECISION =
  /^(?:(?:yes|ok|okay)\W+(?=a)|no\W+(?=r))?[`*_]*(approved?|reject(?:ed)?|always)[\s:`*_]+([a-z]\d[a-z]\d)(?![\p{L}\p{N}])[`*_]*(.*)/isu;
const LEADING_CODE = /^[`*_]*([a-z]\d[a-z]\d)[`*_]*(?: ?:[`*_]*\s+|[:,]\s*|\.?\s+(?:[–—-] +)?|$)/i;
const POLITE = /\b(please|thanks|thank you|thx)\b|[\s.,!`*_]|👍\p{Emoji_Modifier}?|✅/giu;

/** An answer or a reason keeps its every character: only what leads up to it is dropped. */
export function readReply(message: Message, name: string): Reply {
  const handle = `@${name.replaceAll('.', '\\.')}`;
  const opening = new RegExp(`^${handle}[\\s,:]+`, 'i');
  const text = message.text.trim().replace(opening, '');
  // They may quote our post above their own words.
  const own = text.replace(/^(?:>.*\s*)+/, '').replace(opening, '');
  const decision = own.replace(new RegExp(`[\\s,]${handle}$`, 'i'), '').match(DECISION);
  if (!decision) {
    const lead = own.match(LEADING_CODE);
    return { type: 'text', text, code: lead?.[1]?.toUpperCase() ?? null, rest: own.slice(lead?.[0].length) };
  }

  const [, verb = '', typed = '', tail = ''] = decision;
  const code = typed.toUpperCase();
  if (/^reject/i.test(verb)) {
    return { type: 'decision', code, approve: false, reach: 'once', reason: tail.replace(/^[\s.,:!–—-]+/, '') || null };
  }
  const extra = tail.replace(/^>.*/gm, '').replace(POLITE, '').toLowerCase();
  if (extra !== '' && extra !== 'all') return { type: 'unclear', code };
  const reach = /^always/i.test(verb) ? 'always' : extra ? 'turn' : 'once';
  return { type: 'decision', code, approve: true, reach, reason: null };
}

/** A yes or no that does not say to what. */
export function isBareVerdict(text: string): boolean {
  return /^(yes|no|ok|okay|approved?|reject(ed)?|go ahead|👍\p{Emoji_Modifier}?)[.!]*$/iu.test(text);
}
