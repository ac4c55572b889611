import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkout, until } from '../support/world.ts';
import { dataOf, READY, sender } from './sender.ts';

const DRAFT = { to: 'Zoë', message: 'Café at 10?\r\nBring <3 cups', reason: 'coffee' };
const POSTING = { method: 'POST', path: /48:notes/ };

async function approving(options = {}) {
  const world = await sender(options);
  world.standIn('copilot');
  return world;
}

test('two at once both arrive with their labels', async () => {
  const world = await approving({ speed: 5 });
  const results = await Promise.all([1, 2].map(() => world.send(READY)));
  expect([results.map(({ code }) => code), world.notes().length]).toEqual([[0, 0], 4]);
});

test('a draft is the same from options, a file or standard input, and a dry run sends nothing', async () => {
  const world = await approving();
  world.write('draft.json', Buffer.from(`\ufeff${JSON.stringify(DRAFT)}\r\n`, 'utf16le'));
  world.write('message.txt', `\ufeff${DRAFT.message}\r\n`);
  const parts = ['--to', DRAFT.to, '--reason', DRAFT.reason];
  for (const [args, input = ''] of [
    [[...parts, '--message', DRAFT.message]],
    [[...parts, '--file', 'message.txt']],
    [parts, DRAFT.message],
    [[...parts, '-'], DRAFT.message],
    [['-'], JSON.stringify(DRAFT)],
    [['--file', 'draft.json']],
    [[], JSON.stringify(DRAFT)],
  ]) {
    const { code, stdout } = await world.send([...args, '--dry-run', '--json'], { input });
    expect({ code, ...JSON.parse(stdout) }).toMatchObject({
      code: 0,
      status: 'dry_run',
      intended_recipient: 'Zoë',
      message_html: '<p>Café at 10?<br>Bring &lt;3 cups</p>',
    });
  }
  expect([world.history().length, world.sim.requests]).toEqual([7, []]);
});

test('bad input is named, recorded, and never reviewed', async () => {
  const world = await approving();
  world.write('latin1.txt', Buffer.from('caf\xe9', 'latin1'));
  world.write('utf16.txt', Buffer.from('Hi', 'utf16le'));
  world.write('utf32.txt', Buffer.from('fffe000048000000', 'hex'));
  const parts = ['--to', 'Alice', '--reason', 'why'];
  const cases = [
    [[], '', 'nothing to send'],
    [['--to', 'Alice', '--message', 'Hi'], '', 'reason is missing'],
    [[...parts, '--message', '<p> </p>'], '', 'has no text'],
    [[...parts, '--file', 'latin1.txt'], '', 'not UTF-8'],
    [[...parts, '--file', 'utf16.txt'], '', 'not UTF-8'],
    [[...parts, '--file', 'utf32.txt'], '', 'not UTF-8'],
    [[...parts, '--message', 'Standup', 'is', 'at', '10am'], '', '3 words outside any option'],
    [['--to', 'Alice', 'Smith', '--reason', 'why', '--file', '-'], 'Hi', '1 word outside any option'],
    [['-'], '', 'nothing to send'],
    [['--file', 'absent.json'], '', 'absent.json cannot be read'],
    [[], '{"to": "Alice"', 'The draft, line 1, column 15: this is not JSON'],
    [[], 'Hello', 'add --to and --reason'],
    [parts, 'x'.repeat(20_001), 'limit of 20,000'],
    [[...READY, '--codex-model=--oss'], '', 'codex_model'],
  ];
  for (const [args, input, cause] of cases) {
    expect(await world.send(args, { input })).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  }
  expect(world.history().map(({ status }) => status)).toEqual(cases.map(() => 'failed'));
  expect(world.calls()).toEqual([]);
});

test('a secret reaches neither the reviewer, the records nor Teams', async () => {
  const world = await approving();
  world.write('.env', 'DB_PASSWORD=tr0ub4dor-and-3\n');
  const text = 'Use tr0ub4dor-and-3';
  const input = JSON.stringify({ to: text, reason: text, message: `<p>${text}</p>` });
  const run = await world.send([text, '--file', '-'], { input });
  const everything = [run, world.calls(), world.records('drafts'), world.history(), world.notes().map((n) => n.html)];
  expect(JSON.stringify(everything)).not.toContain('tr0ub4dor');
  expect(world.notes()[0].html).toBe('<p>Use [secret]</p>');
  expect(dataOf(world.calls()[0].prompt).draft.message).toBe('<p>Use [secret]</p>');
});

test("it works below the example's config, and keeps its records at the root and out of git", async () => {
  const world = await approving();
  world.write('federate.config.json', readFileSync(join(checkout, 'federate.config.json')));
  world.write('src/file', '');
  const git = (...args) => execFileSync('git', args, { cwd: world.root, encoding: 'utf8', stdio: 'pipe' });
  git('init');
  expect((await world.send(READY, { cwd: world.path('src') })).code).toBe(0);
  expect(world.history()).toHaveLength(1);
  expect(git('status', '--porcelain')).toBe('?? federate.config.json\n?? src/\n');
});

