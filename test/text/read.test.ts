import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { escapeHtml } from '../../src/teams/text/escape.ts';
import { isAddressed, withoutHandle } from '../../src/teams/text/handle.ts';
import { readBody } from '../../src/teams/text/read.ts';

const read = (html, mentioned = {}) => readBody(html, 'html', new Map(Object.entries(mentioned)));
const forUs = (html, name = 'artemis') => isAddressed(read(html).prose, name);

describe('addressing', () => {
  test.each([
    '<p>@Artemis,&nbsp;run tests</p>',
    'hi @artemis: run tests',
    'run tests @artemis.',
    '<at id="0">artemis</at> run tests',
    '<at>artemis</at>&nbsp;run tests',
    '<p>@<b>arte</b>mis run tests</p>',
    '<p>请@artemis运行测试</p>',
    '<p>すみません、＠artemisさん</p>',
    '<p>@artemis님 안녕</p>',
    '<p>❤️@artemis</p>',
    '<p>(@artemis) _please_</p>',
    '<p>hello</p><p>@artemis</p><p>run</p>',
    '<table><tr><td>who</td><td>@artemis</td><td>run</td></tr></table>',
    '<p>see https://example.com/a @artemis</p>',
    '<p>a stray ` tick</p><p>@artemis run `this`</p>',
    '<blockquote>@artemis old</blockquote><p>@artemis new</p>',
  ])('%s is for us', (html) => expect(forUs(html)).toBe(true));

  test.each([
    'dana@artemis.example',
    'dana@artemis',
    'josé@artemis',
    '@artemis.example',
    '@artemisia',
    '@artemisé',
    '@artemis-two',
    '@artemis_two',
    'npm i @artemis/cli',
    'https://example.com/@artemis',
    'https://example.com/?who=@artemis',
    '<a href="https://example.com/ @artemis">profile</a>',
    '<p>type <code>@artemis help</code></p>',
    '<codeblock class=""><code>@artemis help</code></codeblock>',
    '<blockquote><p><at id="0">artemis</at> deploy</p></blockquote><p>who said this?</p>',
    '<attachment id="1"></attachment><p>look at this</p>',
    '<p>type `@artemis help`</p>',
    '<p>```</p><p>@artemis help</p><p>```</p>',
    '<p>&gt; @artemis deploy</p><p>why?</p>',
    `${'<div>'.repeat(500)}<code>@artemis deploy</code>`,
  ])('%s is not for us', (html) => expect(forUs(html)).toBe(false));

  test('a name split over two tags is one mention, and two people stay two', () => {
    const html = '<p><at id="0">Mission</at>&nbsp;<at id="1">Control</at> <at id="2">Dana</at> go</p>';
    const { text, prose } = read(html, { 0: 'us', 1: 'us', 2: 'dana' });
    expect(text).toBe('@Mission Control @Dana go');
    expect(isAddressed(prose, 'mission control')).toBe(true);
  });

  test('a name may be in any script and hold any character', () => {
    expect(forUs('@ÄRGER hallo', 'ärger')).toBe(true);
    expect(forUs('@A\u0308rger hallo', 'ärger')).toBe(true);
    expect(forUs('@小助手你好', '小助手')).toBe(true);
    expect(forUs('@c++ (bot) hi', 'c++ (bot)')).toBe(true);
    expect(forUs('@aXb', 'a.b')).toBe(false);
  });

  test.each([
    ['@Artemis, run tests', 'run tests'],
    ['hi @artemis: run tests', 'hi run tests'],
    ['status, @artemis?', 'status?'],
    ['@artemis - help', 'help'],
    ['@artemis!', ''],
    ['@artemis --version', '--version'],
    ['@artemis ./run.sh', './run.sh'],
    ['@artemis /allow-all', '/allow-all'],
    ['@artemis update @artemis/cli', 'update @artemis/cli'],
  ])('%s without the handle is "%s"', (text, rest) => expect(withoutHandle(text, 'artemis')).toBe(rest));

  test('the handle followed by code is not the bare handle', () => {
    for (const html of ['<p>@artemis <code>npm test</code></p>', '<p>@artemis `npm test`</p>']) {
      expect(withoutHandle(read(html).prose, 'artemis')).toBe('[code]');
    }
  });
});

