import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { partAt } from '../../src/outbox/parts.ts';
import { activityOf } from '../../src/teams/bot/compose.ts';
import { text } from '../../src/teams/post.ts';
import { RENDERING } from '../../src/teams/text/render.ts';
import { hasHistory } from '../support/released.ts';
import { checkout } from '../support/world.ts';
import { noisyMarkdown, shown } from './markup.ts';

/** Every part of a stored post. `cutters` take turns, as when one version takes over from another. */
function partsOf(stored, maxBytes, ...cutters) {
  const draft = { address: { kind: 'channel' }, signer: 'artemis', about: null, ...stored };
  const row = { uid: 'post', draft: JSON.stringify(draft), max_bytes: maxBytes };
  const parts = [];
  for (let position = 0; position !== null; ) {
    const { part, next } = cutters[parts.length % cutters.length]({ ...row, position }, draft);
    parts.push(part);
    position = next;
  }
  return parts;
}

async function partAtOfFormat1() {
  const folder = mkdtempSync(join(tmpdir(), 'presence-parts-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const input = execFileSync('git', ['archive', '9b0e03c', 'src/outbox', 'src/teams'], { cwd: checkout });
  execFileSync('tar', ['-x'], { cwd: folder, input });
  symlinkSync(join(checkout, 'node_modules'), join(folder, 'node_modules'), 'junction');
  return (await import(join(folder, 'src/outbox/parts.ts'))).partAt;
}

test.skipIf(!hasHistory)('a post that format 1 began goes on exactly where it stopped', async () => {
  const released = await partAtOfFormat1();
  const changed = 'In __init__.py, 2*3*4 and C:\\_a.\n\n|a|b|\n|-|-|\n|x<br>y|`c | d`|\n\nNext.\n\n'.repeat(60);
  const sent = (parts) => parts.map(({ html, last, signature }) => ({ html, last, signature }));
  fc.assert(
    fc.property(noisyMarkdown(1500), (source) => {
      const stored = { post: { kind: 'answer', blocks: [text('Done.'), { type: 'markdown', text: source }] } };
      expect(sent(partsOf(stored, 2000, released, partAt))).toEqual(sent(partsOf(stored, 2000, released)));
    }),
    { examples: [[changed]], seed: 5, numRuns: 100 },
  );
});

const requestOf = (blocks) => ({
  rendering: RENDERING,
  post: { kind: 'request', blocks, request: { type: 'approval', code: 'K7' } },
});
const linesOf = (elements) =>
  elements.flatMap(({ items, inlines }) => (items ? linesOf(items) : (inlines?.map((run) => run.text).join('') ?? [])));

/** What a person reads in one of the bot's messages, without the signature. */
function readIn(part) {
  const { text: html, attachments } = activityOf({ ...part, signature: null });
  return html ? shown(html) : linesOf(attachments[0].content.body).join('\n').replaceAll('\u00a0', ' ');
}

test('a card shows text and code as written, and hides nothing', () => {
  const blocks = [
    { type: 'heading', text: '# Deploy' },
    text('*a* <b>\n  c'),
    { type: 'code', text: 'rm\u202e &amp;' },
  ];
  expect(partsOf(requestOf(blocks), 2000, partAt).map(readIn)).toEqual(['# Deploy\n*a* <b>\n  c\nrm⟨U+202E⟩ &amp;']);
});

test('a request too long for one card shows all of itself once, wherever it is cut', () => {
  const words = fc.string({ unit: fc.constantFrom(...'ab <>&"\n😀', '<br>', '&lt;'), maxLength: 600, size: 'max' });
  const block = fc.record({ type: fc.constantFrom('text', 'heading', 'code'), text: words });
  const bare = (pieces) => pieces.join('').replace(/\s/g, '');
  fc.assert(
    fc.property(fc.array(block, { maxLength: 5 }), (blocks) => {
      expect(bare(partsOf(requestOf(blocks), 2000, partAt).map(readIn))).toBe(bare(blocks.map((one) => one.text)));
    }),
    { seed: 6, numRuns: 300 },
  );
});
