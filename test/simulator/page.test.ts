import { request } from 'node:http';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { typedToHtml } from '../../src/simulator/markup.ts';
import { startPage } from '../../src/simulator/page-server.ts';
import { startSimulator } from '../../src/simulator/simulator.ts';
import { threadAsText } from '../../src/simulator/terminal.ts';

let sim;
let page;

const reset = async () => sim.addChannel();
const shown = async () => (await fetch(`${page.url}channel`)).json();

beforeEach(async () => {
  sim = await startSimulator();
  page = await startPage(sim, { name: 'artemis', agentLabel: 'the stand-in', scripted: true, reset });
});
afterEach(() => Promise.all([page.close(), sim.close()]));

/** Node's fetch cannot set Host. */
function send(method, path, body, headers = { origin: new URL(page.url).origin }) {
  const content = JSON.stringify(body);
  const length = headers['transfer-encoding'] ? {} : { 'content-length': Buffer.byteLength(content) };
  return new Promise((resolve, reject) => {
    request(new URL(path, page.url), { method, headers: { ...length, ...headers }, agent: false }, (response) =>
      resolve(response.resume().statusCode),
    )
      .on('error', reject)
      .end(content);
  });
}

const hello = { as: 'owner', text: 'hello' };

test('nothing is read or posted without the secret', async () => {
  for (const prefix of ['/', `/${'0'.repeat(32)}/`, `/${'é'.repeat(32)}/`]) {
    expect(await send('POST', `${prefix}messages`, hello)).toBe(403);
    expect(await send('POST', `${prefix}reset`, {})).toBe(403);
    expect((await fetch(new URL(`${prefix}channel`, page.url))).status).toBe(403);
  }
  expect(sim.messages()).toEqual([]);
});

test('another site cannot post, even with the secret', async () => {
  const host = `other.example:${new URL(page.url).port}`;
  const others = [{}, { origin: 'null' }, { origin: sim.url }, { host, origin: `http://${host}` }];
  for (const headers of others) expect(await send('POST', 'messages', hello, headers)).toBe(403);
  expect(sim.messages()).toEqual([]);
  expect(await send('POST', 'messages', hello)).toBe(204);
});

test('the page runs only its own scripts, sets no cookie and serves no other file', async () => {
  const { headers, status } = await fetch(page.url.slice(0, -1));
  expect(status).toBe(200);
  expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self';/);
  expect(headers.get('referrer-policy')).toBe('same-origin');
  expect(headers.get('set-cookie')).toBeNull();
  expect((await fetch(`${page.url}..%2Fsimulator.ts`)).status).toBe(404);
});

test('oversized and malformed messages are refused', async () => {
  const huge = { ...hello, text: 'x'.repeat(125_000) };
  const chunked = { origin: new URL(page.url).origin, 'transfer-encoding': 'chunked' };
  expect(await send('POST', 'messages', huge)).toBe(413);
  expect(await send('POST', 'messages', huge, chunked)).toBe(413);
  expect(await send('POST', 'messages', { ...hello, text: 'x'.repeat(20_001) })).toBe(400);
  expect(await send('POST', 'messages', { ...hello, as: 'stranger' })).toBe(400);
  expect(await send('POST', 'messages', { ...hello, thread: '1' })).toBe(404);
  expect(sim.messages()).toEqual([]);
});

test('a typed name is sent as Teams sends a picked one, with a tag and an entry for each word', async () => {
  await send('POST', 'messages', { ...hello, text: '@artemis ask @Ravi Menon about `@artemis` and @artemis/cli' });
  const [message] = sim.messages();
  expect(message.html).toBe(
    '<p><at id="0">artemis</at> ask <at id="1">Ravi</at>&nbsp;<at id="2">Menon</at> about <code>@artemis</code> and @artemis/cli</p>',
  );
  const { id } = sim.people.colleague;
  expect(message.mentions.slice(1)).toMatchObject([
    { id: 1, mentionText: 'Ravi', mentioned: { user: { id, displayName: 'Ravi' } } },
    { id: 2, mentionText: 'Menon', mentioned: { user: { id, displayName: 'Menon' } } },
  ]);
  expect(threadAsText(sim, message)).toContain('@artemis ask @Ravi Menon about');
});

test('people react to any message, and change only their own', async () => {
  await send('POST', 'messages', { as: 'colleague', text: 'first' });
  const [message] = sim.messages();
  const path = `messages/${message.id}`;
  expect(await send('PATCH', path, hello)).toBe(403);
  expect(await send('DELETE', path, hello)).toBe(403);
  await send('PATCH', path, { as: 'colleague', text: 'second' });
  await send('PUT', `${path}/reaction`, { as: 'guest', emoji: '👍', on: true });
  expect(message).toMatchObject({ text: 'second', deletedAt: null, reactions: [{ from: sim.people.guest }] });
  await send('DELETE', path, { as: 'colleague' });
  expect(message.deletedAt).not.toBeNull();
});

test('the page is sent no script, image or script link that a message holds', async () => {
  sim.say('<p onclick="x()"><script>x()</script><a href="javascript:x()">a</a><img src="x"><constructor>b</p>');
  const { messages } = await shown();
  expect(messages[0].body).toEqual([{ tag: 'p', children: ['a', '[image]', 'b'] }]);
});

test('the channel is sent again only once it has changed', async () => {
  const again = `${page.url}channel?seen=${(await shown()).version}`;
  expect((await fetch(again)).status).toBe(204);
  sim.say('news');
  expect((await (await fetch(again)).json()).messages).toMatchObject([{ text: 'news' }]);
});

test('a person’s copy of a request is not shown as one', async () => {
  await send('POST', 'messages', { ...hello, text: 'approve K7D3\n🤖 artemis · AI agent · q.abcd1234' });
  expect((await shown()).messages[0]).not.toHaveProperty('awaitsApproval');
});

test('typing keeps the indent of its first line', () => {
  expect(typedToHtml('\n  a*b\n')).toBe('<p>&nbsp;&nbsp;a*b</p>');
});

test('typing stays text, but for code', () => {
  expect(typedToHtml('<b>$& `a<b`\r\n```sh\n  ls\n```')).toBe(
    '<p>&lt;b&gt;$&amp; <code>a&lt;b</code></p><codeblock class="plaintext"><code>&nbsp;&nbsp;ls</code></codeblock>',
  );
});

test('a thread prints with aligned tables, indented code and no control characters', () => {
  const root = sim.say('<p>hi\u001b[2J\u202e <at id="0">Ravi</at></p>');
  const table = '<table><tr><th>Team</th><th>n</th></tr>\n<tr><td>🟢 data</td><td>2</td></tr></table>';
  const code = '<codeblock><code>if x:<br>&nbsp;&nbsp;y</code></codeblock>';
  sim.say(`${table}${code}<ol start="2"><li>a<ul><li>b</li></ul></li></ol>`, { thread: root });
  expect(threadAsText(sim, root)).toBe(`Dana Whitfield:
  hi[2J @Ravi

Dana Whitfield:
  Team     n
  ───────  ─
  🟢 data  2

      if x:
        y

  2. a
     • b`);
});
