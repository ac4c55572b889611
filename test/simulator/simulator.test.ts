import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest';
import { installAz } from '../../src/simulator/az.ts';
import { startSimulator } from '../../src/simulator/simulator.ts';

let sim;
let now;
let messages;

beforeEach(async () => {
  now = Date.parse('2030-05-01T10:00:00.300Z');
  sim = await startSimulator({ now: () => now, throttle: false });
  messages = `/teams/${sim.channel.teamId}/channels/${encodeURIComponent(sim.channel.channelId)}/messages`;
});
afterEach(() => sim.close());

async function call(path, { body, method = body ? 'POST' : 'GET', token = sim.token(), signal } = {}) {
  const response = await fetch(path.startsWith('http') ? path : `${sim.url}/v1.0${path}`, {
    method,
    signal,
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  return { status: response.status, headers: response.headers, ...(await response.json().catch(() => ({}))) };
}

const html = (content, more = {}) => ({ body: { body: { contentType: 'html', content }, ...more } });
const ids = (list) => list.map((message) => message.id);

test.each(['$top=51', '$filter=id eq 1', '$orderby=createdDateTime', '$expand=x', '$skiptoken=1'])(
  'a channel refuses %s',
  async (query) => expect((await call(`${messages}?${query}`)).status).toBe(400),
);

test('posts are refused for a wrong mention, their size, a reply as parent or an unknown channel', async () => {
  const mentions = [{ id: 0, mentionText: 'A & B', mentioned: { user: { id: sim.people.owner.id } } }];
  const reply = sim.say('reply', { thread: sim.say('root') });
  expect((await call(messages, html('<at id="0">A</at>', { mentions }))).status).toBe(400);
  expect((await call(messages, html('x'.repeat(40_001)))).status).toBe(413);
  expect((await call(`${messages}/${reply.id}/replies`, html('x'))).status).toBe(404);
  expect((await call(messages.replace('19', '20'), html('x'))).status).toBe(404);
  expect((await call(`${messages}/${reply.threadId}`, { ...html('x'), method: 'PUT' })).status).toBe(400);
  expect(sim.posts).toEqual([]);
  expect((await call(messages, html('<at id="0">A &amp; B</at>', { mentions }))).status).toBe(201);
});

test('tokens must be known, fresh and hold the scope', async () => {
  const token = sim.token({ ttlSeconds: 60 });
  expect((await call('/me', { token })).id).toBe(sim.people.owner.id);
  expect((await call('/me', { token: `${token}x` })).status).toBe(401);
  now += 60_000;
  expect((await call('/me', { token })).status).toBe(401);
  sim.options.azReadsChannels = false;
  expect((await call(messages)).error.message).toContain("API requires one of 'ChannelMessage.Read.All'");
  expect((await call('/me/chats/48:notes/messages')).status).toBe(403);
});

test('the directory shows guests only to a token that may see them, and strangers to nobody', async () => {
  const guest = `/users/${sim.people.guest.id}?$select=userType,userPrincipalName`;
  expect((await call(guest)).userType).toBe('Guest');
  const basic = await call(guest, { token: sim.token({ scopes: ['User.ReadBasic.All'] }) });
  expect(basic).toMatchObject({ userType: null, userPrincipalName: expect.stringContaining('#EXT#') });
  expect((await call(`/users/${sim.people.stranger.id}`)).status).toBe(404);
  expect((await call('/me/joinedTeams')).value[0].id).toBe(sim.channel.teamId);
});

test('a third call at once is throttled until Retry-After has passed', async () => {
  sim.options.throttle = true;
  await call(messages);
  await call(messages);
  const refused = await call(messages);
  expect(refused.status).toBe(429);
  expect((await call(messages, html('writes have their own allowance'))).status).toBe(201);
  now += refused.headers.get('retry-after') * 1000;
  expect((await call(messages)).status).toBe(200);
});

test.each(['activity', 'creation'])('short pages in %s order hold every thread once', async (order) => {
  Object.assign(sim.options, { order, shortPages: true, inlineReplies: 2 });
  const roots = Array.from({ length: 130 }, (_, n) => sim.say(`${n}`, { at: now - 1000 + n }));
  const replies = [1, 2, 3].map((n) => sim.say(`${n}`, { thread: roots[0] }));
  const listed = [];
  for (let link = `${messages}?$top=50&$expand=replies`; link; ) {
    const page = await call(link);
    listed.push(...page.value);
    link = page['@odata.nextLink'];
  }
  const newestFirst = roots.slice(1).reverse();
  expect(ids(listed)).toEqual(ids(order === 'activity' ? [roots[0], ...newestFirst] : [...newestFirst, roots[0]]));
  const cut = listed.find((root) => root.id === roots[0].id);
  expect(cut.lastModifiedDateTime).toBe('2030-05-01T09:59:59.3Z');
  sim.options.shortPages = false;
  expect(ids([...cut.replies, ...(await call(cut['replies@odata.nextLink'])).value])).toEqual(ids(replies.reverse()));
});

test('HTML is rewritten when it is posted or edited', async () => {
  const { id } = await call(messages, html('<p data-key="1">a<!-- b --></p><p><small>c</small><br/>&#60;</p>'));
  expect(sim.posts[0]).toMatchObject({ html: '<p>a</p>\n<p>c<br>&lt;</p>', text: 'a\nc\n<' });
  expect((await call(`${messages}/${id}`, { ...html('<script>x</script>y'), method: 'PATCH' })).status).toBe(204);
  expect(sim.posts[0]).toMatchObject({ html: 'y', edits: [expect.any(String)] });
});

test('a chat is created once, and filters only with the matching order', async () => {
  const token = sim.token({ scopes: ['Chat.ReadWrite'] });
  const members = [sim.people.owner.id, sim.people.colleague.mail].map((user) => ({
    roles: ['owner'],
    'user@odata.bind': `https://graph.microsoft.com/v1.0/users('${user}')`,
  }));
  const { id: chat } = await call('/chats', { token, body: { chatType: 'oneOnOne', members } });
  expect(chat).toBe(sim.chatWith(sim.people.colleague));
  sim.say('old', { chat, at: now - 5000 });
  sim.say('new', { chat });
  const list = `/chats/${chat}/messages?$filter=lastModifiedDateTime gt ${new Date(now - 1).toISOString()}`;
  expect((await call(list, { token })).value).toHaveLength(2);
  expect((await call(`${list}&$orderby=lastModifiedDateTime desc`, { token })).value).toHaveLength(1);
  expect((await call(`${list}&$orderby=lastModifiedDateTime asc`, { token })).status).toBe(400);
});

test('a pasted image is served below its message', async () => {
  const { html: body } = sim.say(`<img src="${sim.image(Buffer.from('png'), 'image/png')}">`, { thread: sim.say('a') });
  const response = await fetch(/src="(.*)"/.exec(body)[1], { headers: { authorization: `Bearer ${sim.token()}` } });
  expect([response.headers.get('content-type'), await response.text()]).toEqual(['image/png', 'png']);
  expect(response.headers.get('date')).toBe(new Date(now).toUTCString());
});

test('faults fail a stored post, hide it for a while, reset and hang', async () => {
  sim.fault({ method: 'POST', stored: true, status: 503, lateMs: 1000 });
  expect((await call(messages, html('x'))).status).toBe(503);
  expect((await call(messages)).value).toEqual([]);
  now += 1000;
  expect(ids((await call(messages)).value)).toEqual([sim.posts[0].id]);
  sim.fault({ reset: true });
  await expect(call(messages)).rejects.toThrow('fetch failed');
  sim.fault({ path: /messages$/, hang: true });
  await expect(call(messages, { signal: AbortSignal.timeout(300) })).rejects.toThrow('timeout');
});

test('the stand-in az gives a working token until it is signed out', async () => {
  const bin = mkdtempSync(join(tmpdir(), "az's bin "));
  onTestFinished(() => rmSync(bin, { recursive: true }));
  installAz(bin, sim);
  const args = 'account get-access-token --output json --resource https://graph.microsoft.com'.split(' ');
  const az = () => promisify(execFile)(join(bin, 'az'), args);
  const { accessToken: token, expires_on } = JSON.parse((await az()).stdout);
  expect(expires_on).toBe(Math.floor(now / 1000) + 3600);
  expect((await call('/me', { token })).status).toBe(200);
  expect(statSync(join(bin, 'az-stand-in.cjs')).mode & 0o077).toBe(0);
  expect((await fetch(`${sim.url}/az/`, { method: 'POST', body: JSON.stringify(args) })).status).toBe(401);
  sim.az.signedIn = false;
  await expect(az()).rejects.toMatchObject({ code: 1, stderr: expect.stringContaining("run 'az login'") });
  expect(sim.az.runs).toBe(2);
});
