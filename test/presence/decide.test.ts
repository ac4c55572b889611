import { describe, expect, test } from 'vitest';
import { Cursors } from '../../src/presence/inbound/cursors.ts';
import { decide } from '../../src/presence/inbound/decide.ts';
import { PriorPosts } from '../../src/presence/inbound/prior-posts.ts';
import { acknowledgment } from '../../src/presence/jobs/acknowledgments.ts';
import { asksBack } from '../../src/presence/jobs/answer.ts';
import { Store } from '../../src/store/store.ts';
import { digest } from '../../src/teams/text/signature.ts';
import { dana, kim, ravi, said, thread } from '../support/messages.ts';

const MEMBER = { instructs: true, approves: false };
const APPROVER = { instructs: true, approves: true };
const GUEST = { instructs: false, approves: false };
const DAY = 86_400_000;
const asPost = { id: 'root' };

/** Job `id` is Ravi's, asked in message `m<id>` at second `id`. */
function job(id, state, more = {}) {
  const origin = { type: 'message', message: { id: `m${id}`, createdAt: id * 1000 } };
  const startedAt = ['queued', 'skipped'].includes(state) ? null : id * 1000;
  const endedAt = ['queued', 'running', 'parked'].includes(state) ? null : id * 1000 + 500;
  const input = { text: '@artemis work' };
  return {
    id,
    state,
    origin,
    input,
    asker: ravi,
    address: thread,
    askedAt: id * 1000,
    startedAt,
    endedAt,
    remarks: [],
    ...more,
  };
}

/** The action in a few words. `jobs` are those of the thread, oldest first, and `elsewhere` those of other threads. */
function outcome(html, { message, jobs = [], elsewhere = [], ...given } = {}) {
  const action = decide(said(html, message), {
    name: 'artemis',
    writer: 'person',
    seen: 'new',
    rights: MEMBER,
    ruling: null,
    priorPosts: [],
    thread: jobs.toReversed(),
    live: [...elsewhere, ...jobs].filter(({ endedAt }) => endedAt === null),
    question: null,
    openedAt: 0,
    now: 200_000,
    ...given,
  });
  const { type, command, retry, job: one, change, reason } = action;
  if (type === 'ignore') return action.taken ? 'dealt with' : 'not for us';
  const jobIds = [...(command?.jobs ?? []), retry, one].flatMap((each) => each?.id ?? []);
  return [command?.name ?? (retry ? 'retry' : type), change, reason, command?.posting && 'the rest', ...jobIds]
    .filter(Boolean)
    .join(' ');
}

describe('addressing', () => {
  test.each([
    '<p>@Artemis,&nbsp;run tests</p>',
    'hi @artemis: run tests',
    'run tests @artemis',
    '<at id="0">artemis</at> run tests',
    '请@artemis运行测试',
    '@<b>arte</b>mis bold',
    '@artemis status of all teams',
    '@artemis /allow-all',
  ])('%s is an instruction', (html) => expect(outcome(html)).toBe('submit'));

  test.each([
    'dana@artemis.example',
    '@artemisia run',
    '@artemis-two run',
    'npm i @artemis/cli',
    'see https://example.com/@artemis now',
    '<code>@artemis run</code>',
    '<blockquote>@artemis run</blockquote>',
    'status',
    'cancel',
  ])('%s is not for us', (html) => expect(outcome(html)).toBe('not for us'));

  test.each([
    ['a subject that holds the handle', 'Thanks!', { message: { subject: '@artemis run tests' } }, 'submit'],
    ['a forward that holds the handle', '', { message: { quotes: [{ text: '@artemis run' }] } }, 'not for us'],
    ['any words in a chat', 'run tests', { message: { address: { kind: 'chat', chatId: 'c' } } }, 'submit'],
    ['a presence’s post', '@artemis run', { writer: 'presence' }, 'not for us'],
    ['a paste of one', '@artemis run', { writer: 'paste' }, 'refuse paste'],
    ['a guest’s paste of one', '@artemis run', { writer: 'paste', rights: GUEST }, 'not for us'],
    ['a guest’s instruction', '@artemis run', { rights: GUEST }, 'refuse outsider'],
    ['a guest’s command', '@artemis status', { rights: GUEST }, 'refuse outsider'],
    ['a failed look-up', '@artemis run', { rights: { ...GUEST, unchecked: new Error() } }, 'defer unchecked'],
    ['too many words', `@artemis ${'x '.repeat(11_000)}`, {}, 'refuse too-long'],
    ['an answer to a request', '@artemis approve K7D3', { ruling: { type: 'hold' } }, 'answer'],
  ])('%s', (_, html, facts, expected) => expect(outcome(html, facts)).toBe(expected));
});

