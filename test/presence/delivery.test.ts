import { expect, test } from 'vitest';
import { online, setUp } from '../support/setup.ts';
import { script, until } from '../support/world.ts';

const replies = { method: 'POST', path: /\/replies$/ };
const starts = (posts) => posts.map(({ text }) => text.slice(0, 8));

test('25 mentions between two polls get 25 acknowledgments and answers, in order, with one az run and no 429', async () => {
  const world = await online({ speed: 5 });
  const messages = Array.from({ length: 25 }, (_, n) => world.sim.say(`@artemis task ${n}`));
  await world.post(messages[24], 'You said');
  const threadsOf = (start) => world.sim.posts.filter(({ text }) => text.startsWith(start)).map((one) => one.threadId);
  expect(threadsOf('👋')).toEqual(messages.map(({ id }) => id));
  expect(threadsOf('You said')).toEqual(messages.map(({ id }) => id));
  for (const [n, message] of messages.entries()) expect(world.postsIn(message)[1].text).toContain(`task ${n}\n`);
  expect(world.sim.az.runs).toBe(1);
  expect(world.sim.requests.filter(({ status }) => status >= 400)).toEqual([]);
});

test('a catch-up pages back through short and empty pages, and a late message runs once', async () => {
  const world = await setUp({ sim: { shortPages: true } });
  await world.run(['--once']);
  const first = world.sim.say('@artemis first');
  for (let n = 0; n < 70; n++) world.sim.say(`Chatter ${n}`);
  await world.start();
  await world.post(first, 'You said');
  world.sim.options.shortPages = false;
  const late = world.sim.say('@artemis late', { lateMs: 40_000 });
  await world.settle();
  await world.post(late, 'You said');
  await world.settle();
  expect(world.prompts().filter(({ instruction }) => !instruction.includes('settle'))).toHaveLength(2);
});

test.each([
  ['stored and answered with 503', { status: 503, stored: true }],
  ['stored, shown late and answered with nothing', { reset: true, stored: true, lateMs: 15_000 }],
  ['stored and left hanging', { hang: true, stored: true }],
  ['not stored and answered with a proxy’s 502', { status: 502, htmlBody: true }],
])('a post that is %s appears once, and in order', async (_, fault) => {
  const world = await online();
  world.sim.fault({ ...replies, ...fault });
  const message = world.sim.say('@artemis hello');
  await world.post(message, 'You said');
  await world.settle();
  expect(starts(world.postsIn(message))).toEqual(['👋 Got i', 'You said']);
});

test('a post in flight when the daemon is killed is found, not sent again', async () => {
  const world = await online();
  world.sim.fault({ ...replies, hang: true, stored: true });
  const message = world.sim.say('@artemis hello');
  await world.post(message, '👋');
  await world.daemon.kill();
  await world.start();
  await world.post(message, /You said|shut down/);
  await world.settle();
  expect(world.postsIn(message)).toHaveLength(2);
});

test('a long Retry-After is waited out, and drops progress but never the answer', async () => {
  const world = await online();
  const message = world.sim.say(script({ tool: 'Building', ms: 2500 }, { say: 'Built.' }));
  const acknowledgment = await world.post(message, '👋');
  world.sim.fault({ method: 'PATCH', retryAfter: 62 });
  await world.post(message, /^Built/);
  await world.post(message, 'Done after');
  const writes = world.sim.requests.filter(({ method }) => method !== 'GET');
  const throttled = writes.findIndex(({ status }) => status === 429);
  expect(writes[throttled + 1].at - writes[throttled].at).toBeGreaterThanOrEqual(61_000);
  expect(acknowledgment.edits.join()).not.toContain('so far');
});

test.each([
  [80_000, 4],
  [28_000, 12],
])('an answer of 100,000 characters arrives whole where Teams takes %i bytes', async (maxBytes, mostParts) => {
  const world = await online({ sim: { maxBytes } });
  const lines = Array.from({ length: 2500 }, (_, n) => `line ${n} 😀 ${'é'.repeat(27)}`);
  world.write('answer.md', `\`\`\`text\n${lines.join('\n')}\n\`\`\``);
  const message = world.sim.say(script({ sayFile: world.path('answer.md') }));
  await world.post(message, 'line 2499');
  const parts = world.postsIn(message).slice(1);
  expect(parts.length).toBeLessThanOrEqual(mostParts);
  expect(parts.flatMap(({ text }) => text.replaceAll('\u00a0', ' ').match(/^line .*/gm))).toEqual(lines);
  for (const { html } of parts) expect(html).toMatch(/^<codeblock.*<\/codeblock>/s);
});

test('markup in an answer is shown as text, and mentions nobody', async () => {
  const world = await online();
  const hostile =
    '<script>x()</script> <at id="0">Dana</at> [go](javascript:x()) ![i](https://example.com/i.png) nul\0end';
  world.write('answer.md', hostile);
  const message = world.sim.say(script({ sayFile: world.path('answer.md') }));
  const answer = await world.post(message, '<script>x()</script> <at id="0">Dana</at>');
  expect(answer.html).not.toMatch(/<script|<at|<img|href="javascript/);
  expect(answer.text).toContain('end');
  expect(answer.mentions).toEqual([]);
});

test('an answer that Teams refuses outright still ends visibly', async () => {
  const world = await online();
  const message = world.sim.say(script({ waitFor: world.path('go') }, { say: 'Done.' }));
  await world.post(message, '👋');
  world.sim.fault({ ...replies, status: 400 });
  world.write('go', '');
  await world.post(message, '❌ I finished, but Teams would not take my answer');
});

test('replies that are cut short with no link are read through the thread’s own endpoint', async () => {
  const world = await online({ sim: { inlineReplies: 3, omitRepliesLink: true } });
  const root = world.sim.say('A busy thread');
  world.sim.say('@artemis buried', { thread: root });
  for (let n = 0; n < 8; n++) world.sim.say(`Reply ${n}`, { thread: root });
  await world.post(root, 'You said: @artemis buried');
});

test('a link in a message to another origin is not followed', async () => {
  const world = await online();
  const other = await setUp();
  const root = world.sim.say(
    `@artemis look <img src="${other.sim.url}/v1.0/chats/1/messages/1/hostedContents/1/$value">`,
  );
  await world.post(root, 'I could not read: an image');
  expect(other.sim.requests).toEqual([]);
});

test('a thread that forbids replies holds up neither the queue nor --once', async () => {
  const world = await online();
  const locked = world.sim.say(script({ ask: 'make' }));
  world.sim.fault({ method: 'POST', path: new RegExp(`${locked.id}/replies`), status: 403, times: Infinity });
  await world.settle();
  await world.daemon.stop();
  expect(await world.run(['--once'])).toMatchObject({ code: 1, stderr: expect.stringContaining('403') });
  // The request is given up first, and then the post that says so.
  world.leap(8 * 86_400_000);
  await world.run(['--once']);
  world.leap(8 * 86_400_000);
  expect((await world.run(['--once'])).code).toBe(0);
  expect((await world.status()).queue.posts).toBe(0);
});

test('a forbidden channel does not run az at each of its polls', async () => {
  const world = await setUp({ speed: 30 });
  const other = world.sim.addChannel();
  world.configure({ channels: [other] });
  world.sim.fault({ path: new RegExp(other.channelId), status: 403, times: Infinity });
  await world.start();
  await until(() => world.sim.requests.filter(({ status }) => status === 403).length > 4);
  expect(world.sim.az.runs).toBeLessThan(3);
});
