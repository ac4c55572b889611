import type { Person } from '../message.ts';
import type { Part, RequestForm } from '../post.ts';
import { escapeHtml } from './escape.ts';
import { signatureHtml } from './signature.ts';

/** The text inside a person's `<at>`. Graph refuses a post whose `mentionText` differs from it. */
export function mentionText(person: Person): string {
  return person.name?.trim() || 'colleague';
}

export const REVISING = 'To have it changed, just reply with what you want.';

/** One whole Teams message. The `<at>` with id `i` stands for `mentions[i]`. */
export function composeHtml(part: Part, options: { reactions: boolean }): { html: string; mentions: Person[] } {
  const { request, mentions: people = [] } = part.post;
  // At the end, so that a failure starts with its mark, and nobody is called before the whole post is there.
  const mentions = part.last && !request?.outcome ? people : [];
  const names = mentions.map((person, id) => `<at id="${id}">${escapeHtml(mentionText(person))}</at>`).join(', ');
  const closing = request && part.last ? requestHtml(request, names, options.reactions) : names && `<p>${names}</p>`;
  return { html: part.html + closing + (part.signature ? signatureHtml(part.signature) : ''), mentions };
}

function requestHtml({ type, code, outcome, needsCode }: RequestForm, names: string, reactions: boolean): string {
  if (outcome) return `<p><strong>${escapeHtml(outcome)}</strong></p>`;
  const words = (reply: string): string => `<code>${escapeHtml(reply)}</code>`;
  const reply = names ? `${names}: reply` : 'Reply';
  if (type === 'question' && needsCode) return `<p>${reply} with ${words(code)} and then your answer.</p>`;
  if (type === 'question') return `<p>${reply} here. If several questions are open, start with ${words(code)}.</p>`;
  const react = reactions ? ', or react to this post with 👍 or 👎' : '';
  const lines = [`${reply} ${words(`approve ${code}`)} or ${words(`reject ${code}`)}${react}.`];
  if (type === 'review') lines.push(`${words(`apply ${code}`)} puts it in my owner’s working tree instead.`, REVISING);
  else if (type !== 'approval') lines.push(`${words(`approve ${code} all`)} also allows the rest of this instruction.`);
  if (type === 'command') lines.push(`${words(`always ${code}`)} allows this exact command from now on.`);
  return `<p>${lines.join('<br>')}</p>`;
}