describe('what the thread and the database already know', () => {
  const post = (kind, createdAt) => ({ signature: { kind }, createdAt });
  const lost = { openedAt: 150_000 };
  test.each([
    ['seen before', { seen: 'known' }, 'dealt with'],
    ['below the floor', { seen: 'past' }, 'dealt with'],
    ['answered', { ...lost, priorPosts: [post('acknowledgment', 1), post('answer', 2)] }, 'dealt with'],
    ['acknowledged by another machine', { priorPosts: [post('acknowledgment', 101_000)] }, 'dealt with'],
    ['acknowledged by a lost database', { ...lost, priorPosts: [post('acknowledgment', 1)] }, 'defer records-lost'],
    ['the same, long ago', { ...lost, now: 8 * DAY, priorPosts: [post('acknowledgment', 1)] }, 'dealt with'],
  ])('%s', (_, facts, expected) => expect(outcome('@artemis run', facts)).toBe(expected));
});

test.each([
  ['dated a little later', { createdAt: 100_040 }, 'known'],
  ['dated a little earlier', { createdAt: 99_960 }, 'known'],
  ['edited', { editedAt: 100_040 }, 'edited'],
])('a message that comes again, %s', (_, changes, state) => {
  const cursors = new Cursors(new Store('', { inMemory: true }));
  cursors.markSeen(said('use v2'), true);
  expect(cursors.stateOf(said('use v2', changes), 0)).toBe(state);
});

describe('commands', () => {
  test.each([
    ['<p>@artemis&nbsp;</p>', { message: asPost }, 'help'],
    ['@artemis', {}, 'submit'],
    ['@artemis', { message: { ...asPost, images: ['src'] } }, 'submit'],
    ['@artemis HELP!', {}, 'help'],
    ['@artemis help please', { message: asPost }, 'help'],
    ['@artemis can you help?', {}, 'submit'],
    ['@artemis please help', { message: { ...asPost, files: [{ name: 'build.log' }] } }, 'submit'],
    ['@artemis Status?', {}, 'status'],
    ['@artemis <code>new</code>', {}, 'new'],
    ['new', { jobs: [job(1, 'done')] }, 'not for us'],
  ])('%s %j', (html, facts, expected) => expect(outcome(html, facts)).toBe(expected));
});

