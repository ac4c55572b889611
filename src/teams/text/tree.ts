import { Tokenizer } from 'htmlparser2';

export interface Element {
  name: string;
  attributes: Map<string, string>;
  children: Node[];
}

export type Node = Element | string;

/** The element that holds, as flat text, whatever is nested deeper than people write. */
export const TOO_DEEP = '#deep';

const MAX_DEPTH = 64;
const EMPTY = new Set(['br', 'hr', 'img', 'col', 'wbr', 'input', 'meta', 'link']);
const ENDED_BY_ITS_LIKE = new Set(['p', 'li', 'tr']);

const element = (name: string): Element => ({ name, attributes: new Map(), children: [] });
const ignore = (): void => undefined;

/** A tree shallow enough to recurse over. htmlparser2's own parser takes quadratic time on deep nesting. */
export function parseHtml(html: string): Node[] {
  const root = element('');
  const open: { name: string; holder: Element }[] = [];
  const openCounts = new Map<string, number>();
  let tag = root;
  let attribute = '';
  let value = '';

  function append(node: Node): void {
    const { children } = open.at(-1)?.holder ?? root;
    const last = children.at(-1);
    if (typeof node === 'string' && typeof last === 'string') children[children.length - 1] = last + node;
    else children.push(node);
  }

  function enter(): void {
    if (/^t[rhd]$/.test(tag.name) && /^t[hd]$/.test(open.at(-1)?.name ?? '')) leave(open.at(-1)?.name ?? '');
    if (ENDED_BY_ITS_LIKE.has(tag.name) && open.at(-1)?.name === tag.name) leave(tag.name);
    const parent = open.at(-1)?.holder ?? root;
    let holder = tag;
    if (parent.name === TOO_DEEP) {
      holder = parent;
      append(' ');
    } else {
      if (open.length === MAX_DEPTH && !EMPTY.has(tag.name)) holder = element(TOO_DEEP);
      append(holder);
    }
    if (EMPTY.has(tag.name)) return;
    open.push({ name: tag.name, holder });
    openCounts.set(tag.name, (openCounts.get(tag.name) ?? 0) + 1);
  }

  function leave(name: string): void {
    if (!openCounts.get(name)) return;
    for (let left = open.pop(); left; left = open.pop()) {
      openCounts.set(left.name, (openCounts.get(left.name) ?? 1) - 1);
      if (left.name === name) return;
    }
  }

  const tokenizer = new Tokenizer(
    { decodeEntities: true },
    {
      ontext: (start, end) => append(html.slice(start, end)),
      ontextentity: (codePoint) => append(String.fromCodePoint(codePoint)),
      onopentagname(start, end) {
        tag = element(html.slice(start, end).toLowerCase());
      },
      onattribname(start, end) {
        attribute = html.slice(start, end).toLowerCase();
        value = '';
      },
      onattribdata(start, end) {
        value += html.slice(start, end);
      },
      onattribentity(codePoint) {
        value += String.fromCodePoint(codePoint);
      },
      onattribend: () => tag.attributes.set(attribute, value),
      onopentagend: enter,
      onselfclosingtag() {
        enter();
        leave(tag.name);
      },
      onclosetag: (start, end) => leave(html.slice(start, end).toLowerCase()),
      oncdata: ignore,
      oncomment: ignore,
      ondeclaration: ignore,
      onprocessinginstruction: ignore,
      onend: ignore,
    },
  );
  tokenizer.write(html);
  tokenizer.end();
  return root.children;
}
