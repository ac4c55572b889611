import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Secrets } from '../../src/secrets/secrets.ts';
import { prepare } from '../../src/send/draft.ts';
import { escapeHtml } from '../../src/teams/text/escape.ts';
import { parseHtml } from '../../src/teams/text/tree.ts';
import { expectSafeAndWellFormed } from '../text/markup.ts';

const secrets = new Secrets(null, { API_TOKEN: 'tr0ub4dor-and-3' });
const prepared = (message) => prepare({ to: 'Alice', reason: 'why', message }, (text) => secrets.mask(text));

test.each([
  ['a *b* __init__.py List<String> a<b and c>d', '<p>a *b* __init__.py List&lt;String&gt; a&lt;b and c&gt;d</p>'],
  ['<p># 1. *a* C:\\_x List<String> 😀</p>', '<p># 1. *a* C:\\_x List&lt;String&gt; 😀</p>'],
  ['<b>Note:</b>now<i> (soon) </i>ok', '<p><strong>Note:</strong>now<em> (soon) </em>ok</p>'],
  ['<p>Hi,<br><br>bye<br></p>\n<p>Me</p>', '<p>Hi,<br><br>bye</p><p>\u00a0</p><p>Me</p>'],
  ['<ol start="3"><li>a<li><code>`b`</code></ol>', '<ol start="3"><li>a</li><li><code>`b`</code></li></ol>'],
  ['<a href="https://x.example/a_(b)?c=1&amp;d">PR</a>', '<p><a href="https://x.example/a_(b)?c=1&amp;d">PR</a></p>'],
  ['<p>See https://x.example/a_b.</p>', '<p>See <a href="https://x.example/a_b">https://x.example/a_b</a>.</p>'],
  [
    '<p>https://x.example/?a&region=eu&amp;b</p>',
    '<p><a href="https://x.example/?a&amp;region=eu&amp;b">https://x.example/?a&amp;region=eu&amp;b</a></p>',
  ],
  ['<p>https://x.example/a_(b)</p>', '<p><a href="https://x.example/a_(b)">https://x.example/a_(b)</a></p>'],
  ['<p>(https://x.example/a)</p>', '<p>(<a href="https://x.example/a">https://x.example/a</a>)</p>'],
  [
    '<table><tr><td colspan="2">a<td>b<tr><td>c<td>d<td>e</table>',
    '<table><thead><tr><th>a</th><th></th><th>b</th></tr></thead><tbody><tr><td>c</td><td>d</td><td>e</td></tr></tbody></table>',
  ],
  ['<a href="javascript:x()" onclick="y()">go</a>', '<p>go (javascript:x())</p>'],
  ['<at id="0">Bob</at> <img src="https://x.example/t.png">', '<p>Bob [image]</p>'],
  ['<p style="display:none">a</p><script>b</script>', '<p>a</p><p>\u00a0</p><p>&lt;script&gt;b&lt;/script&gt;</p>'],
  ['<pre>a\n  b</pre>', '<codeblock class="plaintext"><code>a<br>\u00a0\u00a0b</code></codeblock>'],
  [
    '<table><tr><th>a</th></tr><tr><td>b|c</td><td>d</td></tr></table>',
    '<table><thead><tr><th>a</th><th></th></tr></thead><tbody><tr><td>b|c</td><td>d</td></tr></tbody></table>',
  ],
  ['10<sup>6</sup> H<sub>2</sub>O 1<sup>st</sup> 2<sup>n+1</sup> x<sub>i</sub>', '<p>10⁶ H₂O 1st 2^(n+1) x_(i)</p>'],
  ['<b>Done</b>\nRun --env <code> now', '<p><strong>Done</strong><br>Run --env &lt;code&gt; now</p>'],
  ['<p>SELECT * FROM <table> WHERE <tr> x</p>', '<p>SELECT * FROM &lt;table&gt; WHERE &lt;tr&gt; x</p>'],
  ['Hi,<br>\nbye', '<p>Hi,<br> bye</p>'],
  ['<p>Hi<p>bye', '<p>Hi</p><p>\u00a0</p><p>bye</p>'],
  ['Hi\nall\n<ul>\n<li>a</li>\n</ul>\n', '<p>Hi<br>all</p><ul><li>a</li></ul>'],
  ['<b><p>a</p></b><x>', '<p>a</p><p>\u00a0</p><p>&lt;x&gt;</p>'],
  ['<ul><li>a<ul><li><b>b<b>c</b></b></ul></ul>', '<ul><li>a<ul><li><strong>bc</strong></li></ul></li></ul>'],
  ['<a href="https://bücher.example/a b">x</a>', '<p><a href="https://xn--bcher-kva.example/a%20b">x</a></p>'],
  ['<a href=\'https://x.example/"onclick="y\'>x</a>', '<p><a href="https://x.example/%22onclick=%22y">x</a></p>'],
  ['pay\u202e 01\u{e0041}', '<p>pay 01</p>'],
])('%j becomes %j', (message, html) => expect(prepared(message).html).toBe(html));