describe('cancel', () => {
  const refusal = { signature: { kind: 'reply' }, createdAt: 101_000 };
  const asKim = { message: { from: kim } };
  const asDana = { message: { from: dana }, rights: APPROVER };
  test.each([
    ['by the asker, with no mention', 'cancel', { jobs: [job(1, 'running')] }, 'cancel 1'],
    ['of all that is theirs', '@artemis cancel', { jobs: [job(1, 'running'), job(2, 'queued')] }, 'cancel 1 2'],
    ['by an approver', '@artemis cancel', { ...asDana, jobs: [job(1, 'running')] }, 'cancel 1'],
    ['by a bystander', '@artemis cancel', { ...asKim, jobs: [job(1, 'running')] }, 'refuse not-theirs'],
    ['by a bystander, with no mention', 'cancel', { ...asKim, jobs: [job(1, 'running')] }, 'not for us'],
    ['just too late', 'cancel', { jobs: [job(2, 'done')], elsewhere: [job(1, 'running')] }, 'refuse nothing-to-cancel'],
    [
      'as a new post',
      '@artemis cancel',
      { message: asPost, elsewhere: [job(1, 'running'), job(2, 'queued')] },
      'cancel 1',
    ],
    [
      'by an approver, with no mention',
      'cancel',
      { ...asDana, jobs: [job(1, 'running'), job(2, 'queued', { asker: dana }), job(3, 'queued')] },
      'cancel 1 2',
    ],
    ['of a parked job', 'stop', { jobs: [job(1, 'parked')] }, 'cancel 1'],
    [
      'in a thread with no job',
      '@artemis cancel',
      { ...asDana, elsewhere: [job(1, 'running')] },
      'refuse nothing-to-cancel',
    ],
    [
      'while a question is open',
      '@artemis cancel',
      { jobs: [job(1, 'running')], ruling: { type: 'answer' } },
      'cancel 1',
    ],
    ['read after a newer instruction', 'stop', { jobs: [job(1, 'cancelled'), job(101, 'running')] }, 'dealt with'],
    ['read late, of the older one', 'stop', { jobs: [job(1, 'running'), job(101, 'queued')] }, 'cancel 1'],
    ['answered before its job was read', 'stop', { priorPosts: [refusal], jobs: [job(1, 'queued')] }, 'cancel 1'],
    [
      'answered as a new post',
      '@artemis stop',
      { message: asPost, priorPosts: [refusal], elsewhere: [job(1, 'running')] },
      'dealt with',
    ],
    ['of a long answer', 'cancel', { jobs: [job(1, 'done')], posting: job(1, 'done') }, 'cancel the rest'],
  ])('%s', (_, html, facts, expected) => expect(outcome(html, facts)).toBe(expected));
});

describe('stop, in people’s words', () => {
  const running = { jobs: [job(1, 'running')] };
  test.each([
    '@artemis stop!',
    '@artemis cancel that',
    '@artemis please cancel',
    'STOP!!!',
    'no no no, stop',
    'wait, stop it right now',
    'stop stop stop',
    'Abort.',
    'never mind',
    'can you stop please?',
    'stop what you’re doing @artemis',
    '🛑',
  ])('%s stops the work', (html) => expect(outcome(html, running)).toBe('cancel 1'));

  test.each([
    '@artemis stop the backend team',
    'don’t stop',
    'cancel the order retry logic',
    'stop after the tests',
    'wait',
  ])('%s goes to the agent', (html) => expect(outcome(html, running)).toBe('steer 1'));
});

