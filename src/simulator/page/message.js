import { createComposer } from './composer.js';
import { confirmed, fromTemplate } from './dom.js';
import { act, me, state } from './server.js';

const FOLD_ABOVE_CHARACTERS = 2500;
const DIFF_LINES = { '+': 'added', '-': 'removed', '=': 'file', '@': 'note', '(': 'note' };

export function paintAvatar(avatar, person) {
  const words = (person?.name ?? '?').split(' ');
  avatar.textContent = words.map((word) => [...word][0]).join('');
  avatar.dataset.role = Object.keys(state.people).find((role) => state.people[role].id === person?.id);
}

/** The server sends a tree of known tags, so no HTML is ever parsed here. */
function build(node) {
  if (typeof node === 'string') return node;
  const element = document.createElement(node.tag);
  if (node.href) Object.assign(element, { href: node.href, target: '_blank', rel: 'noreferrer' });
  if (typeof node.start === 'number') element.start = node.start;
  if (node.tag === 'mark') element.append('@');
  element.append(...node.children.map(build));
  if (node.tag === 'pre') colourDiff(element, textOf(node));
  return element;
}

const textOf = (node) =>
  typeof node === 'string' ? node : node.tag === 'br' ? '\n' : node.children.map(textOf).join('');

/** A task's diff opens with the name of its first file. */
function colourDiff(block, text) {
  if (!/^===\s/.test(text)) return;
  const lines = text.split('\n').map((line) => {
    const element = Object.assign(document.createElement('div'), { textContent: line });
    element.className = DIFF_LINES[line[0]] ?? '';
    return element;
  });
  block.className = 'diff';
  block.replaceChildren(...lines);
}

/** One message. It is updated in place, which keeps the focus and an edit in progress. */
export function createMessage(message) {
  const [element, part] = fromTemplate('message');
  const path = `messages/${message.id}`;
  const draftKey = `edit ${message.id}`;
  const reactionButtons = element.querySelectorAll('[data-emoji]');
  let editor;
  let shownBody;

  function closeEditor() {
    if (editor?.contains(document.activeElement)) element.focus();
    editor?.remove();
    editor = undefined;
    sessionStorage.removeItem(draftKey);
    part('.body').hidden = false;
  }

  function openEditor() {
    editor ??= createComposer({
      draftKey,
      label: 'Edit message',
      action: 'Save',
      text: message.text,
      discard: closeEditor,
      async send(text) {
        if (await act('PATCH', path, { text })) closeEditor();
      },
    });
    part('.body').hidden = true;
    element.append(editor);
    editor.querySelector('textarea').focus();
  }

  function showBody() {
    const body = JSON.stringify(message.body);
    if (body === shownBody) return;
    shownBody = body;
    part('.body').replaceChildren(...(message.deleted ? ['This message was deleted.'] : message.body.map(build)));
    if (!message.deleted) part('.body').firstChild?.after(...attachments());
  }

  function attachments() {
    const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
    return [
      ...Array.from({ length: message.pictures }, (_, index) =>
        create('img', { className: 'picture', src: `${path}/pictures/${index}`, alt: 'Attached picture' }),
      ),
      ...message.files.map((name, index) =>
        create('a', { className: 'attachment', href: `${path}/files/${index}`, download: name, textContent: name }),
      ),
    ];
  }

  function showReactions() {
    for (const button of reactionButtons) {
      const { emoji } = button.dataset;
      const people = message.reactions.filter((reaction) => reaction.emoji === emoji);
      button.textContent = people.length ? `${emoji} ${people.length}` : emoji;
      button.title = people.map((person) => person.name).join(', ');
      button.ariaPressed = String(people.some((person) => person.id === me().id));
      button.classList.toggle('counted', people.length > 0);
    }
  }

  function update(latest) {
    message = latest;
    const own = message.from?.id === me().id && !message.byAgent && !message.deleted;
    if (!own) closeEditor();
    else if (!editor && sessionStorage.getItem(draftKey)) openEditor();
    element.classList.toggle('open-request', Boolean(message.awaitsApproval));
    element.classList.toggle('deleted', message.deleted);
    part('.actions').hidden = message.deleted;
    part('.edit').hidden = !own;
    part('.delete').hidden = !own;
    part('.edited').hidden = !message.edited || message.deleted;
    part('.more').hidden = message.text.length <= FOLD_ABOVE_CHARACTERS;
    showBody();
    showReactions();
  }

  const author = message.from?.name ?? 'Someone';
  element.ariaLabel = message.byAgent ? `Post by ${state.name}` : `Message from ${author}`;
  element.classList.toggle('typed', !message.byAgent);
  paintAvatar(part('.avatar'), message.from);
  part('b').textContent = author;
  part('.tag').hidden = !message.byAgent;
  part('time').textContent = new Date(message.createdAt).toLocaleTimeString([], { timeStyle: 'short' });
  part('.edit').addEventListener('click', openEditor);
  part('.delete').addEventListener('click', async () => {
    const detail = 'If it is an instruction that has not finished, the agent drops it.';
    if (!(await confirmed({ question: 'Delete this message?', detail, action: 'Delete' }))) return;
    element.focus();
    act('DELETE', path);
  });
  part('.more').addEventListener('click', ({ target }) => {
    const expand = target.ariaExpanded === 'false';
    Object.assign(target, { ariaExpanded: String(expand), textContent: expand ? 'See less' : 'See more' });
    if (!expand) target.scrollIntoView({ block: 'nearest' });
  });
  for (const button of reactionButtons) {
    const { emoji } = button.dataset;
    button.addEventListener('click', () =>
      act('PUT', `${path}/reaction`, { emoji, on: button.ariaPressed !== 'true' }),
    );
  }
  return { element, update };
}
