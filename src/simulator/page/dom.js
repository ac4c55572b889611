const DOUBLE_CLICK_MS = 500;

export const $ = (selector) => document.querySelector(selector);

/** A copy of one of the page's templates, and a way to find its parts. */
export function fromTemplate(id) {
  const element = document.getElementById(id).content.firstElementChild.cloneNode(true);
  return [element, (selector) => element.querySelector(selector)];
}

/** Asks before something that cannot be undone, and tells whether to go ahead. */
export function confirmed({ question, detail, action }) {
  const dialog = $('dialog');
  $('dialog h2').textContent = question;
  $('dialog p').textContent = detail;
  $('dialog [value=yes]').textContent = action;
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener('close', () => resolve(dialog.returnValue === 'yes'), { once: true });
  });
}

/** A double click is one action, even if another button has moved under it. Taps and keys are not counted, so time tells. */
export function ignoreDoubleClicks() {
  let last = {};
  const filter = (event) => {
    const button = event.target.closest('button');
    if (!button) return;
    if (event.detail > 1 || (button === last.button && event.timeStamp - last.at < DOUBLE_CLICK_MS)) {
      event.preventDefault();
      event.stopPropagation();
    }
    last = { button, at: event.timeStamp };
  };
  document.addEventListener('click', filter, { capture: true });
}
