import { expect, test } from 'vitest';
import { composeHtml, mentionText } from '../../src/teams/text/compose.ts';
import { readBody } from '../../src/teams/text/read.ts';
import { renderBlocks } from '../../src/teams/text/render.ts';
import { digest, signatureHtml, signatureText } from '../../src/teams/text/signature.ts';

const signature = { name: 'artemis', kind: 'answer', key: digest('post'), about: digest('message') };
const dana = { id: 'd', name: 'Test ($~&) <b>' };

function compose(post, part = {}, reactions = true) {
  const whole = { post: { blocks: [], ...post }, html: '<p>body</p>', offset: 0, last: true, signature, ...part };
  const { html, mentions } = composeHtml(whole, { reactions });
  return { html, mentions, ...readBody(html, 'html') };
}

test('a digest is eight letters and digits that differ between values', () => {
  const digests = Array.from({ length: 1000 }, (_, index) => digest(String(index)));
  expect(new Set(digests.filter((value) => /^[a-z0-9]{8}$/.test(value))).size).toBe(1000);
});

test.each([
  { kind: 'acknowledgment', name: 'Mission Control' },
  { kind: 'answer', name: '小助手' },
  { kind: 'failure', name: 'a · <b> & `c`' },
  { kind: 'reply', about: null },
  { kind: 'request' },
  { kind: 'notice' },
])('the signature %j is read back, with or without its styling', (fields) => {
  const signed = { ...signature, ...fields };
  const html = `<p>body</p>\n${signatureHtml(signed)}`;
  const rewritten = html.replace(/<\/?span[^>]*>/g, '').replace('🤖 ', '<emoji alt="🤖"></emoji>&nbsp;');
  const plain = readBody(`body\n${signatureText(signed)}\n`, 'text');
  for (const body of [readBody(html, 'html'), readBody(`<div>${rewritten}</div>`, 'html'), plain]) {
    expect(body).toEqual({ text: 'body', prose: 'body', images: [], signature: signed });
  }
});

test.each([
  `<blockquote>${signatureHtml(signature)}</blockquote>`,
  `<pre>${signatureText(signature)}</pre>`,
  `<p><code>${signatureText(signature)}</code></p>`,
  `<p>&gt; ${signatureText(signature)}</p>`,
  `${signatureHtml(signature)}<p>@artemis what is this?</p>`,
])('a copied signature does not make a message ours: %s', (html) => {
  expect(readBody(html, 'html').signature).toBeNull();
});

test('an unclosed fence in a post does not hide its signature', () => {
  const html = renderBlocks([{ type: 'text', text: 'Working on:\n```' }]);
  expect(compose({}, { html }).signature).toEqual(signature);
});

test('people are mentioned on the last part only, and their names stay text', () => {
  const mentions = [dana, { id: 'n', name: null }];
  const last = compose({ mentions }, { offset: 900 });
  expect(last.text).toBe(`body\n@Test ($~&) <b>, @${mentionText(mentions[1])}`);
  expect(last.html).toContain('<at id="1">colleague</at>');
  expect(last.mentions).toEqual(mentions);
  expect(compose({ mentions }, { last: false })).toMatchObject({ text: 'body', mentions: [] });
});

test.each([
  ['question', ['K7']],
  ['approval', ['approve K7', 'reject K7']],
  ['permission', ['approve K7', 'reject K7', 'approve K7 all']],
  ['command', ['approve K7', 'reject K7', 'approve K7 all', 'always K7']],
])('the last part of a request of type %s says who can answer, and how', (type, replies) => {
  const post = { mentions: [dana], request: { type, code: 'K7' } };
  const last = compose(post, { offset: 900 });
  expect(last.text.match(/`[^`]+`/g)).toEqual(replies.map((reply) => `\`${reply}\``));
  expect(last.mentions).toEqual([dana]);
  expect(compose(post, { last: false })).toMatchObject({ text: 'body', mentions: [] });
});

test('reactions are offered only where they can be read', () => {
  const post = { request: { type: 'approval', code: 'K7' } };
  expect(compose(post).text).toContain('👍');
  expect(compose(post, {}, false).text).not.toContain('👍');
});

test('a closed request shows its outcome and mentions nobody again', () => {
  const request = { type: 'command', code: 'K7', outcome: 'Approved by <Dana>.' };
  expect(compose({ mentions: [dana], request })).toMatchObject({ text: 'body\nApproved by <Dana>.', mentions: [] });
});

test('a part with no signature is left bare', () => {
  expect(compose({}, { signature: null }).html).toBe('<p>body</p>');
});