describe('steering', () => {
  const running = [job(1, 'running')];
  const approver = { message: { from: dana }, rights: APPROVER };
  const remarks = [{ message: { id: 'm' }, input: { text: 'use v2', images: [] } }];
  const retried = [job(1, 'failed'), job(2, 'running', { asker: dana, origin: { type: 'retry', of: 1 } })];
  test.each([
    ['the asker', 'no, use the other API', { jobs: running }, 'steer 1'],
    ['the asker, with the mention', '@artemis use the other API', { jobs: running }, 'steer 1'],
    ['an approver', '@artemis wait, not yet', { ...approver, jobs: running }, 'steer 1'],
    [
      'an approver who may not instruct',
      'not yet',
      { ...approver, rights: { approves: true }, jobs: running },
      'steer 1',
    ],
    ['a bystander', 'nice', { message: { from: kim }, jobs: running }, 'not for us'],
    ['a bystander, with the mention', '@artemis me too', { message: { from: kim }, jobs: running }, 'submit'],
    ['a word to someone else', '<at id="0">Kim</at> have a look', { jobs: running }, 'not for us'],
    ['the same, which also names us', '<at id="0">Kim</at> ask @artemis later', { jobs: running }, 'submit'],
    ['thanks', 'ok, thanks a lot! 👍', { jobs: running }, 'not for us'],
    ['thanks, with the mention', '@artemis thank you', { jobs: running }, 'not for us'],
    ['thanks, and more', 'thanks, now the docs', { jobs: running }, 'steer 1'],
    ['a parked job', 'use staging instead', { jobs: [job(1, 'parked')] }, 'steer 1'],
    ['a waiting job', 'and the docs', { jobs: [job(1, 'queued')] }, 'steer 1'],
    ['a waiting job, with the mention', '@artemis and the docs', { jobs: [job(1, 'queued')] }, 'submit'],
    ['a finished job', 'and the docs', { jobs: [job(1, 'done')] }, 'not for us'],
    ['a job that finished before we read it', 'use v3', { message: { at: 1.2 }, jobs: [job(1, 'done')] }, 'submit'],
    ['the same, by a bystander', 'nice', { message: { at: 1.2, from: kim }, jobs: [job(1, 'done')] }, 'not for us'],
    ['the same, with thanks', 'thanks!', { message: { at: 1.2 }, jobs: [job(1, 'done')] }, 'not for us'],
    ['the same, once cancelled', 'use v3', { message: { at: 1.2 }, jobs: [job(1, 'cancelled')] }, 'not for us'],
    ['the same, once skipped', 'but not v3', { message: { at: 1.2 }, jobs: [job(1, 'skipped')] }, 'steer 1'],
    ['what was written after a failure', 'hm', { jobs: [job(1, 'failed')] }, 'not for us'],
    ['a yes that is said again', 'Approved, lgtm ✅', { ...approver, jobs: [job(1, 'parked')] }, 'not for us'],
    ['a go-ahead', 'go ahead!', { ...approver, jobs: running }, 'not for us'],
    ['the same, after a correction', 'go ahead', { ...approver, jobs: [job(1, 'running', { remarks })] }, 'steer 1'],
    ['a yes to a question of running work', 'ok', { jobs: [job(1, 'running', { asksBack: true })] }, 'steer 1'],
    ['thanks for that question', 'thanks', { jobs: [job(1, 'running', { asksBack: true })] }, 'not for us'],
    ['a package’s name', '@types/node is the wrong one', { jobs: running }, 'steer 1'],
    ['a word to two others', '@Kim/Dana have a look', { jobs: running }, 'not for us'],
    ['the asker, after another’s retry', 'use v3', { jobs: retried }, 'steer 2'],
    ['their stop', 'stop', { jobs: retried }, 'cancel 2'],
    ['a bystander’s stop', '@artemis stop', { message: { from: kim }, jobs: retried }, 'refuse not-theirs'],
    [
      'an edit of a failed job’s correction',
      'use v3',
      { seen: 'edited', jobs: [job(1, 'failed', { remarks })] },
      'steer 1',
    ],
    ['what was written before the instruction', 'hm', { message: { at: 0 }, jobs: running }, 'not for us'],
    ['status', 'status?', { jobs: running }, 'status'],
    ['an edit of a correction', 'use v3', { seen: 'edited', jobs: [job(1, 'running', { remarks })] }, 'steer 1'],
    ['that edit, heard again', 'use v2', { seen: 'edited', jobs: [job(1, 'running', { remarks })] }, 'dealt with'],
    ['an edit after the end', '@artemis use v3', { seen: 'edited', jobs: [job(1, 'done', { remarks })] }, 'dealt with'],
  ])('%s', (_, html, facts, expected) => expect(outcome(html, facts)).toBe(expected));
});

test.each([
  ['Staging or production?', true],
  ['Which one do you want?\n\n1. Fresh start\n2. Reset\n3. Resume', true],
  ['There are two ways. Let me know which you prefer.', true],
  ['Pick one:\n- npm\n- pnpm', true],
  ['I need the name of the branch before I go on.', true],
  ['❓ Sag mir, welche Variante.', true],
  ['どちらにしますか？', true],
  ['All 12 tests pass.', false],
  ['See https://example.com/?q=1 for more.', false],
  ['It reads `a ? b : c`.\n\n```ts\nuser?.name ?? "Who?"\n```', false],
])('whether %j expects a reply: %s', (answer, expected) => expect(asksBack(answer)).toBe(expected));

