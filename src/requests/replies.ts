import type { Message } from '../teams/message.ts';
import type { Reach } from '../teams/teams.ts';

/** What a message says, as far as requests care. */
export type Reply =
  | { type: 'decision'; code: string; approve: boolean; reach: Reach; reason: string | null }
  /** A yes with strings attached, such as "approve K7D3 if the tests pass". */
  | { type: 'unclear'; code: string }
  /** `code`: the one that it starts with, and `rest` what follows. */
  | { type: 'text'; text: string; code: string | null; rest: string };

const DECISION = /^(approved?|reject(?:ed)?|always)[\s:]+([a-z]\d[a-z]\d)(?![\p{L}\p{N}])(.*)/isu;
const POLITE = /\b(please|thanks|thank you|thx)\b|[\s.,!]|👍\p{Emoji_Modifier}?|✅/giu;

export function readReply(message: Message, name: string): Reply {
  const handle = new RegExp(`^@${name.replaceAll('.', '\\.')}[\\s,:]+|[\\s,]+@${name.replaceAll('.', '\\.')}$`, 'gi');
  const text = message.text.trim().replace(handle, '');
  // People copy the words from our post, with its formatting, and may quote the post above them.
  const own = text.replace(/^>.*/gm, '').trim().replace(handle, '');
  const decision = own.replace(/[`*_]/g, '').trim().match(DECISION);
  if (!decision) {
    const lead = own.match(/^[`*_]*([a-z]\d[a-z]\d)[`*_]*(?:[:,.]\s*|\s+(?:[–—-]\s+)?)(?=\S)/i);
    return { type: 'text', text, code: lead?.[1]?.toUpperCase() ?? null, rest: own.slice(lead?.[0].length) };
  }

  const [, verb = '', typed = '', tail = ''] = decision;
  const code = typed.toUpperCase();
  if (/^reject/i.test(verb)) {
    return { type: 'decision', code, approve: false, reach: 'once', reason: tail.replace(/^[\s.,:!–—-]+/, '') || null };
  }
  const extra = tail.replace(POLITE, '').toLowerCase();
  if (extra !== '' && extra !== 'all') return { type: 'unclear', code };
  const reach = /^always/i.test(verb) ? 'always' : extra ? 'turn' : 'once';
  return { type: 'decision', code, approve: true, reach, reason: null };
}

/** A yes or no that does not say to what. */
export function isBareVerdict(text: string): boolean {
  return /^(yes|no|ok|okay|approved?|reject(ed)?|go ahead|👍\p{Emoji_Modifier}?)[.!]*$/iu.test(text);
}
