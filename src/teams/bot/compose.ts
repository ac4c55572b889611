import type { Part } from '../post.ts';
import { composeHtml, mentionText } from '../text/compose.ts';
import { escapeHtml } from '../text/escape.ts';
import { CARD_TYPE, cardOf } from './card.ts';

/** A card goes alone: Teams would split it from any text, and then tell us neither message's id. */
export function activityOf(part: Part): Record<string, unknown> {
  const { request } = part.post;
  if (request && part.last) {
    const summary = request.outcome ?? (request.type === 'question' ? 'A question for you' : 'A request for approval');
    return { type: 'message', summary, attachments: [{ contentType: CARD_TYPE, content: cardOf(part, request) }] };
  }
  const { html, mentions } = composeHtml(part, { reactions: false });
  return {
    type: 'message',
    textFormat: 'xml',
    // `<codeblock>` and numbered mentions are Graph's own.
    text: html.replace(/<(\/?)codeblock[^>]*>/g, '<$1pre>').replace(/<at id="\d+">/g, '<at>'),
    entities: mentions.map((person) => ({
      type: 'mention',
      text: `<at>${escapeHtml(mentionText(person))}</at>`,
      mentioned: { id: person.id, name: mentionText(person) },
    })),
  };
}
