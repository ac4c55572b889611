/** What stands in prose for the parts that are not the writer's own words. */
export const CODE_PLACEHOLDER = '[code]';
export const QUOTE_PLACEHOLDER = '[quote]';

interface Mark {
  start: number;
  end: number;
  closer: Mark | undefined;
  /** A fence that starts a line runs to the end of the message if it is never closed. */
  opensBlock: boolean;
}

/** Takes out the code and quotations that were typed as Markdown, and that Teams left as plain text. */
export function withoutTypedMarkup(text: string): string {
  let prose = '';
  let position = 0;
  for (const mark of codeMarks(text)) {
    if (mark.start < position || !(mark.closer || mark.opensBlock)) continue;
    prose += text.slice(position, mark.start) + CODE_PLACEHOLDER;
    position = mark.closer?.end ?? text.length;
  }
  return (prose + text.slice(position)).replace(/^ {0,3}>.*/gm, QUOTE_PLACEHOLDER);
}

/** Pairs the marks in one pass: searching ahead from each of them would be quadratic. */
function codeMarks(text: string): Mark[] {
  const marks: Mark[] = [];
  const latest = new Map<string, Mark>();
  let lineStart = 0;
  for (const { 0: run, index: start } of text.matchAll(/\n|`+|^~{3,}/gm)) {
    if (run === '\n') {
      lineStart = start + 1;
      continue;
    }
    const fence = run.length >= 3;
    const mark: Mark = { start, end: start + run.length, closer: undefined, opensBlock: fence && start === lineStart };
    // A stray backtick must not swallow the lines below it.
    const kind = fence ? run : `${run}${lineStart}`;
    const previous = latest.get(kind);
    if (previous) previous.closer = mark;
    latest.set(kind, mark);
    marks.push(mark);
  }
  return marks;
}
