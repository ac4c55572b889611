import { fromTemplate } from './dom.js';

/** A text box that sends on Enter. The draft stays, through a reload too, until `send` says that it arrived. */
export function createComposer({ draftKey, label, action, placeholder = label, text = '', send, discard }) {
  const [form, part] = fromTemplate('composer');
  const box = part('textarea');
  Object.assign(box, { ariaLabel: label, placeholder, value: sessionStorage.getItem(draftKey) ?? text });
  Object.assign(part('.send'), { ariaLabel: action, title: action });
  part('[type=reset]').hidden = !discard;
  let sending = false;

  function keepDraft() {
    if (box.value && form.isConnected) sessionStorage.setItem(draftKey, box.value);
    else sessionStorage.removeItem(draftKey);
  }

  form.addEventListener('submit', async (event) => {
    event.preventDefault();
    const draft = box.value;
    if (sending || !draft.trim()) return;
    sending = true;
    if ((await send(draft)) && box.value.startsWith(draft)) box.value = box.value.slice(draft.length);
    keepDraft();
    sending = false;
  });
  box.addEventListener('input', keepDraft);
  form.addEventListener('reset', () => discard());
  box.addEventListener('keydown', (event) => {
    if (event.key === 'Escape') discard?.();
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  return form;
}
