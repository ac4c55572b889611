import { describe, expect, test } from 'vitest';
import { readReply, ruleOn } from '../../src/requests/rulings.ts';
import { dana, kim, ravi, said } from '../support/messages.ts';

/** An open request to Dana, delivered at second 50, that runs out at second 900. */
function request(code, type, more = {}) {
  const delivered = { messageId: `post ${code}`, at: 50_000 };
  const requester = type === 'command' ? { type: 'turn', job: 1 } : { type: 'client' };
  return {
    id: code,
    code,
    type,
    requester,
    state: 'open',
    responders: [dana],
    delivered,
    createdAt: 49_000,
    deadline: 900_000,
    ...more,
  };
}

/** The ruling on Dana's message, in a few words. */
function outcome(html, requests, { closed = [], ...more } = {}) {
  const message = said(html, { from: dana, ...more });
  const reply = readReply(message, 'artemis');
  const here = requests.filter(({ state }) => state === 'open');
  const theirs = here.filter(({ responders }) => responders[0].id === message.author.id);
  const named = requests.find(({ code }) => code === reply.code);
  const ruling = ruleOn(message, reply, { named, here, theirs, closed });
  if (ruling?.type !== 'answer') return ruling && (ruling.words ?? ruling.type);
  const { state, scope, text } = ruling.answer;
  return [ruling.request.code, state, scope !== 'once' && scope, text].filter(Boolean).join(' ');
}

describe('with a command waiting', () => {
  const open = [request('K7D3', 'command')];
  test.each([
    ['approve K7D3', 'K7D3 approved'],
    ['<p>@artemis <code>Approve k7d3</code>.</p>', 'K7D3 approved'],
    ['@Artemis — approve K7D3', 'K7D3 approved'],
    ['Yes, approve K7D3 please @artemis', 'K7D3 approved'],
    ['<blockquote>May I?</blockquote>approve K7D3', 'K7D3 approved'],
    ['approve K7D3 all', 'K7D3 approved turn'],
    ['always K7D3', 'K7D3 approved always'],
    ['reject K7D3', 'K7D3 rejected'],
    ['reject K7D3 @artemis', 'K7D3 rejected'],
    ['<code>Reject k7d3</code>: use my_table * 2', 'K7D3 rejected use my_table * 2'],
    ['approve K7D3 if the tests pass', /^I take only a plain yes or no/],
    ['approve B2B2', /^I have no request B2B2\. Reply with "approve K7D3"/],
    ['I would not approve K7D3', /^Reply with "approve K7D3"/],
    ['No, approve K7D3', /^Reply with "approve K7D3"/],
    ['<blockquote>approve K7D3</blockquote>', /^Reply with "approve K7D3"/],
    ['yes', /^Reply with "approve K7D3"/],
    ['Yes, go ahead!', /^Reply with "approve K7D3"/],
    ['ok thanks', /^Reply with "approve K7D3"/],
    ['ok 👍🏽 @artemis', /^Reply with "approve K7D3"/],
    ['thanks', /^null$/],
    ['ok, go on without it', /^null$/],
    ['what does it do?', /^null$/],
  ])('%s', (html, expected) => {
    if (typeof expected === 'string') expect(outcome(html, open)).toBe(expected);
    else expect(String(outcome(html, open))).toMatch(expected);
  });

  test.each([
    ['from someone else', open, { from: ravi }, 'Only Dana can answer K7D3.'],
    ['after the deadline', open, { at: 901 }, 'That came too late for K7D3.'],
    ['edited in after the deadline', open, { editedAt: 901_000 }, 'That came too late for K7D3.'],
    [
      'once it is closed',
      [request('K7D3', 'command', { state: 'rejected' })],
      {},
      'K7D3 is already closed. 🛑 Rejected.',
    ],
    [
      'written before a request took that code',
      open,
      { at: 10 },
      'I have no request K7D3. Reply with "approve K7D3" or "reject K7D3".',
    ],
  ])('a yes %s', (_, requests, more, expected) => expect(outcome('approve K7D3', requests, more)).toBe(expected));
});

describe('with a review waiting', () => {
  const open = [request('K7D3', 'review', { mayReject: [ravi] })];
  test.each([
    ['apply K7D3', dana, 'K7D3 approved apply'],
    ['apply it', dana, 'Reply with "approve K7D3", "apply K7D3" or "reject K7D3".'],
    ['lgtm', dana, 'K7D3 approved'],
    ['apply the same to the other file', dana, null],
    ['reject it, please', dana, 'K7D3 rejected'],
    ['reject K7D3, thanks', dana, 'K7D3 rejected'],
    ['reject K7D3 it leaks', dana, 'K7D3 rejected it leaks'],
    ['reject K7D3', ravi, 'K7D3 rejected'],
    ['reject this', ravi, 'K7D3 rejected'],
    ['reject: use a map', ravi, 'K7D3 rejected use a map'],
    ['no', ravi, 'Tell me what to change, or discard it with "reject K7D3".'],
    ['approve K7D3', ravi, 'Only Dana can approve K7D3.'],
    ['apply K7D3', ravi, 'Only Dana can approve K7D3.'],
    ['reject K7D3', kim, 'Only Dana can approve K7D3.'],
  ])('%s, case %#', (html, from, expected) => expect(outcome(html, open, { from })).toBe(expected));

  test('only a review can be applied', () =>
    expect(outcome('apply K7D3', [request('K7D3', 'command')])).toContain('K7D3 is no review.'));
});