describe('retry', () => {
  const retryOf = (of, id, state) =>
    job(id, state, { origin: { type: 'retry', of, message: { id: `m${id}` }, source: job(of).origin.message } });
  test.each([
    ['a failure', [job(1, 'failed')], 'retry 1'],
    ['what was skipped', [job(1, 'skipped')], 'retry 1'],
    ['what was cancelled last', [job(1, 'cancelled')], 'retry 1'],
    ['the newest of two failures', [job(1, 'failed'), job(2, 'interrupted')], 'retry 2'],
    ['a retry that failed', [job(1, 'failed'), retryOf(1, 2, 'failed')], 'retry 2'],
    ['a success', [job(1, 'done')], 'refuse nothing-to-retry'],
    ['a failure before a success', [job(1, 'failed'), job(2, 'done')], 'refuse nothing-to-retry'],
    ['a retry that worked', [job(1, 'failed'), retryOf(1, 2, 'done')], 'refuse nothing-to-retry'],
    ['a deleted instruction', [job(1, 'cancelled', { withdrawn: true })], 'refuse nothing-to-retry'],
    ['an older cancelled one', [job(1, 'cancelled'), job(2, 'failed'), retryOf(2, 3, 'queued')], 'refuse busy'],
    [
      'one cancelled after a later one was deleted',
      [job(1, 'cancelled'), job(2, 'cancelled', { withdrawn: true })],
      'retry 1',
    ],
    [
      'one that was parked, and rejected after a later success',
      [job(1, 'rejected', { endedAt: 9000 }), job(2, 'done')],
      'retry 1',
    ],
    ['what still runs', [job(1, 'running')], 'refuse busy'],
  ])('of %s', (_, jobs, expected) => expect(outcome('@artemis retry', { jobs })).toBe(expected));
});

describe('edits', () => {
  const acknowledged = [{ signature: { kind: 'acknowledgment' } }];
  const withdrawn = { withdrawn: true, startedAt: null };
  test.each([
    ['of a waiting instruction', '@artemis other', { jobs: [job(1, 'queued')] }, 'amend reworded 1'],
    ['of a running one', '@artemis other', { jobs: [job(1, 'running')] }, 'amend reworded 1'],
    ['of a failed one', '@artemis other', { jobs: [job(1, 'failed')] }, 'amend reworded 1'],
    ['of a finished one', '@artemis other', { jobs: [job(1, 'done')] }, 'dealt with'],
    ['that drops the mention', 'Never mind', { jobs: [job(1, 'queued')] }, 'amend withdrawn 1'],
    ['into a command', '@artemis status', { jobs: [job(1, 'queued')] }, 'amend withdrawn 1'],
    ['past the limit', `@artemis ${'x '.repeat(11_000)}`, { jobs: [job(1, 'queued')] }, 'amend too-long 1'],
    ['that brings it back', '@artemis again', { jobs: [job(1, 'cancelled', withdrawn)] }, 'submit'],
    [
      'the same, after it had started',
      '@artemis again',
      { jobs: [job(1, 'cancelled', { withdrawn: true })] },
      'dealt with',
    ],
    ['of a command into an instruction', '@artemis run', {}, 'submit'],
    ['of a command into another', '@artemis status', {}, 'dealt with'],
    ['of one whose job is forgotten', '@artemis run', { priorPosts: acknowledged }, 'dealt with'],
  ])('an edit %s', (_, html, facts, expected) =>
    expect(outcome(html, { ...facts, seen: 'edited', message: { id: 'm1' } })).toBe(expected),
  );
});

describe('after a question of the agent’s', () => {
  const asking = { jobs: [job(1, 'done')], question: { job: job(1, 'done'), at: 50_000 } };
  test.each([
    ['the asker’s reply', 'staging', {}, 'submit'],
    ['a reply that is a command’s word', 'new', {}, 'submit'],
    ['a word to someone else', '<at id="0">Kim</at> are you sure?', {}, 'not for us'],
    ['thanks', 'Thanks a lot!', {}, 'not for us'],
    ['praise and thanks', 'Perfect, thank you!', {}, 'not for us'],
    ['a yes and thanks', 'ok, thanks', {}, 'submit'],
    ['"try again"', 'try again', {}, 'submit'],
    ['"stop it"', 'Stop it please', {}, 'submit'],
    ['"never mind"', 'oh, never mind', {}, 'refuse nothing-to-cancel'],
    ['"cancel"', '@artemis cancel!', {}, 'refuse nothing-to-cancel'],
    ['a package’s name', '@azure/identity', {}, 'submit'],
    ['what was written before it showed', 'staging', { at: 40 }, 'not for us'],
    ['a snippet alone', '', { quotes: [{ kind: 'snippet' }] }, 'submit'],
  ])('%s', (_, html, message, expected) => expect(outcome(html, { ...asking, message })).toBe(expected));

  test('"stop it" under a schedule', () =>
    expect(outcome('stop it', { ...asking, schedules: [{ address: thread }] })).toBe('refuse nothing-to-cancel'));
});