test("a config's bot is never used, and a config that cannot be read stops the run", async () => {
  const world = await approving();
  world.configure({ bot: { appId: 'app', tenantId: 'tenant' } }, { copilotCommand: 'copilot' });
  expect((await world.send(READY)).code).toBe(0);
  expect(world.notes()[0].from).toBe(world.people.owner);
  world.write('federate.config.json', '{"teamsConfig": {"auth": {"clientId": "app", "tenantId": "tenant"},}}');
  expect(await world.send(READY)).toMatchObject({ code: 1, stderr: expect.stringContaining('config.json, line 1') });
  expect([world.calls().length, world.notes().length]).toEqual([1, 2]);
  world.write('federate.config.json', '{"federationName": "artemis"}');
  expect((await world.send([...READY, '--dry-run'])).code).toBe(0);
});

test('a mistyped copilotCommand is named, and Codex does not take its place', async () => {
  const world = await sender();
  world.standIn('codex');
  world.configure({}, { copilotCommand: 'copliot --model x' });
  expect(await world.send(READY)).toMatchObject({ code: 1, stderr: expect.stringContaining('starts copliot, which') });
  expect(world.calls()).toEqual([]);
});

test('"-" reads the request from standard input', async () => {
  const world = await sender();
  world.standIn('copilot', 'process.exit(1)');
  await world.send(['-'], { input: 'remind Alice of standup\n' });
  expect(dataOf(world.calls()[0].prompt).request).toBe('remind Alice of standup');
});

test('nothing is sent where no record can be kept', async () => {
  const world = await approving();
  world.write('.genflow', 'a file');
  const { code, stderr } = await world.send(READY);
  expect(stderr).toContain('cannot be written');
  expect([code, world.calls()]).toEqual([1, []]);
});

test('a signed-out user is told so', async () => {
  const world = await approving();
  world.sim.az.signedIn = false;
  expect(await world.send(READY)).toMatchObject({ code: 1, stderr: expect.stringContaining('az login') });
  expect(world.history()).toMatchObject([{ status: 'failed', review_result: 'APPROVED' }]);
});

test('a message that Graph stores and then fails on appears once', async () => {
  const world = await approving();
  world.sim.az.scopes.push('Chat.Read');
  world.sim.fault({ ...POSTING, status: 502, stored: true });
  expect((await world.send(READY)).code).toBe(0);
  expect(world.notes().map(({ text }) => text.slice(0, 7))).toEqual(['Standup', '⬆️ For ']);
  expect(world.history()[0].teams_message_id).toBe(world.notes()[0].id);
});

test('where the chat cannot be read back, a message in doubt is reported so, and not sent again', async () => {
  const world = await approving();
  world.sim.fault({ ...POSTING, status: 502, stored: true });
  expect(await world.send(READY)).toMatchObject({ code: 1, stderr: expect.stringContaining('Not confirmed.') });
  expect(world.notes()).toHaveLength(1);
});

test('a message counts as sent although its label is refused', async () => {
  const world = await approving();
  world.sim.onChange(() => world.sim.fault({ ...POSTING, status: 403 }));
  expect(await world.send(READY)).toMatchObject({ code: 0, stdout: expect.stringContaining('may be missing') });
  expect(world.notes()).toHaveLength(1);
});

test.each([
  ['throttled', { retryAfter: 600 }, 'SIGINT', /interrupted|wait/],
  ['in doubt', { status: 502 }, 'SIGINT', /may have arrived/],
  ['in doubt', { status: 502 }, 'SIGKILL', /may have arrived/],
])('a message that is %s (%j) at %s is recorded, and no later run delivers it', async (_, fault, signal, detail) => {
  const world = await approving();
  world.sim.fault({ ...POSTING, ...fault });
  const run = world.spawn(['send', ...READY], { env: { TMPDIR: world.scratch } });
  await until(() => world.sim.requests.some(({ method }) => method === 'POST'));
  run.child.kill(signal);
  await run.ended;
  expect(world.history()).toMatchObject([{ status: 'failed', detail: expect.stringMatching(detail) }]);

  world.leap(660_000);
  expect((await world.send(['--to', 'Bob', '--message', 'Later', '--reason', 'why'])).code).toBe(0);
  expect(world.notes().map(({ text }) => text.slice(0, 7))).toEqual(['Later', '⬆️ For ']);
});

test('a run gives up on a Graph that keeps throttling', async () => {
  const world = await approving({ speed: 10 });
  world.sim.fault({ ...POSTING, retryAfter: 600 });
  expect(await world.send(READY)).toMatchObject({ code: 1, stderr: expect.stringContaining('not sent') });
  expect(world.notes()).toEqual([]);
});