test.each([
  'Run it with --env <code>\nand tell me',
  'SELECT * FROM <table> WHERE id = 1',
  'Use the <b> tag for bold, not <strong>.',
  '<table> is locked, as is </div>',
  '<p> starts a paragraph, <br> a line, <hr> a rule and <img src="x"> a picture',
  'Put it between <b> and </b>, as in `<i>this</i>`',
])('%j only names tags, and stays text', (message) => {
  expect(prepared(message).block).toEqual({ type: 'text', text: message });
});

test.each(['<p>tr0ub4<b>dor-and-3</b></p>', '<p>a&#x202e;b</p>'])('%j is refused for what it hides', (message) => {
  expect(() => prepared(message)).toThrow('hides');
});

test.each([
  'postgres://u:s3cr3tpw@db/x',
  '<p>token: tr0ub4dor-and-3, <a href="https://u:s3cr3tpw@x.example">x</a></p>',
])('masking %j again changes nothing', (message) => {
  const { block, html } = prepared(message);
  expect(html).not.toMatch(/tr0ub4dor|s3cr3tpw/);
  expect(secrets.mask(block.text)).toBe(block.text);
});

test.each([
  ['over 10 deep', `${'<ul><li>'.repeat(11)}x${'</ul>'.repeat(11)}`],
  ['over 20 columns', `<table><tr>${'<td>a'.repeat(21)}</table>`],
])('markup that is %s is refused', (cause, message) => expect(() => prepared(message)).toThrow(cause));

test('any HTML is made safe, and keeps exactly its words', () => {
  const words = fc.string({ unit: fc.constantFrom(...'ab1 *_~`#|\\[]()<>&-.!=:é😀'), maxLength: 6 }).map(escapeHtml);
  const tags = fc.constantFrom(...'p b i s span code pre ul ol li blockquote h2 table tr td'.split(' '));
  const { html } = fc.letrec((tie) => ({
    html: fc
      .array(fc.oneof({ maxDepth: 4 }, words, fc.constant('<br>'), tie('element')), { maxLength: 4 })
      .map((all) => all.join('')),
    element: fc.tuple(tags, tie('html')).map(([tag, inner]) => `<${tag}>${inner}</${tag}>`),
  }));
  const flat = (nodes) => nodes.map((node) => (typeof node === 'string' ? node : flat(node.children))).join('');
  const wordsOf = (source) => flat(parseHtml(source)).replace(/\s/g, '');
  fc.assert(
    fc.property(html, (body) => {
      const message = `<p>x</p>${body}`;
      expectSafeAndWellFormed(prepared(message).html);
      expect(wordsOf(prepared(message).html)).toBe(wordsOf(message));
    }),
    { examples: [['<table><b><br></b></table>'], ['<h2><b>a</b><p><b>a</b></p></h2>']], seed: 7, numRuns: 3000 },
  );
});