describe('the agent gets what the person saw', () => {
  test.each([
    ['<p>a &lt; b &amp;&amp; c, List&lt;T&gt;, my_file_name *x*</p>', 'a < b && c, List<T>, my_file_name *x*'],
    ['<p>one</p>\n<p>&nbsp;</p>\n<p>two<br>three</p>', 'one\n\ntwo\nthree'],
    ['<at>artemis</at> one\n  two', '@artemis one\n  two'],
    ['<a href="https://a.example/?x=1&amp;y=2">the plan</a>', '[the plan](https://a.example/?x=1&y=2)'],
    ['<a href="https://a.example/">https://a.example</a>', 'https://a.example'],
    ['<ol start="3">\n<li>a<ul><li>b</li></ul></li><li><p>c</p></li></ol>', '3. a\n   - b\n4. c'],
    [
      '<table><tbody>\n<tr><th>a</th><th>b</th></tr><tr><td><p>1</p></td><td></td></tr></tbody></table>',
      '| a | b |\n| --- | --- |\n| 1 | |',
    ],
    ['<blockquote><p>a</p><p>b</p></blockquote><p>c</p>', '> a\n> b\n\nc'],
    [
      '<codeblock class="Python"><code><span>if</span> a:<br>&nbsp; &nbsp; b()\n\n\tc</code></codeblock>',
      '```python\nif a:\n    b()\n\n\tc\n```',
    ],
    ['<pre>```\nx\n```</pre>', '````\n```\nx\n```\n````'],
    ['<p>ship <s>today</s> <emoji id="smile" alt="🙂" title="Smile"></emoji> שלום</p>', 'ship ~~today~~ 🙂 שלום'],
  ])('%s', (html, text) => expect(read(html).text).toBe(text));

  test('pasted images are marked and listed', () => {
    expect(read('<p>see <img src="https://graph.example/1"></p>')).toMatchObject({
      text: 'see [image]',
      images: ['https://graph.example/1'],
    });
  });

  test('a plain-text message is not read as HTML', () => {
    expect(readBody('a <b> &amp;\r\n  c', 'text').text).toBe('a <b> &amp;\n  c');
  });

  test('nesting of any depth keeps its words', () => {
    expect(read(`${'<blockquote><ul><li>'.repeat(20_000)}deep words`).text).toMatch(/deep words$/);
  });

  test('any typed lines come back as typed', () => {
    const line = fc.string({ unit: fc.oneof(fc.constantFrom(...'<>&"\' *_`\\#;'), fc.string({ unit: 'grapheme' })) });
    fc.assert(
      fc.property(fc.array(line), (lines) => {
        const html = lines.map(
          (text) => `<p>|${escapeHtml(text).replaceAll('  ', ' &nbsp;').replaceAll('; ', ';&nbsp;')}|</p>`,
        );
        const typed = lines.map((text) => `|${text.replaceAll('\u00a0', ' ')}|`);
        expect(read(html.join('\n')).text).toBe(typed.join('\n'));
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  test('no word is lost from markup, however broken', () => {
    const names = 'p div b a at ul ol li table tbody tr td blockquote pre code codeblock h1 s br hr'.split(' ');
    const piece = fc.constantFrom(...names.flatMap((name) => [`<${name}>`, `</${name}>`, 'word']));
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 300, size: 'max' }), (pieces) => {
        const html = pieces.map((text, index) => (text === 'word' ? `w${index};` : text)).join('');
        expect(read(html).text.match(/w\d+;/g)).toEqual(html.match(/w\d+;/g));
      }),
      { seed: 2, numRuns: 500 },
    );
  });
});
