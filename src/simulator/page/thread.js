import { createComposer } from './composer.js';
import { fromTemplate } from './dom.js';
import { createMessage } from './message.js';
import { act } from './server.js';
import { hintFor, mention } from './suggestions.js';

/** The signature's letters for an answer, a failure and a reply. */
const ENDINGS = ['a', 'f', 'r'];

const isReview = ({ kind, text }) => kind === 'q' && text.startsWith('🔍');

/** An instruction is under way from its acknowledgment until a review, or an ending about the same message. */
function phaseOf(messages) {
  const open = messages.filter(({ awaitsApproval }) => awaitsApproval);
  if (!open.every(isReview)) return 'asking';
  const underWay = new Set();
  for (const message of messages) {
    const { kind, about } = message;
    if (isReview(message)) underWay.clear();
    if (kind === 'k') underWay.add(about);
    if (ENDINGS.includes(kind)) underWay.delete(about);
  }
  if (underWay.size) return 'working';
  if (open.length) return 'in review';
  return messages.at(-1).kind === 'a' ? 'answered' : 'idle';
}

/** A root, its replies and a box for the next one. `post` starts another thread. */
export function createThread(threadId, post) {
  const [element, part] = fromTemplate('thread');
  const shown = new Map();
  const send = (text) => act('POST', 'messages', { text, thread: threadId });
  const cancel = part('.cancel');
  const offer = part('.hint button');
  let hint;
  cancel.textContent = mention('cancel');
  cancel.addEventListener('click', () => send(cancel.textContent));
  offer.addEventListener('click', () => (hint.reply ? send : post)(offer.textContent));
  part('.reply').prepend(createComposer({ draftKey: `reply ${threadId}`, label: 'Reply', action: 'Send reply', send }));

  function showHint([root, ...replies], phase) {
    hint = hintFor(root.text);
    part('.hint').hidden = hint?.when !== phase || replies.some(({ byAgent }) => !byAgent);
    if (!hint) return;
    part('.hint span').textContent = hint.text;
    offer.textContent = hint.reply ?? mention(hint.post);
  }

  function show(messages) {
    for (const message of messages) {
      if (!shown.has(message.id)) {
        shown.set(message.id, createMessage(message));
        part('.messages').append(shown.get(message.id).element);
      }
      shown.get(message.id).update(message);
    }
    const [root] = messages;
    const phase = phaseOf(messages);
    element.ariaLabel = `Thread: ${root.text.slice(0, 80) || 'deleted'}`;
    part('.reply').hidden = root.deleted;
    cancel.hidden = phase !== 'working' && phase !== 'asking';
    showHint(messages, phase);
  }

  return { element, show };
}