describe('in a task’s thread', () => {
  const task = { id: 7, asker: ravi, open: true };
  const ofTask = (id, state, more) => job(id, state, { task: 7, ...more });
  const inReview = { task, reviewedSince: 1000, jobs: [ofTask(1, 'done')] };
  const applied = { ...inReview, task: { ...task, applied: {} } };
  const [asDana, asKim] = [{ message: { from: dana }, rights: APPROVER }, { message: { from: kim } }];
  const asking = { ...inReview, ruling: { type: 'hint' }, question: { job: ofTask(2, 'done'), at: 50_000 } };
  const danasRevision = { task, jobs: [ofTask(1, 'done'), ofTask(2, 'running', { asker: dana })] };
  test.each([
    ['the asker’s reply to a review', 'use a map', inReview, 'submit'],
    [
      'an approver’s, who may not instruct',
      'use a map',
      { ...inReview, ...asDana, rights: { approves: true } },
      'submit',
    ],
    ['a bystander’s', 'use a map', { ...inReview, ...asKim }, 'not for us'],
    ['thanks', 'Great, thanks!', inReview, 'not for us'],
    ['a word to someone else', '<at id="0">Kim</at> have a look', inReview, 'not for us'],
    ['a reply with no review open', 'use a map', { ...inReview, reviewedSince: undefined }, 'not for us'],
    ['stop, with only a review', 'stop', inReview, 'refuse in-review'],
    ['diff', 'show me the full diff', inReview, 'diff'],
    ['diff, from a bystander', 'diff', { ...inReview, ...asKim }, 'not for us'],
    ['diff, where there is no task', '@artemis diff', {}, 'submit'],
    ['undo, by an approver', 'undo that', { ...applied, ...asDana }, 'undo'],
    ['undo, by the asker', 'undo that', applied, 'refuse approvers-undo'],
    ['undo, while nothing is applied', 'undo that', inReview, 'submit'],
    ['a yes to a question since the review', 'yes', asking, 'submit'],
    ['a wrong code after that question', 'approve B2B2', asking, 'answer'],
    ['a yes with no such question', 'yes', { ...asking, question: null }, 'answer'],
    ['the asker, during an approver’s revision', 'and the docs', danasRevision, 'steer 2'],
    ['the asker’s stop, during it', 'stop', danasRevision, 'cancel 2'],
    ['a bystander, during it', 'and the docs', { ...danasRevision, ...asKim }, 'not for us'],
  ])('%s', (_, html, facts, expected) => expect(outcome(html, facts)).toBe(expected));

  const handedOver = (first, second) => [
    job(1, first),
    ofTask(2, second, {
      origin: { type: 'job', of: 1, message: job(1).origin.message },
      input: { text: 'Mend it.', task: { ownWords: '@artemis work' } },
    }),
  ];
  const edit = { seen: 'edited', message: { id: 'm1' }, jobs: handedOver('done', 'queued') };
  test.each([
    ['retry of the task', 'retry', { jobs: handedOver('done', 'failed') }, 'retry 2'],
    ['retry of what handed over', 'retry', { jobs: handedOver('interrupted', 'done') }, 'refuse nothing-to-retry'],
    ['stop', 'stop', { jobs: handedOver('running', 'running') }, 'cancel 1 2'],
    ['a correction', 'use a map', { jobs: handedOver('running', 'running') }, 'steer 2'],
    ['an edit', '@artemis other', edit, 'amend reworded 2'],
    ['an edit that drops the mention', 'Never mind', edit, 'amend withdrawn 2'],
  ])('after a hand-over: %s', (_, html, facts, expected) => expect(outcome(html, facts)).toBe(expected));
});

