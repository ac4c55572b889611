import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { answerBlocks } from '../../src/presence/jobs/answer.ts';
import { online } from '../support/setup.ts';

const agentCommand = [process.execPath, fileURLToPath(new URL('../support/raw-agent.mjs', import.meta.url))];
const withOtherAgent = () => online({ teamsConfig: { agentCommand }, sim: { throttle: false } });
const steps = (...all) => `@artemis steps:${JSON.stringify(all)}`;
const mask = (text) => text.replaceAll('Maple-Kettle-71', '[secret]');

function folder() {
  const path = mkdtempSync(join(tmpdir(), 'answers-'));
  onTestFinished(() => rmSync(path, { recursive: true }));
  return path;
}

test('an answer is posted whole up to the limit', () => {
  const [state, text] = [folder(), 'x'.repeat(150_000)];
  expect(answerBlocks(text, state, mask)).toEqual([{ type: 'markdown', text }]);
  expect(readdirSync(state)).toEqual([]);
});

test('a longer one is kept for the owner, and a secret at the cut shows in neither', () => {
  const said = `${'x'.repeat(149_990)} Maple-Kettle-71 and the end`;
  const [shown, note] = answerBlocks(said, folder(), mask);
  const path = note.text.split('all of it in ')[1];
  expect(shown.text.slice(-12)).toBe('xx [secret] ');
  expect(readFileSync(path, 'utf8')).toBe(mask(said));
  if (process.platform !== 'win32') expect(statSync(path).mode & 0o777).toBe(0o600);
});

test('only the latest 20 are kept', () => {
  const state = folder();
  for (let n = 0; n < 23; n++) answerBlocks('x'.repeat(150_001), state, mask);
  const numbers = readdirSync(join(state, 'answers')).map((name) => Number.parseInt(name, 10));
  expect([numbers.length, Math.min(...numbers)]).toEqual([20, 4]);
});

test('one that cannot be saved is still posted, with the cause', () => {
  const file = join(folder(), 'file');
  writeFileSync(file, '');
  const [shown, note] = answerBlocks('x'.repeat(150_001), file, mask);
  expect(shown.text).toHaveLength(150_000);
  expect(note.text).toMatch(/could not save the rest: E[A-Z]+/);
});

test.each([false, true])('100 MB end in a few posts and bounded memory (in one chunk: %s)', async (oneChunk) => {
  const world = await withOtherAgent();
  const message = world.sim.say(steps({ megabytes: 100, oneChunk }));
  const { text } = await world.post(message, /✂️|❌/);
  expect(statSync(text.match(/first 2,000,000 characters in (.*)/)[1]).size).toBe(2_000_000);
  expect(world.postsIn(message).length).toBeLessThan(8);
  if (process.platform !== 'linux') return;
  const peakKb = readFileSync(`/proc/${world.daemon.child.pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)[1];
  expect(peakKb / 1024).toBeLessThan(200);
});

test('when the first of three calls is rejected, the rest are refused unasked', async () => {
  const world = await withOtherAgent();
  const ask = ['a', 'b', 'c'].map((id) => ({ toolCallId: id, kind: 'execute', rawInput: { command: `touch ${id}` } }));
  const message = world.sim.say(steps({ ask }));
  world.sim.say(`reject ${(await world.request(message)).code}`, { thread: message });
  expect((await world.post(message, /🛑.*I stopped there|touch b/)).text).toContain('rejected the request');
  expect(JSON.parse((await world.run(['history', '--json'])).stdout)[0].state).toBe('rejected');
});

test('a command that is known only as text is shown as code, and cannot be allowed for good', async () => {
  const world = await withOtherAgent();
  const message = world.sim.say(steps({ ask: [{ toolCallId: 'a', kind: 'execute', title: 'make clean' }] }));
  const { post } = await world.request(message);
  expect(post.html).toContain('<code>make clean</code></codeblock>');
  expect(post.text).not.toContain('always');
});

test('a secret that colours split is masked', async () => {
  const world = await online({ teamsConfig: { agentCommand }, env: { DB_PASSWORD: 'Maple-Kettle-71' } });
  const message = world.sim.say(steps('Found \x1b[31mMaple\x1b[0m-Kettle-71'));
  expect((await world.post(message, /^Found/)).text).toMatch(/^Found \[secret\]\n/);
});
