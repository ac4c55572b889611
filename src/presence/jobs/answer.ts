import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MAX_KEPT } from '../../agent/agent.ts';
import { explain } from '../../runtime/problem.ts';
import { figure } from '../../runtime/words.ts';
import type { Block } from '../../teams/post.ts';
import { withoutTypedMarkup } from '../../teams/text/read.ts';

const MAX_POSTED = 150_000;
const MAX_FILES = 20;

/** What the agent said, as a post's blocks. One that is too long to post follows as a file, and is kept under `state`. */
export function answerBlocks(said: string, state: string, mask: (text: string) => string): Block[] {
  if (said.length <= MAX_POSTED) return said ? [{ type: 'markdown', text: said }] : [];
  // Masked before it is cut, as half a secret would not be recognised.
  const masked = mask(said.slice(0, MAX_KEPT));
  const lineEnd = masked.lastIndexOf('\n', MAX_POSTED);
  const shown = masked.slice(0, lineEnd > MAX_POSTED - 2000 ? lineEnd : MAX_POSTED).replace(/\p{Cs}$/u, '');
  const rest = keepForOwner(
    masked,
    said.length > MAX_KEPT ? `its first ${figure(MAX_KEPT)} characters` : 'all of it',
    state,
  );
  return [
    { type: 'markdown', text: shown },
    {
      type: 'text',
      text: `✂️ This answer is over my limit of ${figure(MAX_POSTED)} characters. ${rest}`,
      file: { name: 'answer.md', text: masked },
    },
  ];
}

/** Saves what is too long for the thread, and gives the sentence that says where. */
export function keepForOwner(content: string, what: string, state: string): string {
  try {
    return `My owner can read ${what} in ${keep(content, join(state, 'answers'))}`;
  } catch (error) {
    return `I could not save the rest: ${explain(error)}`;
  }
}

/** Files are numbered in order, and the oldest make room. */
function keep(answer: string, folder: string): string {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const numbers = readdirSync(folder).flatMap((name) => (/^\d+\.md$/.test(name) ? Number.parseInt(name, 10) : []));
  const next = Math.max(0, ...numbers) + 1;
  for (const number of numbers) if (number <= next - MAX_FILES) rmSync(join(folder, `${number}.md`));
  const path = join(folder, `${next}.md`);
  writeFileSync(path, answer, { mode: 0o600 });
  return path;
}

const ASKING =
  /[?？؟❓](?![\w/=&])|\b(?:let me know|tell me|(?:please|kindly) (?:confirm|choose|pick|select|specify|provide|say|reply|advise|decide|clarify)|(?:choose|pick|select) (?:one|an?|between|from)|reply with|say (?:the word|which|so)|your (?:call|choice|decision|go-ahead)|up to you|(?:i|we)(?:['’]ll| will)? need (?:you|to know|your|the|a)|before i (?:go on|continue|proceed|start)|waiting for you)/i;

/** Whether an answer expects a reply. The agent is told to mark that with ❓, and the wordings catch one that does not. */
export function asksBack(said: string): boolean {
  return ASKING.test(withoutTypedMarkup(said.slice(-4000)));
}
