/** An element that is open at some point, with what it takes to carry it on in another part. */
interface Open {
  name: string;
  tag: string;
  /** Repeated after the tag: a table's header, or blanks for the cells that a row has had. */
  lead: string;
  /** In a numbered list, the number of the item under way. */
  number: number;
  start: number;
}

interface Boundary {
  at: number;
  /** The part's length up to here, before `closers`. */
  length: number;
  closers: string;
  bytes: number;
}

/** Shares of a part. With the longest link that is ever rendered, they still leave room for text in 2,000 bytes. */
const NESTING_SHARE = 0.2;
const LEAD_SHARE = 0.15;
/** A better boundary is worth leaving a quarter of a part empty. */
const FULL_ENOUGH = 0.75;

/** What a cut may follow, best first. */
const BOUNDARIES = [/^<\/(p|[ou]l|table|codeblock|blockquote)>|^<hr>/, /^<\/(tr|li)>|^<br>/, /^[ \t。、]|^<\/t[dh]>/];
const INLINE = new Set(['a', 'strong', 'em', 's', 'code']);

/** Teams may count either UTF-16 or UTF-8. */
export const size = (html: string): number => Math.max(html.length * 2, Buffer.byteLength(html));
const tagName = (tag: string): string => /\w+/.exec(tag)?.[0] ?? '';
const opens = (piece: string): boolean => /^<(?!\/|[bh]r>)/.test(piece);

/** The elements that are open at the end of `html`, outermost first. */
function openIn(html: string): Open[] {
  const open: Open[] = [];
  for (const { 0: tag, index: start } of html.matchAll(/<[^<>]*>/g)) {
    if (opens(tag)) {
      open.push({ name: tagName(tag), tag, lead: '', number: Number(/^<ol start="(\d+)"/.exec(tag)?.[1] ?? 1), start });
    }
    const child = tag.startsWith('</') && open.pop();
    const parent = open.at(-1);
    if (!child || !parent) continue;
    if (parent.name === 'ol') parent.tag = `<ol start="${++parent.number}">`;
    else if (parent.name === 'tr') parent.lead += `<${child.name}></${child.name}>`;
    else if (child.name === 'thead') parent.lead = html.slice(child.start, start + tag.length);
  }
  return open;
}

/** A part under way. `bytes` includes the closing tags that it still owes. */
class PartBuilder {
  html = '';
  bytes = 0;
  closers = '';
  private readonly open: { closer: string; nestingBytes: number }[] = [];
  private readonly maxNestingBytes: number;

  constructor(maxBytes: number) {
    this.maxNestingBytes = maxBytes * NESTING_SHARE;
  }

  /** False if it was a tag nested too deep for a part of this size, and was left out. */
  add(piece: string): boolean {
    if (piece.startsWith('</')) {
      const closer = this.open.pop()?.closer ?? '';
      this.html += closer;
      this.closers = this.closers.slice(closer.length);
      return true;
    }
    if (!opens(piece)) {
      this.write(piece);
      return true;
    }
    const name = tagName(piece);
    const nestingBytes = (this.open.at(-1)?.nestingBytes ?? 0) + (name === 'a' ? 0 : size(`${piece}</${name}>`));
    const kept = name === 'a' || nestingBytes <= this.maxNestingBytes;
    const gap = INLINE.has(name) || this.html.endsWith('<br>') ? '' : '<br>';
    const closer = kept ? `</${name}>` : '';
    this.write(kept ? piece : gap);
    this.open.push({ closer, nestingBytes });
    this.closers = closer + this.closers;
    this.bytes += size(closer);
    return kept;
  }

  write(html: string): void {
    this.html += html;
    this.bytes += size(html);
  }
}

/**
 * Cuts the output of `renderBlocks` into well-formed parts. A part depends only on its offset (0, then each `next`)
 * and on `maxBytes`, which is 2,000 or more and holds for both UTF-16 and UTF-8.
 */
export function sliceAt(html: string, offset: number, maxBytes: number): { html: string; next: number | null } {
  if (offset === 0 && size(html) <= maxBytes) return { html, next: null };
  const part = new PartBuilder(maxBytes);
  let leadBytes = maxBytes * LEAD_SHARE;
  for (const { tag, lead } of openIn(html.slice(0, offset))) {
    if (!part.add(tag) || lead.length > leadBytes || size(lead) > leadBytes) continue;
    part.write(lead);
    leadBytes -= size(lead);
  }

  const best: (Boundary | undefined)[] = [];
  let latest: Boundary | undefined;
  let textStart = offset;
  let latestTextStart = offset;
  const pieces = /<[^<>]*>|&\w{1,8};|./suy;
  pieces.lastIndex = offset;
  for (let piece = pieces.exec(html)?.[0]; piece; piece = pieces.exec(html)?.[0]) {
    part.add(piece);
    if (latest && part.bytes > maxBytes) {
      const cut =
        best.find((candidate) => candidate && candidate.bytes >= maxBytes * FULL_ENOUGH) ??
        betweenGraphemes(html, latest, latestTextStart, offset);
      return { html: part.html.slice(0, cut.length) + cut.closers, next: cut.at };
    }
    const at = pieces.lastIndex;
    if (/^[<&]/.test(piece)) textStart = at;
    // Neither side of a cut is left with an empty element.
    if (opens(piece) || html.startsWith('</', at)) continue;
    latest = { at, length: part.html.length, closers: part.closers, bytes: part.bytes };
    latestTextStart = textStart;
    const rank = BOUNDARIES.findIndex((boundary) => boundary.test(piece));
    if (rank >= 0) best[rank] = latest;
  }
  return { html: part.html, next: null };
}

/** Moves a cut back to the start of the character that it would break, unless that character fills the part. */
function betweenGraphemes(html: string, cut: Boundary, textStart: number, offset: number): Boundary {
  const graphemes = new Intl.Segmenter('en').segment(html.slice(textStart, cut.at + 2));
  const at = textStart + (graphemes.containing(cut.at - textStart)?.index ?? 0);
  return at > offset && cut.at - at < 64 ? { ...cut, at, length: cut.length - (cut.at - at) } : cut;
}