describe('a decision with no code', () => {
  const one = [request('K7D3', 'command')];
  const two = [...one, request('M2N3', 'command')];
  const closedBy = (by) => ({ closed: [{ closedAt: 90_000, answer: { by } }] });
  test.each([
    ['approve', one, {}, 'K7D3 approved'],
    ['@artemis approve all', one, {}, 'K7D3 approved turn'],
    ['LGTM, thanks!', one, {}, 'K7D3 approved'],
    ['✅', one, {}, 'K7D3 approved'],
    ['Approved 👍🏽', one, {}, 'K7D3 approved'],
    ['lgtm, go ahead', one, {}, 'K7D3 approved'],
    ['approve <at id="0">artemis</at>', one, {}, 'K7D3 approved'],
    ['reject @artemis', one, {}, 'K7D3 rejected'],
    ['reject: leave it to @artemis', one, {}, 'K7D3 rejected leave it to @artemis'],
    ['ok thanks', one, { from: ravi }, null],
    ['reject', one, {}, 'K7D3 rejected'],
    ['reject: use undici', one, {}, 'K7D3 rejected use undici'],
    ['approve', one, closedBy(dana), 'K7D3 approved'],
    ['approve', two, { quotes: [{ messageId: 'post M2N3' }] }, 'M2N3 approved'],
    ['lgtm but skip the push', one, {}, null],
    ['approve the budget', one, {}, null],
    ['lgtm', [], {}, null],
    ['lgtm', one, { from: ravi }, 'Only Dana can answer K7D3.'],
    ['yes', one, { from: ravi }, 'Only Dana can answer K7D3.'],
  ])('%s, case %#', (html, requests, more, expected) => expect(outcome(html, requests, more)).toBe(expected));

  test.each([
    ['with two open', two, {}],
    ['before they could have read it', one, { at: 51 }],
    ['just after someone else closed another', one, closedBy(ravi)],
    ['under a quote of something else', one, { quotes: [{ messageId: 'other' }] }],
    ['in their own notes', [request('K7D3', 'approval', { needsCode: true })], {}],
  ])('gets one line of help %s', (_, requests, more) =>
    expect(outcome('approve', requests, more)).toContain('Reply with "approve K7D3"'),
  );
});

describe('with questions waiting', () => {
  const one = [request('C3D4', 'question')];
  const two = [...one, request('E7F9', 'question')];
  test.each([
    ['blue', one, {}, 'C3D4 answered blue'],
    ['@artemis blue', one, {}, 'C3D4 answered blue'],
    ['C3D4 run:<br>&gt; npm test<br>then *stop*', one, {}, 'C3D4 answered run:\n> npm test\nthen *stop*'],
    ['<code>C3D4</code> -5', one, {}, 'C3D4 answered -5'],
    ['C3D4 hand it to @artemis', one, {}, 'C3D4 answered hand it to @artemis'],
    ['<blockquote>Well?</blockquote><p>C3D4 - .env</p>', one, {}, 'C3D4 answered .env'],
    ['A4B2 is the part', one, {}, 'C3D4 answered A4B2 is the part'],
    ['e7f9: large', two, {}, 'E7F9 answered large'],
    ['red', two, { quotes: [{ messageId: 'post E7F9' }] }, 'E7F9 answered red'],
    ['blue', one, { from: ravi }, null],
    ['buy milk', [request('C3D4', 'question', { needsCode: true })], {}, null],
    ['blue', [request('C3D4', 'question', { delivered: null })], {}, 'hold'],
    ['K7D3 was a mistake', [...one, request('K7D3', 'approval', { state: 'approved' })], {}, null],
  ])('%s, case %#', (html, requests, more, expected) => expect(outcome(html, requests, more)).toBe(expected));

  test.each([
    ['blue', two, {}, 'I cannot tell what that answers'],
    ['or rather green', one, { closed: [{ closedAt: 60_000 }] }, 'I cannot tell what that answers'],
    ['C3D4', one, {}, 'Reply with "C3D4" and then your answer'],
    ['approve C3D4', one, {}, 'C3D4 is a question'],
    ['<img src="x">', one, {}, 'I can pass on only text'],
    ['', one, { quotes: [{ kind: 'card' }] }, 'I can pass on only text'],
  ])('%s gets a hint, case %#', (html, requests, more, hint) => expect(outcome(html, requests, more)).toContain(hint));
});