describe('a message that ends in a signature', () => {
  const signed = (html, code, more) => said(`${html}<p>🤖 apollo · AI agent · ${code}</p>`, more);
  const answer = `a.key.${digest('root')}`;
  const original = signed('<p>Ask @artemis.</p><p>It knows.</p>', answer, { id: 'original', at: 50 });
  test.each([
    ['an answer to this thread', original, false],
    ['a notice', signed('<h3>ℹ️ Build</h3><p>@artemis is next</p>', 'n.other'), false],
    ['words above an answer from elsewhere', signed('<p>@artemis right?</p><p>Yes.</p>', 'a.other.abcd1234'), true],
    ['words above an answer from here', signed('<p>@artemis right?</p><p>It knows.</p>', answer), true],
    ['words above a notice', signed('<p>@artemis why?</p><h3>ℹ️ Build</h3>', 'n.other'), true],
  ])('%s', (_, message, isPaste) =>
    expect(new PriorPosts([original, message], 'artemis').isPaste(message)).toBe(isPaste),
  );
});

test.each([
  ['Test ($~&) <b>', '👋 Got it, Test.'],
  ['Doe, Jane', '👋 Got it, Jane.'],
  ['Dr. Jane Doe (Contractor)', '👋 Got it, Jane.'],
  [null, '👋 Got it.'],
])('the greeting suits the name %s', (name, greeting) => {
  const [first] = acknowledgment(
    { origin: {}, asker: { name }, input: { summary: 'hi' } },
    { is: 'working', progress: [] },
  ).blocks;
  expect(first).toEqual({ type: 'text', text: `${greeting} Working on: hi…` });
});

describe('schedules, usage and the model', () => {
  const schedules = [
    { code: 'K7D3', creator: ravi, address: thread },
    { code: 'M2P4', creator: kim, address: { ...thread, threadId: 'other' } },
  ];
  test.each([
    ['@artemis schedules?', MEMBER, 'schedules'],
    ['@artemis schedule the report', MEMBER, 'submit'],
    ['@artemis unschedule <code>k7d3</code>, thanks', MEMBER, 'unschedule'],
    ['@artemis unschedule this', MEMBER, 'unschedule'],
    ['@artemis unschedule M2P4', MEMBER, 'refuse not-their-schedule'],
    ['@artemis unschedule M2P4', { instructs: false, approves: true }, 'unschedule'],
    ['@artemis unschedule A2A2', APPROVER, 'refuse no-such-schedule'],
    ['@artemis unschedule K7D3', GUEST, 'refuse outsider'],
    ['@artemis unschedule the schedule K7D3', MEMBER, 'unschedule'],
    ['@artemis Please delete the schedule k7d3!', MEMBER, 'unschedule'],
    ['@artemis cancel schedule K7D3', MEMBER, 'unschedule'],
    ['@artemis delete the schedule', MEMBER, 'submit'],
    ['@artemis show my usage', MEMBER, 'usage'],
    ['@artemis usage of lodash', MEMBER, 'submit'],
    ['@artemis model?', MEMBER, 'model'],
    ['@artemis model claude-sonnet-4.5', MEMBER, 'refuse approvers-model'],
    ['@artemis model <code>gpt-5.1</code> please', APPROVER, 'model'],
    ['@artemis model users', APPROVER, 'submit'],
    ['@artemis model the 3 tables', APPROVER, 'submit'],
    ['model gpt-5', APPROVER, 'not for us'],
  ])('%s, with %j: %s', (html, rights, expected) => {
    expect(outcome(html, { rights, schedules })).toBe(expected);
  });

  test('an approver needs no mention to remove a schedule in a thread where we have worked', () => {
    const facts = { rights: APPROVER, schedules, message: { author: dana } };
    expect(outcome('unschedule K7D3', { ...facts, jobs: [job(1, 'done')] })).toBe('unschedule');
    expect(outcome('unschedule K7D3', facts)).toBe('not for us');
  });
});
