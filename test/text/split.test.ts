import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sliceAt } from '../../src/teams/text/split.ts';
import { expectSafeAndWellFormed, markdown, noisyMarkdown, shown } from './markup.ts';

/** Takes the limits in turn. */
function split(html, ...limits) {
  const parts = [];
  for (let offset = 0; offset !== null; ) {
    const limit = limits[parts.length % limits.length];
    const slice = sliceAt(html, offset, limit);
    expect(Math.max(slice.html.length * 2, Buffer.byteLength(slice.html))).toBeLessThanOrEqual(limit);
    expect(slice.next ?? Infinity).toBeGreaterThan(offset);
    expectSafeAndWellFormed(slice.html);
    parts.push(slice.html);
    offset = slice.next;
  }
  return parts;
}

const numbered = (count, line) => Array.from({ length: count }, (_, index) => line(index + 1)).join('\n');

test('a short or empty answer is one part', () => {
  expect(split('<p>hi</p>', 2000)).toEqual(['<p>hi</p>']);
  expect(split('', 2000)).toEqual(['']);
});

test('100,000 characters make three parts, cut between paragraphs', () => {
  const html = markdown(`${'word '.repeat(99)}end.\n\n`.repeat(200));
  const parts = split(html, 76_000);
  expect(parts).toHaveLength(3);
  expect(parts.join('')).toBe(html);
});

test('code is cut between lines and stays code', () => {
  const code = numbered(400, (n) => `  if (a < ${n}) b();`);
  const parts = split(markdown(`\`\`\`js\n${code}\n\`\`\``), 4000, 2000);
  for (const part of parts) expect(part).toMatch(/^<codeblock class="js"><code>\u00a0\u00a0if/);
  expect(parts.map(shown).join('')).toBe(code);
});

test('a table repeats its header and keeps its rows whole', () => {
  const parts = split(markdown(`n|name\n-|-\n${numbered(200, (n) => `${n}|row ${n}`)}`), 2000);
  for (const part of parts) expect(part).toMatch(/^<table><thead><tr><th>n<\/th><th>name<\/th><\/tr><\/thead>/);
  expect(parts.join('').match(/<tr><td>(\d+)<\/td><td>row \1<\/td><\/tr>/g)).toHaveLength(200);
});

test('a cell longer than a part carries on in its own column', () => {
  const [, second] = split(markdown(`a|b\n-|-\n1|${'word '.repeat(600)}`), 2000);
  expect(second).toContain('<tr><td></td><td>word ');
});

test('a numbered list carries on counting', () => {
  const [, ...rest] = split(markdown(numbered(300, (n) => `${n + 4}. item ${n + 4}`)), 2000);
  expect(rest.length).toBeGreaterThan(2);
  for (const part of rest) expect(part).toMatch(/^<ol start="(\d+)"><li>item \1</);
});

test.each(['👩‍👩‍👧', '🇩🇪', 'e\u0301', '語', '&'])('a long run of %s is cut between characters', (character) => {
  const parts = split(markdown(`${character.repeat(3000)}`), 2001).map(shown);
  for (const part of parts) expect(part.replaceAll(character, '')).toBe('');
  expect(parts.join('')).toBe(character.repeat(3000));
});

test.each([
  ['one endless character', `e${'\u0301'.repeat(5000)}`],
  ['deep quotations', `${'> '.repeat(35)}${'word '.repeat(900)}`],
  ['a long link, deeply nested', `${'> '.repeat(35)}[${'word '.repeat(300)}](https://a.example/${'x'.repeat(580)})`],
  ['a header longer than a part', `${'h'.repeat(3000)}|b\n-|-\n${'x|y\n'.repeat(99)}`],
])('%s fits the smallest parts', (_, source) => {
  const html = markdown(source);
  expect(split(html, 2000).map(shown).join('').replaceAll('\n', '')).toBe(shown(html));
});

test('any answer is split without loss, whatever the limits', () => {
  const limits = fc.array(fc.integer({ min: 2000, max: 4000 }), { minLength: 1 });
  // Headers repeat, so they are compared as a set.
  const headers = /<thead>.*?<\/thead>/g;
  const words = (html) => shown(html).replace(/\s/g, '');
  fc.assert(
    fc.property(noisyMarkdown(1500), limits, (source, sizes) => {
      const html = markdown(source);
      const parts = split(html, ...sizes).join('');
      expect(words(parts.replace(headers, ''))).toBe(words(html.replace(headers, '')));
      const repeated = words(parts.match(headers)?.join('') ?? '');
      for (const header of html.match(headers) ?? []) expect(repeated).toContain(words(header));
    }),
    { seed: 4, numRuns: 200 },
  );
});
