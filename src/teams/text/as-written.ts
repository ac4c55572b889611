import type { MarkdownIt, StateCore, StateInline } from 'markdown-it';

const CODE_SPAN = /(?<!`)(`+)(?!`).{1,1000}?(?<!`)\1(?!`)/g;
const CODE_OR_BREAK = new RegExp(`${CODE_SPAN.source}|<br ?/?>`, 'gi');
/** Stands for a pipe while tables are parsed. markdown-it has by then replaced any in the source. */
const PIPE = '\0';
const WORD_EDGE = /[\s`<>]/;
const MAX_WORD = 200;
/** A word whose backslashes are its own: `a\b`, `C:\`, `\\host`, `~\.ssh`, `build\_out`. */
const PATH = /\\\.?[\p{L}\p{N}]|^\W*[a-z]:\\|^\W*\\\\\w|^[^\\]*[\w.%~]\\_/iu;
/** From rendering 3 on: `build\*.tmp` and `..\..`, and the stars of `COUNT(*)` and `.*name`. */
const MORE = { paths: /\p{L}\\\*[.\\]|^\W*\.\.\\\./u, marks: /^\(\*\)|^\.\*\w/ };

/**
 * A markdown-it plugin for what agents write and strict Markdown would change: paths, globs and code in tables.
 * In `env.rendering` 1 it only keeps surplus cells.
 */
export function asWritten(markdown: MarkdownIt): void {
  markdown.inline.ruler.before('escape', 'literal_marks', keepLiteralMarks);
  markdown.core.ruler.before('block', 'hide_pipes', (state) => {
    if (state.env.rendering !== 1) state.src = state.src.replace(CODE_SPAN, (code) => code.replace(/(?<!\\)\|/g, PIPE));
  });
  markdown.core.ruler.after('block', 'cells', (state) => {
    keepSurplusCells(state);
    if (state.env.rendering === 1) return;
    state.tokens.forEach((token, index) => {
      token.content = token.content.replaceAll(PIPE, '|');
      token.info = token.info.replaceAll(PIPE, '|');
      // A cell has no other way to break a line.
      if (/^t[hd]_open$/.test(state.tokens[index - 1]?.type ?? ''))
        token.content = token.content.replace(CODE_OR_BREAK, (found, code) => (code ? found : '\n'));
    });
  });
}

function keepLiteralMarks(state: StateInline, silent: boolean): boolean {
  const { src, pos, posMax } = state;
  const rendering = Number(state.env.rendering);
  if (rendering === 1 || !'\\_*'.includes(src.charAt(pos))) return false;
  const [rest = ''] = src.slice(pos, Math.min(posMax, pos + MAX_WORD)).split(WORD_EDGE, 1);
  const [literal, length = literal.length] = rest.startsWith('\\')
    ? literalBackslashes(
        src
          .slice(Math.max(0, pos - MAX_WORD), pos)
          .split(WORD_EDGE)
          .at(-1) ?? '',
        rest,
        rendering,
      )
    : [literalMarks(src.charAt(pos - 1).replace(WORD_EDGE, ''), rest, rendering)];
  if (!silent) state.pending += literal;
  state.pos += length;
  return literal !== '';
}

/** What the start of `rest` stands for, and its length. As many are taken as can be, since each look costs a word. */
function literalBackslashes(before: string, rest: string, rendering: number): [text: string, length?: number] {
  if (PATH.test(before + rest) || (rendering > 2 && MORE.paths.test(before + rest)))
    return [/^[\\a-z\d.]*\\/i.exec(rest)?.[0] ?? ''];
  // Each pair stands for one. The first and the last are left to Markdown, which keeps them out of a link beside them.
  const [pairs = ''] = (before.endsWith('\\') && /^(\\\\)*(?=\\\\)/.exec(rest)) || [];
  return [pairs.slice(pairs.length / 2), pairs.length];
}

/** The underscores or stars that open `rest`, if they are no markup after the character `before`. */
function literalMarks(before: string, rest: string, rendering: number): string {
  const dunder = /^__[a-z][a-z\d_]*__/.exec(rest);
  if (dunder) return dunder[0];
  const [run = ''] = /^(_+|\*+)/.exec(rest) ?? [];
  const around = `${before || ' '}${run}${rest.slice(run.length, run.length + 3)}`;
  if (rendering > 2 && MORE.marks.test(around)) return run;
  // Beside a slash or an extension, or in a product. `**src/**` is still bold.
  return /^[/\\](_|\*(?!\*)|\*\*[/\\])|^\w_+[/\\].|^.(_+|\*)\.\w|^.\*\*\/\*(?!\*)|^\w\*\w|^\d\*\*\d/.test(around)
    ? run
    : '';
}

/** Markdown drops the cells that a row has beyond its header's, as after a `|` in a command. They join the last. */
function keepSurplusCells({ src, tokens }: StateCore): void {
  const source = src.split('\n');
  let cells: string[] = [];
  let columns = 0;
  tokens.forEach((token, index) => {
    if (token.type === 'tr_open') {
      cells = (source[token.map?.[0] ?? 0] ?? '').trim().split(/(?<!\\)\|/);
      if (/^[\s>]*$/.test(cells[0] ?? '')) cells.shift();
      if (cells.at(-1) === '') cells.pop();
      columns = 0;
    }
    if (token.type === 'td_open') columns++;
    const last = tokens[index - 2];
    if (token.type === 'tr_close' && last && columns > 0 && cells.length > columns) {
      last.content = cells
        .slice(columns - 1)
        .join('|')
        .replaceAll('\\|', '|')
        .trim();
    }
  });
}
