import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { jsonLines } from '../../src/agent/acp/output.ts';

test('wherever the output is broken, short strings come through whole and long ones as their start', async () => {
  const string = fc.string({ unit: fc.constantFrom('a', '"', '\\', '\n', '\x1b', '語', '\u2028'), size: 'medium' });
  await fc.assert(
    fc.asyncProperty(fc.array(string), fc.integer({ min: 1, max: 9 }), async (strings, size) => {
      const chunks = `\x1b]0;title\x1b\\${JSON.stringify(strings)}\n`.match(new RegExp(`.{1,${size}}`, 'gs'));
      const read = JSON.parse(await text(jsonLines(Readable.from(chunks), 60)));
      expect(read).toHaveLength(strings.length);
      strings.forEach((whole, index) => {
        const [start, ...cut] = read[index].split(' [The rest');
        expect(start).toBe(cut.length ? whole.slice(0, start.length) : whole);
        if (cut.length) expect(JSON.stringify(start).length).toBeGreaterThan(60);
        expect(JSON.stringify(start).length).toBeLessThan(120);
      });
    }),
    { seed: 5, numRuns: 300 },
  );
});
