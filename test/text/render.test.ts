import fc from 'fast-check';
import { expect, test } from 'vitest';
import { renderBlocks } from '../../src/teams/text/render.ts';
import { expectSafeAndWellFormed, markdown, noisyMarkdown, shown } from './markup.ts';

test.each([
  ['one\ntwo **b** `c`', '<p>one<br>two <strong>b</strong> <code>c</code></p>'],
  ['```ts\na<b\n  c\n```', '<codeblock class="ts"><code>a&lt;b<br>\u00a0\u00a0c</code></codeblock>'],
  ['3. a\n   - b', '<ol start="3"><li>a<ul><li>b</li></ul></li></ol>'],
  [
    'a|b\n-|-\n1|2',
    '<table><thead><tr><th>a</th><th>b</th></tr></thead><tbody><tr><td>1</td><td>2</td></tr></tbody></table>',
  ],
  ['[a](https://a.example "Title")', '<p><a href="https://a.example">a</a> (Title)</p>'],
  ['README.md, https://a.example/x.', '<p>README.md, <a href="https://a.example/x">https://a.example/x</a>.</p>'],
])('renders %j for Teams', (source, html) => expect(markdown(source)).toBe(html));

test.each([
  '<script>alert(1)</script>',
  '<at id="0">Everyone</at>',
  '[click](javascript:alert(1))',
  '[the file](src/a.ts)',
  '![chart](https://a.example/pixel.png)',
  '<img src=x onerror=alert(1)>',
])('shows %s as text', (source) => {
  const html = markdown(source);
  expect(html).toMatch(/^<p>[^<]*<\/p>$/);
  expect(shown(html)).toBe(source);
});

test.each([
  ['cells beyond the header', '> a|b\n> -|-\n> 1|`ls | wc`', 'ls | wc'],
  ['deep nesting', `${'> '.repeat(200)}kept`, 'kept'],
  ['an unused link definition', '[1]: https://a.example/kept', 'https://a.example/kept'],
  ['the words after a fence', '```js title=kept\nx\n```', 'title=kept'],
  ['a link with no label', '[](https://a.example/kept)', 'https://a.example/kept'],
  ['a very long address', `[a](https://a.example/${'x'.repeat(3000)}kept)`, 'xkept'],
])('does not lose %s', (_, source, kept) => expect(shown(markdown(source))).toContain(kept));

test.each([
  String.raw`C:\Users\kim\.azure, D:\app\_out and \\nas\drop\$a`,
  String.raw`D:\_a\1\s\_b\ or %USERPROFILE%\.ssh or build\_out or ..\..\x`,
  String.raw`del C:\a\*.log C:\b\*.tmp, and match \d+\.\d+`,
  'C:\\out\\\nC:\\in\\',
  'api/__main__.py, __init__.py and __name__',
  'docs/_drafts_/a, src/*.ts, lib/*.js and src/**/*.ts or lib/**/x',
  '2*3*4 and 2**8 or 3**2',
  'the <br> tag',
  String.raw`del build\*.tmp in src\*\x, after cd ..\..`,
  'SELECT COUNT(*) FROM a; SELECT COUNT(*) FROM b',
  'grep .*foo.* there',
])('%s is shown as written', (source) => expect(shown(markdown(source))).toBe(source));

test.each([
  [
    '**src/** and **/api** and *so* and _so_.',
    '<strong>src/</strong> and <strong>/api</strong> and <em>so</em> and <em>so</em>.',
  ],
  ['**C:\\a\\.b** and **a**/**b**', '<strong>C:\\a\\.b</strong> and <strong>a</strong>/<strong>b</strong>'],
  [`${'\\'.repeat(1001)}*a*`, `${'\\'.repeat(500)}*a*`],
  ['\\*plain\\* \\_\\_x\\_\\_ 1\\.', '*plain* __x__ 1.'],
])('%s keeps its markup', (source, html) => expect(markdown(source)).toBe(`<p>${html}</p>`));

test.each([
  ['one<br>two<BR />three', 'one<br>two<br>three'],
  ['`a | b`', '<code>a | b</code>'],
  ['`a \\| b` or ``c || `d` ``', '<code>a | b</code> or <code>c || `d` </code>'],
  ['`<br>`', '<code>&lt;br&gt;</code>'],
])('the cell %s stays one cell', (cell, html) => {
  const table = markdown(`| ${cell} | h |\n|-|-|\n| ${cell} | z |`);
  expect(table).toContain(`<tr><th>${html}</th><th>h</th></tr>`);
  expect(table).toContain(`<tr><td>${html}</td><td>z</td></tr>`);
});

test('paragraphs stay apart where they have no margin', () => {
  const gap = '<p>\u00a0</p>';
  expect(markdown('a\n\nb\n\n> c\n>\n> d')).toBe(
    `<p>a</p>${gap}<p>b</p><blockquote><p>c</p>${gap}<p>d</p></blockquote>`,
  );
  const blocks = ['text', 'markdown', 'text', 'text'].map((type) => ({ type, text: 'a' }));
  expect(renderBlocks(blocks)).toBe(`<p>a</p>${gap}<p>a</p>${gap}<p>a</p><p>a</p>`);
});

test('text is shown exactly as written', () => {
  const text = 'Test ($~&) <b>\n  *not bold*';
  expect(shown(renderBlocks([{ type: 'text', text }]))).toBe(text);
});

test('a command to approve hides nothing', () => {
  const html = renderBlocks([{ type: 'code', text: 'ls\u202e\u200b\x1b[2K\rrm\u00a0x\u{e0041}', language: '"><at>' }]);
  expect(shown(html)).toBe('ls⟨U+202E⟩⟨U+200B⟩␛[2K␍rm⟨U+00A0⟩x⟨U+E0041⟩');
  expectSafeAndWellFormed(html);
});

test('any Markdown gives safe HTML that keeps every word', () => {
  fc.assert(
    fc.property(noisyMarkdown(80), (source) => {
      const html = markdown(source);
      expectSafeAndWellFormed(html);
      expect((source.match(/w\d+w/g) ?? []).filter((word) => !html.includes(word))).toEqual([]);
    }),
    { seed: 3, numRuns: 3000 },
  );
});
