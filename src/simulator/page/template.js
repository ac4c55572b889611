/** A copy of one of the page's templates, and a way to find its parts. */
export function fromTemplate(id) {
  const element = document.getElementById(id).content.firstElementChild.cloneNode(true);
  return [element, (selector) => element.querySelector(selector)];
}
