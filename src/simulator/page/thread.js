import { createComposer } from './composer.js';
import { createMessage } from './message.js';
import { act, state } from './server.js';
import { fromTemplate } from './template.js';

/** A root, its replies and a box for the next one. */
export function createThread(threadId) {
  const [element, part] = fromTemplate('thread');
  const messages = new Map();
  const send = (text) => act('POST', 'messages', { text, thread: threadId });
  const cancel = part('.chip');
  cancel.textContent = `@${state.name} cancel`;
  cancel.addEventListener('click', () => send(cancel.textContent));
  part('.reply').prepend(createComposer({ label: 'Reply', action: 'Send reply', send }));

  /** Tells whether the message is new. */
  function show(message) {
    const isNew = !messages.has(message.id);
    if (isNew) {
      messages.set(message.id, createMessage(message));
      part('.messages').append(messages.get(message.id).element);
    }
    messages.get(message.id).update(message);
    if (message.byAgent) cancel.hidden = false;
    if (message.id === threadId) {
      element.ariaLabel = `Thread: ${message.text.slice(0, 80) || 'deleted'}`;
      part('.reply').hidden = message.deleted;
    }
    return isNew;
  }

  function refresh() {
    for (const message of messages.values()) message.update();
  }

  return { element, show, refresh };
}
